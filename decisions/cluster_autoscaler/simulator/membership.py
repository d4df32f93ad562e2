"""Which group each node belongs to: from the cloud, from labels and the names that platforms give, or by counting."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, field

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.nodes import Node
from decisions.providers import gce, group_candidates, label_value_in, pool_of, short_name

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class Membership(Struct):
    nodes: defaultdict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))
    aliases: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    ungrouped: list[Node] = []


def match_nodes(
    nodes: Iterable[Node],
    registered: Mapping[str, int | None],
    cloud_groups: Collection[CloudGroup],
    label: str | None,
) -> Membership:
    """`registered` has the groups that the autoscaler names, each with its count of nodes if it gave one."""
    known = [*registered, *(group.name for group in cloud_groups if group.name not in registered)]
    by_instance = {instance.id: group.name for group in cloud_groups for instance in group.instances or ()}
    by_machine = {node: group.name for group in cloud_groups if group.scalable for node in group.scalable.node_names}
    by_short_name = {short_name(name).lower(): name for name in known}
    by_label = _by_label_value(known, cloud_groups)
    found = Membership()
    for node in nodes:
        value = pool_of(node)
        # A label that a platform sets keeps its meaning: a GKE pool is still one group in each zone.
        if label in node.labels and label != gce.POOL_LABEL:
            value = node.labels[label]
        name = (
            by_instance.get(node.spec.provider_id.rpartition("/")[2])
            or by_machine.get(node.name)
            or next((by_short_name[hint] for hint in group_candidates(node) if hint in by_short_name), None)
            or by_label.get(value or "")
            or value
        )
        if name is None or node.is_karpenter:
            found.ungrouped.append(node)
            continue
        found.nodes[name].append(node)
        if value and value != name:
            found.aliases[name].add(value)
    _match_by_count(found, registered, set(known))
    return found


def special_kind(node: Node) -> str | None:
    """What a node is, when it is of a kind that nobody would put under the autoscaler."""
    labels = node.labels
    if labels.get("eks.amazonaws.com/compute-type") == "fargate":
        return "a Fargate node"
    if labels.get("type") == "virtual-kubelet" or node.has_taint("virtual-kubelet.io/provider"):
        return "a virtual node"
    return None if labels.keys().isdisjoint(_CONTROL_PLANE) else "a control-plane node"


def _by_label_value(known: list[str], cloud_groups: Collection[CloudGroup]) -> dict[str, str]:
    tags = {group.name: group.tags for group in cloud_groups}
    candidates = defaultdict(list)
    for name in known:
        if value := label_value_in(name, tags.get(name)):
            candidates[value].append(name)
    return {value: names[0] for value, names in candidates.items() if len(names) == 1} | {name: name for name in known}


def _match_by_count(found: Membership, registered: Mapping[str, int | None], known: set[str]) -> None:
    """Pairs a group that found no nodes with the only stray set of nodes of its size, when no other group has it."""
    empty = {name: count for name, count in registered.items() if count and name not in found.nodes}
    strays: dict[str | None, list[Node]] = {name: nodes for name, nodes in found.nodes.items() if name not in known}
    strays[None] = [node for node in found.ungrouped if not (node.is_karpenter or special_kind(node))]
    for name, count in empty.items():
        fitting = [stray for stray, nodes in strays.items() if len(nodes) == count]
        if len(fitting) > 1 or list(empty.values()).count(count) > 1:
            fitting = [stray for stray in fitting if stray and [other for other in empty if stray in other] == [name]]
        if len(fitting) != 1:
            continue
        found.nodes[name] = strays.pop(fitting[0])
        if fitting[0] is None:
            taken = {node.name for node in found.nodes[name]}
            found.ungrouped = [node for node in found.ungrouped if node.name not in taken]
        else:
            del found.nodes[fitting[0]]
            found.aliases[name].add(fitting[0])

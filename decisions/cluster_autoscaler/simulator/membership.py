"""Which group each node belongs to: from the cloud, from labels and the names that platforms give, or by counting."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.messages.types import short_name

GKE_POOL = "cloud.google.com/gke-nodepool"
GROUP_LABELS = (
    *("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup", GKE_POOL),
    *("kubernetes.azure.com/agentpool", "agentpool", "doks.digitalocean.com/node-pool", "hcloud/node-group"),
)
_MACHINE_SET = "cluster.x-k8s.io/owner-name"
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_GENERATED_NAMES = (
    re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    re.compile(r"eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+"),
    re.compile(r"aks-(\w+)-\d+-vmss"),
    re.compile(r"Machine(?:Deployment|Set|Pool)/[^/]+/(.+)"),
    re.compile(r"([^./]+)\.[^/]+"),
)
_SCALE_SET = re.compile(r"/virtualMachineScaleSets/([^/]+)", re.IGNORECASE)


@dataclass
class Membership:
    nodes: defaultdict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))
    aliases: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    ungrouped: list[Node] = field(default_factory=list)


def match_nodes(
    nodes: Iterable[Node],
    registered: Mapping[str, int | None],
    cloud_groups: Collection[CloudGroup],
    label: str | None,
) -> Membership:
    """`registered` has the groups that the autoscaler names, each with its count of nodes if it gave one."""
    known = [*registered, *(group.name for group in cloud_groups if group.name not in registered)]
    by_instance = {instance.id: group.name for group in cloud_groups for instance in group.instances or ()}
    by_short_name = {short_name(name).lower(): name for name in known}
    by_label = _by_label_value(known, cloud_groups)
    found = Membership()
    for node in nodes:
        value = _label_value(node, label)
        name = (
            by_instance.get(node.spec.provider_id.rpartition("/")[2])
            or next((by_short_name[hint] for hint in _name_hints(node) if hint in by_short_name), None)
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


def _label_value(node: Node, label: str | None) -> str | None:
    labels = node.labels
    key = next((key for key in (label, *GROUP_LABELS) if key in labels), None)
    if key is None:
        return node.metadata.annotations.get(_MACHINE_SET)
    return f"{labels[key]}-{node.zone}" if key == GKE_POOL and node.zone else labels[key]


def _name_hints(node: Node) -> list[str]:
    """Whole group names that the node's own name, provider id or annotations give away."""
    if scale_set := _SCALE_SET.search(node.spec.provider_id):
        return [scale_set[1].lower()]
    if GKE_POOL in node.labels:
        return [f"{node.name.rpartition('-')[0]}-grp"]
    if owner := node.metadata.annotations.get(_MACHINE_SET):
        space = node.metadata.annotations.get("cluster.x-k8s.io/cluster-namespace", "default")
        deployment = owner.rpartition("-")[0]
        return [
            f"machineset/{space}/{owner}",
            f"machinepool/{space}/{owner}",
            f"machinedeployment/{space}/{deployment}",
        ]
    return []


def label_value_in(name: str) -> str | None:
    """The label value that a platform would have generated this group name from."""
    return next((match[1] for pattern in _GENERATED_NAMES if (match := pattern.fullmatch(name))), None)


def _by_label_value(known: list[str], cloud_groups: Collection[CloudGroup]) -> dict[str, str]:
    tagged = {group.name: group.tags.get("eks:nodegroup-name") for group in cloud_groups}
    candidates = defaultdict(list)
    for name in known:
        if value := tagged.get(name) or label_value_in(name):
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

"""Which of an account's Auto Scaling groups are this cluster's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from decisions.cluster import names
from decisions.cluster.nodes import Node
from decisions.providers.aws.replies import AutoScalingGroup

_REGION = re.compile(r"[a-z]{2,4}(?:-[a-z]+){1,2}-\d+", re.ASCII)
_CLUSTER_IN_KEY = re.compile(r"(?:kubernetes\.io/cluster|k8s\.io/cluster-autoscaler)/(?!enabled$|disabled$)([^/]+)")
_CLUSTER_IN_VALUE = ("eks:cluster-name", "alpha.eksctl.io/cluster-name", "KubernetesCluster")


@dataclass(frozen=True, slots=True)
class DiscoveryHints:
    """What the autoscaler says of its own groups."""

    names: frozenset[str] = frozenset()
    tag_sets: tuple[Mapping[str, str], ...] = ()
    """It discovers a group that has every tag of one set. An empty value stands for any."""
    needs_groups: bool = True
    """False where Karpenter is the only autoscaler."""
    karpenter_zones: frozenset[str] | None = None
    """The zones of Karpenter's node classes. None unless it launches on AWS."""


def is_on_aws(node: Node) -> bool:
    return node.spec.provider_id.startswith("aws://")


def region_of(nodes: Iterable[Node], zones: Iterable[str] = ()) -> str | None:
    places = (*(node.labels.get(names.REGION) or node.zone or node.spec.provider_id for node in nodes), *zones)
    regions = Counter(found[0] for place in places if (found := _REGION.search(place)))
    return regions.most_common(1)[0][0] if regions else None


def groups_of_cluster(
    groups: Sequence[AutoScalingGroup], nodes: Sequence[Node], clues: DiscoveryHints
) -> tuple[AutoScalingGroup, ...] | None:
    """None when the account seems not to be the cluster's, whose groups would then all look missing."""
    instances = {node.spec.provider_id.rpartition("/")[2] for node in nodes}
    with_nodes = {
        group.name for group in groups if any(instance.instance_id in instances for instance in group.instances or ())
    }
    clusters = {name for group in groups if group.name in with_nodes for name in _clusters_in(group.tag_values)}
    clusters.update(name for tags in clues.tag_sets for name in _clusters_in(tags))
    clusters.update(name for node in nodes for name in _clusters_in(node.labels))
    own = tuple(
        group
        for group in groups
        if group.name in with_nodes
        or group.name in clues.names
        or clusters & _clusters_in(group.tag_values)
        or any(_has_all(group.tag_values, tags) for tags in clues.tag_sets)
    )
    if with_nodes or (own and not any(group.instances for group in own)):
        return tuple(sorted(own, key=lambda group: group.name))
    # Staging and production often differ in nothing but the account.
    return None if any(map(comes_from_a_group, nodes)) or (clues.names and not own) else own


def comes_from_a_group(node: Node) -> bool:
    """False for nodes that are known to be started in another way."""
    labels = node.labels
    return not (
        node.is_karpenter
        or labels.get("eks.amazonaws.com/compute-type") in ("fargate", "auto")
        or "node-role.kubernetes.io/control-plane" in labels
    )


def _clusters_in(tags: Mapping[str, str]) -> set[str]:
    in_keys = {found[1] for key in tags if (found := _CLUSTER_IN_KEY.fullmatch(key))}
    return in_keys | {tags[key] for key in _CLUSTER_IN_VALUE if tags.get(key)}


def _has_all(tags: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return bool(wanted) and all(key in tags and value in ("", tags[key]) for key, value in wanted.items())

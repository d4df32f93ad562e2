"""The node template that the autoscaler builds for an Auto Scaling group with no node to copy."""

from decisions.cluster import names
from decisions.cluster.cloud import CloudGroup
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus, Taint
from decisions.cluster.quantity import exact_quantities
from decisions.cluster.wire import Metadata
from decisions.providers.base import ProviderFeatures

EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}


def node_from_zero(group: CloudGroup, features: ProviderFeatures) -> Node | None:
    if group.capacity is None or not group.has_all_tags or not group.zones:
        return None
    capacity = group.capacity | exact_quantities(group.declared.amounts)
    labels, taints = _built_in_labels(group, features) | dict(group.declared.labels), group.declared.taints
    if features.eks_tag_labels:
        labels |= {key[4:]: value for key, value in group.tags.items() if key.startswith("eks:")}
    if group.pool and features.managed_group_api:
        labels |= _managed_labels(group.pool, features)
        taints += translated_taints(group.pool.taints) if features.managed_taints_translated else group.pool.taints
    return Node(Metadata(group.name, labels=labels), NodeSpec(taints=taints), NodeStatus(capacity, capacity))


def well_known_labels(group: CloudGroup) -> dict[str, str]:
    zone = group.zones[0]
    labels = {"kubernetes.io/arch": group.architecture, "kubernetes.io/os": "linux"}
    labels |= {names.ZONE: zone, names.REGION: zone[:-1]}
    return labels | ({names.INSTANCE_TYPE: group.instance_type} if group.instance_type else {})


def translated_taints(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """From EKS's spelling to Kubernetes'."""
    return tuple(Taint(taint.key, taint.value, EFFECTS.get(taint.effect, taint.effect)) for taint in taints)


def _built_in_labels(group: CloudGroup, features: ProviderFeatures) -> dict[str, str]:
    zone = group.zones[0]
    labels = {names.HOSTNAME: group.name, names.BETA_ZONE: zone, names.BETA_REGION: zone[:-1]}
    if group.instance_type:
        labels[names.BETA_INSTANCE_TYPE] = group.instance_type
    if not features.no_beta_arch_labels:
        architecture = group.architecture if features.stable_aws_labels else "amd64"
        labels |= {"beta.kubernetes.io/arch": architecture, "beta.kubernetes.io/os": "linux"}
    if features.stable_aws_labels:
        labels |= well_known_labels(group)
    if features.ebs_zone_label:
        labels[names.EBS_ZONE] = zone
    return labels


def _managed_labels(pool: CloudGroup, features: ProviderFeatures) -> dict[str, str]:
    labels = dict(pool.labels)
    if features.managed_group_name_label:
        labels["eks.amazonaws.com/nodegroup"] = pool.name
    if pool.capacity_type:
        prefix = "eks.amazonaws.com/" if features.prefixed_capacity_type else ""
        labels[f"{prefix}capacityType"] = pool.capacity_type
    return labels

"""A bound volume must reach the node, and an unbound claim must be able to get a volume there."""

from collections.abc import Sequence

from decisions.cluster.quantity import parse_amount
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from decisions.cluster.state import ClusterState
from decisions.cluster.storage import ClaimReference, PersistentVolume, PersistentVolumeClaim, StorageClass
from decisions.scheduler.filters import volume_restrictions
from decisions.scheduler.filters.claims import claim_names, claims_were_read, class_of, volume_of
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.filters.node_affinity import describe_mismatch
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.per_node import PerNode
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

PLUGIN = "VolumeBinding"
_NO_PROVISIONER = ("", "kubernetes.io/no-provisioner")


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    names, cluster = claim_names(pod_info.pod_template), snapshot.cluster
    if not names or not claims_were_read(cluster):
        return None
    unusable: list[Failure] = []
    reaches: list[tuple[str, NodeSelector]] = []
    for name in names:
        claim = cluster.claims.get((pod_info.pod_template.namespace, name))
        reach = _reach(claim, cluster)
        if isinstance(reach, str):
            is_found_earlier = claim is None and snapshot.features.restrictions_find_missing_claim
            plugin = volume_restrictions.PLUGIN if is_found_earlier else PLUGIN
            unusable.append(Failure(plugin, Constraint.CLAIM, f"claim {name} {reach}", name))
        elif reach is not None:
            reaches.append((name, reach))

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        return unusable + [
            Failure(
                PLUGIN, Constraint.VOLUME_TOPOLOGY, f"claim {name} {describe_mismatch(reach, node_info)}", name, reach
            )
            for name, reach in reaches
            if not reach.matches(node_info.name, node_info.labels)
        ]

    terms = tuple(term for _, reach in reaches for term in reach.node_selector_terms)
    return PerNode(check, NodeSelector(terms), reads_spec=False).__getitem__


def _reach(claim: PersistentVolumeClaim | None, cluster: ClusterState) -> NodeSelector | str | None:
    """The nodes that can use the claim: None for all, or the reason why none can."""
    if claim is None:
        return "does not exist"
    if claim.metadata.deletion_timestamp:
        return "is being deleted"
    if not claim.spec.volume_name:
        return _reach_of_unbound(claim, cluster)
    if volume := volume_of(claim, cluster):
        return volume.spec.node_affinity.required
    return f"is bound to {claim.spec.volume_name}, which is gone" if "PersistentVolume" in cluster.listed else None


def _reach_of_unbound(claim: PersistentVolumeClaim, cluster: ClusterState) -> NodeSelector | str | None:
    storage_class, class_name = class_of(claim, cluster), claim.spec.storage_class_name
    if storage_class is None:
        if not class_name:
            return "is unbound and has no storage class"
        return (
            f"names the storage class {class_name}, which does not exist" if "StorageClass" in cluster.listed else None
        )
    if storage_class.volume_binding_mode != "WaitForFirstConsumer":
        return f"is not bound yet, and its class {storage_class.name} binds before scheduling"
    if selected := claim.metadata.annotations.get("volume.kubernetes.io/selected-node"):
        return NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (selected,)),)),))
    provisions = storage_class.provisioner not in _NO_PROVISIONER
    if provisions and not storage_class.allowed_topologies:
        return None
    terms = [NodeSelectorTerm(topology.requirements) for topology in storage_class.allowed_topologies if provisions]
    for volume in cluster.volumes.values():
        if _can_bind(claim, storage_class, volume):
            if volume.spec.node_affinity.required is None:
                return None
            terms += volume.spec.node_affinity.required.node_selector_terms
    return NodeSelector(tuple(terms)) if terms else f"has no free volume, and {storage_class.name} provisions none"


def _can_bind(claim: PersistentVolumeClaim, storage_class: StorageClass, volume: PersistentVolume) -> bool:
    wanted, offered = claim.spec, volume.spec
    return (
        offered.claim_ref in (None, ClaimReference(claim.namespace, claim.name))
        and (offered.storage_class_name, offered.volume_mode) == (storage_class.name, wanted.volume_mode)
        and set(wanted.access_modes) <= set(offered.access_modes)
        and (wanted.selector is None or wanted.selector.matches(volume.labels))
        and parse_amount("storage", offered.capacity.get("storage", 0))
        >= parse_amount("storage", wanted.resources.requests.get("storage", 0))
    )

"""Finding a pod's claims, for the volume filters."""

from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster.storage import PersistentVolume, PersistentVolumeClaim, StorageClass

_STORAGE_KINDS = frozenset({"PersistentVolumeClaim", "PersistentVolume", "StorageClass"})


def claims_were_read(cluster: ClusterState) -> bool:
    """Without any storage object, a claim that is absent was probably left out of the evidence."""
    return not _STORAGE_KINDS.isdisjoint(cluster.listed) or cluster.scheduler_misses_claims


def claim_names(pod_template: PodTemplate) -> list[str]:
    return [source.claim_name for volume in pod_template.spec.volumes if (source := volume.persistent_volume_claim)]


def claims_of(pod_template: PodTemplate, cluster: ClusterState) -> list[PersistentVolumeClaim]:
    return [
        claim for name in claim_names(pod_template) if (claim := cluster.claims.get((pod_template.namespace, name)))
    ]


def volume_of(claim: PersistentVolumeClaim, cluster: ClusterState) -> PersistentVolume | None:
    return cluster.volumes.get(claim.spec.volume_name)


def class_of(claim: PersistentVolumeClaim, cluster: ClusterState) -> StorageClass | None:
    name = claim.metadata.annotations.get("volume.beta.kubernetes.io/storage-class", claim.spec.storage_class_name)
    return cluster.storage_classes.get(name or "")

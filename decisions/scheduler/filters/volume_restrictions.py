"""Volumes that only one pod may use."""

from collections.abc import Sequence

from decisions.cluster.pods import PodTemplate
from decisions.scheduler.filters.claims import claim_names, claims_of
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

PLUGIN = "VolumeRestrictions"


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    pod_template = pod_info.pod_template
    disks = _inline_disks(pod_template)
    exclusive = [
        claim.name
        for claim in claims_of(pod_template, snapshot.cluster)
        if "ReadWriteOncePod" in claim.spec.access_modes and snapshot.features.read_write_once_pod
    ]
    if not (disks or exclusive):
        return None
    users = [
        (name, node_infos)
        for other, node_infos in snapshot.topology.nodes_of.items()
        if other.pod_template.namespace == pod_template.namespace
        for name in claim_names(other.pod_template)
        if name in exclusive
    ]

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        failures = [
            Failure(
                PLUGIN, Constraint.VOLUME_IN_USE, f"claim {name} is ReadWriteOncePod, and another pod uses it", name
            )
            for name in dict.fromkeys(name for name, node_infos in users if node_infos)
        ]
        for resident in node_info.residents if disks else ():
            failures += [
                Failure(PLUGIN, Constraint.VOLUME_IN_USE, f"disk {disk} is attached for another pod", disk)
                for disk, shareable in _inline_disks(resident.pod_template).items()
                if disk in disks and not (shareable and disks[disk])
            ]
        return failures

    return check


def _inline_disks(pod_template: PodTemplate) -> dict[str, bool]:
    """Each disk, and whether this use would let another pod share it."""
    disks = {}
    for volume in pod_template.spec.volumes:
        if volume.aws_elastic_block_store:
            disks[volume.aws_elastic_block_store.volume_id] = False
        elif volume.gce_persistent_disk:
            disks[volume.gce_persistent_disk.pd_name] = volume.gce_persistent_disk.read_only
    return disks

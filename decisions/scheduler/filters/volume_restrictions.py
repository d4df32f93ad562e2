"""Volumes that only one pod may use."""

from collections.abc import Sequence

from decisions.cluster.pods import Shape
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.filters.claims import claim_names, claims_of
from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot

PLUGIN = "VolumeRestrictions"


def prepare(demand: Demand, snapshot: Snapshot) -> Check | None:
    shape = demand.shape
    disks = _inline_disks(shape)
    exclusive = [
        claim.name
        for claim in claims_of(shape, snapshot.cluster)
        if "ReadWriteOncePod" in claim.spec.access_modes and Change.READ_WRITE_ONCE_POD in snapshot.behaviour
    ]
    if not (disks or exclusive):
        return None
    users = [
        (name, hosts)
        for other, hosts in snapshot.tallies.hosts_of.items()
        if other.shape.namespace == shape.namespace
        for name in claim_names(other.shape)
        if name in exclusive
    ]

    def check(host: Host) -> Sequence[Failure]:
        failures = [
            Failure(PLUGIN, Rule.VOLUME_IN_USE, f"claim {name} is ReadWriteOncePod, and another pod uses it", name)
            for name in dict.fromkeys(name for name, hosts in users if hosts)
        ]
        for resident in host.residents if disks else ():
            failures += [
                Failure(PLUGIN, Rule.VOLUME_IN_USE, f"disk {disk} is attached for another pod", disk)
                for disk, shareable in _inline_disks(resident.shape).items()
                if disk in disks and not (shareable and disks[disk])
            ]
        return failures

    return check


def _inline_disks(shape: Shape) -> dict[str, bool]:
    """Each disk, and whether this use would let another pod share it."""
    disks = {}
    for volume in shape.spec.volumes:
        if volume.aws_elastic_block_store:
            disks[volume.aws_elastic_block_store.volume_id] = False
        elif volume.gce_persistent_disk:
            disks[volume.gce_persistent_disk.pd_name] = volume.gce_persistent_disk.read_only
    return disks

"""How many volumes a CSI driver can attach to one node. A template has no CSINode, and so no limit."""

from collections.abc import Sequence

from decisions.cluster.pods import Shape
from decisions.cluster.state import ClusterState
from decisions.scheduler.filters.claims import claims_of, class_of, volume_of
from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot


def prepare(demand: Demand, snapshot: Snapshot) -> Check | None:
    cluster = snapshot.cluster
    own = _attachments(demand.shape, cluster) if cluster.csi_nodes else set()

    def check(host: Host) -> Sequence[Failure]:
        csi_node = cluster.csi_nodes.get(host.name)
        if csi_node is None:
            return ()
        attached = set().union(*(_attachments(resident.shape, cluster) for resident in host.residents))
        failures = []
        for driver in csi_node.spec.drivers:
            limit = driver.allocatable.count
            new, used = (sum(name == driver.name for name, _ in volumes) for volumes in (own - attached, attached))
            if limit is not None and new and used + new > limit:
                detail = f"{driver.name}: needs {new} more attachments, {used} of {limit} are in use"
                failures.append(Failure("NodeVolumeLimits", Rule.VOLUME_LIMIT, detail, driver.name))
        return failures

    return check if own else None


def _attachments(shape: Shape, cluster: ClusterState) -> set[tuple[str, str]]:
    """(driver, claim) pairs."""
    found = set()
    for claim in claims_of(shape, cluster):
        volume, storage_class = volume_of(claim, cluster), class_of(claim, cluster)
        if volume and volume.spec.csi:
            found.add((volume.spec.csi.driver, f"{claim.namespace}/{claim.name}"))
        elif not volume and storage_class:
            found.add((storage_class.provisioner, f"{claim.namespace}/{claim.name}"))
    return found

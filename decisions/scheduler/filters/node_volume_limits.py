"""How many volumes a CSI driver can attach to one node. A template has no CSINode, and so no limit."""

from collections.abc import Sequence

from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.scheduler.filters.claims import claims_of, class_of, volume_of
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    cluster = snapshot.cluster
    own = _attachments(pod_info.pod_template, cluster) if cluster.csi_nodes else set()

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        csi_node = cluster.csi_nodes.get(node_info.name)
        if csi_node is None:
            return ()
        attached = set().union(*(_attachments(resident.pod_template, cluster) for resident in node_info.residents))
        failures = []
        for driver in csi_node.spec.drivers:
            limit = driver.allocatable.count
            new, used = (sum(name == driver.name for name, _ in volumes) for volumes in (own - attached, attached))
            if limit is not None and new and used + new > limit:
                detail = f"{driver.name}: needs {new} more attachments, {used} of {limit} are in use"
                failures.append(Failure("NodeVolumeLimits", Constraint.VOLUME_LIMIT, detail, driver.name))
        return failures

    return check if own else None


def _attachments(pod_template: PodTemplate, cluster: ClusterState) -> set[tuple[str, str]]:
    """(driver, claim) pairs."""
    found = set()
    for claim in claims_of(pod_template, cluster):
        volume, storage_class = volume_of(claim, cluster), class_of(claim, cluster)
        if volume and volume.spec.csi:
            found.add((volume.spec.csi.driver, f"{claim.namespace}/{claim.name}"))
        elif not volume and storage_class:
            found.add((storage_class.provisioner, f"{claim.namespace}/{claim.name}"))
    return found

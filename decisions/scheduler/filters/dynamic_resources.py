"""Resource claims against the devices that a node has free."""

from collections.abc import Sequence

from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo, device_key
from decisions.scheduler.snapshot import Snapshot

PLUGIN = "DynamicResources"


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    needs = pod_info.devices
    if needs is None:
        return None
    missing = [Failure(PLUGIN, Constraint.DEVICE_OBJECT, f"{name} does not exist", name) for name in needs.missing]

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        failures = missing + [
            Failure(PLUGIN, Constraint.DEVICE_ELSEWHERE, f"ResourceClaim {name} is allocated on another node", name)
            for name, reach in needs.allocated.items()
            if not reach.matches(node_info.name, node_info.labels)
        ]
        for driver, asked in needs.counts.items():
            free = 0 if _is_taken(driver, driver in needs.whole, node_info) else node_info.free(device_key(driver))
            if asked > free:
                detail = f"{device_key(driver)}: asks {'all' if driver in needs.whole else asked}, {max(free, 0)} free"
                failures.append(Failure(PLUGIN, Constraint.DEVICE, detail, driver, None, asked, max(free, 0)))
        return failures

    return check


def _is_taken(driver: str, wants_all: bool, node_info: NodeInfo) -> bool:
    """A claim for all of a driver's devices shares its node with no other claim for them."""
    return any(
        driver in (other.devices.counts if wants_all else other.devices.whole)
        for other in node_info.residents
        if other.devices
    )

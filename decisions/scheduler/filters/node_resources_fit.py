"""Requests against what a node has free."""

from collections.abc import Sequence
from functools import lru_cache

from decisions.cluster.quantity import format_amount
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.requests import is_sidecar
from decisions.scheduler.snapshot import Snapshot

PLUGIN = "NodeResourcesFit"
_SIDECAR_REFUSED = (Failure(PLUGIN, Constraint.SIDECAR, "this version refuses any pod with a sidecar init container"),)


def room(pod_info: PodInfo, node_info: NodeInfo) -> int:
    """How many such pods the node's free resources hold."""
    count = node_info.slots
    if pod_info.cpu and (by_cpu := node_info.cpu // pod_info.cpu) < count:
        count = by_cpu
    if pod_info.memory and (by_memory := node_info.memory // pod_info.memory) < count:
        count = by_memory
    for name, amount in pod_info.others:
        count = min(count, node_info.others.get(name, 0) // amount)
    return count if count > 0 else 0


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check:
    features = snapshot.features
    refuses_sidecars = features.knows_sidecars and not features.sidecars_count
    if refuses_sidecars and any(map(is_sidecar, pod_info.pod_template.spec.init_containers)):
        return lambda node_info: _SIDECAR_REFUSED
    asked = {name: amount for name, amount in pod_info.requests.items() if amount}
    tests_zero = bool(asked) and not features.skips_zero_requests
    if tests_zero:
        asked = {"cpu": 0, "memory": 0, "ephemeral-storage": 0} | asked
    asked["pods"] = 1

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        if not tests_zero and room(pod_info, node_info):
            return ()
        return [_short(name, amount, free) for name, amount in asked.items() if amount > (free := node_info.free(name))]

    return check


@lru_cache(maxsize=4096)
def _short(resource: str, asked: int, free: int) -> Failure:
    detail = f"{resource}: asks {format_amount(resource, asked)}, {format_amount(resource, max(free, 0))} free"
    return Failure(PLUGIN, Constraint.RESOURCE, detail, resource, requested=asked, available=free)

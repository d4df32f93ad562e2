"""Requests against what a node has free."""

from collections.abc import Sequence

from decisions.cluster.quantity import format_amount
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.requests import is_sidecar
from decisions.scheduler.snapshot import Snapshot

PLUGIN = "NodeResourcesFit"
_SIDECAR_REFUSED = (Failure(PLUGIN, Rule.SIDECAR, "this version refuses any pod with a sidecar init container"),)


def room(demand: Demand, host: Host) -> int:
    """How many such pods the host's free resources hold."""
    count = host.slots
    if demand.cpu and (by_cpu := host.cpu // demand.cpu) < count:
        count = by_cpu
    if demand.memory and (by_memory := host.memory // demand.memory) < count:
        count = by_memory
    for name, amount in demand.others:
        count = min(count, host.others.get(name, 0) // amount)
    return count if count > 0 else 0


def prepare(demand: Demand, snapshot: Snapshot) -> Check:
    behaviour = snapshot.behaviour
    refuses_sidecars = Change.KNOWS_SIDECARS in behaviour and Change.SIDECARS_COUNT not in behaviour
    if refuses_sidecars and any(map(is_sidecar, demand.shape.spec.init_containers)):
        return lambda host: _SIDECAR_REFUSED
    asked = {name: amount for name, amount in demand.requests.items() if amount}
    tests_zero = bool(asked) and Change.SKIPS_ZERO_REQUESTS not in behaviour
    if tests_zero:
        asked = {"cpu": 0, "memory": 0, "ephemeral-storage": 0} | asked
    asked["pods"] = 1

    def check(host: Host) -> Sequence[Failure]:
        if not tests_zero and room(demand, host):
            return ()
        return [_short(name, amount, free) for name, amount in asked.items() if amount > (free := host.free(name))]

    return check


def _short(resource: str, asked: int, free: int) -> Failure:
    detail = f"{resource}: asks {format_amount(resource, asked)}, {format_amount(resource, max(free, 0))} free"
    return Failure(PLUGIN, Rule.RESOURCE, detail, resource, requested=asked, available=free)

"""Every NoSchedule and NoExecute taint must be tolerated."""

from collections.abc import Sequence

from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import PodSpec
from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot


def untolerated(spec: PodSpec, taints: tuple[Taint, ...]) -> list[Taint]:
    return [taint for taint in taints if taint.repels and not spec.tolerates(taint)]


def prepare(demand: Demand, snapshot: Snapshot) -> Check:
    known: dict[tuple[Taint, ...], Sequence[Failure]] = {(): ()}

    def check(host: Host) -> Sequence[Failure]:
        taints = host.node.spec.taints
        failures = known.get(taints)
        if failures is None:
            failures = known[taints] = [
                Failure("TaintToleration", Rule.TAINT, f"does not tolerate {taint}", taint.key, taint)
                for taint in untolerated(demand.shape.spec, taints)
            ]
        return failures

    return check

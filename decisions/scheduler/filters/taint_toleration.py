"""Every NoSchedule and NoExecute taint must be tolerated."""

from collections.abc import Sequence

from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import PodSpec
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot


def untolerated(spec: PodSpec, taints: tuple[Taint, ...]) -> list[Taint]:
    return [taint for taint in taints if taint.repels and not spec.tolerates(taint)]


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check:
    known: dict[tuple[Taint, ...], Sequence[Failure]] = {(): ()}

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        taints = node_info.node.spec.taints
        failures = known.get(taints)
        if failures is None:
            failures = known[taints] = [
                Failure("TaintToleration", Constraint.TAINT, f"does not tolerate {taint}", taint.key, taint)
                for taint in untolerated(pod_info.pod_template.spec, taints)
            ]
        return failures

    return check

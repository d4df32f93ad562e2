"""Current faults that must persist in a what-if."""

from dataclasses import replace

from msgspec import structs

from decisions.cluster.pods import Pod
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.group_findings import unmet_targets
from decisions.diagnosis.detect.pending.review import review_pending
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.whatif.changes import Changes


def with_lasting_faults(context: AnalysisContext, now: AnalysisContext) -> AnalysisContext:
    """A group that fails, or waits for nodes that never come, gives no node. Changes the context's snapshot."""
    simulation = context.simulation
    faults = {
        name: fault for name, fault in (unmet_targets(now) | dict(now.faults)).items() if name in simulation.groups
    }
    for node_info in list(simulation.snapshot.node_infos.values()):
        if not node_info.is_real and node_info.group in faults:
            simulation.snapshot.remove(node_info)
    simulation = simulation.with_groups(*(replace(simulation.groups[name], paused=True) for name in faults))
    return replace(context, simulation=simulation, faults=faults)


def stuck_though_they_fit(
    now: AnalysisContext, health: Detection | None, pods: list[Pod], changes: Changes
) -> list[Workload]:
    """Those of `pods` that are stuck now although the re-run has a node for them."""
    # The simulation finds the last by itself; the others are what these changes are meant to end.
    addressed = {
        Cause.MAX_SIZE_REACHED: bool(changes.maxima or changes.groups),
        Cause.AUTOSCALER_DISAGREES: bool(changes.version),
        Cause.TEMPLATE_TOO_GENEROUS: True,
    }
    unchanged = {pod.key for pod in pods if pod.created}
    found = []
    for entry in review_pending(now, health).workloads if unchanged and health is None else ():
        fits = entry.cause is Cause.SCHEDULER_DISAGREES or any(fit.fits and not fit.blocked for fit in entry.groups)
        pending = tuple(pod for pod in entry.pending if f"{entry.namespace}/{pod.name}" in unchanged)
        if fits and pending and entry.cause not in EXPECTED_WAITS and not addressed.get(entry.cause):
            found.append(structs.replace(entry, pods=tuple(pod.name for pod in pending), pending=pending))
    return found

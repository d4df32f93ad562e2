"""A new node lacks the devices that the pod's resource claims ask for."""

from msgspec.structs import replace

from decisions.diagnosis.causes.claim_unmet import ClaimUnmet, DeviceShortage
from decisions.diagnosis.changes.actions import PatchPod
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.scheduler.filters.failure import Constraint


def claim_unmet(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.DEVICE_OBJECT, Constraint.DEVICE_ELSEWHERE, Constraint.DEVICE), failed.trial
    if not failures:
        return None
    first, without = failures[0], trial.after(PatchPod(trial.spec, replace(trial.spec, resource_claims=())))
    if first.rule is Constraint.DEVICE_OBJECT:
        return Obstacle(ClaimUnmet(on=failed.on, missing=first.key), without)
    if first.rule is Constraint.DEVICE_ELSEWHERE:
        return Obstacle(ClaimUnmet(on=failed.on, allocated=first.key), without)
    asked, offered = first.requested or 1, first.available or 0
    shortage = DeviceShortage(first.key, asked, offered)
    found = ClaimUnmet(on=failed.on, shortage=shortage, unseen=groups_with_unseen_devices(failed.context))
    return Obstacle(found, without, shortfall=1 - offered / asked, is_unrelated_group=not offered)


def groups_with_unseen_devices(context: AnalysisContext) -> tuple[str, ...]:
    """Only a node has ResourceSlices, so the re-run knows no devices of a group at zero."""
    groups = context.simulation.groups.values()
    return tuple(group.name for group in groups if group.managed is not False and not group.nodes)

"""The verdict for pods that fit no managed group's template."""

from msgspec.structs import replace

from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.caveats import UnknownTemplates, UnknownZones
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.pods import infer
from decisions.diagnosis.detect.pending.counterfactual import detection_of, nearest_path
from decisions.diagnosis.detect.pending.unknown_templates import held_by_unseen, passes_the_selector
from decisions.diagnosis.detect.pending.unmanaged_nodes import karpenter_verdict, ungrouped_starts
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Trial
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Fix

_HIDDEN_BY_AN_UNKNOWN_TEMPLATE = {
    Cause.NO_MATCHING_GROUP: Cause.TEMPLATE_MISSING_LABEL,
    Cause.POD_TOO_LARGE: Cause.TEMPLATE_MISSING_RESOURCE,
}
_NEEDS_NO_TEMPLATE = (Cause.VOLUME_UNBOUND,)


def no_template_fits(pod_group: PodGroup) -> tuple[Detection, str | None]:
    """With the nearest group."""
    context = pod_group.context
    if verdict := karpenter_verdict(pod_group):
        return verdict, None
    groups = context.simulation.groups.values()
    starts = [
        FailedTrial(context, Trial(pod_group.pod_template, group, group.template), pod_group.grid[group.name])
        for group in groups
        if group.template
    ]
    path = nearest_path(pod_group, [*starts, *ungrouped_starts(pod_group)])
    unseen = [group for group in groups if group.template is None and group.managed is not False]
    verdict = detection_of(path, pod_group) if path else None
    if verdict and verdict.cause in _NEEDS_NO_TEMPLATE:
        return verdict, None
    if unseen or verdict is None:
        heard = infer(pod_group)
        is_refuted = verdict is not None and verdict.cause is Cause.NO_MATCHING_GROUP and passes_the_selector(pod_group)
        if heard and (verdict is None or is_refuted or _concerns(heard, unseen)):
            return heard, None
    is_stranger = path and any(step.far_fetched or step.cause is Cause.NO_MATCHING_GROUP for step in path.steps)
    if unseen and is_stranger and (held := held_by_unseen(pod_group, unseen)):
        return held, None
    if verdict is None or path is None:
        return _beyond_reach(pod_group, bool(starts)), None
    if unseen:
        verdict = _doubted(verdict, unseen)
    elif Cause.MULTI_ZONE_GROUP in verdict.suspects:
        verdict = verdict.qualified(UnknownZones(path.group))
    return verdict, path.group if path.group in context.simulation.groups else None


def _concerns(heard: Detection, unseen: list[NodeGroup]) -> bool:
    """Whether the autoscaler's words tell something about a group that the re-run cannot see."""
    if heard.cause in (Cause.UNKNOWN, Cause.NO_MATCHING_GROUP, Cause.POD_TOO_LARGE):
        return False
    about_templates = (Cause.TEMPLATE_MISSING_LABEL, Cause.TEMPLATE_MISSING_RESOURCE, Cause.STALE_TEMPLATE)
    return heard.cause in about_templates or any(group.name == heard.subject for group in unseen)


def _doubted(found: Detection, unseen: list[NodeGroup]) -> Detection:
    suspects = (*found.suspects, *filter(None, [_HIDDEN_BY_AN_UNKNOWN_TEMPLATE.get(found.cause)]))
    caveat = UnknownTemplates(tuple(group.name for group in unseen))
    return replace(found, suspects=suspects).qualified(caveat, Certainty.POSSIBLE)


def _beyond_reach(pod_group: PodGroup, has_templates: bool) -> Detection:
    if has_templates:
        summary = "It fits no group, and no three changes make it fit one. Each group's failures are listed."
        fix = Fix(summary="Add a group that is made for this pod.")
    else:
        summary = "No group's template is known, so the scale-up cannot be re-run, and the autoscaler gave no reason."
        fix = Fix(
            summary="Add the nodes to the evidence, and name the label that groups them with --group-label.",
            when="check",
            command="kubectl get nodes -o json",
        )
    return Unconverted(cause=Cause.UNKNOWN, certainty=Certainty.POSSIBLE, summary=summary, fixes=(fix,))

"""The verdict for pods that fit no managed group's template."""

from msgspec.structs import replace

from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.shared.caveats import (
    AutoProvisioning,
    UnknownTemplates,
    UnknownTemplatesTainted,
    UnknownZones,
)
from decisions.diagnosis.causes.topology_spread_unmet import TopologySpreadUnmet
from decisions.diagnosis.causes.unknown import Missing, Unknown
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.pods import infer
from decisions.diagnosis.detect.cluster_autoscaler.pending.counterfactual import detection_of, nearest_path
from decisions.diagnosis.detect.cluster_autoscaler.pending.unknown_templates import (
    held_by_unseen,
    lacking_resource,
    passes_the_selector,
    rules_out_unseen,
)
from decisions.diagnosis.detect.cluster_autoscaler.pending.unmanaged_nodes import karpenter_verdict, ungrouped_starts
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Trial
from decisions.diagnosis.detection import Detection

_HIDDEN_BY_AN_UNKNOWN_TEMPLATE = {
    Cause.NO_MATCHING_GROUP: Cause.TEMPLATE_MISSING_LABEL,
    Cause.POD_TOO_LARGE: Cause.TEMPLATE_MISSING_RESOURCE,
}
_NEW_GROUP_HELPS = (Cause.POD_TOO_LARGE, Cause.DAEMONSET_OVERHEAD, Cause.NO_MATCHING_GROUP, Cause.UNTOLERATED_TAINT)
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
    verdict = detection_of(path, pod_group) if path else None
    # No group, seen or not, can add a node in a zone that a what-if takes away.
    is_lost = isinstance(verdict, TopologySpreadUnmet) and not set(verdict.emptiest).isdisjoint(context.lost_zones)
    unseen = [group for group in groups if group.template is None and group.managed is not False and not is_lost]
    if verdict and verdict.cause in _NEEDS_NO_TEMPLATE:
        return verdict, None
    if unseen or verdict is None:
        inferred, may_be_full = infer(pod_group), any(not group.headroom for group in unseen)
        if verdict and inferred and inferred.cause is Cause.MAX_SIZE_REACHED and not may_be_full:
            # The groups that are full have a known template, and the pod does not fit it.
            inferred = None
        is_refuted = verdict is not None and verdict.cause is Cause.NO_MATCHING_GROUP and passes_the_selector(pod_group)
        if inferred and (verdict is None or is_refuted or _concerns(inferred, unseen)):
            return inferred, None
    if verdict and verdict.cause is Cause.NO_MATCHING_GROUP and (lacking := lacking_resource(pod_group, unseen)):
        return lacking, None
    is_unrelated = path and any(
        step.is_unrelated_group or step.found.cause is Cause.NO_MATCHING_GROUP for step in path.steps
    )
    if unseen and is_unrelated and (held := held_by_unseen(pod_group, unseen)):
        return held, None
    if verdict is None or path is None:
        return Unknown(missing=Missing.CHANGE_THAT_FITS if starts else Missing.TEMPLATES), None
    if context.autoscaler.provider.creates_groups(context.simulation.groups) and verdict.cause in _NEW_GROUP_HELPS:
        has_declined = pod_group.recent.decline is not None
        at_most = Certainty.CONFIRMED if has_declined else Certainty.POSSIBLE
        verdict = verdict.qualified(AutoProvisioning(has_declined), at_most)
    if unseen and not rules_out_unseen(pod_group, unseen):
        verdict = _doubted(verdict, unseen)
    elif Cause.MULTI_ZONE_GROUP in verdict.suspects:
        verdict = verdict.qualified(UnknownZones(path.group))
    return _beside_tainted(verdict, unseen), path.group if path.group in context.simulation.groups else None


def _concerns(inferred: Detection, unseen: list[NodeGroup]) -> bool:
    """Whether the autoscaler's messages tell something about a group that the re-run cannot see."""
    if inferred.cause in (Cause.UNKNOWN, Cause.NO_MATCHING_GROUP, Cause.POD_TOO_LARGE):
        return False
    about_templates = (Cause.TEMPLATE_MISSING_LABEL, Cause.TEMPLATE_MISSING_RESOURCE, Cause.STALE_TEMPLATE)
    return inferred.cause in about_templates or any(group.name == inferred.subject for group in unseen)


def _beside_tainted(found: Detection, unseen: list[NodeGroup]) -> Detection:
    """Some causes say that no group has what the pod needs, but a refusal for a taint hides what a group has."""
    if not unseen or found.cause not in _HIDDEN_BY_AN_UNKNOWN_TEMPLATE or found.certainty is Certainty.POSSIBLE:
        return found
    return found.qualified(UnknownTemplatesTainted(tuple(group.name for group in unseen)), Certainty.LIKELY)


def _doubted(found: Detection, unseen: list[NodeGroup]) -> Detection:
    suspects = (*found.suspects, *filter(None, [_HIDDEN_BY_AN_UNKNOWN_TEMPLATE.get(found.cause)]))
    caveat = UnknownTemplates(tuple(group.name for group in unseen))
    return replace(found, suspects=suspects).qualified(caveat, Certainty.POSSIBLE)

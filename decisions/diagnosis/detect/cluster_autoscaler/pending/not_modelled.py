"""Where the re-run may lack a fact about a pod, the autoscaler's own answer outranks it."""

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.reasons import plugin_of
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.causes.claim_unmet import ClaimsIgnored, ClaimUnmet
from decisions.diagnosis.causes.unknown import FitsWithoutScaleUp
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.pods import infer
from decisions.diagnosis.detect.cluster_autoscaler.pending.upcoming import GRACE_PERIOD
from decisions.diagnosis.detect.cluster_autoscaler.simulated.dynamic_resources import groups_with_unseen_devices
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of
from decisions.scheduler.filters.dynamic_resources import PLUGIN


def by_autoscalers_answer(pod_group: PodGroup, found: Detection) -> Detection:
    """`found` is the re-run's cause. Even counted devices may differ from those on the autoscaler's templates."""
    if not (pod_group.not_modelled or pod_group.spec.resource_claims):
        return found
    recent, context = pod_group.recent, pod_group.context
    if recent.outcome and recent.outcome.kind in (Kind.TRIGGERED, Kind.FITS_UPCOMING):
        return (infer(pod_group) or found) if found.cause.section is Section.NO_TEMPLATE else found
    if context.ignores_resource_claims and _scheduler_lacks_devices(pod_group) and _has_no_obstacle(found):
        return ClaimsIgnored(has_flag=Change.RESOURCE_CLAIMS in context.simulation.behaviour)
    if recent.decline or _is_refused_everywhere(pod_group):
        return _declined(pod_group, found)
    if isinstance(found, ClaimUnmet) and found.unseen:
        return replace(found, certainty=Certainty.POSSIBLE)
    if not pod_group.not_modelled or not _has_no_obstacle(found):
        return found
    is_arriving = pod_group.node_info is not None and not pod_group.node_info.is_real
    if _scheduler_lacks_devices(pod_group) and context.is_older(pod_group.since, GRACE_PERIOD) and not is_arriving:
        return ClaimUnmet(certainty=Certainty.POSSIBLE, is_refused=False)
    return replace(found, certainty=Certainty.POSSIBLE) if found.cause is Cause.SCALE_UP_IN_PROGRESS else found


def _declined(pod_group: PodGroup, found: Detection) -> Detection:
    decline = pod_group.recent.decline
    was_limited = decline is not None and any(reason.skip for reason in decline.reasons)
    if isinstance(found, ClaimUnmet) and found.unseen and was_limited:
        # The group that was skipped may be the one with the devices.
        return infer(pod_group) or found
    if not _has_no_obstacle(found):
        # A limit or a fault explains nothing if the autoscaler tested every group and refused the pod.
        is_refuted = found.cause.section is Section.CANNOT_GROW and decline and decline.reasons and not was_limited
        if not (is_refuted and pod_group.not_modelled):
            return found
    elif not pod_group.not_modelled and (was_limited or pod_group.node_info):
        return found
    said = infer(pod_group)
    if isinstance(said, ClaimUnmet):
        return replace(said, unseen=groups_with_unseen_devices(pod_group.context))
    if said and not _has_no_obstacle(said):
        return said
    if not pod_group.not_modelled:
        return found
    groups = tuple(group.name for group in pod_group.fitting)
    return FitsWithoutScaleUp(
        evidence=evidence_of(decline), groups=groups, is_managed=True, not_modelled=pod_group.not_modelled
    )


def _has_no_obstacle(found: Detection) -> bool:
    return found.cause.section is Section.OTHERWISE


def _is_refused_everywhere(pod_group: PodGroup) -> bool:
    """The log shows a refusal by each group that fits in the re-run."""
    recent = pod_group.recent
    return recent.latest(Kind.REFUSED) is not None and all(recent.refusal_on(one.name) for one in pod_group.fitting)


def _scheduler_lacks_devices(pod_group: PodGroup) -> bool:
    condition = pod_group.pods[0].scheduled
    return condition is not None and any(plugin_of(part) == PLUGIN for part in condition.message.split(", "))

"""The re-run finds a group that fits and can grow, and the autoscaler declines all the same."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Message, Skip
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.autoscaler_disagrees import AutoscalerDisagrees
from decisions.diagnosis.causes.pod_too_large import PodTooLarge
from decisions.diagnosis.causes.scale_up_in_progress import ScaleUpInProgress, Stage
from decisions.diagnosis.causes.shared.caveats import OtherSample
from decisions.diagnosis.causes.shared.no_fit import Tested
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.template_too_generous import TemplateTooGenerous
from decisions.diagnosis.causes.unknown import FitsWithoutScaleUp
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.node_resources_fit import short_resources
from decisions.diagnosis.detect.cluster_autoscaler.inferred.pods import infer
from decisions.diagnosis.detect.cluster_autoscaler.pending.counterfactual import detection_of, nearest_path
from decisions.diagnosis.detect.cluster_autoscaler.pending.limits import at_cluster_limit, at_maximum, unexplained_pause
from decisions.diagnosis.detect.cluster_autoscaler.pending.state_timers import StateTimers
from decisions.diagnosis.detect.cluster_autoscaler.pending.unknown_templates import leftover_reasons
from decisions.diagnosis.detect.cluster_autoscaler.pending.upcoming import GRACE_PERIOD
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import Trial, run_trial
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of


def declined(pod_group: PodGroup, groups: Sequence[NodeGroup], decline: Message, timers: StateTimers) -> Detection:
    if found := _limit_unknown_to_rerun(pod_group, groups) or _other_sample(pod_group, groups, decline):
        return found
    if found := _remembered_node(pod_group, groups):
        return found
    names = tuple(group.name for group in groups)
    is_about_limits = (
        bool(decline.reasons)
        and not any(pod_group.recent.refusal_on(group.name) for group in groups)
        and (sum(reason.count or 1 for reason in decline.reasons if reason.skip) >= len(groups))
    )
    # A limit that has just been lifted leaves such an event behind, so its age says nothing.
    lasted = timers.lasted(pod_group, "declined", None if is_about_limits else decline.first_said)
    is_fresh = lasted < GRACE_PERIOD and (is_about_limits or not timers.is_first_sight(pod_group))
    if is_fresh:
        return ScaleUpInProgress(certainty=Certainty.POSSIBLE, stage=Stage.DECLINED_EARLIER, groups=names)
    is_managed, not_modelled = any(group.managed for group in groups), pod_group.not_modelled
    if not_modelled or not is_managed:
        suspects = (
            () if not_modelled else (Cause.GROUP_NOT_DISCOVERED, Cause.NO_NODE_GROUPS, Cause.AUTOSCALER_DISAGREES)
        )
        return FitsWithoutScaleUp(suspects=suspects, groups=names, is_managed=is_managed, not_modelled=not_modelled)
    return _disagreement(pod_group, groups, lasted if lasted >= GRACE_PERIOD else None)


def _limit_unknown_to_rerun(pod_group: PodGroup, groups: Sequence[NodeGroup]) -> Detection | None:
    recent, autoscaler = pod_group.recent, pod_group.context.autoscaler
    if recent.skips(Skip.BACKOFF, Skip.UNHEALTHY, Skip.NOT_READY) and autoscaler.status is None:
        inferred = infer(pod_group)
        return inferred if inferred and inferred.cause is not Cause.UNKNOWN else unexplained_pause(groups)
    if recent.skips(Skip.CLUSTER_LIMIT) and not autoscaler.flags.known:
        return at_cluster_limit(pod_group, groups, ())
    if recent.skips(Skip.MAX_SIZE) and all(group.max is None or group.target is None for group in groups):
        return at_maximum(pod_group, groups, ())
    return None


def _other_sample(pod_group: PodGroup, groups: Sequence[NodeGroup], decline: Message) -> Detection | None:
    """The autoscaler copies any one node of a group, and may have taken another than the re-run did."""
    plugins = {reason.plugin for reason in decline.reasons}
    starts = [
        run_trial(pod_group.context, Trial(pod_group.pod_template, group, other))
        for group in groups
        for other in group.variants
    ]
    path = nearest_path(
        pod_group, [start for start in starts if start.failures and start.failures[0].plugin in plugins]
    )
    if path is None:
        return None
    sample = OtherSample(path.group, path.start.trial.template.node.name)
    return detection_of(path, pod_group).qualified(sample, Certainty.LIKELY)


def _remembered_node(pod_group: PodGroup, groups: Sequence[NodeGroup]) -> Detection | None:
    """The autoscaler keeps a group's last node as its template. We may have only the cloud's, which is larger."""
    short = [reason.text for reason in leftover_reasons(pod_group) if reason.plugin == "NodeResourcesFit"]
    if not short or any(group.template is None or group.template.origin != "cloud" for group in groups):
        return None
    group = groups[0]
    came = [said for said in pod_group.recent.triggers if any(step.group == group.name for step in said.plan)]
    shortage = Shortage(next(iter(short_resources(short)), "pods"))
    if came:
        return TemplateTooGenerous(subject=group.name, evidence=evidence_of(came[-1]), shortage=shortage)
    suspects = (Cause.DAEMONSET_OVERHEAD, Cause.STALE_TEMPLATE)
    return PodTooLarge(on=Tested((group.name,)), certainty=Certainty.POSSIBLE, suspects=suspects, shortages=(shortage,))


def _disagreement(pod_group: PodGroup, groups: Sequence[NodeGroup], lasted: timedelta | None) -> Detection:
    prefers = pod_group.context.cluster.has_preferred_anti_affinity
    has_no_node = all(group.template and group.template.origin != "node" for group in groups)
    return AutoscalerDisagrees(
        certainty=Certainty.LIKELY if lasted and not has_no_node else Certainty.POSSIBLE,
        suspects=(Cause.STALE_TEMPLATE,) if has_no_node else (),
        groups=tuple(group.name for group in groups),
        lasted=lasted,
        has_preferred_affinity=prefers or bool(pod_group.spec.affinity.pod_affinity.preferred),
        may_hold_old_template=has_no_node,
    )

"""No template fits: change one thing at a time and re-run, until one does. The nearest group names the cause."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.pending.verify import verify
from decisions.diagnosis.detect.cluster_autoscaler.simulated import (
    dynamic_resources,
    group_state,
    multi_zone,
    node_affinity,
    node_ports,
    node_resources_fit,
    pod_affinity,
    pod_anti_affinity,
    pod_topology_spread,
    stale_template,
    taint_toleration,
    template_from_zero,
    volume_binding,
)
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import Detector, FailedTrial, Obstacle, run_trial
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of
from decisions.scheduler.filters.failure import Constraint, Failure

# First what the autoscaler gets wrong about a group, then what the pod asks, in the order to fix it.
_DETECTORS: tuple[Detector, ...] = (
    *(template_from_zero.missing_label, template_from_zero.missing_resource),
    *(stale_template.transient_taint, stale_template.odd_label, multi_zone.multi_zone_group),
    *(pod_anti_affinity.copied_label, pod_anti_affinity.daemonset_matched),
    *(volume_binding.volume_unbound, node_affinity.no_matching_group, volume_binding.volume_zone),
    *(
        node_resources_fit.sidecar_refused,
        node_resources_fit.too_little_room,
        taint_toleration.untolerated_taint,
        node_ports.host_port_conflict,
    ),
    *(pod_anti_affinity.all_taken, pod_affinity.pod_affinity_unmet, pod_topology_spread.spread_unmet),
    dynamic_resources.claim_unmet,
)
_BEFORE_THE_SELECTOR = _DETECTORS[: _DETECTORS.index(node_affinity.no_matching_group)]
_MOST_CHANGES = 3
_FEW_GROUPS = 3
_COST_OF_A_PATH = 3
_PLAIN_RULES = (Constraint.RESOURCE, Constraint.TAINT, Constraint.SELECTOR, Constraint.CLAIM)

# Among paths of equal length: how far each kind of change is from what the pod's owner meant. Others count 0.
_DISTANCES = {
    Cause.DAEMONSET_OVERHEAD: 1,
    Cause.GROUP_NOT_DISCOVERED: 2,
    Cause.ANTI_AFFINITY_DAEMONSET: 2,
    Cause.HOST_PORT_CONFLICT: 2,
    Cause.UNTOLERATED_TAINT: 3,
    Cause.POD_TOO_LARGE: 4,
    Cause.CLAIM_UNMET: 4,
    **dict.fromkeys((Cause.ANTI_AFFINITY_UNMET, Cause.POD_AFFINITY_UNMET, Cause.TOPOLOGY_SPREAD_UNMET), 5),
}

Rank = tuple[bool, bool, bool, int, int, int, float, int, str]


class GroupChanges(Struct, frozen=True):
    """The changes that give the pod a node in one group."""

    start: FailedTrial
    steps: tuple[Obstacle, ...]

    @property
    def group(self) -> str:
        return self.start.trial.group.name

    @property
    def rank(self) -> Rank:
        """Lower is nearer. Adding a step never lowers the rank, so a search can stop once it is behind the best."""
        # A group that is full or failing is no further from the pod, or the cause would change as groups fill.
        changes = [step for step in self.steps if not step.is_limit]
        causes = [step.found.cause for step in changes]
        distance = sum(_DISTANCES.get(cause, 0) for cause in causes)
        shortfall = sum(step.shortfall for step in self.steps)
        unrelated = [step.found.cause for step in changes if step.is_unrelated_group]
        # A group that lacks a label, a zone or a resource of the pod ranks behind every group that has it.
        return (
            Cause.NO_MATCHING_GROUP in causes,
            Cause.UNTOLERATED_TAINT in unrelated,
            Cause.VOLUME_ZONE in causes,
            *(len(unrelated), len(causes), distance, shortfall, len(self.steps), self.group),
        )


def nearest_path(pod_group: PodGroup, starts: Sequence[FailedTrial]) -> GroupChanges | None:
    if pod_group.context.lost_zones:
        starts = _one_skewed(starts)
    # A group that the pod's selector rules out for good can win only if all are, so try the others first.
    selected = [start for start in starts if not start.of(Constraint.SELECTOR) or _may_mislead(start)]
    for chosen in (selected, starts):
        kinds = list(_one_of_each_kind(chosen))
        if not pod_group.budget.spend(_COST_OF_A_PATH * len(kinds)):
            kinds = sorted(kinds, key=_roughly)[:_FEW_GROUPS]
        nearest = _nearest(kinds, pod_group)
        if nearest and (
            chosen is starts or Cause.NO_MATCHING_GROUP not in [step.found.cause for step in nearest.steps]
        ):
            return nearest
    return None


def _one_skewed(starts: Sequence[FailedTrial]) -> Sequence[FailedTrial]:
    """A lost zone fails every spread alike. A plain group that fails by that alone is nearer than any other."""

    def is_plain(start: FailedTrial) -> bool:
        group = start.trial.group
        return not (group.real or group.variants or len(group.zones) > 1 or group.managed is False)

    skewed = [one for one in starts if is_plain(one) and len(one.of(Constraint.SPREAD_SKEW)) == len(one.failures)]
    if not skewed:
        return starts
    roomiest = max(skewed, key=lambda one: inf if one.trial.group.headroom is None else one.trial.group.headroom)
    return [roomiest, *(one for one in starts if not is_plain(one))]


def _nearest(starts: Sequence[FailedTrial], pod_group: PodGroup) -> GroupChanges | None:
    """The first with the lowest rank. The likely ones are walked first, so that most others can be given up early."""
    best: tuple[Rank, int, GroupChanges] | None = None
    for place, start in sorted(enumerate(starts), key=lambda pair: bool(pair[1].of(Constraint.SELECTOR))):
        path = _walk(start, pod_group, best[0] if best else None)
        if path and (best is None or (path.rank, place) < best[:2]):
            best = path.rank, place, path
    return best[2] if best else None


def _roughly(start: FailedTrial) -> tuple[int, int]:
    """How near a group looks before any change is tried."""
    short = start.of(Constraint.RESOURCE)
    return len(start.failures), sum((failure.requested or 0) - (failure.available or 0) for failure in short)


def _may_mislead(start: FailedTrial) -> bool:
    group = start.trial.group
    return bool(
        group.real
        or group.variants
        or len(group.zones) > 1
        or (group.cloud is None and start.context.autoscaler.saw_log)
    )


def _one_of_each_kind(starts: Sequence[FailedTrial]) -> Iterator[FailedTrial]:
    """Groups that fail alike, with nothing else to tell them apart, have the same path."""
    seen = set()
    for start in starts:
        group = start.trial.group
        is_plain = not _may_mislead(start) and all(failure.rule in _PLAIN_RULES for failure in start.failures)
        kind = tuple(start.failures), group.managed, group.paused, group.headroom == 0, start.trial.template.origin
        if not is_plain:
            yield start
        elif kind not in seen:
            seen.add(kind)
            yield start


def _walk(start: FailedTrial, pod_group: PodGroup, to_beat: Rank | None) -> GroupChanges | None:
    steps: list[Obstacle] = []
    failed = start
    if step := group_state.not_discovered(start):
        steps.append(step)
        failed = replace(start, trial=step.trial)
    while failed.failures:
        # Once a group has the pod's labels, one that lacks them can win only by a fault of its template.
        is_outranked = to_beat and not to_beat[0] and failed.of(Constraint.SELECTOR)
        detectors = _BEFORE_THE_SELECTOR if is_outranked else _DETECTORS
        step = next(filter(None, (detect(failed) for detect in detectors)), None)
        if step is None or len(steps) == _MOST_CHANGES:
            return None
        steps.append(step)
        if to_beat and GroupChanges(start, tuple(steps)).rank > to_beat:
            return None
        failed = run_trial(start.context, step.trial)
    if step := group_state.cannot_grow(failed, len(pod_group.pods)):
        steps.append(step)
    return GroupChanges(start, tuple(steps)) if steps else None


def detection_of(path: GroupChanges, pod_group: PodGroup) -> Detection:
    first, *rest = (step.found for step in path.steps)
    changes = [step.found for step in path.steps if not step.is_limit]
    suspects = tuple(cause for found in changes for cause in found.suspects)
    if any(found.certainty is Certainty.POSSIBLE for found in changes):
        certainty = Certainty.POSSIBLE
    elif _autoscaler_agrees(path, pod_group) and not suspects and not pod_group.not_modelled:
        certainty = Certainty.CONFIRMED
    else:
        certainty = Certainty.LIKELY
    evidence, rerun = evidence_of(pod_group.recent.refusal_on(path.group)), partial(verify, path.start.trial, pod_group)
    return replace(first, certainty=certainty, suspects=suspects, evidence=evidence, then=tuple(rest), rerun=rerun)


def _autoscaler_agrees(path: GroupChanges, pod_group: PodGroup) -> bool:
    failures: Sequence[Failure] = path.start.failures
    plugins = {failure.plugin for failure in failures}
    if refusal := pod_group.recent.refusal_on(path.group):
        # A failure before the filters names no plugin.
        return refusal.plugin in plugins or (not refusal.plugin and any(f.rule is Constraint.CLAIM for f in failures))
    decline = pod_group.recent.decline
    if path.steps[0].found.cause is Cause.GROUP_NOT_DISCOVERED:
        return decline is not None
    return decline is not None and any(reason.plugin in plugins for reason in decline.reasons)

"""Tries the sections of the causes in order, for pods that the autoscaler considers."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind, short_name
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.detect.pending import oversized_template, transient, upcoming
from decisions.diagnosis.detect.pending.declined import declined
from decisions.diagnosis.detect.pending.limits import all_blocked, at_cluster_limit
from decisions.diagnosis.detect.pending.no_fit import misfit
from decisions.diagnosis.detect.pending.pod_group import Cohort
from decisions.diagnosis.detect.pending.state_timers import Doubts
from decisions.diagnosis.verdict import Verdict

_LATER_OBSTACLES = (Section.NO_TEMPLATE, Section.CANNOT_GROW)
_LINE_HOLDS = timedelta(minutes=1)


def judge(
    cohort: Cohort, health: Verdict | None, rivals: Sequence[Cohort], doubts: Doubts
) -> tuple[Verdict, str | None]:
    """The verdict, and the nearest group."""
    verdict, nearest = _as_if_healthy(cohort, rivals, doubts)
    is_arriving = cohort.host is not None and verdict.cause is Cause.SCALE_UP_IN_PROGRESS
    if health is None or (is_arriving and cohort.host and cohort.host.is_real):
        return verdict, nearest
    if verdict.cause.section not in _LATER_OBSTACLES or verdict.certainty is Certainty.POSSIBLE:
        return health, nearest
    also = tuple(cause for cause in (verdict.cause, *verdict.also) if cause is not health.cause)
    # Whatever was verified assumed an autoscaler that works.
    later = tuple(replace(fix, verified=False, nodes=None) for fix in verdict.fixes[:1])
    summary = f"{health.summary} Then: {verdict.summary}" if also else health.summary
    return replace(health, summary=summary, also=also, fixes=health.fixes + (later if also else ())), nearest


def _as_if_healthy(cohort: Cohort, rivals: Sequence[Cohort], doubts: Doubts) -> tuple[Verdict, str | None]:
    scene, host, word = cohort.scene, cohort.host, cohort.word
    if host and host.is_real:
        return upcoming.on_real_node(cohort, host.name, upcoming.is_settled(host, scene), doubts), host.group
    if word.outcome and word.outcome.kind is Kind.FITS_EXISTING and word.outcome.repeats > 1:
        node = scene.world.snapshot.hosts.get(word.outcome.node or "")
        if node and upcoming.is_settled(node, scene) and not scene.is_older(word.outcome.at, _LINE_HOLDS):
            return upcoming.on_real_node(cohort, node.name, True, doubts), node.group
    if awaited := scene.world.groups[host.group] if host and host.group else _awaited_group(cohort):
        return upcoming.on_upcoming_node(cohort, awaited), awaited.name
    fitting = [group for group in cohort.fitting if group.managed is not False]
    if growable := [group for group in fitting if cohort.blocked[group.name] is None]:
        return _can_grow(cohort, growable, doubts), growable[0].name
    if verdict := (
        transient.behind_ending_pod(cohort)
        or transient.on_starting_node(cohort)
        or transient.on_uncertain_template(cohort)
    ):
        return verdict, None
    if fitting:
        return all_blocked(cohort, fitting, rivals), fitting[0].name
    if verdict := oversized_template.did_not_fit(cohort):
        return verdict, verdict.subject
    return _failed_group(cohort) or misfit(cohort)


def _can_grow(cohort: Cohort, groups: list[NodeGroup], doubts: Doubts) -> Verdict:
    scene = cohort.scene
    doomed = [oversized_template.will_not_fit(cohort, group) for group in groups]
    if all(doomed) and doomed[0]:
        return doomed[0]
    halt = scene.witness.latest(Kind.MAX_NODES_TOTAL)
    if halt and not scene.witness.flags.known and not scene.is_older(halt.at, upcoming.LONG_SILENCE):
        return at_cluster_limit(cohort, groups, ())
    if decline := cohort.word.decline:
        return declined(cohort, groups, decline, doubts)
    return upcoming.about_to_grow(cohort, groups, doubts)


def _awaited_group(cohort: Cohort) -> NodeGroup | None:
    """The group whose upcoming node the autoscaler counts on, where the re-run may have copied another or none."""
    said = cohort.word.outcome
    if said is None or said.kind not in (Kind.FITS_UPCOMING, Kind.TRIGGERED):
        return None
    names = {short_name(name) for name in (said.group or "", *(step.group for step in said.plan))}
    for group in cohort.scene.world.groups.values():
        is_uncertain = group.template is None or bool(group.variants) or len(group.zones) > 1
        is_coming = group.upcoming or (
            group.target is None and not cohort.scene.is_older(said.at, upcoming.LONG_SILENCE)
        )
        if short_name(group.name) in names and is_coming and (is_uncertain or group.target is None):
            return group
    return None


def _failed_group(cohort: Cohort) -> tuple[Verdict, str] | None:
    """A group with no known template that the pods are known to fit, since they made it grow, and that then failed."""
    scene = cohort.scene
    tried = {short_name(step.group) for trigger in cohort.word.triggers for step in trigger.plan}
    for name, fault in scene.faults.items():
        if short_name(name) in tried and scene.world.groups[name].template is None:
            return fault, name
    return None

"""Balancing is on, but sibling groups differ, so it skips them."""

from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster_autoscaler.flag_versions import FIRST_VERSIONS
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import ready_since
from decisions.diagnosis.causes.groups_not_similar import GroupsNotSimilar, LoggedDifference, TemplatesDiffer
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.detect.cluster_autoscaler.findings.families import Family
from decisions.diagnosis.detect.cluster_autoscaler.inferred.scale_ups import LoggedScaleUp
from decisions.diagnosis.detect.cluster_autoscaler.sibling_names import family_of
from decisions.diagnosis.detection import Detection, Observation
from decisions.diagnosis.words import evidence_of

# A new node gets some of its labels, resources and DaemonSet pods only after it is Ready.
_SETTLING = timedelta(minutes=5)
_MOST_EVIDENCE = 3


def groups_not_similar(context: AnalysisContext, family: Family, *, is_imbalanced: bool) -> Detection | None:
    """A template from zero seldom equals a live one, so that is a finding only once the zones are imbalanced."""
    if not context.simulation.flags.enabled("balance-similar-node-groups") or not (found := differences_of(family)):
        return None
    pairs = family.differences_by_pair
    if not (is_imbalanced or context.was_raised(Cause.GROUPS_NOT_SIMILAR, family.name)):
        settled = {group.name for group in family.groups if _is_settled(context, group)}
        if family.is_being_upgraded or not any(settled.issuperset(pair) for pair in pairs):
            return None
    logged = [
        message
        for group in family.groups
        for message in context.autoscaler.about_group(group.name, Kind.NOT_SIMILAR)
        if tuple(sorted(message.groups)) in pairs
    ]
    evidence: list[Observation] = [
        TemplatesDiffer(pair, tuple(differences[:3]), source="re-run")
        for pair, differences in list(pairs.items())[:_MOST_EVIDENCE]
    ]
    if logged:
        evidence.append(LoggedDifference(min(message.detail or "" for message in logged), source="log"))
    return replace(found, certainty=Certainty.CONFIRMED if logged else Certainty.LIKELY, evidence=tuple(evidence))


def differences_of(family: Family) -> GroupsNotSimilar | None:
    pairs = family.differences_by_pair
    keys = dict.fromkeys((found.kind, found.key) for differences in pairs.values() for found in differences)
    if not keys:
        return None
    return GroupsNotSimilar(
        subject=family.name,
        groups=tuple(sorted({name for pair in pairs for name in pair})),
        labels=tuple(key for kind, key in keys if kind == "label"),
        resources=tuple(f"{kind} {key}" for kind, key in keys if kind != "label"),
        at_zero=tuple(group.name for group in family.groups if group.template and group.template.origin == "cloud"),
        has_balancing_label_flag=family.context.simulation.behaviour.version >= FIRST_VERSIONS["balancing-label"],
    )


def inferred_groups_not_similar(steps: list[LoggedScaleUp], partial: PartialCluster) -> Detection | None:
    """From the log's own words, or from a scale-up that one group got alone although balancing is on."""
    autoscaler = partial.autoscaler
    logged = [one for one in autoscaler.of_kind(Kind.NOT_SIMILAR) if len({*map(family_of, one.groups)}) == 1]
    unshared = (step for step in steps if len(step.plan) == 1 and step.added > 1)
    step = max(unshared, key=lambda step: step.added, default=None)
    siblings = []
    if step and (family := family_of(step.plan[0].group)).endswith("*"):
        siblings = sorted(group for group in autoscaler.named_groups if family_of(group) == family)
    options = {message.group for message in autoscaler.of_kind(Kind.WASTE)}
    none_found = next((message for message in autoscaler.of_kind(Kind.SIMILAR_GROUPS) if not message.groups), None)
    is_on = none_found or autoscaler.flags.enabled("balance-similar-node-groups")
    had_choice = len(options.intersection(siblings) if options else siblings) > 1
    has_other_reason = autoscaler.latest(Kind.SPLIT, Kind.NOT_BALANCED, Kind.REFUSED, Kind.SKIPPED)
    if not logged and (has_other_reason or not (is_on and had_choice)):
        return None
    groups = sorted({group for message in logged for group in message.groups}) or siblings
    return GroupsNotSimilar(
        certainty=Certainty.CONFIRMED if logged else Certainty.POSSIBLE,
        subject=groups[0],
        groups=tuple(groups),
        logged_reason=logged[-1].detail if logged else None,
        scale_up=(step.plan[0].group, step.added) if step else None,
        evidence=evidence_of(*logged[-2:], none_found, step.message if step else None),
    )


def _is_settled(context: AnalysisContext, group: NodeGroup) -> bool:
    sample = context.cluster.nodes.get(group.template.node.name) if group.template else None
    return sample is not None and (not context.frame.timed or context.is_older(ready_since(sample), _SETTLING))

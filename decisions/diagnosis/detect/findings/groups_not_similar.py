"""Balancing is on, but sibling groups differ, so it skips them."""

from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.balancing import Difference
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import ready_since
from decisions.cluster_autoscaler.versions import Version
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.findings.families import Family
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import listed

# A new node gets some of its labels, resources and DaemonSet pods only after it is Ready.
_SETTLING = timedelta(minutes=5)
_BALANCING_LABEL_SINCE = Version(1, 25, 0)
_MOST_EVIDENCE = 3


def groups_not_similar(context: AnalysisContext, family: Family, *, leans: bool) -> Detection | None:
    """A template from zero seldom equals a live one, so that is worth a finding only once the zones lean."""
    if not context.simulation.flags.enabled("balance-similar-node-groups") or not family.unlike:
        return None
    said = [
        message
        for group in family.groups
        for message in context.autoscaler.about_group(group.name, Kind.NOT_SIMILAR)
        if tuple(sorted(message.groups)) in family.unlike
    ]
    if not (leans or context.was_raised(Cause.GROUPS_NOT_SIMILAR, family.name)):
        settled = {group.name for group in family.groups if _is_settled(context, group)}
        if family.is_being_upgraded or not any(settled.issuperset(pair) for pair in family.unlike):
            return None
    pairs = list(family.unlike.items())[:_MOST_EVIDENCE]
    return Unconverted(
        cause=Cause.GROUPS_NOT_SIMILAR,
        certainty=Certainty.CONFIRMED if said else Certainty.LIKELY,
        subject=family.name,
        summary=f"Balancing is on, but {unlike_text(family)}. So they do not share a scale-up.",
        evidence=(
            *(
                Evidence(source="re-run", text=f"{one} and {other}: {'; '.join(map(str, found[:3]))}")
                for (one, other), found in pairs
            ),
            *(
                Evidence(source="log", text=f"The nodes are not similar, {text}")
                for text in sorted({one.detail or "" for one in said})[:1]
            ),
        ),
        fixes=likeness_fixes(context, family),
        waiting=Waiting(helps=False, summary="Each scale-up goes to one zone until the groups are alike."),
    )


def unlike_text(family: Family) -> str:
    names = sorted({name for pair in family.unlike for name in pair})
    parts = [
        f"the label {found.key}" if found.kind == "label" else f"{found.kind} {found.key}"
        for found in _distinct(family)
    ]
    empty = [group.name for group in family.groups if group.template and group.template.origin == "cloud"]
    because = f" (the template of {listed(empty)} comes from the cloud, with no node to copy)" if empty else ""
    return f"{listed(names)} differ in {listed(parts, 3)}{because}"


def likeness_fixes(context: AnalysisContext, family: Family) -> tuple[Fix, ...]:
    found = _distinct(family)
    labels, sizes = ([one.key for one in found if (one.kind == "label") is is_label] for is_label in (True, False))
    if context.simulation.flags.values("balancing-label"):
        return (Fix(summary=f"Give all these groups the same {listed(labels)}, which --balancing-label compares."),)
    fixes = []
    if any(group.template and group.template.origin == "cloud" for group in family.groups):
        fixes.append(
            Fix(summary="Keep a minimum of one node in each group, so that all the templates are of real nodes.")
        )
    elif sizes:
        fixes.append(
            Fix(
                summary=f"Give the groups the same {listed(sizes)}: one instance type, disk, kubelet "
                "reservation and set of DaemonSets."
            )
        )
    if labels and not fixes:
        flags = " ".join(f"--balancing-ignore-label={key}" for key in labels)
        fixes.append(
            Fix(summary=f"Add {flags} to the autoscaler. No running pod selects {'them' if labels[1:] else 'it'}.")
        )
    elif context.simulation.behaviour.version >= _BALANCING_LABEL_SINCE:
        fixes.append(
            Fix(
                summary="Or give these groups a label of their own, and name it in --balancing-label, "
                "which then replaces every other test."
            )
        )
    return tuple(fixes)


def _distinct(family: Family) -> list[Difference]:
    return list({(one.kind, one.key): one for found in family.unlike.values() for one in found}.values())


def _is_settled(context: AnalysisContext, group: NodeGroup) -> bool:
    sample = context.cluster.nodes.get(group.template.node.name) if group.template else None
    return sample is not None and (not context.frame.timed or context.is_older(ready_since(sample), _SETTLING))

"""The cloud removed a node, and the autoscaler did not."""

from collections.abc import Iterator

from decisions.cluster.cloud import TerminationReason
from decisions.diagnosis.causes.cloud_terminated_node import RECENT, SPOT_NOTICES, CloudTerminatedNode
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened

_MOST_EVIDENCE = 3


def cloud_terminated_node(context: AnalysisContext) -> Iterator[Detection]:
    """In a paste every termination counts, whatever its age or group: the author chose to show it."""
    is_paste = context.frame.is_partial
    by_group: dict[str, dict[Evidence, TerminationReason]] = {}
    for activity in context.frame.cloud.activities:
        group = context.simulation.groups.get(activity.group)
        is_current = group and group.managed is not False and activity.at and not context.is_older(activity.at, RECENT)
        if activity.reason and not activity.has_failed and (is_paste or is_current):
            text = shortened(". ".join(filter(None, (activity.description, activity.cause))))
            evidence = Evidence(source="cloud", text=text, at=activity.at)
            by_group.setdefault(activity.group, {})[evidence] = activity.reason
    for name, found in by_group.items():
        yield _finding(name, list(found), frozenset(found.values()), Certainty.CONFIRMED)
    notices = {
        event.involved_object.name: Evidence(source="event", text=shortened(event.message), at=event.first_seen)
        for event in context.cluster.events
        if event.reason in SPOT_NOTICES
        and (is_paste or (event.involved_object.kind == "Node" and not context.is_older(event.first_seen, RECENT)))
    }
    # The node, and so its group, is gone within minutes of the notice.
    if notices and not by_group:
        yield _finding("", list(notices.values()), frozenset({TerminationReason.SPOT_INTERRUPTION}), Certainty.LIKELY)


def _finding(
    group: str, evidence: list[Evidence], reasons: frozenset[TerminationReason], certainty: Certainty
) -> Detection:
    evidence = sorted(evidence, key=lambda line: (str(line.at), line.text))
    return CloudTerminatedNode(
        certainty=certainty,
        subject=group or "cluster",
        at=evidence[0].at,
        group=group,
        nodes=len(evidence),
        reasons=reasons,
        evidence=tuple(evidence[-_MOST_EVIDENCE:]),
    )

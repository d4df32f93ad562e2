"""The cloud removed a node, and the autoscaler did not."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from decisions.cluster.cloud import TerminationReason
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, listed, shortened

_RECENT = timedelta(hours=1)
_MOST_EVIDENCE = 3
_SPOT_FIX = "Drain nodes on the cloud's notice, offer more instance types, and run pods that cannot move on demand."


class _Reason(NamedTuple):
    code: TerminationReason
    why: str
    fix: str


_REBALANCING = _Reason(
    TerminationReason.ZONE_REBALANCING,
    "zone rebalancing",
    "Suspend AZRebalance, which ends nodes whatever runs on them, or use one group for each zone.",
)
_SPOT = _Reason(TerminationReason.SPOT_INTERRUPTION, "a spot reclaim", _SPOT_FIX)
_REASONS = (
    _REBALANCING,
    _SPOT,
    _Reason(TerminationReason.SPOT_REBALANCING, "spot capacity rebalancing", _SPOT_FIX),
    _Reason(
        TerminationReason.HEALTH_CHECK,
        "a failed health check",
        "Read the instance's state reason in EC2: a spot reclaim, a hardware fault and a stop by hand all look so.",
    ),
)
# Those of AWS's node termination handler, and of AKS.
_NOTICES = ("SpotInterruption", "PreemptScheduled")


def cloud_terminated_node(context: AnalysisContext) -> Iterator[Detection]:
    by_group: dict[str, list[tuple[_Reason, Evidence]]] = {}
    for activity in context.frame.cloud.activities:
        group = context.simulation.groups.get(activity.group)
        reason = next((reason for reason in _REASONS if reason.code is activity.reason), None)
        is_recent = activity.at is not None and not context.is_older(activity.at, _RECENT)
        if reason and is_recent and not activity.has_failed and group and group.managed is not False:
            text = shortened(f"{activity.description}. {activity.cause}")
            by_group.setdefault(group.name, []).append((reason, Evidence(source="cloud", text=text, at=activity.at)))
    for name, found in by_group.items():
        yield _finding(context, name, found)
    notices = {
        event.involved_object.name: (
            _SPOT,
            Evidence(source="event", text=shortened(event.message), at=event.first_seen),
        )
        for event in context.cluster.events
        if event.reason in _NOTICES
        and event.involved_object.kind == "Node"
        and not context.is_older(event.first_seen, _RECENT)
    }
    # The node, and so its group, is gone within minutes of the notice.
    if notices and not by_group:
        yield _finding(context, None, list(notices.values()))


def _finding(context: AnalysisContext, group: str | None, found: Sequence[tuple[_Reason, Evidence]]) -> Detection:
    reasons = [reason for reason in _REASONS if any(reason is own for own, _ in found)]
    evidence = sorted({line for _, line in found}, key=lambda line: (str(line.at), line.text))
    suspend = None
    if group and _REBALANCING in reasons:
        commands = Commands(context.frame, context.autoscaler)
        suspend = commands.on_asg("suspend-processes", group, "--scaling-processes", "AZRebalance")
    fixes = {reason.fix: suspend if reason is _REBALANCING else None for reason in reasons}
    return Unconverted(
        cause=Cause.CLOUD_TERMINATED_NODE,
        certainty=Certainty.CONFIRMED if group else Certainty.LIKELY,
        subject=group or "cluster",
        at=evidence[0].at,
        summary=f"The cloud, and not the autoscaler, removed {counted(len(evidence), 'node')}"
        f"{f' of {group}' * bool(group)} in the last hour, because of {listed([reason.why for reason in reasons])}.",
        evidence=tuple(evidence[-_MOST_EVIDENCE:]),
        fixes=tuple(Fix(summary=summary, command=command) for summary, command in fixes.items()),
        waiting=Waiting(helps=True, summary="The group's target is unchanged, so the cloud starts a replacement."),
    )

from collections.abc import Iterator
from datetime import timedelta

from decisions.cluster.cloud import TerminationReason
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed
from decisions.karpenter.departures import Interruption

RECENT = timedelta(hours=1)
SPOT_NOTICES = ("SpotInterruption", "PreemptScheduled", "SpotEvictionIncoming")
"""The reasons of the events that announce a spot interruption."""
_REASONS = {
    TerminationReason.ZONE_REBALANCING: "zone rebalancing",
    TerminationReason.SPOT_INTERRUPTION: "a spot interruption",
    TerminationReason.SPOT_REBALANCING: "spot capacity rebalancing",
    TerminationReason.HEALTH_CHECK: "a failed health check",
}
_NOTICES = {
    "spot": "a spot interruption",
    "health": "a fault or scheduled maintenance",
    "stopped": "a stopped or terminated instance",
    "reservation": "the end of a capacity reservation",
}


class CloudTerminatedNode(Detection, frozen=True, kw_only=True):
    cause = Cause.CLOUD_TERMINATED_NODE
    docs = Docs(
        meaning="The cloud removed a node, for zone rebalancing, a spot interruption or a failed health check. The "
        "autoscaler did not.",
        confirm="Read the cloud's activity log for the node group, or the node's SpotInterruption or PreemptScheduled "
        "event.",
        fix="Turn off the cloud's zone rebalancing, or use one node group for each zone. For spot, drain nodes on the "
        "interruption notice and allow more instance types.",
    )

    group: str | None
    nodes: int
    reasons: frozenset[TerminationReason]

    def summary(self, context: WordingContext) -> str:
        whose = f" of {context.name(self.group)}" if self.group else ""
        when = "" if context.is_partial else " in the last hour"
        why = listed([text for reason, text in _REASONS.items() if reason in self.reasons])
        return f"The cloud, not the autoscaler, removed {counted(self.nodes, 'node')}{whose}{when}, because of {why}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if TerminationReason.ZONE_REBALANCING in self.reasons:
            yield Advice(
                f"Turn off {context.provider.zone_rebalancing}, which terminates nodes whatever runs on them, or use "
                "one node group for each zone.",
                command=context.provider.stop_zone_rebalancing(context.group(self.group or "")),
            )
        if self.reasons & {TerminationReason.SPOT_INTERRUPTION, TerminationReason.SPOT_REBALANCING}:
            yield Advice(
                "Drain nodes on the interruption notice, allow more instance types, and run pods that must not be "
                "interrupted on on-demand nodes."
            )
        if TerminationReason.HEALTH_CHECK in self.reasons:
            yield Advice(
                "Read in the cloud's console why the instance stopped. A spot interruption, a hardware fault and a "
                "manual stop all fail the health check."
            )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, summary="The cloud or the autoscaler starts a replacement node.")


class InterruptedNodes(CloudTerminatedNode, frozen=True, kw_only=True):
    """Karpenter drained them on the cloud's notice."""

    reasons: frozenset[TerminationReason] = frozenset()
    notices: frozenset[Interruption]

    def summary(self, context: WordingContext) -> str:
        whose = f" of the NodePool {self.group}" if self.group else ""
        when = "" if context.is_partial else " in the last hour"
        why = listed([text for notice, text in _NOTICES.items() if notice in self.notices]) or "an interruption"
        return f"The cloud reclaimed {counted(self.nodes, 'node')}{whose}{when}, with notice of {why}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if "spot" in self.notices:
            yield Advice(
                "Allow more instance types and zones in the NodePool. Give pods that must not be interrupted the "
                "nodeSelector karpenter.sh/capacity-type: on-demand."
            )
        if self.notices != {"spot"}:
            yield Advice("Read in the cloud's console why the instance was stopped or retired.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, summary="Karpenter launches nodes for the pods.")

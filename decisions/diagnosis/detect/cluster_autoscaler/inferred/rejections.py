"""What the autoscaler said of a pod on each group, and the guesses that are made from it."""

from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from decisions.cluster_autoscaler.messages.types import Kind, Message, Reason, Skip
from decisions.diagnosis.causes.shared.no_fit import Tested
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

_MOST_SKIPS = 300


class Strength(IntEnum):
    """How well a guess explains the pod. Every cluster has groups that refuse a pod for good reason."""

    ROUTINE = 0
    GENERAL = 1
    HINTED = 2
    UNTESTED_GROUP = 3
    """A group that was skipped, and so may well be the one that the pod is meant for."""
    BACKOFF = 4
    SPECIFIC = 5
    FAULT = 6
    EVERY_NODE = 7


class Guess(NamedTuple):
    strength: Strength
    verdict: Detection


class Rejection(Struct):
    """All the groups that gave one kind of answer."""

    groups: list[str] = []
    """Events name none."""
    count: int = 0
    reasons: dict[str, None] = {}
    said: list[Message] = []

    @property
    def on(self) -> Tested:
        return Tested(tuple(self.groups))

    @property
    def subject(self) -> str:
        return self.groups[0] if len(self.groups) == 1 else ""

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return evidence_of(*self.said[-2:])

    def mentions(self, phrase: str) -> bool:
        return any(phrase in reason for reason in self.reasons)


class RejectionsByPlugin(Struct):
    pod_group: PodGroup
    partial: PartialCluster
    refusals: dict[str, Rejection] = {}
    """By scheduler plugin."""
    skips: dict[Skip, Rejection] = {}

    def note(self, reason: Reason, said: Message, plugin: str | None = None) -> None:
        if reason.skip:
            refusal = self.skips.setdefault(reason.skip, Rejection())
        else:
            refusal = self.refusals.setdefault(reason.plugin or plugin or "", Rejection())
        refusal.reasons[reason.text] = None
        refusal.count = max(refusal.count, reason.count or 0)
        if said.group and said.group not in refusal.groups[-1:]:
            refusal.groups.append(said.group)
        if not refusal.said or refusal.said[-1] is not said:
            refusal.said.append(said)


def rejections_of(pod_group: PodGroup, partial: PartialCluster) -> RejectionsByPlugin:
    rejections, autoscaler = RejectionsByPlugin(pod_group, partial), partial.autoscaler
    tested = {said.group: said for said in pod_group.of_kind(Kind.REFUSED)}
    for said in tested.values():
        for reason in said.reasons or (Reason(said.plugin or "", plugin=said.plugin),):
            rejections.note(reason, said, said.plugin)
    event = pod_group.latest(Kind.NOT_TRIGGERED)
    # An event lists every group. The log's skips are for any pod, so they only put names to its counts.
    listed_skips = {reason.skip for reason in event.reasons} if event and event.reasons else set(Skip)
    for said in {
        said.group: said for said in autoscaler.of_kind(Kind.SKIPPED)[-_MOST_SKIPS:] if said.group not in tested
    }.values():
        skip = Skip(said.code or Skip.NOT_READY)
        if skip in listed_skips or (Skip.NOT_READY in listed_skips and skip in (Skip.UNHEALTHY, Skip.NO_TEMPLATE)):
            rejections.note(Reason(said.detail or "", skip=skip), said)
    for reason in event.reasons if event else ():
        rejections.note(reason, event or pod_group.said[-1])
    capped = autoscaler.latest(Kind.MAX_NODES_TOTAL, Kind.PLAN, Kind.NO_OPTIONS)
    if capped and capped.kind is Kind.MAX_NODES_TOTAL:
        rejections.note(Reason(f"max total nodes {capped.limit or ''}".strip(), skip=Skip.CLUSTER_LIMIT), capped)
    return rejections

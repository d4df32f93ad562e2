"""The answer to a what-if, and how it compares with leaving the cluster alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.verdict import Record
from decisions.diagnosis.whatif.workloads import WorkloadKey
from decisions.diagnosis.words import counted, listed


class Outcome(StrEnum):
    label: str

    def __new__(cls, code: str, label: str = "") -> "Outcome":
        outcome = str.__new__(cls, code)
        outcome._value_, outcome.label = code, label
        return outcome

    NO_WORSE = "no-worse", "The change makes nothing worse"
    WORSE = "worse", "The change would leave pods stuck"
    CANNOT_TELL = "cannot-tell", "Cannot tell whether the change is safe"


class Growth(Record, frozen=True, kw_only=True):
    name: str
    display_name: str = ""
    before: int
    added: int
    after: int
    max: int | None = None
    instance_types: dict[str, int] = {}
    """Of a NodePool's new nodes."""

    @property
    def bought(self) -> str:
        return listed([f"{count:,} {name}" for name, count in self.instance_types.items()])


class Effect(Record, frozen=True, kw_only=True):
    """What the change does to a workload that would have stuck pods."""

    namespace: str
    kind: str
    name: str
    stuck_before: int
    """Pods that would stay stuck without the change."""
    stuck_after: int
    outcome: Outcome


class Resize(Record, frozen=True, kw_only=True):
    """A group's nodes once scale-down has ended."""

    name: str
    display_name: str
    without_change: int
    with_change: int
    replaced: int = 0
    """Nodes that Karpenter would replace with cheaper ones."""


class CostChange(Record, frozen=True, kw_only=True):
    """Against leaving the cluster alone, so that nodes which would come or go anyway do not count."""

    summary: str
    nodes: int
    """Negative for fewer."""
    monthly: float | None = None
    """Negative for a saving. None if any node that comes or goes has no price."""
    currency: str | None = None
    sources: tuple[str, ...] = ()
    unpriced_nodes: int = 0
    groups: tuple[Resize, ...] = ()


class Forecast(Record, frozen=True, kw_only=True):
    """Encoded as it stands, this is the JSON of `whyscale what-if`."""

    schema: int = 1
    at: datetime | None
    """The time of the evidence."""
    modelled_as: str
    summary: str
    pods: int
    """Pods that would need a node, counting those that are pending now."""
    placed: int
    nodes: int
    loops: int
    """Loops of the autoscaler with a scale-up."""
    groups: tuple[Growth, ...] = ()
    """Those that would grow."""
    stuck: tuple[Workload, ...] = ()
    notes: tuple[str, ...] = ()
    """What the answer assumes."""
    outcome: Outcome = Outcome.NO_WORSE
    effects: tuple[Effect, ...] = ()
    warnings: tuple[str, ...] = ()
    """Why pods may be missing from the answer, or larger than it takes them to be."""
    ignored: tuple[str, ...] = ()
    """The manifests that played no part."""
    cost: CostChange | None = None
    """None for a change that leaves pods stuck, for a lost zone, and where the running pods were not read."""

    @property
    def worse_off(self) -> int:
        return sum(effect.outcome is Outcome.WORSE for effect in self.effects)

    @property
    def stuck_before(self) -> list[Workload]:
        """Those of `stuck` that the change leaves no worse off."""
        same = {_key(effect) for effect in self.effects if effect.outcome is Outcome.NO_WORSE}
        return [workload for workload in self.stuck if _key(workload) in same]

    @property
    def stuck_by_change(self) -> list[Workload]:
        before = set(map(_key, self.stuck_before))
        return [workload for workload in self.stuck if _key(workload) not in before]


def effects_of(
    stuck: Sequence[Workload], before: Sequence[Workload], pods_added: dict[WorkloadKey, int]
) -> tuple[Effect, ...]:
    """A workload is worse off with more pods stuck, or with some stuck and fewer on nodes."""
    was, sure = _pods(before), _pods(filter(_is_sure, stuck))
    effects = []
    for key, count in _pods(stuck).items():
        tolerated = max(was[key] + min(pods_added.get(key, 0), 0), 0)
        outcome = Outcome.WORSE if sure[key] > tolerated else Outcome.CANNOT_TELL
        effects.append(
            Effect(
                namespace=key[0],
                kind=key[1],
                name=key[2],
                stuck_before=was[key],
                stuck_after=count,
                outcome=outcome if count > tolerated else Outcome.NO_WORSE,
            )
        )
    return tuple(effects)


def outcome_of(effects: Sequence[Effect], warnings: Sequence[str]) -> Outcome:
    outcomes = {effect.outcome for effect in effects}
    if Outcome.WORSE in outcomes:
        return Outcome.WORSE
    return Outcome.CANNOT_TELL if warnings or Outcome.CANNOT_TELL in outcomes else Outcome.NO_WORSE


def summary_of(placed: int, nodes: int, loops: int, effects: Sequence[Effect], warnings: Sequence[str]) -> str:
    waiting = sum(effect.stuck_after for effect in effects)
    how = f"with {counted(nodes, 'new node')} in {counted(loops, 'loop')}" if nodes else "with no new node"
    sentences = [f"{counted(placed, 'pod')} would be scheduled, {how}."] if placed or nodes else []
    if waiting:
        outcome = outcome_of(effects, ())
        before = sum(min(effect.stuck_before, effect.stuck_after) for effect in effects)
        share = "with or without the change" if outcome is Outcome.NO_WORSE else f"{before:,} even without the change"
        verb = "may" if outcome is Outcome.CANNOT_TELL else "would"
        sentences.append(f"{counted(waiting, 'pod')} {verb} stay stuck{f', {share}' if before else ''}.")
    elif not warnings:
        sentences.append("Nothing would stay stuck." if sentences else "No pod would need a node.")
    if warnings:
        sentences.append("The answer is incomplete: see the warnings.")
    return " ".join(sentences)


def _is_sure(workload: Workload) -> bool:
    is_open = workload.cause in (Cause.UNKNOWN, Cause.SCALE_UP_IN_PROGRESS)
    return workload.stuck_for_certain or not (is_open or workload.certainty is Certainty.POSSIBLE)


def _key(item: Workload | Effect) -> WorkloadKey:
    return item.namespace, item.kind, item.name


def _pods(workloads: Iterable[Workload]) -> Counter[WorkloadKey]:
    return Counter(_key(workload) for workload in workloads for _ in workload.pods)

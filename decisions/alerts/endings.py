"""Judges an alert that no rule matches any more: has its cause ended, or is the evidence missing?"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from decisions.alerts.rules import CONDITIONS
from decisions.alerts.signals import COLLECTION, HALT_KEYS, ClusterSignals, Signal, key_of, member_of
from decisions.diagnosis.codes import Cause
from decisions.models import Alert, Outcome
from decisions.models.base import FOREVER
from decisions.models.verdicts import UNSEEN_LIMIT

_NOT_OVER = (Cause.SCALE_UP_IN_PROGRESS, Cause.TOO_NEW, Cause.AWAITING_PREEMPTION, Cause.UNKNOWN)
_OUTCOMES: dict[frozenset[str], str] = {
    frozenset({Outcome.SCHEDULED}): "The pods got a node.",
    frozenset({Outcome.DELETED}): "The pods were deleted before they got a node.",
}
# A finding ends at its frame's time, which is before its alert is looked at.
_WRITE_LAG = timedelta(minutes=10)


class Ending(NamedTuple):
    is_over: bool
    note: str
    is_known: bool = True
    """False when the alert ends though its cause may still hold."""


_NO_RULE = Ending(True, "The cause may still hold, but no rule matches it at this severity any more.", is_known=False)


class Endings:
    def __init__(self, current: ClusterSignals, matched: Mapping[str, Alert], since: datetime) -> None:
        """`since` is when the first of the alerts to be judged stopped matching."""
        self._current, self._matched, self._since = current, matched, since

    def of(self, alert: Alert) -> Ending:
        if alert.key == COLLECTION:
            return (
                _NO_RULE
                if any(self._current.collection_failures())
                else Ending(True, "The cluster is collected again.")
            )
        if alert.key in HALT_KEYS:
            return self._of_autoscaler(alert)
        if alert.key.startswith("risk/"):
            is_open = any(signal.key == alert.key for signal in self._current.risks)
            return _NO_RULE if is_open else Ending(True, "The risk is accepted, or checks no longer find it.")
        return self._of_workloads(alert) if alert.members else self._of_finding(alert)

    def _of_autoscaler(self, alert: Alert) -> Ending:
        if any(signal.key == alert.key for signal in self._current.halts()):
            return _NO_RULE
        if lost := self._lost(alert):
            return lost
        states = self._current.autoscalers
        if len(states) > 1:
            states = [
                state for state in states if (state.kind == "karpenter") == (alert.content.subject == "Karpenter")
            ]
        if (state := next(iter(states), None)) and state.state not in ("hidden", "unknown"):
            return Ending(True, "The autoscaler is running again." if state.state == "running" else state.summary)
        return self._unseen(alert, "whether the autoscaler is running")

    def _of_workloads(self, alert: Alert) -> Ending:
        # Pods that became pending after the cause had ended do not belong to this alert.
        cutoff = self._current.cluster.in_its_time(alert.unmatched_at or self._current.now)
        waiting = [s for member in alert.members for s in self._waiting[member] if s.since and s.since < cutoff]
        for signal in waiting:
            other = self._matched.get(signal.key)
            has_other_alert = other is not None and other.state == Alert.State.FIRING and signal.key not in HALT_KEYS
            # A halted autoscaler hides the earlier cause, and does not fix it.
            if not has_other_alert and (other or signal.key in HALT_KEYS or signal.cause in _NOT_OVER):
                return Ending(False, f"The pods are still pending. Current cause: {signal.title}.")
        if waiting:
            where = "under another alert" if waiting[0].key in self._matched else "but no rule matches them"
            return Ending(True, f"The pods are still pending, {where}: {waiting[0].title}.", is_known=False)
        outcomes = frozenset(outcome for member in alert.members for outcome in self._outcomes.get(member, ()))
        return Ending(True, _OUTCOMES.get(outcomes, "The pods are no longer pending."))

    def _of_finding(self, alert: Alert) -> Ending:
        if alert.key in self._still_true:
            return _NO_RULE
        if lost := self._lost(alert):
            return lost
        family, _, name = alert.key.partition("/")
        size = self._current.sizes.get(name)
        if size is None or family not in (Cause.MAX_SIZE_REACHED, "group-fault"):
            return Ending(True, "The finding no longer holds.")
        if size.target is None or (size.max is None and not size.group.is_pool):
            return self._unseen(alert, f"the size of {size.group.title}")
        if family == Cause.MAX_SIZE_REACHED and size.group.is_pool:
            use = size.nearest_limit
            if use and use.used is None:
                return self._unseen(alert, f"the usage of {size.group.title}")
            return Ending(True, f"The NodePool's usage is now {use}." if use else "The NodePool has no limit now.")
        if family == Cause.MAX_SIZE_REACHED:
            return Ending(True, f"The node group's target is now {size.target:,} and its maximum is {size.max:,}.")
        if size.backoff:
            return Ending(False, f"{size.group.title} is still in backoff.")
        return Ending(True, f"No recent scale-up of {size.group.title} is failing.")

    def _unseen(self, alert: Alert, what: str) -> Ending:
        if alert.unmatched_at and self._current.now - alert.unmatched_at >= UNSEEN_LIMIT:
            note = f"Whyscale could not see {what} for a day, so it cannot tell whether this is over."
            return Ending(True, note, is_known=False)
        return Ending(False, f"Whyscale cannot see {what}.")

    def _lost(self, alert: Alert) -> Ending | None:
        """Its rules may have stopped matching only because a finding's evidence is gone."""
        since = self._current.cluster.in_its_time(alert.unmatched_at or self._current.now) - _WRITE_LAG
        ended = self._current.cluster.findings.filter(until__gte=since).exclude(lost_sources=[])
        own = (row for row in ended if key_of(Cause(row.cause), row.subject) == alert.key)
        return next((Ending(True, row.lost_note, is_known=False) for row in own), None)

    @cached_property
    def _waiting(self) -> dict[str, list[Signal]]:
        by_member = defaultdict(list)
        for signal in self._current.workloads:
            if signal.decision:
                by_member[member_of(signal.decision)].append(signal)
        return by_member

    @cached_property
    def _outcomes(self) -> dict[str, list[str]]:
        """For each workload, the outcomes of the decisions that ended last."""
        cluster = self._current.cluster
        since = min(cluster.in_its_time(self._since) - _WRITE_LAG, cluster.observed_at or FOREVER)
        by_end = defaultdict(list)
        for decision in cluster.decisions.filter(until__gte=since, until__lt=FOREVER).order_by("until"):
            by_end[member_of(decision), decision.end].append(decision.outcome)
        return {member: outcomes for (member, _), outcomes in by_end.items()}

    @cached_property
    def _still_true(self) -> set[str]:
        current = self._current
        ruled = (signal for condition in CONDITIONS.values() for signal in condition.default.matching(current))
        return {signal.key for signal in (*current.findings, *ruled)}

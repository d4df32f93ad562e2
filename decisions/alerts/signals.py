"""Reads a cluster's records as signals: facts that a rule may alert on. Signals with one key have one root cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from decisions import links
from decisions.cluster.launchers import is_one_off
from decisions.diagnosis.analysis import FAILED
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.frame import Source
from decisions.diagnosis.risks import Risk
from decisions.diagnosis.verdict import Fix, Verdict, Waiting
from decisions.diagnosis.wording.kubectl import fixes_in_context
from decisions.models import Alert, AutoscalerState, Cluster, Decision, GroupSize
from decisions.models.text import NAME_LENGTH, storable
from decisions.queries.base import is_stale

AUTOSCALER, COLLECTION = "autoscaler", "collection"
_KARPENTER = "autoscaler/karpenter"
"""Karpenter's own key beside a Cluster Autoscaler."""
HALT_KEYS = (AUTOSCALER, _KARPENTER)
_HALTS = frozenset(
    {
        Cause.AUTOSCALER_DOWN,
        Cause.AUTOSCALER_ERROR,
        Cause.CLUSTER_UNHEALTHY,
        Cause.NO_NODE_GROUPS,
        Cause.AUTOSCALER_NOT_SYNCED,
    }
)
# These replace one another as evidence of one failure comes in.
GROUP_FAULTS = frozenset(
    {cause for cause in Cause if cause.section in (Section.CANNOT_GROW, Section.NODE_NEVER_COMES)}
    - {Cause.MAX_SIZE_REACHED, Cause.CLUSTER_LIMIT_REACHED, Cause.TEMPLATE_TOO_GENEROUS}
    | {Cause.CLOUD_ACCESS_DENIED}
)
_FAILURE_LASTS = timedelta(hours=1)


@dataclass(frozen=True)
class Signal:
    key: str
    title: str
    summary: str
    path: str
    cause: Cause | None = None
    certainty: Certainty | None = None
    subject: str = ""
    groups: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    waiting: Waiting | None = None
    since: datetime | None = None
    """None counts from when the alert was first seen."""
    decision: Decision | None = None
    percent: float | None = None
    """How near a group is to its maximum."""
    risk: Risk | None = None

    @property
    def namespace(self) -> str:
        """A finding about a workload has `namespace/name` as its subject."""
        return self.decision.namespace if self.decision else self.subject.rpartition("/")[0]

    @property
    def workload_key(self) -> str | None:
        return _workload_key(self.decision) if self.decision else None

    @property
    def is_placeholder(self) -> bool:
        return self.decision is not None and self.decision.workload.placeholder

    @property
    def is_in_doubt(self) -> bool:
        """Whether there may be no problem at all."""
        is_stuck = self.decision is not None and self.decision.workload.stuck_for_certain
        return self.certainty == Certainty.POSSIBLE and not is_stuck

    @property
    def is_blocked(self) -> bool:
        return self.waiting is not None and self.waiting.helps is False

    @property
    def is_one_off(self) -> bool:
        """Whether the cause lies in a bare pod, or in a workload that runs once."""
        return self.decision is not None and self.key.startswith("workload/") and is_one_off(self.decision.kind)


def member_of(decision: Decision) -> str:
    return f"{decision.namespace}/{decision.kind}/{decision.name}"


def _workload_key(decision: Decision) -> str:
    return storable(f"workload/{member_of(decision)}", NAME_LENGTH)


def _one_off_key(decision: Decision) -> str:
    """The same for each run in a namespace that fails in the same way."""
    workload = decision.workload
    failures = (failure for fit in workload.groups if fit.name == workload.nearest_group for failure in fit.failures)
    lacks = ",".join(sorted({failure.resource or failure.plugin for failure in failures}))
    return storable(f"workload/{decision.namespace}/one-off/{workload.cause}/{lacks}", NAME_LENGTH)


def key_of(cause: Cause, subject: str) -> str:
    if cause in _HALTS or (cause is Cause.CLOUD_ACCESS_DENIED and subject in ("autoscaler", "Karpenter")):
        return _KARPENTER if subject == "Karpenter" else AUTOSCALER
    return storable(f"{'group-fault' if cause in GROUP_FAULTS else cause}/{subject}", NAME_LENGTH)


class ClusterSignals:
    """One cluster's current records, as signals. Each part is read once, when it is first used."""

    def __init__(self, cluster: Cluster, now: datetime, open_alerts: Sequence[Alert]) -> None:
        self.cluster, self.now, self.name = cluster, now, cluster.name
        self._firing = {alert.key: alert for alert in open_alerts if alert.state == Alert.State.FIRING}
        self.cluster_now = cluster.in_its_time(now)
        """By the cluster's clock, which is that of the records."""

    @cached_property
    def has_pods_and_nodes(self) -> bool:
        """A collection that may list only one of them is still recorded, with a gap."""
        at = self.cluster.observed_at
        return at is not None and self.cluster.coverage.filter(source=Source.CLUSTER, end=at).exists()

    @cached_property
    def sizes(self) -> dict[str, GroupSize]:
        sizes = self.cluster.group_sizes.current().select_related("group").defer("group__detail")
        return {size.group.name: size for size in sizes}

    @cached_property
    def autoscalers(self) -> list[AutoscalerState]:
        return list(self.cluster.autoscaler_states.current().order_by("kind"))

    @cached_property
    def workloads(self) -> list[Signal]:
        return [self._of_decision(decision) for decision in self.cluster.decisions.current().with_detail()]

    @cached_property
    def findings(self) -> list[Signal]:
        return [
            self._of_verdict(row.finding, key_of(row.finding.cause, row.subject), links.finding(self.name, row.pk))
            for row in self.cluster.findings.current().with_detail()
        ]

    @cached_property
    def risks(self) -> list[Signal]:
        """The open ones. They stay as they are while checks fail."""
        return [
            Signal(
                key=row.alert_key,
                title=f"Risk in {row.subject}: {row.risk.risk.label}",
                summary=row.risk.summary,
                path=links.risks(self.name, row.code, row.subject),
                cause=row.risk.cause,
                certainty=row.risk.certainty,
                subject=row.subject,
                groups=(row.risk.root,),
                fixes=fixes_in_context(row.risk.fixes, self.cluster.context),
                since=row.start,
                risk=row.risk,
            )
            for row in self.cluster.risks.current().filter(accepted_in="").defer("revisions").order_by("pk")
        ]

    def _names_of(self, group: str | None) -> tuple[str, ...]:
        if not group:
            return ()
        size = self.sizes.get(group)
        return (group, size.group.title, *size.group.aliases) if size else (group,)

    def _of_decision(self, decision: Decision) -> Signal:
        return self._of_verdict(
            decision.workload, self._key_of(decision), links.decision(self.name, decision.pk), decision
        )

    def _key_of(self, decision: Decision) -> str:
        cause, own = decision.workload.cause, _workload_key(decision)
        if decision.subject or cause in _HALTS:
            return key_of(cause, decision.subject)
        if own in self._firing or not is_one_off(decision.kind):
            return own
        shared = _one_off_key(decision)
        return shared if shared in self._firing else self._named_after_one_run.get((decision.namespace, cause), shared)

    @cached_property
    def _named_after_one_run(self) -> dict[tuple[str, str | None], str]:
        """An earlier release gave each run an alert. One that still fires takes later runs, so none is sent twice."""
        keys: dict[tuple[str, str | None], str] = {}
        for alert in sorted(self._firing.values(), key=lambda alert: (alert.silenced, alert.pk)):
            match alert.key.split("/"):
                case ["workload", namespace, kind, _] if is_one_off(kind):
                    keys.setdefault((namespace, alert.content.cause), alert.key)
        return keys

    def _of_verdict(self, verdict: Verdict, key: str, path: str, decision: Decision | None = None) -> Signal:
        subject = "" if verdict.subject in ("autoscaler", "cluster") else verdict.subject
        return Signal(
            key=key,
            title=verdict.label + (f" ({verdict.shown_subject})" if subject else ""),
            summary=verdict.summary,
            path=path,
            cause=verdict.cause,
            certainty=verdict.certainty,
            subject=verdict.subject,
            groups=self._names_of(subject or (decision.workload.nearest_group if decision else None)),
            fixes=fixes_in_context(verdict.fixes, self.cluster.context),
            waiting=verdict.waiting,
            # The oldest pod that waits now. The decision's own `since` may be of a pod that has long been running.
            since=(decision.workload.since or decision.start) if decision else None,
            decision=decision,
        )

    def halts(self) -> list[Signal]:
        """Signals that the autoscaler is halted. With no finding, a workload's verdict is used without its pods."""
        found = [signal for signal in self.findings if signal.key in HALT_KEYS]
        missing = set(HALT_KEYS) - {signal.key for signal in found}
        return found + [
            replace(signal, decision=None, since=None, groups=()) for signal in self.workloads if signal.key in missing
        ]

    def failed_scale_ups(self) -> Iterator[Signal]:
        yield from (signal for signal in self.findings if signal.cause in GROUP_FAULTS and signal.key not in HALT_KEYS)
        finished = self.cluster.scale_ups.filter(
            at__gte=self.cluster_now - 3 * _FAILURE_LASTS, outcome__in=("ready", *FAILED)
        )
        latest = {group: event for event in finished.with_detail().order_by("at") for group in event.scale_up.plan}
        for group, event in latest.items():
            if event.outcome == "ready" or self.cluster_now - (event.finished_at or event.at) > _FAILURE_LASTS:
                continue
            # A plan's outcome does not say which of its groups failed.
            plan = sorted(event.scale_up.plan)
            backed_off = [name for name in plan if name in self.sizes and self.sizes[name].backoff]
            if group == (backed_off or plan)[0] or group in backed_off:
                blamed = [group] if backed_off else plan
                shown = ", ".join(map(self.cluster.group_title, blamed))
                yield Signal(
                    key=key_of(Cause.GROUP_BACKOFF, group),
                    title=f"A scale-up of {shown} {event.outcome.replace('-', ' ')}",
                    summary=event.summary,
                    path=links.scale_up(self.name, event.pk),
                    subject=", ".join(blamed),
                    groups=tuple(alias for name in blamed for alias in self._names_of(name)),
                )

    def full_groups(self) -> Iterator[Signal]:
        """Signals for each group's size against its maximum or limits. A group of fixed size is left out."""
        for size in self.sizes.values():
            if size.fullness is None:
                continue
            if (use := size.nearest_limit) and use.limit:
                state = f"The NodePool's usage is {use}."
                yield self._of_size(size, state, "A larger node may no longer fit.", f"spec.limits.{use.resource}")
            elif size.max and size.target is not None and size.min != size.max and size.group.managed is not False:
                state = f"The node group's target is {size.target:,} and its maximum is {size.max:,}."
                yield self._of_size(size, state, f"It can add {size.max - size.target:,} more.", "maximum")

    def _of_size(self, size: GroupSize, state: str, room: str, setting: str) -> Signal:
        group, fullness = size.group, size.fullness or 0
        is_full = fullness >= 1
        return Signal(
            key=key_of(Cause.MAX_SIZE_REACHED, group.name),
            title=f"{group.title} is {'at' if is_full else 'near'} its {'limit' if group.is_pool else 'maximum'}",
            summary=f"{state} {'The next pods that need it will get no node.' if is_full else room}",
            path=links.group(self.name, size.group_id),
            cause=Cause.MAX_SIZE_REACHED if is_full else None,
            subject=group.name,
            groups=self._names_of(group.name),
            fixes=(Fix(summary=f"If {group.title} should be able to grow further, raise its {setting}."),),
            # Rounded, so that 57 of 100 meets a rule's threshold of 57.
            percent=round(100 * fullness, 9),
        )

    def collection_failures(self) -> Iterator[Signal]:
        cluster = self.cluster
        is_new = cluster.observed_at is None and self.now - cluster.created_at <= cluster.stale_after
        if not (is_stale(cluster) or self.has_pods_and_nodes):
            lack, reason = (
                "The cluster's pods or nodes cannot be listed",
                cluster.last_error or "The cluster's overview says what is missing.",
            )
        elif cluster.failing_since or (is_stale(cluster) and not is_new):
            lack = f"There is no data since {cluster.observed_at:%b %d %H:%M} UTC" if cluster.observed_at else ""
            reason = cluster.last_error or "No collection has finished: the workers may be down or overloaded."
        else:
            return
        yield Signal(
            key=COLLECTION,
            title="Whyscale cannot collect this cluster",
            summary=f"{lack or 'There is no data yet'}, so no other alert can fire or resolve. {reason}",
            path=links.cluster(self.name),
            fixes=(Fix(summary="Run this where Whyscale collects.", when="check", command="whyscale doctor"),),
        )

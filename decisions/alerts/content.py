"""Puts the signals of one root cause into the words of one alert."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from decisions import links
from decisions.alerts.message import absolute, clip, weight
from decisions.alerts.signals import Signal
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.summary import fixes_in_order
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.words import counted, first_few
from decisions.models.alerts import Content, HeldWorkload, Severity
from decisions.models.text import storable
from decisions.models.verdicts import Decision, workload_of
from decisions.terms import ANY_NAME

_WORKLOADS, _FIXES, _CODE_WEIGHT = 10, 3, 1000
_CERTAINTIES = [Certainty.CONFIRMED, Certainty.LIKELY, None, Certainty.POSSIBLE]


def rank(signal: Signal) -> tuple[object, ...]:
    """A sort key. The first signal gives the alert its title and summary."""
    size = (-signal.decision.pods, signal.decision.pk) if signal.decision else ()
    return not signal.decision, not signal.cause, _CERTAINTIES.index(signal.certainty), size


def content_of(cluster: str, rule: str, severity: Severity, lead: Signal, signals: Sequence[Signal]) -> Content:
    lead, workloads = _with_other_risks(cluster, lead, signals), _workloads(signals)
    pods = sum(workload.pods for workload in workloads)
    title, summary = lead.title, lead.summary
    if lead.certainty == Certainty.POSSIBLE and lead.cause != "unknown":
        title += " (possible)"
    if len(workloads) == 1:
        title = f"{workloads[0].namespace}/{workloads[0].name} has {counted(pods, 'pod')} pending: {title}"
    elif workloads:
        title = f"{len(workloads):,} workloads have {counted(pods, 'pod')} pending: {title}"
    if len(workloads) > 1 and lead.decision:
        summary = f"For {lead.decision.namespace}/{lead.decision.workload.name}: {summary}"
    if lead.is_placeholder:
        title = f"Headroom is lost: {title}"
        summary = f"These placeholder pods keep spare room for other pods, and that room is missing. {summary}"
    return Content(
        cluster=cluster,
        severity=severity,
        rule=rule,
        title=clip(title, 400),
        cause=lead.cause and lead.cause.value,
        certainty=lead.certainty and lead.certainty.value,
        subject=clip(lead.subject, 253) or None,
        summary=clip(summary, 1500),
        waiting=clip(lead.waiting.summary if lead.waiting else "", 300) or None,
        fixes=tuple(map(_fitted, fixes_in_order(lead.fixes)[:_FIXES])),
        workloads=tuple(workloads[:_WORKLOADS]),
        workload_count=len(workloads),
        pods=pods,
        url=absolute(lead.path),
    )


def _with_other_risks(cluster: str, lead: Signal, signals: Sequence[Signal]) -> Signal:
    """Many risks that one check found share an alert."""
    subjects = list(dict.fromkeys(signal.subject for signal in signals if signal.risk))
    if lead.risk is None or len(subjects) < 2:
        return lead
    return replace(
        lead,
        title=f"Risk in {len(subjects):,} workloads: {lead.risk.risk.label}",
        summary=f"For {lead.subject}: {lead.summary} The workloads are {first_few(subjects, _WORKLOADS)}.",
        path=links.risks(cluster, lead.risk.risk),
    )


def _workloads(signals: Sequence[Signal]) -> list[HeldWorkload]:
    """The most pods first. Several rules may match one decision, and one workload may have several."""
    pods: Counter[tuple[str, str, str]] = Counter()
    paths: dict[tuple[str, str, str], str] = {}
    for decision, path in {signal.decision: signal.path for signal in signals if signal.decision}.items():
        for name, count in _pods_by_name(decision).items():
            who = decision.namespace, decision.kind, name
            pods[who] += count
            paths.setdefault(who, path)
    return [
        HeldWorkload(
            namespace=clip(who[0], 63),
            kind=clip(who[1], 63),
            name=clip(who[2], 253),
            pods=pods[who],
            url=absolute(paths[who]),
        )
        for who in sorted(pods, key=lambda who: (-pods[who], who))
    ]


def _pods_by_name(decision: Decision) -> Counter[str]:
    if decision.name != ANY_NAME:
        return Counter({decision.name: decision.pods})
    waits = decision.cluster.pod_waits.current().filter(decision=decision).values_list("name", "workload")
    return Counter(workload_of(decision.kind, pod, stored) for pod, stored in waits)


def _fitted(fix: Fix) -> Fix:
    """Half a command could do harm, so a long one is left to the page."""

    def whole(code: str | None) -> str | None:
        return code if code and weight(code) <= _CODE_WEIGHT and storable(code) == code else None

    return structs.replace(fix, summary=clip(fix.summary, 500), command=whole(fix.command), patch=whole(fix.patch))

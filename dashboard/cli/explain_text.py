"""An analysis as text: what needs action comes first, and a large cluster still fits a few screens."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from dashboard.cli.cost_text import describe_cost
from dashboard.cli.karpenter_text import disruption_lines, launch_lines, narrowing, pool_lines
from dashboard.cli.terminal import rest_line, wrapped
from decisions.cluster.grouping import grouped
from decisions.diagnosis.analysis import Analysis, Finding, GapDetail, Workload
from decisions.diagnosis.codes import Cause, Section
from decisions.diagnosis.summary import FIX_HEADINGS, fixes_in_order, pod_count, summarise, workloads_by_root_cause
from decisions.diagnosis.verdict import Fix, Verdict
from decisions.diagnosis.words import counted, first_few, shortened
from decisions.reports.words import moment

_IN_FULL = 6
_LISTED = 8
_IN_BRIEF = 16
_NAMES = 4
_EVIDENCE = 3
_EVIDENCE_LENGTH = 400
_V = TypeVar("_V", bound=Verdict)


def describe(analysis: Analysis, selection: str = "") -> Iterator[str]:
    summary = summarise(analysis.workloads, analysis.findings)
    stuck, outside, expected = summary.stuck.workloads, summary.not_autoscaler, summary.expected
    faults = [finding for finding in summary.stuck.findings if _is_current_fault(finding, analysis)]
    findings = [finding for finding in summary.stuck.findings if not _is_current_fault(finding, analysis)]
    counts = (
        (pod_count(stuck), "pod", f" stuck in {counted(len(stuck), 'workload')}"),
        (len(faults), "problem", ""),
        (len(outside.workloads) + len(outside.findings), "workload", " blocked by something other than the autoscaler"),
        (pod_count(expected.workloads), "pod", " waiting as expected"),
        (len(findings), "finding", ""),
    )
    yield from _headline(analysis, stuck, counts)
    if selection:
        yield f"Shown: only {selection}."
    yield from section_lines("Action needed", chain(describe_stuck(stuck), _findings(faults, dated=False)))
    blocked = chain(describe_stuck(outside.workloads), _findings(outside.findings, dated=False))
    yield from section_lines("Not caused by the autoscaler", blocked)
    yield from section_lines("Findings", _findings(findings, dated=True))
    yield from section_lines("Waiting as expected", _waiting(expected.workloads, expected.findings))
    yield from section_lines("NodePools", pool_lines(analysis, _LISTED))
    yield from section_lines("Scale-ups", _scale_ups(analysis))
    yield from section_lines("Disruptions", disruption_lines(analysis))
    yield from section_lines("Why nodes stay", _nodes(analysis))
    yield from section_lines("What could be saved", describe_cost(analysis.cost))
    yield from section_lines("Missing evidence", (line for gap in analysis.gap_details for line in gap_lines(gap)))
    yield from section_lines("Lines not recognised", _unrecognised(analysis.unrecognised))


def _is_current_fault(finding: Finding, analysis: Analysis) -> bool:
    return finding.cause.section is not Section.FINDING and finding.at == analysis.at


def _headline(analysis: Analysis, stuck: Sequence[Workload], counts: Iterable[tuple[int, str, str]]) -> Iterator[str]:
    headline = "; ".join(counted(number, noun) + rest for number, noun, rest in counts if number)
    yield (headline or "This evidence names no stuck pod") + (f", as of {_time(analysis.at)}." if analysis.at else ".")
    autoscalers = analysis.autoscalers or (analysis.autoscaler,)
    for one in autoscalers:
        is_shown_below = any(item.summary == one.summary for item in (*stuck, *analysis.findings))
        state = f"{one.state}." if is_shown_below or not one.summary else one.summary
        yield from wrapped(f"{one.title} {one.version or '(version unknown)'}: {state}", "", "  ")


def section_lines(title: str, lines: Iterable[str]) -> Iterator[str]:
    body = list(lines)
    if body:
        yield from ("", title.upper(), *body)


def _by_root_cause(workloads: Sequence[Workload]) -> list[list[Workload]]:
    """The most pods first. In a long list, workloads with no subject and the same summary are shown together."""
    groups = workloads_by_root_cause(workloads)
    if len(workloads) <= _IN_FULL:
        return groups
    alike = grouped(groups, lambda group: id(group) if group[0].subject else _reason(group[0]))
    merged = ([one for group in parts for one in group] for parts in alike.values())
    return sorted(merged, key=lambda group: -pod_count(group))


def _reason(verdict: Verdict) -> tuple[object, ...]:
    return verdict.cause, verdict.summary, verdict.also


def _alike(verdicts: Iterable[_V]) -> list[list[_V]]:
    return list(grouped(verdicts, _reason).values())


def describe_stuck(workloads: Sequence[Workload]) -> Iterator[str]:
    groups = _by_root_cause(workloads)
    if len(groups) > 2:
        yield from (f"- {group[0].label}: {_extent(group)}" for group in groups[:_LISTED])
    for group in groups[:_LISTED]:
        (first, *others), *unlike = _alike(group)
        since = f", pending since {_time(first.since)}" if first.since else ""
        about = f"{first.kind} {_workload_name(first)}{since}"
        if first.subject and group[1:]:
            about = f"{_extent(group)}. The largest is {about}"
        yield from _verdict(first, about, alone=len(groups) == 1)
        if first.not_modelled:
            yield from item_lines("Unsure", f"The re-run does not model {', '.join(first.not_modelled)}.")
        if narrowed := narrowing(first):
            yield from item_lines("Types", narrowed)
        if others:
            yield from item_lines("Same cause", first_few([_workload_name(other) for other in others]))
        yield from _one_line_each(unlike, _workload_name)
    if rest := groups[_LISTED:]:
        yield ""
        for group in rest[:_IN_BRIEF]:
            shared = f"{_extent(group)}: " if group[0].subject and group[1:] else ""
            yield from wrapped(f"{group[0].cause}: {shared}{_in_one_line(group, _workload_name)}", "- ")
        yield from rest_line(len(rest) - _IN_BRIEF, "reason")


def _extent(group: Sequence[Workload]) -> str:
    """The workloads that one root cause affects."""
    whole = grouped(group, lambda one: (one.namespace, one.kind, one.name)).values()
    if not (group[0].subject and group[1:]):
        merged = (replace(parts[0], pods=tuple(pod for part in parts for pod in part.pods)) for parts in whole)
        return first_few([*map(_workload_name, merged)], 2)
    return f"{group[0].shown_subject}, {counted(pod_count(group), 'pod')} in {counted(len(whole), 'workload')}"


def _waiting(workloads: Sequence[Workload], findings: Sequence[Finding]) -> Iterator[str]:
    reasons = [alike for group in _by_root_cause(workloads) for alike in _alike(group)]
    for alike in reasons[:_IN_BRIEF]:
        yield from wrapped(f"{alike[0].cause}: {_in_one_line(alike, _workload_name)}", "- ")
    yield from rest_line(len(reasons) - _IN_BRIEF, "reason")
    for finding in findings[:_LISTED]:
        yield from wrapped(f"{finding.cause}: {finding.summary}", "- ")


def _one_line_each(reasons: Sequence[Sequence[_V]], name: Callable[[_V], str]) -> Iterator[str]:
    """One line for each summary that differs from the one shown in full."""
    for alike in reasons[:_LISTED]:
        yield from item_lines("Also", _in_one_line(alike, name))
    yield from (f"  {line}" for line in rest_line(len(reasons) - _LISTED, "reason"))


def _in_one_line(alike: Sequence[_V], name: Callable[[_V], str]) -> str:
    then = f" Then: {_also(alike[0])}." if alike[0].also else ""
    return f"{first_few([*map(name, alike)])}. {alike[0].summary}{then}"


def _also(verdict: Verdict) -> str:
    return ", ".join(f"{cause.label_for(verdict.autoscaler)} [{cause}]" for cause in verdict.also)


def _findings(findings: Sequence[Finding], dated: bool) -> Iterator[str]:
    by_cause = grouped(findings, lambda finding: finding.cause)
    for cause in sorted(by_cause, key=list(Cause).index):
        (first, *others), *unlike = _alike(by_cause[cause])
        yield from _verdict(first, first.shown_subject + (f", at {_time(first.at)}" if dated and first.at else ""))
        if others:
            yield from item_lines("Same cause", first_few([other.shown_subject for other in others]))
        yield from _one_line_each(unlike, lambda finding: finding.shown_subject)


def _verdict(verdict: Verdict, about: str, alone: bool = False) -> Iterator[str]:
    yield from ("", f"{verdict.label} [{verdict.cause}, {verdict.certainty}]", *wrapped(about, "  "))
    yield from wrapped(verdict.summary, "  ")
    if verdict.also:
        yield from item_lines("Reason" if isinstance(verdict, Finding) else "Then", _also(verdict))
    if verdict.suspects:
        yield from item_lines("Suspects", ", ".join(verdict.suspects))
    waiting = verdict.waiting
    answer = {True: "Helps.", False: "Does not help.", None: ""}[waiting.helps]
    until = f" Until {_time(waiting.helps_until)}." if waiting.helps_until else ""
    yield from item_lines("Waiting", (f"{answer} {waiting.summary}".strip() or "Not known to help.") + until)
    for fix in fixes_in_order(verdict.fixes):
        yield from fix_lines(fix, alone)
    for position, evidence in enumerate(verdict.evidence[:_EVIDENCE]):
        text = shortened(evidence.text, _EVIDENCE_LENGTH)
        yield from item_lines("" if position else "Evidence", f"{evidence.source}: {text}")


def fix_lines(fix: Fix, alone: bool) -> Iterator[str]:
    nodes = "" if fix.nodes is None else f": {counted(fix.nodes, 'new node')}"
    yield from item_lines(
        FIX_HEADINGS[fix.when], fix.summary + (f" (Verified by a re-run{nodes}.)" if fix.verified else "")
    )
    # Neither is wrapped, so that each can be copied as it stands.
    if fix.command:
        yield f"{'':16}{fix.command}"
    # The command holds the same patch, so it is printed only where there is room.
    if fix.patch and (alone or not fix.command):
        yield from (f"{'':16}{line}" for line in fix.patch.rstrip().split("\n"))


def _scale_ups(analysis: Analysis) -> Iterator[str]:
    scale_ups = analysis.scale_ups
    if len(scale_ups) > _LISTED:
        yield f"The last {_LISTED} of {len(scale_ups):,}:"
    for scale_up in scale_ups[-_LISTED:]:
        plan = first_few([f"{analysis.display_name(group)} +{nodes}" for group, nodes in scale_up.plan.items()])
        needed = "unknown" if scale_up.needed is None else scale_up.needed
        when = f"{_time(scale_up.at)}: " if scale_up.at else ""
        counts = "" if scale_up.launches else f"requested {scale_up.requested}, needed {needed}; "
        yield from wrapped(f"{when}{plan} ({counts}outcome {scale_up.outcome})", "- ")
        yield from launch_lines(scale_up.launches, _NAMES)


def _nodes(analysis: Analysis) -> Iterator[str]:
    by_cause = grouped(analysis.nodes, lambda node: node.stays)
    blockers = {blocker.cause: blocker for blocker in analysis.blockers}
    for cause in dict.fromkeys([*(cause for cause in blockers if cause in by_cause), *filter(None, by_cause)]):
        nodes, blocker = by_cause[cause], blockers.get(cause)
        idle = ""
        if blocker and blocker.idle_cpu is not None and blocker.idle_memory is not None:
            idle = f", {blocker.idle_cpu / 1000:,.1f} CPUs and {blocker.idle_memory / 2**30:,.1f} GiB idle"
        yield f"- {cause.label_for(analysis.autoscaler_kinds)} [{cause}]: {counted(len(nodes), 'node')}{idle}"
        # One cause can have several fixes, such as a node's annotation and a NodePool's policy.
        shown = [alike[0] for alike in grouped(nodes, lambda node: node.fix).values()][:3]
        for node in shown:
            yield from wrapped(f"{node.name}: {node.summary} {node.fix or ''}", "  ")
        if rest := [node.name for node in nodes if node not in shown]:
            yield from wrapped(f"Also {first_few(rest, 2)}.", "  ")


def gap_lines(gap: GapDetail) -> list[str]:
    """Its command gets a line of its own, so that it can be copied."""
    return [*wrapped(f"{gap.text}: run", "- "), f"    {gap.command}"] if gap.command else wrapped(gap.text, "- ")


def _unrecognised(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"| {shortened(line.expandtabs(), _EVIDENCE_LENGTH)}" for line in lines[:_NAMES])
    yield from rest_line(len(lines) - _NAMES, "line")


def item_lines(heading: str, text: str) -> list[str]:
    return wrapped(text, f"  {heading + ':' if heading else '':12}")


def _workload_name(workload: Workload) -> str:
    name = f"{workload.namespace}/{workload.name}" if workload.namespace else workload.name
    return name if len(workload.pods) < 2 else f"{name} ({len(workload.pods):,} pods)"


def _time(at: datetime) -> str:
    return f"{moment(at.astimezone(UTC))} UTC"

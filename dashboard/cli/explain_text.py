"""An analysis as text: what needs a person comes first, and a large cluster still fits a few screens."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import TypeVar

from dashboard.cli.terminal import wrapped
from decisions.diagnosis.analysis import Analysis, Finding, NodeReport, ScaleUp, Workload
from decisions.diagnosis.causes import EXPECTED_WAITS, Cause, Section
from decisions.diagnosis.faults.words import counted
from decisions.diagnosis.verdict import Fix, Verdict

_IN_FULL = 6
_LISTED = 8
_NAMES = 4
_EVIDENCE = 3
_EVIDENCE_LENGTH = 400
_FIX_HEADINGS = {"now": "Now", "lasting": "Fix", "check": "Check"}
_T = TypeVar("_T")


def describe(analysis: Analysis) -> Iterator[str]:
    stuck = [workload for workload in analysis.workloads if workload.cause not in EXPECTED_WAITS]
    waiting = [workload for workload in analysis.workloads if workload.cause in EXPECTED_WAITS]
    explained = {(workload.cause, workload.summary) for workload in stuck}
    findings = [finding for finding in analysis.findings if (finding.cause, finding.summary) not in explained]
    expected = [finding for finding in findings if finding.cause in EXPECTED_WAITS]
    findings = [finding for finding in findings if finding.cause not in EXPECTED_WAITS]
    faults = [finding for finding in findings if _is_standing_fault(finding, analysis)]
    findings = [finding for finding in findings if not _is_standing_fault(finding, analysis)]
    yield from _headline(analysis, stuck, waiting, len(faults), len(findings))
    yield from _section("Needs a person", chain(describe_stuck(stuck), _findings(faults, dated=False)))
    yield from _section("Findings", _findings(findings, dated=True))
    yield from _section("Waiting as expected", _waiting(waiting, expected))
    yield from _section("Scale-ups", _scale_ups(analysis.scale_ups))
    yield from _section("Why nodes stay", _nodes(analysis))
    yield from _section("Missing evidence", (line for gap in analysis.gaps for line in _gap(gap)))
    yield from _section("Lines not recognised", _unrecognised(analysis.unrecognised))


def _is_standing_fault(finding: Finding, analysis: Analysis) -> bool:
    return finding.cause.section is not Section.FINDING and finding.at == analysis.at


def _headline(
    analysis: Analysis, stuck: Sequence[Workload], waiting: Sequence[Workload], faults: int, findings: int
) -> Iterator[str]:
    counts = (
        (_pods(stuck), "pod", f" stuck in {counted(len(stuck), 'workload')}"),
        (faults, "problem", ""),
        (_pods(waiting), "pod", " waiting as expected"),
        (findings, "finding", ""),
    )
    headline = "; ".join(counted(number, noun) + rest for number, noun, rest in counts if number)
    yield (headline or "This evidence names no stuck pod") + (f", as of {_time(analysis.at)}." if analysis.at else ".")
    autoscaler = analysis.autoscaler
    is_told_below = any(item.summary == autoscaler.summary for item in (*stuck, *analysis.findings))
    state = f"{autoscaler.state}." if is_told_below or not autoscaler.summary else autoscaler.summary
    yield from wrapped(f"Autoscaler {autoscaler.version or '(version unknown)'}: {state}", "", "  ")


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    body = list(lines)
    if body:
        yield from ("", title.upper(), *body)


def _by_root_cause(workloads: Sequence[Workload]) -> list[list[Workload]]:
    """The most pods first. Workloads that are stuck for one reason are told once."""
    groups: dict[tuple[Cause, str], list[Workload]] = {}
    for workload in sorted(workloads, key=lambda workload: -len(workload.pods)):
        groups.setdefault((workload.cause, workload.subject), []).append(workload)
    return sorted(groups.values(), key=lambda group: -_pods(group))


def describe_stuck(workloads: Sequence[Workload]) -> Iterator[str]:
    groups = _by_root_cause(workloads)
    if len(workloads) <= _IN_FULL:
        # A cause that lies in each workload has its own numbers and fix for each.
        groups = [part for group in groups for part in ([group] if group[0].subject else [[one] for one in group])]
    if len(groups) > 2:
        yield from (
            f"- {group[0].cause.label}: {_some([*map(_workload_name, group)], 2)}" for group in groups[:_LISTED]
        )
    for group in groups[:_LISTED]:
        first, *others = group
        since = f", pending since {_time(first.since)}" if first.since else ""
        yield from _verdict(first, f"{first.kind} {_workload_name(first)}{since}", alone=len(groups) == 1)
        if first.not_modelled:
            yield from _item("Unsure", f"The re-run does not model {', '.join(first.not_modelled)}.")
        if others:
            yield from _item("Likewise", _some([_workload_name(other) for other in others]))
    if groups[_LISTED:]:
        yield ""
        yield from _brief(groups[_LISTED:])


def _waiting(workloads: Sequence[Workload], findings: Sequence[Finding]) -> Iterator[str]:
    yield from _brief(_by_root_cause(workloads))
    for finding in findings[:_LISTED]:
        yield from wrapped(f"{finding.cause}: {finding.summary}", "- ")


def _brief(groups: Sequence[Sequence[Workload]]) -> Iterator[str]:
    for group in groups[:_LISTED]:
        names = _some([_workload_name(workload) for workload in group])
        yield from wrapped(f"{group[0].cause}: {names}. {group[0].summary}", "- ")
    yield from _rest(groups, _LISTED, "cause")


def _findings(findings: Sequence[Finding], dated: bool) -> Iterator[str]:
    by_cause = _grouped((finding.cause, finding) for finding in findings)
    for cause in sorted(by_cause, key=list(Cause).index):
        first, *others = by_cause[cause]
        yield from _verdict(first, first.subject + (f", at {_time(first.at)}" if dated and first.at else ""))
        if others:
            yield from _item("Likewise", _some([other.subject for other in others]))


def _verdict(verdict: Verdict, about: str, alone: bool = False) -> Iterator[str]:
    yield from ("", f"{verdict.cause.label} [{verdict.cause}, {verdict.certainty}]", f"  {about}")
    yield from wrapped(verdict.summary, "  ")
    if verdict.also:
        yield from _item("Then", ", ".join(f"{cause.label} [{cause}]" for cause in verdict.also))
    if verdict.suspects:
        yield from _item("Suspects", ", ".join(verdict.suspects))
    waiting = verdict.waiting
    answer = {True: "Helps.", False: "Does not help.", None: ""}[waiting.helps]
    until = f" Until {_time(waiting.until)}." if waiting.until and "UTC" not in waiting.summary else ""
    yield from _item("Waiting", (f"{answer} {waiting.summary}".strip() or "Not known to help.") + until)
    for fix in sorted(verdict.fixes, key=lambda fix: list(_FIX_HEADINGS).index(fix.when)):
        yield from _fix(fix, alone)
    for position, evidence in enumerate(verdict.evidence[:_EVIDENCE]):
        yield from _item("" if position else "Evidence", f"{evidence.source}: {_cut(evidence.text)}")


def _fix(fix: Fix, alone: bool) -> Iterator[str]:
    nodes = "" if fix.nodes is None else f": {counted(fix.nodes, 'new node')}"
    yield from _item(
        _FIX_HEADINGS[fix.when], fix.summary + (f" (Verified by a re-run{nodes}.)" if fix.verified else "")
    )
    # Neither is wrapped, so that each can be copied as it stands.
    if fix.command:
        yield f"{'':14}{fix.command}"
    # The command holds the same patch, so it is spelt out only where there is room.
    if fix.patch and (alone or not fix.command):
        yield from (f"{'':14}{line}" for line in fix.patch.rstrip().split("\n"))


def _scale_ups(scale_ups: Sequence[ScaleUp]) -> Iterator[str]:
    if len(scale_ups) > _LISTED:
        yield f"The last {_LISTED} of {len(scale_ups):,}:"
    for scale_up in scale_ups[-_LISTED:]:
        plan = _some([f"{group} +{nodes}" for group, nodes in scale_up.plan.items()])
        needed = "unknown" if scale_up.needed is None else scale_up.needed
        when = f"{_time(scale_up.at)}: " if scale_up.at else ""
        counts = f"requested {scale_up.requested}, needed {needed}"
        yield from wrapped(f"{when}{plan} ({counts}; outcome {scale_up.outcome})", "- ")


def _nodes(analysis: Analysis) -> Iterator[str]:
    by_cause = _grouped((node.stays, node) for node in analysis.nodes if node.stays)
    blockers = {blocker.cause: blocker for blocker in analysis.blockers}
    for cause in dict.fromkeys([*(cause for cause in blockers if cause in by_cause), *by_cause]):
        nodes, blocker = by_cause[cause], blockers.get(cause)
        idle = ""
        if blocker and blocker.idle_cpu is not None and blocker.idle_memory is not None:
            idle = f", {blocker.idle_cpu / 1000:,.1f} CPUs and {blocker.idle_memory / 2**30:,.1f} GiB idle"
        yield f"- {cause.label} [{cause}]: {counted(len(nodes), 'node')}{idle}"
        yield from _node(nodes[0])
        if nodes[1:]:
            yield from wrapped(f"Also {_some([node.name for node in nodes[1:]], 2)}.", "  ")


def _node(node: NodeReport) -> Iterator[str]:
    yield from wrapped(f"{node.name}: {node.summary} {node.fix or ''}", "  ")


def _gap(text: str) -> list[str]:
    """A command at its end gets a line of its own, so that it can be copied."""
    words, _, command = text.removesuffix("`.").rpartition(" `")
    return [*wrapped(words, "- "), f"    {command}"] if words and text.endswith("`.") else wrapped(text, "- ")


def _unrecognised(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"| {_cut(line.expandtabs())}" for line in lines[:_NAMES])
    yield from _rest(lines, _NAMES, "line")


def _grouped(pairs: Iterable[tuple[Cause, _T]]) -> dict[Cause, list[_T]]:
    groups: dict[Cause, list[_T]] = {}
    for cause, item in pairs:
        groups.setdefault(cause, []).append(item)
    return groups


def _rest(items: Sequence[object], shown: int, noun: str) -> Iterator[str]:
    if len(items) > shown:
        yield f"... and {counted(len(items) - shown, 'more ' + noun)}; --format json lists them all."


def _item(heading: str, text: str) -> list[str]:
    return wrapped(text, f"  {heading + ':' if heading else '':10}")


def _workload_name(workload: Workload) -> str:
    name = f"{workload.namespace}/{workload.name}" if workload.namespace else workload.name
    return name if len(workload.pods) < 2 else f"{name} ({len(workload.pods):,} pods)"


def _pods(workloads: Iterable[Workload]) -> int:
    return sum(len(workload.pods) or 1 for workload in workloads)


def _some(names: Sequence[str], most: int = _NAMES) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def _cut(text: str) -> str:
    return text if len(text) <= _EVIDENCE_LENGTH else text[:_EVIDENCE_LENGTH] + "..."


def _time(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"

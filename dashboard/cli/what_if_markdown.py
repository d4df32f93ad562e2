"""A forecast as a comment on a pull request. Text from a manifest or a cluster stays text."""

from collections.abc import Iterator, Sequence

from dashboard.exports.text import markdown_text
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.summary import fix_heading, fixes_in_order
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.whatif import Forecast
from decisions.diagnosis.words import counted, shortened

# GitHub refuses a comment of more than 65,536 characters.
_MOST_WORKLOADS, _MOST_FIXES, _MOST_ITEMS = 8, 2, 15


def as_markdown(forecast: Forecast) -> Iterator[str]:
    yield from (f"### Whyscale: {forecast.outcome.label}", "", _text(forecast.summary))
    if forecast.cost and forecast.cost.groups:
        yield from ("", _text(forecast.cost.summary))
    if forecast.warnings:
        yield from ("", "#### Warnings", "", *_items(forecast.warnings))
    if forecast.stuck_by_change:
        yield from ("", "#### Would stay stuck", *_workloads(forecast.stuck_by_change))
    if forecast.groups:
        yield from ("", "| Group | Added | Size | Maximum | Instance types |", "|---|--:|--:|--:|---|")
        for group in forecast.groups:
            sizes = f"+{group.added} | {group.before} → {group.after} | {'' if group.max is None else group.max}"
            yield f"| {_text(group.display_name, in_table=True)} | {sizes} | {_text(group.bought, in_table=True)} |"
    for title, lines in (
        ("Stuck before the change", list(_workloads(forecast.stuck_before))[1:]),
        ("Assumptions", _items(forecast.notes)),
        ("Ignored", _items(forecast.ignored)),
    ):
        if lines:
            yield from ("", f"<details><summary>{title}</summary>", "", *lines, "", "</details>")


def _workloads(workloads: Sequence[Workload]) -> Iterator[str]:
    for one in workloads[:_MOST_WORKLOADS]:
        about = f"{counted(len(one.pods), 'pod')}, `{one.cause}` ({one.certainty})"
        yield from ("", f"**{_text(f'{one.kind} {one.namespace}/{one.name}')}**: {about}", "", _text(one.summary), "")
        yield from _fixes(one.fixes)
    if rest := workloads[_MOST_WORKLOADS:]:
        yield from ("", f"And {counted(len(rest), 'more workload')}.")


def _fixes(fixes: Sequence[Fix]) -> Iterator[str]:
    """Verified fixes are the last to be left out."""
    kept = sorted(fixes_in_order(fixes), key=lambda fix: not fix.verified)[:_MOST_FIXES]
    for fix in fixes_in_order(kept):
        command = f" `{fix.command}`" if fix.when == "check" and fix.command else ""
        yield f"- {fix_heading(fix)}: {_text(fix.summary + command)}"


def _items(sentences: Sequence[str]) -> list[str]:
    rest = len(sentences) - _MOST_ITEMS
    return [f"- {_text(one)}" for one in sentences[:_MOST_ITEMS]] + ([f"- And {rest:,} more."] if rest > 0 else [])


def _text(text: str, in_table: bool = False) -> str:
    return markdown_text(shortened(text), in_table)

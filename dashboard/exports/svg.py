"""Step charts as inline SVG, with no script or stylesheet, so that they survive mail, print and PDF."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.exports.document import Chart, Line
from dashboard.exports.text import printable
from decisions.reports.figures import ChartSegment

_WIDTH, _HEIGHT = 720, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 700, 26, 128
_MUTED, _GAP = "#5b6270", "#e3e5ea"
_PENS = {"area": "#4a55d6", "solid": "#1a1d24", "dashed": "#b62430"}
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TICKS = (1, 5, 15, 30, *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)), *(n * _HOUR for n in (1, 2, 3, 6, 12)))
_LONG_TICKS = tuple(days * _DAY for days in (1, 2, 7, 14, 28, 91))


@dataclass(frozen=True)
class _Scale:
    start: float
    seconds: float
    top: int

    def x(self, moment: datetime) -> float:
        return round(_LEFT + (moment.timestamp() - self.start) / self.seconds * (_RIGHT - _LEFT), 1)

    def y(self, value: int) -> float:
        return round(_BOTTOM - value / self.top * (_BOTTOM - _TOP), 1)


def draw(chart: Chart) -> SafeString:
    peak = max((step.value for line in chart.lines for step in line.steps), default=0)
    tick = next(base * 10**power for power in range(20) for base in (1, 2, 5) if base * 10**power * 4 >= peak)
    seconds = max((chart.until - chart.since).total_seconds(), 1)
    scale = _Scale(chart.since.timestamp(), seconds, max(tick, ceil(peak / tick) * tick))
    parts = [*_gaps(chart, scale), *_grid(scale, tick), *_times(scale), *_legend(chart)]
    parts += (part for line in chart.lines for part in _line(line, scale))
    return format_html(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="{}, up to {}" '
        'font-family="Inter, Arial, sans-serif" font-size="10.5">{}</svg>',
        _WIDTH,
        _HEIGHT,
        printable(chart.title),
        peak,
        format_html_join("", "{}", ([part] for part in parts)),
    )


def _text(x: float, y: float, text: str, anchor: str) -> SafeString:
    return format_html('<text x="{}" y="{}" text-anchor="{}" fill="{}">{}</text>', x, y, anchor, _MUTED, text)


def _box(x: float, y: float, width: float, height: float) -> SafeString:
    return format_html('<rect x="{}" y="{}" width="{}" height="{}" fill="{}"/>', x, y, round(width, 1), height, _GAP)


def _stroke(path: str, style: str) -> SafeString:
    dashes = "5 3" if style == "dashed" else "none"
    return format_html(
        '<path d="{}" fill="none" stroke="{}" stroke-width="1.5" stroke-dasharray="{}"/>', path, _PENS[style], dashes
    )


def _gaps(chart: Chart, scale: _Scale) -> Iterator[SafeString]:
    for gap in chart.gaps:
        yield _box(scale.x(gap.start), _TOP, max(scale.x(gap.end) - scale.x(gap.start), 1), _BOTTOM - _TOP)


def _grid(scale: _Scale, tick: int) -> Iterator[SafeString]:
    for value in range(0, scale.top + 1, tick):
        yield format_html('<path d="M{} {}H{}" stroke="#d3d6dd" stroke-width="0.6"/>', _LEFT, scale.y(value), _RIGHT)
        yield _text(_LEFT - 6, scale.y(value) + 3.5, f"{value:,}", "end")


def _times(scale: _Scale) -> Iterator[SafeString]:
    step = next((step for step in (*_TICKS, *_LONG_TICKS) if scale.seconds / step <= 8), _LONG_TICKS[-1])
    time_pattern = "%H:%M" if step >= _MINUTE else "%H:%M:%S"
    for seconds in range(ceil(scale.start / step) * step, int(scale.start + scale.seconds) + 1, step):
        moment = datetime.fromtimestamp(seconds, UTC)
        pattern = "%b %d" if seconds % _DAY == 0 else time_pattern
        yield format_html('<path d="M{} {}v4" stroke="{}" stroke-width="0.6"/>', scale.x(moment), _BOTTOM, _MUTED)
        yield _text(scale.x(moment), _BOTTOM + 16, moment.strftime(pattern), "middle")


def _legend(chart: Chart) -> Iterator[SafeString]:
    x = _LEFT
    for line in chart.lines:
        yield _stroke(f"M{x} 9h16", line.style)
        yield _text(x + 21, 12.5, line.name, "start")
        x += 38 + 6 * len(line.name)
    if chart.gaps:
        yield _box(x, 4, 16, 10)
        yield _text(x + 21, 12.5, "Not observed", "start")
    yield _text(_RIGHT, 12.5, "UTC", "end")


def _line(line: Line, scale: _Scale) -> Iterator[SafeString]:
    colour = _PENS[line.style]
    for run in _runs(line.steps):
        left, right, first = scale.x(run[0].start), scale.x(run[-1].end), scale.y(run[0].value)
        path = f"M{left} {first}" + "".join(f"V{scale.y(step.value)}H{scale.x(step.end)}" for step in run)
        if line.style == "area":
            yield format_html('<path d="{}V{}H{}Z" fill="{}" fill-opacity="0.14"/>', path, _BOTTOM, left, colour)
        yield _stroke(path, line.style)
        if right - left < 2:
            yield format_html('<circle cx="{}" cy="{}" r="2" fill="{}"/>', left, first, colour)


def _runs(steps: Sequence[ChartSegment]) -> list[list[ChartSegment]]:
    """A line breaks wherever time was not observed."""
    runs: list[list[ChartSegment]] = []
    for step in steps:
        if not runs or runs[-1][-1].end != step.start:
            runs.append([])
        runs[-1].append(step)
    return runs

"""One group's timeline, and the largest groups side by side."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from math import inf

from dashboard.charts.figure import (
    SERIES,
    Json,
    area,
    as_text,
    count_axis,
    figure,
    line,
    series_line,
    stretches,
    under,
)
from decisions import links
from decisions.diagnosis.pool_use import ResourceUse
from decisions.models import Change, ScaleDownEvent, ScaleUpShare
from decisions.queries.base import Span
from decisions.queries.steps import SizeStep, peak_of

MOST_MARKERS = 100
_LONGEST_LABEL = 110
Mark = tuple[datetime, str, str | None]


def event_marks(
    cluster: str,
    is_pool: bool,
    shares: Sequence[ScaleUpShare],
    downs: Sequence[ScaleDownEvent],
    changes: Sequence[Change],
) -> list[Json]:
    up, down, whose = ("Launch", "Disruption", "NodePool") if is_pool else ("Scale-up", "Scale-down", "group")
    ups = [(one.at, f"{up}: +{one.nodes:,} in this {whose}", links.scale_up(cluster, one.event_id)) for one in shares]
    removals = [(one.at, f"{one.reason or down}: {one.node}", links.scale_down(cluster, one.pk)) for one in downs]
    return [
        _markers(up, ups, "triangle-up", "var(--series-1)", 2),
        _markers(down, removals, "triangle-down", "var(--series-3)", 1),
        _markers("Change", [(one.at, one.summary, None) for one in changes], "diamond", "var(--muted)", 0),
    ]


def timeline(steps: Sequence[SizeStep], span: Span, marks: Sequence[Json]) -> Json:
    """From the top: a lane of events, the nodes, and the pending pods."""
    sizes = [
        line("Ready", steps, "ready", "var(--good)", width=1.5),
        line("Target", steps, "target", "var(--series-1)", width=2.5),
        line("Upcoming", steps, "upcoming", "var(--series-2)", "dashdot", 1.5),
        line("Minimum", steps, "min", "var(--muted)", "dot", 1.5),
    ]
    pending = line("Pending", steps, "pending", "var(--warn)", width=1.5)
    pending["yaxis"] = "y2"
    # A maximum far above the group's size would flatten every other line.
    is_far = (peak_of(steps, "max") or 0) > 5 * max(4, *(peak_of(steps, name) or 0 for name in ("target", "ready")))
    maximum = line("Maximum (off the scale)" if is_far else "Maximum", steps, "max", "var(--bad)", "dash", 1.5)
    nodes_axis = count_axis("Nodes", sizes if is_far else [*sizes, maximum], domain=[0.24, 0.87])
    return figure(
        [
            under(sizes[0], steps, "ready", "var(--good-wash)"),
            under(pending, steps, "pending", "var(--warn-wash)"),
            _band("Backoff", stretches(steps, "backoff"), nodes_axis["range"][1], "warn", "/"),
            _band("Unhealthy", stretches(steps, "unhealthy"), nodes_axis["range"][1], "bad", "x"),
            *sizes,
            maximum,
            pending,
            *marks,
        ],
        span,
        440,
        yaxis=nodes_axis,
        yaxis2=count_axis("Pods", [pending], domain=[0, 0.17], ticks=3),
        yaxis3={"domain": [0.88, 1], "range": [-0.6, 2.6], "visible": False, "fixedrange": True},
    )


def pool_timeline(
    steps: Sequence[SizeStep], resources: Mapping[str, Sequence[SizeStep]], span: Span, marks: Sequence[Json]
) -> Json:
    """From the top: a lane of events, each resource against its limit, the nodes, and the pending pods."""
    panels = [_resource_panel(name, series) for name, series in resources.items()]
    ready = line("Ready nodes", steps, "ready", "var(--good)", width=1.5)
    starting = line("Starting", steps, "upcoming", "var(--series-2)", "dashdot", 1.5)
    pending = line("Pending", steps, "pending", "var(--warn)", width=1.5)
    panels += [("Nodes", [ready, starting], [ready, starting]), ("Pods", [pending], [pending])]
    height = 110 + 95 * len(panels)
    top = 1 - 45 / height
    axes = {"yaxis3": {"domain": [top + 0.01, 1], "range": [-0.6, 2.6], "visible": False, "fixedrange": True}}
    traces = []
    for place, (title, lines, scaled) in enumerate(panels):
        number = str(place + 3) if place else ""
        domain = [top * (len(panels) - place - edge) / len(panels) for edge in (1, 0.2)]
        axes[f"yaxis{number}"] = count_axis(title, scaled, domain=domain, ticks=4)
        traces += [trace | {"yaxis": f"y{number}"} for trace in lines]
    return figure([*traces, *marks], span, height, **axes)


def _resource_panel(resource: str, steps: Sequence[SizeStep]) -> tuple[str, list[Json], list[Json]]:
    """Its axis's title, its lines, and those of them that set the scale."""
    kind = ResourceUse(resource, None, None)
    name = kind.title.rpartition("/")[2]
    is_far = (peak_of(steps, "limit") or 0) > 20 * (peak_of(steps, "used") or inf)
    used = line(name, steps, "used", "var(--series-1)", width=2.5)
    limit = line(f"{name} limit{' (off the scale)' if is_far else ''}", steps, "limit", "var(--bad)", "dash", 1.5)
    for trace in (used, limit):
        trace["y"] = [value and kind.in_unit(value) for value in trace["y"]]
    return as_text(f"{name}, {kind.unit}" if kind.unit else name), [used, limit], [used] if is_far else [used, limit]


def _band(name: str, intervals: Sequence[tuple[float, float]], top: float, tone: str, pattern: str) -> Json:
    shapes = [[(start, 0), (start, top), (end, top), (end, 0)] for start, end in intervals]
    wash = f"var(--{tone}-wash)"
    hatching = {"shape": pattern, "fgcolor": f"var(--{tone})", "bgcolor": wash, "solidity": 0.06}
    return area(name, shapes, wash) | {"fillpattern": hatching, "line": {"width": 1, "color": wash}}


def _markers(name: str, marks: Sequence[Mark], symbol: str, colour: str, lane: int) -> Json:
    marks = marks[:MOST_MARKERS]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "yaxis": "y3",
        "x": [at.timestamp() for at, _, _ in marks],
        "y": [lane] * len(marks),
        "text": [as_text(text[:_LONGEST_LABEL] + "…" if len(text) > _LONGEST_LABEL else text) for _, text, _ in marks],
        "customdata": [path for _, _, path in marks],
        "marker": {"symbol": symbol, "size": 11, "color": colour},
        "hoverinfo": "x+text",
    }


def comparison(timelines: Mapping[str, Sequence[SizeStep]], span: Span) -> Json | None:
    """A group whose target is unknown is drawn by its ready nodes, and says so."""
    series = []
    for name, steps in timelines.items():
        if (peak := peak_of(steps, "target")) is not None:
            series.append((peak, name, steps, "target"))
        elif (peak := peak_of(steps, "ready")) is not None:
            series.append((peak, f"{name} (ready)", steps, "ready"))
    largest = sorted(sorted(series, key=lambda one: -one[0])[:SERIES], key=lambda one: one[1])
    traces = [series_line(place, *one[1:]) for place, one in enumerate(largest)]
    return figure(traces, span, 280, yaxis=count_axis("Nodes", traces)) if traces else None

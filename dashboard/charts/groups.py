"""One group's timeline, and the largest groups side by side."""

from collections.abc import Mapping, Sequence
from datetime import datetime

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
from decisions.models import Change, ScaleDownEvent, ScaleUpShare
from decisions.queries.base import Span
from decisions.queries.steps import SizeStep, peak_of

MOST_MARKERS = 100
_LONGEST_LABEL = 110
Mark = tuple[datetime, str, str | None]


def timeline(
    cluster: str,
    steps: Sequence[SizeStep],
    span: Span,
    shares: Sequence[ScaleUpShare],
    downs: Sequence[ScaleDownEvent],
    changes: Sequence[Change],
) -> Json | None:
    """From the top: a lane of events, the nodes, and the pending pods."""
    if not (steps or shares or downs):
        return None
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
    ups = [
        (share.at, f"Scale-up: +{share.nodes:,} in this group", links.scale_up(cluster, share.event_id))
        for share in shares
    ]
    removals = [(down.at, f"Scale-down: {down.node}", links.scale_down(cluster, down.pk)) for down in downs]
    return figure(
        [
            under(sizes[0], steps, "ready", "var(--good-wash)"),
            under(pending, steps, "pending", "var(--warn-wash)"),
            _band("Backoff", stretches(steps, "backoff"), nodes_axis["range"][1], "warn", "/"),
            _band("Unhealthy", stretches(steps, "unhealthy"), nodes_axis["range"][1], "bad", "x"),
            *sizes,
            maximum,
            pending,
            _markers("Scale-up", ups, "triangle-up", "var(--series-1)", 2),
            _markers("Scale-down", removals, "triangle-down", "var(--series-3)", 1),
            _markers("Change", [(one.at, one.summary, None) for one in changes], "diamond", "var(--muted)", 0),
        ],
        span,
        440,
        yaxis=nodes_axis,
        yaxis2=count_axis("Pods", [pending], domain=[0, 0.17], ticks=3),
        yaxis3={"domain": [0.88, 1], "range": [-0.6, 2.6], "visible": False, "fixedrange": True},
    )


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

"""Nodes and pending pods by zone, over time."""

from collections.abc import Mapping, Sequence

from dashboard.charts.figure import Json, count_axis, figure, series_line
from decisions.queries.base import Span
from decisions.queries.steps import SizeStep, peak_of


def balance(timelines: Mapping[str, Sequence[SizeStep]], span: Span) -> Json | None:
    zones = list(enumerate(sorted(timelines.items())))
    nodes = [series_line(place, name, steps, "nodes") for place, (name, steps) in zones]
    pending = [
        series_line(place, f"Pods pending for {name}", steps, "pending") | {"yaxis": "y2", "showlegend": False}
        for place, (name, steps) in zones
        if peak_of(steps, "pending")
    ]
    if not pending:
        return figure(nodes, span, 260, yaxis=count_axis("Nodes", nodes)) if nodes else None
    return figure(
        [*nodes, *pending],
        span,
        340,
        yaxis=count_axis("Nodes", nodes, domain=[0.32, 1]),
        yaxis2=count_axis("Pending", pending, domain=[0, 0.24], ticks=3),
    )

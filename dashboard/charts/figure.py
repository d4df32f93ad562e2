"""The parts that the charts share. A colour is the name of a CSS token, which charts.js looks up in the theme."""

import html
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from typing import Any

from django.utils import timezone

from decisions.queries.base import Span
from decisions.queries.steps import SizeStep

Json = dict[str, Any]

SERIES = 8
_DASHES = ("solid", "dash", "dot", "dashdot")


def as_text(name: str) -> str:
    """plotly reads tags such as <a> and <b> in any text, and %{...} in some."""
    return html.escape(name, quote=False).replace("%{", "&#37;{")


def _on_axis(times: Iterable[float], zone: tzinfo) -> list[str]:
    return [str(datetime.fromtimestamp(seconds, zone))[:19] for seconds in times]


def _corners(steps: Sequence[SizeStep], figure: str) -> Iterator[tuple[float, int | None]]:
    """Where the value changes. A None follows each stretch that was seen without a break."""
    held, until = None, 0.0
    for start, end, values in steps:
        value = values[figure]
        if held is not None and (value is None or start > until):
            yield from ((until, held), (until, None))
            held = None
        if value is not None and value != held:
            yield start, value
        held, until = value, end
    if held is not None:
        yield from ((until, held), (until, None))


def line(name: str, steps: Sequence[SizeStep], figure: str, colour: str, dash: str = "solid", width: float = 2) -> Json:
    corners = list(_corners(steps, figure))
    # A dot ends each stretch, so that one seen for a single collection still shows.
    dots = [5 if following is None else 0 for _, following in corners[1:]]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": as_text(name),
        "legendgroup": as_text(name),
        "x": [at for at, _ in corners],
        "y": [value for _, value in corners],
        "line": {"shape": "hv", "color": colour, "dash": dash, "width": width},
        "marker": {"size": [*dots, 0], "color": colour, "opacity": 1, "line": {"width": 0}},
        "hoverinfo": "none",
    }


def area(name: str, shapes: Sequence[Sequence[tuple[float, float]]], colour: str) -> Json:
    """Closed shapes, since plotly would carry a line's own fill across its breaks."""
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": [at for shape in shapes for at, _ in (*shape, shape[-1])],
        "y": [value for shape in shapes for value in (*(height for _, height in shape), None)],
        "line": {"width": 0, "color": colour},
        "fill": "toself",
        "fillcolor": colour,
        "hoverinfo": "skip",
    }


def under(trace: Json, steps: Sequence[SizeStep], figure: str, colour: str) -> Json:
    """The shading beneath a line, which is hidden along with it."""
    shapes: list[list[tuple[float, float]]] = []
    held = None
    for at, value in _corners(steps, figure):
        if held is None:
            shapes.append([])
        shapes[-1] += [(at, held or 0), (at, value or 0)]
        held = value
    shared = {"legendgroup": trace["legendgroup"], "yaxis": trace.get("yaxis", "y"), "showlegend": False}
    return area("", shapes, colour) | shared


def series_line(place: int, name: str, steps: Sequence[SizeStep], figure: str) -> Json:
    """One of several of a kind. They differ in dash too, so that lines that coincide can be told apart."""
    return line(name, steps, figure, f"var(--series-{place % SERIES + 1})", _DASHES[place % len(_DASHES)])


def stretches(steps: Sequence[SizeStep], flag: str) -> list[tuple[float, float]]:
    """When the flag was set."""
    found: list[tuple[float, float]] = []
    for start, end, values in steps:
        if values[flag]:
            found.append((found.pop()[0] if found and found[-1][1] >= start else start, end))
    return found


def count_axis(title: str, traces: Sequence[Json], ticks: int = 6, **more: object) -> Json:
    top = max((value for trace in traces for value in trace["y"] if value is not None), default=0) or 1
    axis = {"title": {"text": title}, "range": [-0.04 * top, 1.08 * top], "fixedrange": True, "tickformat": ",d"}
    return axis | ({"dtick": 1} if top < ticks else {"nticks": ticks}) | more


def figure(traces: Sequence[Json], span: Span, height: int, **axes: Json) -> Json:
    """The traces' `x` are Unix seconds.

    plotly has no time zones, so it is given the reader's clock as it was set at the span's end. With one offset for the
    whole axis, the hour that daylight saving repeats is not drawn over itself.
    """
    end = timezone.localtime(span.end)
    zone = fixed_zone(end.utcoffset() or timedelta(0))
    data = [trace | {"x": _on_axis(trace["x"], zone)} for trace in traces if trace["x"]]
    margin = (span.end - span.start) / 100 + timedelta(seconds=1)
    edges = _on_axis([(span.start - margin).timestamp(), (span.end + margin).timestamp()], zone)
    time_axis = {"type": "date", "range": edges, "anchor": "free", "position": 0}
    return {"data": data, "layout": {"meta": {"offset": f"{end:%z}"}, "height": height, "xaxis": time_axis, **axes}}

"""A group's size as a small SVG, so that a table can show every group on one time axis."""

from collections.abc import Sequence

from django.utils.html import format_html

from dashboard.charts.figure import stretches
from decisions.queries.base import Span
from decisions.queries.steps import SizeStep, peak_of

_WIDTH, _HEIGHT = 400, 26


def sparkline(steps: Sequence[SizeStep], span: Span) -> str:
    """Draws the target, or else the ready nodes. A bar along the top marks backoff or an unhealthy group."""
    figure = "ready" if peak_of(steps, "target") is None else "target"
    origin = span.start.timestamp()
    across, up = _WIDTH / (span.end.timestamp() - origin), (_HEIGHT - 6) / (peak_of(steps, figure) or 1)
    area, until = [], None
    for start, end, values in steps:
        if (value := values[figure]) is not None:
            left, right = min(int((start - origin) * across), _WIDTH - 2), int((end - origin) * across)
            if start != until:
                area.append(f"V{_HEIGHT}M{left} {_HEIGHT}")
            area.append(f"V{_HEIGHT - 1 - int(value * up)}H{max(right, left + 2)}")
            until = end
    trouble = (
        f"M{int((start - origin) * across)} 1h{max(2, int((end - start) * across))}"
        for start, end in stretches(steps, "trouble")
    )
    return format_html(
        '<svg class="spark" viewBox="0 0 {0} {1}" preserveAspectRatio="none" aria-hidden="true">'
        '<path d="M0 {1}{2}V{1}"/><path class="trouble" d="{3}"/></svg>',
        _WIDTH,
        _HEIGHT,
        "".join(area),
        "".join(trouble),
    )

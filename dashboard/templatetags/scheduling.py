"""The overview's card on time to schedule."""

from datetime import datetime, timedelta
from typing import Any

from django import template

from decisions import links
from decisions.models import Cluster
from decisions.queries.base import Span, coverage_gaps, covered
from decisions.queries.scheduling import time_to_schedule
from decisions.reports.target import details, share_in_time, target_text
from decisions.reports.words import duration

register = template.Library()
_LONGEST = timedelta(hours=24)
"""So that the overview costs the same for any range. The period report counts the whole range."""


@register.inclusion_tag("parts/time_to_schedule.html")
def time_to_schedule_card(cluster: Cluster, span: Span, moment: datetime | None) -> dict[str, Any]:
    counted = Span(max(span.start, span.end - _LONGEST), span.end)
    result = time_to_schedule([cluster], counted, moment)
    return {
        "period": "this time range" if counted == span else "the last 24 hours of this time range",
        "report": links.period_report(cluster.name, *span),
        "result": result,
        "share": share_in_time(result) if result.pods else "",
        "within": duration(result.within_seconds),
        "target": target_text(result) if result.target_percent else "",
        "details": list(details(result)),
        "is_observed": any(start < end for start, end in covered(cluster, *counted)),
        "has_gaps": bool(coverage_gaps(cluster, *counted)),
    }

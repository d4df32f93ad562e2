"""The overview's card on time to schedule."""

from typing import Any

from django import template

from decisions.models import Cluster
from decisions.queries.base import Span, coverage_gaps
from decisions.queries.scheduling import time_to_schedule
from decisions.reports.target import details, share_in_time, target_text
from decisions.reports.words import duration

register = template.Library()


@register.inclusion_tag("parts/time_to_schedule.html")
def time_to_schedule_card(cluster: Cluster, span: Span) -> dict[str, Any]:
    result = time_to_schedule([cluster], span)
    return {
        "result": result,
        "share": share_in_time(result) if result.pods else "",
        "within": duration(result.within_seconds),
        "target": target_text(result) if result.target_percent else "",
        "details": list(details(result)),
        "has_gaps": bool(coverage_gaps(cluster, *span)),
    }

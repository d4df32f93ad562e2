"""Filters that put values into words. None always reads as unknown, never as 0."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from dashboard.exports.html import with_code
from decisions import links
from decisions.cluster.prices import SOURCE_NAMES
from decisions.cluster.quantity import format_amount
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.words import counted, hourly_price
from decisions.diagnosis.words import money as known_money
from decisions.models import Cluster, NodeGroup
from decisions.models.base import Interval
from decisions.queries.verdicts import Pending
from decisions.reports import words

register = template.Library()
register.filter("count", counted)
register.filter("price", hourly_price)
register.filter("prose", with_code)

UNKNOWN = mark_safe('<span class="muted">unknown</span>')
_CAUSES = {cause.value: cause for cause in Cause}


@register.filter
def when(moment: datetime | None, pattern: str = "%b %d %H:%M:%S") -> str:
    if not moment:
        return UNKNOWN
    local = timezone.localtime(moment)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        links.instant(moment.replace(microsecond=0)),
        f"{local:%Y-%m-%d %H:%M:%S %Z}",
        local.strftime(pattern),
    )


@register.filter
def duration(length: timedelta | None) -> str:
    if not isinstance(length, timedelta):
        return UNKNOWN
    return words.duration(length.total_seconds()).replace(" ", "\N{NO-BREAK SPACE}")


@register.filter
def seconds(number: int | None) -> str:
    return duration(None if number is None else timedelta(seconds=number))


@register.filter
def pending_time(length: timedelta | None) -> str:
    """A wait of no length is that of a pod whose start the evidence does not give."""
    return duration(length) if length else "an unknown time"


@register.filter
def when_in(moment: datetime | None, cluster: Cluster) -> str:
    """The records of an undated paste have only the time at which it was saved."""
    return "Undated" if cluster.is_undated else when(moment)


@register.filter
def zone_name(moment: datetime | None) -> str:
    """Django's `date:"T"` gives nothing in the hour that is repeated."""
    return f"{timezone.localtime(moment):%Z}" if moment else ""


@register.filter
def as_typed(moment: datetime | None) -> str:
    """For a form's field. In the hour that is repeated, the zone's name tells the two times apart."""
    if not moment:
        return ""
    local = timezone.localtime(moment)
    is_repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    return f"{local:%Y-%m-%d %H:%M:%S %Z}" if is_repeated else f"{local:%Y-%m-%d %H:%M:%S}"


@register.filter
def instant(moment: datetime) -> str:
    return links.instant(moment)


@register.filter
def number(value: int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else UNKNOWN


@register.filter
def cores(millicores: int | None) -> str:
    return UNKNOWN if millicores is None else f"{millicores / 1000:,.1f}"


@register.filter
def money(value: float | None, currency: str | None) -> str:
    return UNKNOWN if value is None else known_money(value, currency).replace(" ", "\N{NO-BREAK SPACE}")


@register.filter
def price_source(source: str) -> str:
    return SOURCE_NAMES.get(source, source)


@register.filter
def gib(amount: int | None) -> str:
    return UNKNOWN if amount is None else f"{amount / 2**30:,.1f}\N{NO-BREAK SPACE}GiB"


@register.filter
def amount(value: int, resource: str) -> str:
    return format_amount(resource, value)


@register.filter
def percent(part: float | None, whole: float | None) -> str:
    return UNKNOWN if part is None or not whole else f"{part / whole:.0%}"


@register.filter
def width(part: int | None, whole: int | None) -> str:
    """A CSS percentage."""
    return f"{min(1, max(0, part / whole)) if part and whole else 0:.2%}"


@register.filter
def minus(later: datetime | None, earlier: datetime | None) -> timedelta | None:
    return later - earlier if later and earlier else None


@register.filter
def cause_label(code: str, autoscaler: str = "") -> str:
    """A cause's label. A code from a later version of Whyscale is shown as it is."""
    return _CAUSES[code].label_for(autoscaler) if code in _CAUSES else code


@register.simple_tag
def stay_label(cause: str | None, group: NodeGroup | None, cluster: Cluster) -> str:
    """Why a node stays, in the terms of the autoscaler that has its group."""
    autoscaler = group.autoscaler if group and not cluster.terms.only_pools else cluster.autoscaler_kinds
    return cause_label(cause, autoscaler) if cause else "Starting or leaving"


@register.filter
def pairs(mapping: Mapping[str, object]) -> list[tuple[str, object]]:
    """In a template, `.items` would find a key of that name first."""
    return list(mapping.items())


@register.filter
def kind_of(record: object) -> str:
    return type(record).__name__


@register.filter
def last_moment(interval: Interval) -> str:
    """A value for `at` at which it still held. Empty if it holds now."""
    return links.instant(max(interval.start, interval.end - timedelta(seconds=1))) if interval.end else ""


@register.filter
def total_pods(rows: list[Pending]) -> int:
    return sum(row.pods for row in rows)


@register.filter
def longest_wait(rows: list[Pending]) -> timedelta:
    return max(row.waited for row in rows)

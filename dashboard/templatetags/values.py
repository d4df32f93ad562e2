"""Filters that put values into words. None always reads as unknown, never as 0."""

from datetime import datetime, timedelta

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from decisions import links

register = template.Library()

UNKNOWN = mark_safe('<span class="muted">unknown</span>')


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
    seconds = max(0, int(length.total_seconds()))
    parts = ((seconds // 86400, "d"), (seconds // 3600 % 24, "h"), (seconds // 60 % 60, "min"), (seconds % 60, "s"))
    first = next((place for place, (amount, _) in enumerate(parts) if amount), 3)
    shown = parts[first : first + (1 if 600 <= seconds < 3600 else 2)]
    return "\N{NO-BREAK SPACE}".join(f"{n}\N{NO-BREAK SPACE}{unit}" for n, unit in shown if n or not seconds)


@register.filter
def number(value: int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else UNKNOWN


@register.filter
def count(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"

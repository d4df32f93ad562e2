"""Tags for the frame of a page: links that keep the reader's choices, icons, and code to copy."""

import zlib
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from django import template
from django.contrib.staticfiles import finders
from django.templatetags.static import static
from django.utils.html import format_html, format_html_join, json_script

from dashboard.templatetags.icons import ICONS
from dashboard.views.plotly_script import script_url
from decisions.diagnosis.wording.kubectl import in_context

register = template.Library()

CARRIED = ("range", "since", "until", "at", "tz")


@register.simple_tag
@cache
def asset(name: str) -> str:
    """A static file's URL, which changes with its content."""
    return f"{static(name)}?v={zlib.crc32(Path(str(finders.find(name))).read_bytes()):x}"


@register.simple_tag
@cache
def icon(name: str) -> str:
    return format_html('<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>', ICONS[name])


@register.simple_tag(takes_context=True)
def href(context: template.Context, target: Any, **changes: object) -> str:
    """A path or a record's page, with this page's time range and zone. An empty value drops a parameter."""
    path = target if isinstance(target, str) else target.get_absolute_url()
    given = request.GET if (request := context.get("request")) else {}
    query = {name: given.get(name) for name in CARRIED} | changes
    text = urlencode({name: value for name, value in query.items() if value not in (None, "")}, safe=":/")
    return f"{path}?{text}" if text else path


@register.simple_tag(takes_context=True)
def nav_link(
    context: template.Context, path: str, label: str, icon_name: str, exact: bool = False, tab: str = ""
) -> str:
    """`tab` is the path of another page that belongs under this link."""
    here = request.path if (request := context.get("request")) else ""
    is_current = here == path if exact else here.startswith((path, tab or path))
    return format_html(
        '<a href="{}" aria-current="{}">{}{}</a>',
        href(context, path),
        "page" if is_current else "false",
        icon(icon_name),
        label,
    )


@register.simple_tag
def copyable(text: str, what: str = "command") -> str:
    return format_html(
        '<div class="code"><pre tabindex="0">{}</pre>'
        '<button type="button" class="small" data-copy aria-label="Copy the {}">{}<span>Copy</span></button></div>',
        text.rstrip("\n"),
        what,
        icon("copy"),
    )


@register.simple_tag(takes_context=True)
def command(context: template.Context, text: str) -> str:
    """A command to copy, aimed at the page's cluster."""
    cluster = context.get("cluster")
    return copyable(in_context(text, cluster.context if cluster else ""))


@register.simple_tag(takes_context=True)
def keep_query(context: template.Context, *set_by_form: str) -> str:
    """Hidden fields, so that a form changes only its own parameters, and starts again at the first page."""
    kept = (pair for pair in context["request"].GET.items() if pair[1] and pair[0] not in (*set_by_form, "page"))
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', kept)


@register.simple_tag
def draw(figure: dict[str, Any], description: str) -> str:
    return format_html(
        '<figure class="chart" id="chart" aria-label="{}">{}'
        '<div class="plot" data-keep style="min-height:{}px"></div></figure>',
        description,
        json_script(figure),
        figure["layout"]["height"],
    )


@register.simple_tag
def chart_scripts() -> str:
    return format_html(
        '<script defer src="{}"></script><script defer src="{}"></script>', script_url(), asset("charts.js")
    )


@register.simple_tag
def options(chosen: str, *choices: str) -> str:
    """Each choice is `value=label`."""
    pairs = (choice.split("=", 1) for choice in choices)
    rows = ((value, " selected" if value == chosen else "", label) for value, label in pairs)
    return format_html_join("", '<option value="{}"{}>{}</option>', rows)

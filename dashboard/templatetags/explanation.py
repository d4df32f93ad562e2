"""Lays out the parts of an explanation, which the drill-down, Paste and What-if share."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django import template
from django.utils.html import format_html
from msgspec.structs import replace

from dashboard.templatetags.page import href, icon
from decisions import links
from decisions.diagnosis.analysis import GroupFit, Launch, Room, Workload
from decisions.diagnosis.summary import FIX_HEADINGS, fixes_in_order, status_of
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import listed
from decisions.providers.names import display_name

register = template.Library()

_CERTAINTY = {
    "confirmed": "There is direct evidence, or the autoscaler and the re-run agree.",
    "likely": "Seen in the autoscaler's messages or in the re-run, not both.",
    "possible": "Depends on an assumption, which the summary states.",
}
_FILTERS = {
    "NodeUnschedulable": "Cordon",
    "NodeName": "Node name",
    "TaintToleration": "Taints",
    "NodeAffinity": "Node labels",
    "NodePorts": "Host ports",
    "NodeResourcesFit": "Resources",
    "VolumeRestrictions": "Volume sharing",
    "NodeVolumeLimits": "Volume count",
    "VolumeBinding": "Volumes",
    "VolumeZone": "Volume zone",
    "PodTopologySpread": "Spread",
    "InterPodAffinity": "Pod affinity",
}
_BADGES = {
    "running": ("good", "check", "Running"),
    "down": ("bad", "cross", "Down"),
    "failing": ("bad", "alert", "Failing"),
    "halted": ("bad", "alert", "Halted"),
    "hidden": ("plain", "unknown", "Hidden"),
    "in-progress": ("info", "clock", "In progress"),
    "ready": ("good", "check", "Ready"),
    "timed-out": ("bad", "cross", "Timed out"),
    "failed": ("bad", "cross", "Failed"),
    "scheduled": ("good", "check", "Got a node"),
    "deleted": ("plain", "cross", "Deleted"),
    "changed": ("plain", "what-if", "Verdict changed"),
}


@register.simple_tag
def badge(tone: str, icon_name: str, text: str) -> str:
    return format_html('<span class="badge {}">{}{}</span>', tone, icon(icon_name), text)


@register.simple_tag
def state_badge(state: str | None, otherwise: str = "Unknown") -> str:
    """For the autoscaler's state, and for the outcome of a scale-up, a decision or a pod's wait."""
    return badge(*_BADGES.get(state or "", ("plain", "unknown", otherwise)))


@register.simple_tag
def certainty(level: str) -> str:
    return format_html('<span class="badge plain" title="{}">{}</span>', certainty_meaning(level), level.capitalize())


@register.filter
def certainty_meaning(level: str) -> str:
    return _CERTAINTY.get(level, "")


register.filter("status", status_of)
register.filter("in_order", fixes_in_order)


@register.filter
def fix_heading(when: str) -> str:
    return FIX_HEADINGS[when]


@register.filter
def further_evidence(workload: Workload) -> list[Evidence]:
    """Without the re-run's sentence, which the page has already shown."""
    return [item for item in workload.evidence if item.text != workload.rerun]


@register.simple_tag(takes_context=True)
def group_link(context: template.Context, name: str) -> str:
    """Plain text unless the context's `group_ids` has the name."""
    pk = (context.get("group_ids") or {}).get(name)
    if pk is None:
        return display_name(name)
    cluster = context["cluster"]
    return format_html('<a href="{}">{}</a>', href(context, links.group(cluster.name, pk)), cluster.group_title(name))


class GridRow(NamedTuple):
    names: list[str]
    fit: GroupFit
    cells: list[list[str]]
    """For each filter, why it fails."""
    nearest: bool


@register.filter
def grid(workload: Workload) -> dict[str, Any]:
    """A column for each filter that fails somewhere. Groups with the same answer share a row, the nearest first."""
    plugins = list(dict.fromkeys(failure.plugin for fit in workload.groups for failure in fit.failures))
    alike: dict[GroupFit, list[str]] = defaultdict(list)
    for fit in sorted(workload.groups, key=lambda fit: (fit.name != workload.nearest_group, not fit.fits)):
        alike[replace(fit, name="", instance_types=())].append(fit.name)
    rows = [
        GridRow(
            names,
            fit,
            [[failure.detail for failure in fit.failures if failure.plugin == plugin] for plugin in plugins],
            names[0] == workload.nearest_group,
        )
        for fit, names in alike.items()
    ]
    filters = [(plugin, _FILTERS.get(plugin, "")) for plugin in plugins]
    return {"filters": filters, "rows": rows, "quotes": any(fit.said for fit in alike)}


@register.filter
def narrowed(workload: Workload) -> list[GroupFit]:
    """The NodePools whose instance types were narrowed, the nearest first."""
    fits = (fit for fit in workload.groups if fit.instance_types)
    return sorted(fits, key=lambda fit: fit.name != workload.nearest_group)


@register.filter
def bought(launches: tuple[Launch, ...]) -> str:
    kinds = Counter(f"{one.capacity_type or ''} {one.instance_type}".strip() for one in launches if one.instance_type)
    return listed([f"{count:,} {kind}" for kind, count in kinds.most_common()], 3) or "no instance known"


@register.filter
def bars(rooms: tuple[Room, ...]) -> list[dict[str, Any]]:
    """The resources that fall short first. Each bar is as long as the node, or as the request would need it to be."""
    return [
        {
            "room": room,
            "taken": room.capacity - room.free,
            "short": max(0, room.requested - room.free),
            "length": max(room.capacity, room.capacity - room.free + room.requested),
        }
        for room in sorted(rooms, key=lambda room: room.requested <= room.free)
    ]

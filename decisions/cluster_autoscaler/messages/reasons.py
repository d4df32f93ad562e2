"""The scheduler's reasons and the autoscaler's own, alone and in lists."""

import re
from functools import lru_cache

from decisions.cluster_autoscaler.messages.types import Reason, Skip

# The first phrase found wins, so the narrower come first.
_PLUGINS = {
    "NodeResourcesFit": ("insufficient ", "too many pods", "restartable init container"),
    "NodeUnschedulable": ("were unschedulable",),
    "NodeName": ("requested node name", "requested hostname"),
    "TaintToleration": ("had taint", "untolerated taint"),
    "VolumeRestrictions": ("no available disk", "readwriteoncepod"),
    "NodeVolumeLimits": ("max volume count",),
    "VolumeZone": ("volume zone",),
    "VolumeBinding": ("volume node affinity", "persistentvolume", "persistent volume", "free storage", "pvc(s)"),
    "NodeAffinity": ("node affinity", "node selector", "pod affinity terms conflict", "[nodeaffinity]"),
    "NodePorts": ("free ports",),
    "PodTopologySpread": ("topology spread",),
    "InterPodAffinity": ("pod affinity", "anti-affinity"),
    "DynamicResources": ("allocate all claims", "resourceclaim"),
}
_SKIPS = {
    Skip.MAX_SIZE: ("max node group size reached", "max limit reached"),
    Skip.BACKOFF: ("in backoff",),
    Skip.NOT_READY: ("not ready for scale-up",),
    Skip.CLUSTER_LIMIT: ("max cluster ", "exceeded quota", "cluster node count limit", "max total nodes"),
}
# What 1.9 and earlier called the plugins, and what GKE's visibility events may still call them.
_OLD_NAMES = {
    "PodFitsResources": "NodeResourcesFit",
    "MatchNodeSelector": "NodeAffinity",
    "MatchInterPodAffinity": "InterPodAffinity",
    "PodToleratesNodeTaints": "TaintToleration",
    "PodFitsHostPorts": "NodePorts",
    "NoVolumeZoneConflict": "VolumeZone",
    "CheckVolumeBinding": "VolumeBinding",
}
_NEXT_ITEM = re.compile(r"[,.] (?=\d{1,9} )", re.ASCII)
_COUNTED = re.compile(r"(\d{1,9}) (.+)|(.+) \((\d{1,9})\)", re.ASCII)
_NEXT_OLD_ITEM = re.compile(r"(?<=\d\)), ")
_NEXT_REASON = re.compile(r", (?!that the pod)")
_PREDICATE_FORMS = (
    re.compile(r"predicateName=(?P<plugin>\w*); reasons: ?(?P<reasons>[^;]*)(?:; debugInfo=(?P<info>.*))?"),
    re.compile(
        r'predicate "(?P<plugin>\w*)" didn\'t pass \(predicateReasons=\[(?P<reasons>[^;]*)\](?:; (?P<info>.*))?'
    ),
    re.compile(r"(?P<plugin>\w{1,40}) predicate mismatch(?P<info>), (?:[^:]*, )?reason: (?P<reasons>.*)"),
)


def reason(text: str, count: int | None = None) -> Reason:
    lowered = text.lower()
    skip = next((skip for skip, phrases in _SKIPS.items() if any(phrase in lowered for phrase in phrases)), None)
    return Reason(text, count, None if skip else plugin_of(text), skip)


def plugin_of(text: str) -> str | None:
    """The scheduler plugin that gives this reason."""
    lowered = text.lower()
    found = (plugin for plugin, phrases in _PLUGINS.items() if any(phrase in lowered for phrase in phrases))
    return _OLD_NAMES.get(text) or next(found, None)


@lru_cache(maxsize=512)
def counted_reasons(text: str) -> tuple[Reason, ...]:
    """The list of a NotTriggerScaleUp or FailedScheduling event, without the part about preemption."""
    text = " ".join(text.split()).partition("preemption:")[0].partition("no new claims to deallocate")[0]
    items = [part.strip(" .,") for item in _NEXT_ITEM.split(text) for part in _NEXT_OLD_ITEM.split(item)]
    return tuple(_counted(item) for item in items if item)


def _counted(item: str) -> Reason:
    match = _COUNTED.fullmatch(item)
    return reason(match[2] or match[3], int(match[1] or match[4])) if match else reason(item)


@lru_cache(maxsize=512)
def predicate_error(text: str) -> tuple[str | None, tuple[Reason, ...], str | None]:
    """The plugin, reasons and debug info of a pod's refusal by a template."""
    match = next(filter(None, (form.search(text) for form in _PREDICATE_FORMS)), None)
    listed = match["reasons"] if match else text.partition(";")[0]
    reasons = tuple(reason(item) for item in _NEXT_REASON.split(listed) if item)
    named = match["plugin"] if match and match["plugin"] != "GeneralPredicates" else ""
    plugin = _OLD_NAMES.get(named, named) or next((item.plugin for item in reasons if item.plugin), None)
    return plugin, reasons, (match["info"] or None) if match else None

"""Finds the output of `kubectl describe`, with or without its indentation."""

import re

from decisions.sources.files.paste.draft import Context, Description, Draft
from decisions.sources.files.paste.lines import is_prose

_KINDS = {
    **dict.fromkeys(("Replicas", "Pod Template", "Desired Number of Nodes Scheduled", "Parallelism"), "Controller"),
    **dict.fromkeys(
        (
            *("Priority", "Priority Class Name", "Node", "Controlled By", "Controllers", "Init Containers"),
            *("Containers", "Requests", "Limits", "QoS Class", "Node-Selectors", "Tolerations", "NominatedNodeName"),
            *("Topology Spread Constraints", "Host Port", "Host Ports", "Last State", "Restart Count"),
        ),
        "Pod",
    ),
    **dict.fromkeys(
        ("Roles", "Taints", "Unschedulable", "Allocatable", "Non-terminated Pods", "ProviderID", "Allocated resources"),
        "Node",
    ),
    **dict.fromkeys(("Claim", "Reclaim Policy", "Node Affinity", "Required Terms", "Term"), "PersistentVolume"),
    **dict.fromkeys(("Volume", "Used By", "Mounted By"), "PersistentVolumeClaim"),
    **dict.fromkeys(("Min available", "Max unavailable", "Allowed disruptions"), "PodDisruptionBudget"),
}
_SHARED = ("Name", "Namespace", "Labels", "Annotations", "Capacity", "Conditions", "Events", "Command", "Args", "State")
_HEADING = re.compile(r"\s*([A-Z][A-Za-z-]{1,30}(?: [A-Za-z]{2,12}){0,5})(?: \d)?:(?:\s+(.*))?")
_POD_STATUS = ("Pending", "Running")
_NAME = re.compile(r"[\w.<>*\[\]-]{1,253}")
_CONFIG_MAP_PARTS = ("Data", "BinaryData", "====", "----", "status:")


def read_heading(draft: Draft, start: int) -> int:
    heading = _HEADING.fullmatch(draft.lines[start])
    if heading is None:
        return 0
    key, value = heading[1], heading[2] or ""
    is_known = key in _KINDS or key in _SHARED or (key == "Status" and value in _POD_STATUS)
    if not is_known and start != draft.describing_until:
        return 0
    if key in ("Name", "Node", "Replicas") and start != draft.describing_until and is_prose(value):
        return 0
    description = _description_for(draft, key, start)
    if key == "Name" and not description.sections:
        description.context.name = value if _NAME.fullmatch(value) else ""
    elif key == "Namespace" and key not in description.first:
        description.context.namespace = value
    if key in _KINDS and description.context.kind != "Controller":
        description.context.kind = _KINDS[key]
    description.sections.append((key, [value] if value else []))
    description.first.setdefault(key, description.sections[-1][1])
    draft.describing_until = start + 1
    return 1


def read_detail(draft: Draft, start: int) -> int:
    """A line below a heading."""
    line = draft.lines[start]
    if line.strip() in _CONFIG_MAP_PARTS[:-1] or (line == "status:" and draft.lines[start + 1 : start + 2] == ["----"]):
        return 1
    if start != draft.describing_until:
        return 0
    key, values = draft.descriptions[-1].sections[-1]
    is_tabular = key in ("Conditions", "Non-terminated Pods", "Allocated resources", "Topology Spread Constraints")
    if key == "Events" or (is_prose(line) and not (line[0].isspace() or is_tabular or " op=" in line)):
        return 0
    values.append(line.strip())
    draft.describing_until = start + 1
    return 1


def _description_for(draft: Draft, key: str, start: int) -> Description:
    last = draft.descriptions[-1] if draft.descriptions else None
    if last is not None and last.context is draft.context:
        kind, own = last.context.kind, _KINDS.get(key)
        adjoins = start == draft.describing_until
        agrees = own is None or kind in ("", own) or {kind, own} == {"Controller", "Pod"}
        # A volume has a name of its own, inside its pod.
        is_next = key == "Name" and not (adjoins and last.sections[-1][0] == "Type")
        if not is_next and (agrees or (adjoins and key in ("Node", "Volume", "Limits", "Requests"))):
            last.cut |= not adjoins and key != "Events"
            return last
        draft.context = Context(namespace=draft.context.namespace)
    elif _KINDS.get(key, draft.context.kind) != draft.context.kind:
        draft.context = Context(namespace=draft.context.namespace)
    draft.descriptions.append(Description(draft.context))
    return draft.descriptions[-1]

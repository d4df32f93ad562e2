"""NodeClaims, NodePools and node classes, from `kubectl describe`, `kubectl get` and cut manifests."""

import re
from itertools import pairwise

from decisions.cluster.karpenter import KINDS, NodePool, NodePoolSpec, NodePoolStatus, kind_with_conditions
from decisions.cluster.quantity import Quantity
from decisions.cluster.wire import Condition, Metadata
from decisions.diagnosis.fragments import ShownCondition
from decisions.sources.files.paste.commands import is_command
from decisions.sources.files.paste.draft import Context, Draft
from decisions.sources.files.paste.entries import quantities
from decisions.sources.files.paste.events import age
from decisions.sources.files.paste.lines import indent_of, is_prose

_FIELD = re.compile(r'[\s-]{0,200}"?([A-Za-z][\w ./-]{0,100})"?:(?:\s+(.*))?')
_STARTS = ("name", "apiversion", "spec", "status", "conditions", "lasttransitiontime", "message")
_OWN_API = re.compile(r"karpenter\.|eks\.amazonaws\.com/")
_ENDS = re.compile(r"\s*(?:Events:|Normal |Warning |Type\s+Reason|NAME\s|---$|apiVersion:|\{\"|Containers:|Roles:)")
_HEADERS = {
    "NodeClaim": re.compile(r"\s*NAME\s+TYPE\s+(?:CAPACITY\s+)?ZONE\s+NODE\b"),
    "NodePool": re.compile(r"\s*NAME\s+NODECLASS\b"),
    "EC2NodeClass": re.compile(r"\s*NAME\s+(?:ROLE\s+)?READY\s+AGE(?:\s+ROLE)?$"),
}
_ROW = re.compile(
    r"\s*(?:(?P<kind>[a-z0-9]+)\.[a-z0-9.]+/)?(?P<name>[a-z0-9<*][\w.<>*-]{0,252})(?P<cells>(?:\s+\S+){0,5}?)"
    r"\s+(?P<ready>True|False|Unknown)\s+(?P<age>(?:\d{1,5}[ydhms]){1,3})(?:\s|$)"
)
_LAST_CELLS = re.compile(r"\s*(?:True|False|Unknown)\s+\d\w{1,8}")
_CAPACITY_TYPES = {"spot", "on-demand", "reserved"}
_MOST_LINES = 1000


def read_karpenter_object(draft: Draft, start: int) -> int:
    first = _FIELD.fullmatch(draft.lines[start])
    if first is None or _key(first) not in _STARTS or start < draft.not_object_until:
        return 0
    # A manifest is first tried whole.
    if first[1] in ("name", "apiVersion", "spec", "message"):
        return 0
    end = _end(draft.lines, start)
    fields = _fields(draft.lines[start:end])
    conditions = _conditions(fields)
    kind = _stated_kind(fields) or kind_with_conditions(condition.type for condition in conditions)
    if kind is None:
        draft.not_object_until = end
        return 0
    known = draft.context.name if draft.context.kind in KINDS.values() else ""
    name = (first[2] or "") if first[1] == "Name" else known
    draft.context = Context(kind, name)
    partial_objects = draft.collector.partial_objects
    partial_objects.conditions += [ShownCondition(kind, name, condition) for condition in conditions]
    if kind == "NodePool":
        spec, status = (
            NodePoolSpec(limits=_amounts(fields, "limits")),
            NodePoolStatus((), _amounts(fields, "resources")),
        )
        partial_objects.pools.append(NodePool(Metadata(name), spec, status))
    return end - start


def read_karpenter_row(draft: Draft, start: int) -> int:
    line = draft.lines[start][:1000]
    if kind := next((kind for kind, header in _HEADERS.items() if header.match(line)), None):
        # StatefulSets have the same columns as node classes, and other values in them.
        draft.karpenter_table = kind
        return 1
    is_wrapped = bool(draft.karpenter_table) and _LAST_CELLS.fullmatch("".join(draft.lines[start + 1 : start + 2]))
    line += f" {draft.lines[start + 1]}" if is_wrapped else ""
    row = _ROW.match(line)
    if row is None:
        return 0
    cells = row["cells"].split()
    kind = KINDS.get(row["kind"]) or ("NodeClaim" if _CAPACITY_TYPES.intersection(cells) else draft.karpenter_table)
    if not kind:
        return 0
    stage = "Ready"
    if kind == "NodeClaim" and row["ready"] != "True":
        # The columns fill as the claim goes through its stages.
        stage = ("Launched", "Registered", "Registered", "Initialized")[min(len(set(cells) - _CAPACITY_TYPES), 3)]
    shown = ShownCondition(kind, row["name"], Condition(stage, row["ready"]), age(row["age"]), " ".join(line.split()))
    draft.collector.partial_objects.conditions.append(shown)
    return 2 if is_wrapped else 1


def _key(field: re.Match[str]) -> str:
    return field[1].lower().replace(" ", "")


def _end(lines: list[str], start: int) -> int:
    limit = min(len(lines), start + _MOST_LINES)
    for place in range(start + 1, limit):
        line, following = lines[place], lines[min(place + 1, limit - 1)].lstrip()
        is_next = line.lstrip().startswith("Name:") and following.startswith(("Namespace:", "Labels:", "Roles:"))
        is_outside = line and not lines[place - 1] and not indent_of(line)
        if is_next or _ENDS.match(line) or is_command(line) or (is_outside and (is_prose(line) or ":" not in line)):
            return place
    return limit


def _fields(lines: list[str]) -> list[tuple[str, str]]:
    fields: list[tuple[str, str]] = []
    for line in lines:
        field = _FIELD.fullmatch(line)
        in_message = bool(fields) and fields[-1][0] == "message"
        if field and not (in_message and _key(field) not in ("observedgeneration", "reason", "status", "type")):
            fields.append((_key(field), (field[2] or "").strip("\"', ")))
        elif in_message:
            fields[-1] = "message", f"{fields[-1][1]} {line.strip()}".strip("'|>- ")
    return fields


def _stated_kind(fields: list[tuple[str, str]]) -> str | None:
    for (key, value), (following, kind) in pairwise(fields):
        if key == "ownerreferences":
            break
        if key == "apiversion" and following == "kind" and _OWN_API.match(value):
            return KINDS.get(kind.lower())
    return None


def _conditions(fields: list[tuple[str, str]]) -> list[Condition]:
    """kubectl sorts the keys, so the type ends each condition."""
    conditions, seen = [], dict[str, str]()
    for key, value in fields:
        seen[key] = value
        if key == "type" and seen.get("status") in ("True", "False", "Unknown"):
            conditions.append(Condition(value, seen["status"], seen.get("reason", ""), message=seen.get("message", "")))
        if key in ("type", "conditions"):
            seen = {}
    return conditions


def _amounts(fields: list[tuple[str, str]], section: str) -> dict[str, Quantity]:
    start = next((place + 1 for place, field in enumerate(fields) if field == (section, "")), len(fields))
    end = next((place for place in range(start, len(fields)) if not fields[place][1]), len(fields))
    return quantities(dict(fields[start:end]))

"""Events: the rows of `kubectl describe`, `get events` and `events`, old and new, and messages quoted alone."""

import re
from datetime import timedelta

from decisions.cluster.events import Event, EventSource, Subject
from decisions.cluster.karpenter import KINDS
from decisions.karpenter.messages import EVENT_WORDS
from decisions.sources.files.partial_objects import AgedEvent
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.records import whole_message

_AGE = r"(?:(?:\d{1,5}[ydhms]){1,3}|<unknown>|<invalid>)"
_WHEN = rf"(?P<last>{_AGE})(?:\s+\(x(?P<count>\d{{1,9}})\s+over\s+(?P<first>{_AGE})\))?"
_WHAT = r"(?P<type>Normal|Warning)\s+(?P<reason>[A-Z][A-Za-z]{2,60})"
_OBJECT = r"(?P<kind>[A-Za-z]{2,40})/(?P<name>\S+)"
_SOURCE = (
    r"(?P<source>cluster-autoscaler|[\w./-]{0,60}(?:scheduler|controller|manager)|kubelet"
    r"|karpenter(?:-events)?|eks-auto-mode/compute)(?:, \S+)?"
)
_OLD_WHEN = rf"(?P<first>{_AGE})\s+(?P<last>{_AGE})\s+(?P<count>\d{{1,9}})"
_ROWS = tuple(
    re.compile(rf"\s*{form}(?:\s+|$)")
    for form in (
        rf"(?:(?P<namespace>[a-z0-9-]+)\s+)??(?:{_WHEN}\s+)?{_WHAT}\s+{_OBJECT}(?:\s+{_SOURCE})?",
        rf"{_WHAT}\s+{_WHEN}(?:\s+{_SOURCE})?",
        rf"{_OLD_WHEN}\s+\{{?{_SOURCE}(?: ?\}})?\s+{_WHAT}",
        rf"(?:(?P<namespace>[a-z0-9-]+)\s+)??(?P<last>{_AGE})\s+(?P<first>{_AGE})\s+(?P<count>\d{{1,9}})\s+"
        rf"(?P<name>\S+?)(?:\.[0-9a-f]{{16}})?\s+(?P<kind>[A-Z]\w+)\s+{_WHAT}\s+{_SOURCE}",
        rf"(?:\S+\s+){{0,4}}?{_WHAT}\s+(?:{_OBJECT}|{_SOURCE})",
        rf"{_WHAT}(?=\s\s)",
    )
)
_HEADING = re.compile(r"\s*(?:Type\s+Reason\s+Age|FirstSeen\s+LastSeen)")
_WIDE_TAIL = re.compile(rf"\s{{2}}{_AGE}\s+(\d{{1,9}})\s+\S+\.[0-9a-f]{{16}}$")
_QUOTED_MESSAGES = {
    "NotTriggerScaleUp": r"(?:Unschedulable (?=pod [^,]{1,30}, because))?pod didn'{0,2}t trigger scale-up",
    "TriggeredScaleUp": r"pod triggered scale-up: ",
    "FailedScheduling": r"\b0/\d{1,6} nodes are available|No nodes are available that match",
    "FailedScaleUp": r"Node scale up in zones ",
    "FailedCreate": r"Error creating: pods \S{1,300} is forbidden",
}
_QUOTED = re.compile("|".join(f"(?P<{reason}>{form})" for reason, form in _QUOTED_MESSAGES.items()), re.IGNORECASE)
_OF_KARPENTER = re.compile("|".join(f"(?P<{reason}>{form})" for reason, form in EVENT_WORDS.items()))
_NAMED_POD = re.compile(r"\b[Pp]od/([a-z0-9][a-z0-9.-]*)")
_ECHO = "Event(v1.ObjectReference"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_LONGEST_AGE = 20 * _SECONDS["y"]
_ROW_START = 500
_POD_REASONS = frozenset({*_QUOTED_MESSAGES, "Scheduled", "Nominated"}) - {"FailedCreate"}


def read_event_row(draft: Draft, start: int) -> int:
    line = draft.lines[start]
    if _HEADING.match(line):
        return 1
    if "Normal" not in line and "Warning" not in line:
        return 0
    form = next((form for form in _ROWS if form.match(line, 0, _ROW_START)), None)
    if form is None:
        return 0
    text, end = whole_message(draft, start)
    row = form.match(text, 0, _ROW_START)
    if row is None:
        return 0
    fields = {name: value for name, value in row.groupdict().items() if value}
    message = text[row.end() :]
    if wide := _WIDE_TAIL.search(message, max(len(message) - _ROW_START, 0)):
        message, fields["count"] = message[: wide.start()], wide[1]
    _add(draft, fields, message)
    return end - start


def read_quoted_event(draft: Draft, start: int) -> int:
    line = draft.lines[start]
    found = _QUOTED.search(line) or _OF_KARPENTER.search(line)
    if found is None or _ECHO in line:
        return 0
    text, end = whole_message(draft, start)
    before, message = text[: found.start()], text[found.start() :].replace("''", "'")
    if found.re is _OF_KARPENTER:
        message = message.replace('\\"', '"').partition('","source"')[0].removesuffix(before[-1:].strip())
    elif before.endswith(('"', "`")):
        message = message.replace('\\"', "'").partition(before[-1])[0]
    elif before.endswith("'"):
        message = message.rpartition("' ")[0] or message.removesuffix("'")
    fields = {"reason": found.lastgroup or ""}
    if pod := _NAMED_POD.search(before):
        fields |= {"kind": "Pod", "name": pod[1]}
    _add(draft, fields, "p" + message[1:] if message.startswith("Pod") and found.re is _QUOTED else message)
    return end - start


def _add(draft: Draft, fields: dict[str, str], message: str) -> None:
    context, reason = draft.context, fields["reason"]
    kind, name = (fields["kind"], fields["name"]) if "name" in fields else (context.kind, context.name)
    namespace = fields.get("namespace", context.namespace)
    if reason in _POD_REASONS and kind.lower() != "pod":
        kind, name, namespace = "Pod", "", ""
    message, kind = " ".join(message.split()), KINDS.get(kind, kind)
    if draft.descriptions and ("pod affinity" in message or "anti-affinity" in message or "spread" in message):
        draft.descriptions[-1].mentions_affinity = True
    event = Event(
        involved_object=Subject("ConfigMap" if kind == "configmap" else kind[:1].upper() + kind[1:], namespace, name),
        type=fields.get("type", ""),
        reason=reason,
        message=message,
        count=int(fields.get("count", 1)),
        source=EventSource(fields.get("source", "")),
    )
    draft.collector.partial_objects.events.append(
        AgedEvent(event, age(fields.get("last", "")), age(fields.get("first", "")))
    )


def age(text: str) -> timedelta | None:
    parts = re.findall(r"(\d{1,5})([ydhms])", text)
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in parts)
    return timedelta(seconds=seconds) if parts and seconds < _LONGEST_AGE else None

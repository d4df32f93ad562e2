"""Turns one line of text into a Message, by the table of patterns."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from decisions.cluster.times import TIME, parse_duration, parse_time
from decisions.cluster_autoscaler.messages.patterns import PARTS, PATTERNS
from decisions.cluster_autoscaler.messages.reasons import counted_reasons, predicate_error
from decisions.cluster_autoscaler.messages.types import Increase, Kind, Message, MessagePattern

Fields = dict[str, Any]

COMBINED = "(combined from similar events): "
LONGEST_TEXT = 4000
_LONGEST_PLAN = 100_000
_NAME = r"[^\s,;]+"
_NUMBER = r"\d{1,12}(?:\.\d{1,20})?(?:e[+-]?\d{1,2})?"
_PLACEHOLDER = re.compile(r"\{(\w*|\.\.\.)\}")
_INCREASE = re.compile(r"\{([^\s{]+) (\d{1,9}) ?-> ?(\d{1,9}) ?\( ?max: ?(\d{1,9})\)\}", re.ASCII)
_TEMPLATE_NODE = re.compile(r"template-node-for-(.+?)-\d{12,19}(?:-(?:upcoming|estimator|e|\d+))?(?:-\d+)?")
_REDACTED_TEMPLATE_NODE = re.compile(r"template-node-for-(.+?)(?:-(?:upcoming|estimator|e)-\d+)?")
_NODE_IN_DEBUG_INFO = re.compile(r'nodeName: \\?"([^"\\]+)')
_REDACTION = re.compile(r"<[A-Za-z][\w -]{0,40}>|\[(?:redacted|removed|hidden|masked)[\w -]{0,40}\]", re.IGNORECASE)
_FEWEST_FIXED_WORDS = 4
_MOST_WORDS_BEFORE = 40
_FORBIDDEN = re.compile(r'(?:is forbidden: |^)User \\?"([^"\\]*)\\?" cannot (\w+) (?:resource )?\\?"?([\w./-]+)')
_API_GROUP = re.compile(r'in API group \\?"([\w.-]+)')
_PREFIXES = (COMBINED, "Fast evaluation: ", "Detailed evaluation: ")


def template_group(node: str) -> str | None:
    """The group of a simulated node."""
    match = _TEMPLATE_NODE.fullmatch(node) or _REDACTED_TEMPLATE_NODE.fullmatch(node)
    return match[1] if match else None


def _bare(name: str) -> str:
    return name.rstrip(".:").strip('"')


def _pod(name: str, separator: str = "/") -> Fields:
    namespace, found, rest = _bare(name).partition(separator)
    return {"namespace": namespace, "pod": rest} if found else {"pod": namespace}


def _plan(text: str) -> Fields:
    steps = ((group, int(before), int(after), int(top)) for group, before, after, top in _INCREASE.findall(text))
    return {"plan": tuple(Increase(group, after - before, before, after, top) for group, before, after, top in steps)}


def _seconds(text: str) -> Fields:
    duration = parse_duration(text.rstrip("."))
    return {"value": None if duration is None else duration.total_seconds()}


def _predicate(text: str) -> Fields:
    return dict(zip(("plugin", "reasons", "detail"), predicate_error(text), strict=True))


def _refusal(text: str) -> Fields:
    """A predicate error without the start of its line. From 1.32 its debug info still names the group."""
    node = _NODE_IN_DEBUG_INFO.search(text)
    return {**_predicate(text), "group": template_group(node[1]) if node else None}


def _field(name: str, pattern: str, convert: Callable[[str], object]) -> tuple[str, Callable[[str], Fields]]:
    return pattern, lambda text: {name: convert(text)}


FIELDS: dict[str, tuple[str, Callable[[str], Fields]]] = {
    **{name: _field(name, _NAME, _bare) for name in ("group", "node", "resource", "code")},
    **{name: _field(name, r"-?\d{1,12}", int) for name in ("count", "limit", "minimum", "before")},
    **{name: _field(name, TIME, parse_time) for name in ("since", "until")},
    "value": _field("value", _NUMBER, float),
    "percent": _field("value", _NUMBER, lambda text: round(float(text) / 100, 8)),
    "duration": (_NAME, _seconds),
    "detail": _field("detail", ".*", lambda text: text.strip(" :,") or None),
    "word": _field("detail", _NAME, _bare),
    "quoted": _field("detail", ".*", lambda text: text.removeprefix('"').removesuffix('"')),
    "version": _field("detail", r"v?\d+\.\d+\S*|dev$", str),
    "flag": _field("code", r"[\w.-]+", str),
    "pod": (_NAME, _pod),
    "dotted": (_NAME, lambda name: _pod(name, ".")),
    "system_pod": (_NAME, lambda name: {"namespace": "kube-system", **_pod(name)}),
    "template": _field("group", _NAME, template_group),
    "names": _field("groups", r"[^\]}]*", lambda text: tuple(text.replace(",", " ").split())),
    "tags": _field("groups", r"[^\]]*", lambda text: tuple(tag.rpartition(":")[0] for tag in text.split())),
    "pair": _field(
        "groups", r"\S+ and \S+", lambda text: tuple(template_group(_bare(name)) or name for name in text.split()[::2])
    ),
    "plan": (".*", _plan),
    "reasons": _field("reasons", ".*", lambda text: counted_reasons(text.lstrip(": "))),
    "predicate": (".*", _predicate),
    "refusal": (r'(?:predicate "\w*" didn.t pass \(|predicateName=\w*; reasons:).*', _refusal),
    "skips": _field(
        "reasons",
        r"\b(?:\d{1,6} (?:node\(s\)|Insuff)[^,]{1,200}, ){0,12}"
        r"\d{1,6} (?:max node group size reached|in backoff after failed|not ready for scale-up|max cluster ).*",
        counted_reasons,
    ),
}


def understand(message: str) -> Message | None:
    """As a log message with no time. None when no pattern matches."""
    text = _normalised(message[:_LONGEST_PLAN])
    if text.startswith(_PREFIXES):
        text = text.partition(": ")[2]
    # A structured line quotes its message.
    text = text.removeprefix('"')
    if "scale-up" not in text[:50] or "->" not in text:
        text = text[:LONGEST_TEXT]
    for pattern in _candidates(text):
        if match := _compiled(pattern[1]).match(text):
            return _message(pattern, match, message)
    return _forbidden(text, message)


def understand_part(line: str) -> Message | None:
    """A known message that follows other words, or a part of one that has lost its start."""
    text = _normalised(line[:LONGEST_TEXT])
    words = text.split(" ", _MOST_WORDS_BEFORE)
    for place in range(1, len(words)):
        rest = " ".join(words[place:]).lstrip("\"'`")
        for pattern in _candidates(rest):
            # A short pattern could match a sentence by chance.
            is_telling = sum("{" not in word for word in pattern[1].split()) >= _FEWEST_FIXED_WORDS
            if is_telling and (match := _compiled(pattern[1]).match(rest)):
                return _message(pattern, match, rest)
    for pattern in PARTS:
        if match := _compiled(pattern[1]).search(text):
            return _message(pattern, match, line)
    return None


def _normalised(message: str) -> str:
    """On one line, and with a redacted name such as `<my group>` as one word."""
    text = " ".join(message.split())
    return _REDACTION.sub(lambda name: name[0].replace(" ", "-"), text) if "<" in text or "[" in text else text


def _candidates(text: str) -> list[MessagePattern]:
    first, second, *_ = *text.split(" ", 2), ""
    index = _index()
    return index.get((0, first), []) + index.get((1, second), [])


def _message(pattern: MessagePattern, match: re.Match[str], message: str) -> Message:
    kind, _, *code = pattern
    fields: Fields = {"code": str(code[0])} if code else {}
    for name, text in match.groupdict().items():
        fields.update(FIELDS[name][1](text))
    if (before := fields.pop("before", None)) is not None:
        after = fields["count"]
        fields["plan"] = (Increase(fields["group"], after - before, before, after, fields["limit"]),)
    return Message(Kind(kind), "log", None, message[:LONGEST_TEXT], **fields)


def _forbidden(text: str, message: str) -> Message | None:
    match = _FORBIDDEN.search(text) if " cannot " in text else None
    if match is None:
        return None
    user, verb, resource = match.groups()
    if api_group := _API_GROUP.search(text, match.end()):
        resource += f".{api_group[1]}"
    return Message(Kind.FORBIDDEN, "log", None, message[:LONGEST_TEXT], resource=resource, code=verb, detail=user)


@cache
def _index() -> dict[tuple[int, str], list[MessagePattern]]:
    """Patterns by their first fixed word, so that a line meets only the few that could match it."""
    index: dict[tuple[int, str], list[MessagePattern]] = {}
    for pattern in PATTERNS:
        key = next((place, word) for place, word in enumerate(pattern[1].split()[:2]) if "{" not in word)
        index.setdefault(key, []).append(pattern)
    return index


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = _PLACEHOLDER.split(pattern)
    ignored = {"": r"\S+", "...": ".{0,600}?"}
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [ignored.get(name) or f"(?P<{name}>{FIELDS[name][0]})" for name in parts[1::2]]
    return re.compile("".join(parts), re.ASCII)

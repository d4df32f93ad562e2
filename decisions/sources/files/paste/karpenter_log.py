"""Karpenter's log: JSON records, whole or damaged, the console format of 0.x, and messages that lost their record."""

import re
from typing import Any

import msgspec

from decisions.karpenter.messages import KarpenterMessage, from_record, is_record
from decisions.sources.files.paste.commands import is_command
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.lines import is_ellipsis, is_prose
from decisions.sources.files.paste.records import CONSOLE_HEADER, has_header, whole_message

_OPENING = re.compile(r'\{\s*(\\?"|"")(?:level|severity|time|logger|message)\1\s*:')
_ANY_KEY = re.compile(r'"(?:level|logger|message|commit|error)":\s*"')
_CONSOLE_KEYS = re.compile(r'\s\{"\w[\w-]*": ')
_BARE = re.compile(
    r"launching (?:nodeclaim|machine), |creating instance, |insufficient capacity, (?:with|all) |with fleet error\(s\)"
    r"|ignoring nodepool, not ready|no (?:dynamic )?nodepools found|(?:cluster is )?waiting on (?:cluster )?sync"
    r"|skipping, (?:nodepool requirements|unable to resolve)|terminating due to (?:timeout|registration ttl)"
    r"|getting (?:amis|subnets|security groups), "
)
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?')
_FIELD = re.compile(r'"([\w.-]{1,40})"\s*:\s*(?:"([^"\\]*(?:\\.[^"\\]*)*)|\{([^{}]{0,700}))')
_NEW_ENTRY = re.compile(r"\s*(?:Normal|Warning) |[A-Z][\w ]{2,30}:(?:\s|$)|NAME\s")
_ESCAPED = re.compile(r"\\(.)")
_MOST_LINES = 400


def read_karpenter_record(draft: Draft, start: int) -> int:
    """After any prefix that kubectl, stern or a log viewer put before it."""
    line = draft.lines[start]
    if console := CONSOLE_HEADER.search(line, 0, 400):
        return _read_console(draft, start, console)
    opening = _OPENING.search(line, 0, 1000)
    if not (opening or _ANY_KEY.search(line) or line.strip() == "{") or has_header(line[:200].partition("{")[0]):
        return 0
    if not opening and start < draft.not_record_until:
        return 0
    text, end = _whole_record(draft, start, opening.start() if opening else 0)
    if opening and opening[1] != '"':
        text = text.replace('""', '"') if opening[1] == '""' else _unescaped(text)
    # A chat may have put the whole log on one line.
    pieces = re.split(r'(?<=\s)(?=\{"level":)', text)
    records = [from_record(keys, piece) for piece in pieces if is_record(keys := _keys(piece))]
    if not records:
        draft.not_record_until = end
        return 0
    draft.karpenter_log += records
    return end - start


def read_bare_karpenter_message(draft: Draft, start: int) -> int:
    found = _BARE.search(draft.lines[start])
    if found is None:
        return 0
    text, end = whole_message(draft, start)
    message = " ".join(text[found.start() :].split()).rstrip("\"'}")
    draft.karpenter_log.append(KarpenterMessage(source="log", reason=message, is_error=True, raw=text))
    return end - start


def _read_console(draft: Draft, start: int, header: re.Match[str]) -> int:
    text, end = whole_message(draft, start)
    tail = _CONSOLE_KEYS.search(text, header.end())
    message = " ".join(text[header.end() : tail.start() if tail else None].split())
    keys = _keys(text[tail.start() :].strip()) if tail else {}
    draft.karpenter_log.append(from_record(keys | header.groupdict("") | {"message": message}, text))
    return end - start


def _whole_record(draft: Draft, start: int, offset: int) -> tuple[str, int]:
    lines, end = draft.lines, start + 1
    text = lines[start][offset:]
    while not _is_closed(text) and end < min(len(lines), start + _MOST_LINES) and not _ends_record(lines, end):
        before, line = lines[end - 1], lines[end]
        text += "" if before.endswith(("\\", '"')) or line[0] in '"\\' else draft.wrapping.joint(before, line)
        text += line.lstrip()
        end += 1
    return text, end


def _is_closed(text: str) -> bool:
    if not text.endswith(("}", "},", '}"')):
        return False
    bare = _STRING.sub("", text.replace('\\"', '"') if text.startswith('{\\"') else text)
    return "}" in bare and bare.count("{") <= bare.count("}")


def _ends_record(lines: list[str], place: int) -> bool:
    line = lines[place]
    if not line or line == "{" or is_ellipsis(line) or _OPENING.search(line, 0, 1000) or _NEW_ENTRY.match(line):
        return True
    return is_command(line) or has_header(line) or (is_prose(line) and line[0].isupper() and line.endswith(("?", ":")))


def _keys(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        return _surviving_keys(text)


def _surviving_keys(text: str) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for field in _FIELD.finditer(text):
        value: Any = _surviving_keys(field[3]) if field[2] is None else _unescaped(field[2])
        if field[1] in ("message", "error") and field[2] is not None and not text.startswith(('",', '"}'), field.end()):
            # The quotes inside it have lost their backslashes.
            value = _unescaped(re.split(r'(?<!\d)","(?:commit|errorCauses)"|"\}$', text[field.start(2) :])[0])
        keys.setdefault(field[1], value)
    return keys


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda escape: " " if escape[1] in "nt" else escape[1], text)

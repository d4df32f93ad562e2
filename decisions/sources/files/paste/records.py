"""Log records and other messages that may run over several lines."""

import re

from decisions.autoscaler.statements import is_recognised
from decisions.sources.files.paste.commands import is_command
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.lines import is_ellipsis, is_prose

_HEADER = re.compile(
    r"(?<![A-Za-z])[IWEF][01]\d[0-3]\d\s{1,8}\d\d:\d\d:\d\d(?:\.\d{1,9})?\s{1,16}(?:\d{1,10}\s{1,8})?[\w.-]{1,80}:\d{1,6}\]"
)
_HEADER_WITHOUT_FILE = re.compile(r"[IWEF][01]\d[0-3]\d \d\d:\d\d:\d\d")
_CUT_HEADER = re.compile(r"(?<![\w/.@-])[A-Za-z_][\w.-]{0,80}\.go:\d{1,6}(?:\]|(?=\s\s|\t))")
_PREFIX_WORD = re.compile(r"\s*(?:\S*\d\S*|[-*]|\[?(?:INFO|WARN\w*|ERROR|AM|PM|UTC|stderr|F)\]?:?|\S*autoscaler\S*)\s+")
_EVENT_ROW = re.compile(r"(?<!\S)(?:Normal|Warning)\s+[A-Z][A-Za-z]+\s")
_CONTINUES = re.compile(r"\s+\S|[}\]]|caused by:|status code:|RESPONSE \d|ERROR CODE:|-{20}|(?:GET|PUT|POST) http|\{$")
_FIELD = re.compile(r"\"?\w+\"?: ")
_STACK = re.compile(r"goroutine \d|\[signal |created by |[\w./*()@-]+\(.*\)$|\s+/")
_COUNTED_REASON = re.compile(r"\s*(?:\d+ (?:node|Insuff|max|in back|not ready|Too many|pod|No pre|Preemp)|preemption:)")
_NARROWEST_WRAP = 60
_PREFIX_WORDS = 5


def read_log_record(draft: Draft, start: int) -> int:
    """A record with a header, whole or cut, after any prefix that a shipper or grep put before it."""
    line = draft.lines[start]
    header = _header(line)
    if header is None:
        return 0
    text, end = whole_message(draft, start)
    prefix, text = text[: header.start()], text[header.start() :]
    if prefix.endswith('"'):
        # A cell of a CSV file, or a string in JSON that is too damaged to read as such.
        text = text.rpartition('"')[0].replace('""', '"').replace('\\"', '"').removesuffix("\\n") or text
    if not header[0].endswith("]"):
        text = f"{header[0]}] {text[len(header[0]) :].lstrip()}"
    # A chat may have put the whole log on one line.
    starts = sorted({0, *(found.start() for found in _HEADER.finditer(text))})
    draft.log += [text[first:last].rstrip() for first, last in zip(starts, [*starts[1:], None], strict=True)]
    return end - start


def read_bare_message(draft: Draft, start: int) -> int:
    """A message that has lost its header."""
    offset = _bare_message_start(draft.lines[start])
    if offset is None:
        return 0
    text, end = whole_message(draft, start)
    draft.log.append(text[offset:].strip())
    return end - start


def whole_message(draft: Draft, start: int) -> tuple[str, int]:
    """The line with those that continue it, and the place of the line after them."""
    lines = draft.lines
    width, mid_word = _wrapping(draft, start)
    parts, end = [lines[start]], start + 1
    crashed = lines[start].startswith(("F", "panic"))
    open_braces = lines[start].endswith("{")
    while end < len(lines) and (line := lines[end]) and not _starts_something(line):
        before = lines[end - 1]
        if mid_word and len(before) == width:
            parts.append(line)
        elif _bare_message_start(line) is not None and not _COUNTED_REASON.match(line):
            break
        elif _is_wrapped(before, line, width) or _COUNTED_REASON.match(line):
            parts.append(" " + line.lstrip())
        elif _CONTINUES.match(line) or (crashed and _STACK.match(line)) or (open_braces and _FIELD.match(line)):
            parts.append("\n" + line)
        else:
            break
        end += 1
    return "".join(parts), end


def is_stack_trace(line: str) -> bool:
    return _STACK.match(line) is not None


def has_header(line: str) -> bool:
    return _header(line) is not None


def _header(line: str) -> re.Match[str] | None:
    return _HEADER.search(line) or (_CUT_HEADER.search(line, 0, 300) if ".go:" in line else None)


def _bare_message_start(line: str) -> int | None:
    offset = 0
    for _ in range(_PREFIX_WORDS):
        if is_recognised(line[offset:]) or line.startswith(("panic: ", "fatal error: "), offset):
            return offset
        word = _PREFIX_WORD.match(line, offset, offset + 200)
        if word is None:
            break
        offset = word.end()
    return None


def _starts_something(line: str) -> bool:
    starts_record = has_header(line) or _EVENT_ROW.search(line, 0, 200) or _HEADER_WITHOUT_FILE.match(line)
    return bool(starts_record or line.startswith('{"') or is_ellipsis(line) or is_command(line))


def _is_wrapped(before: str, line: str, width: int) -> bool:
    """Whether its first word would not have fitted on the line before."""
    if width < _NARROWEST_WRAP or len(before) + 1 + len(line.split(None, 1)[0]) <= width:
        return False
    is_remark = is_prose(line) and (line.endswith(("?", ":")) or line.startswith(("I ", "We ", "The ", "Why ", "Any")))
    return not is_remark


def _wrapping(draft: Draft, start: int) -> tuple[int, bool]:
    if start >= draft.wrap[0]:
        lines, end = draft.lines, start + 1
        while end < len(lines) and lines[end] and not is_command(lines[end]):
            end += 1
        width = max(map(len, lines[start:end]))
        broken = [
            len(lines[place - 1])
            for place in range(start + 1, end)
            if len(lines[place - 1]) > width * 0.8
            and not _starts_something(lines[place])
            and _bare_message_start(lines[place]) is None
        ]
        # A terminal breaks every long line at the same column, less one where the break fell on a space.
        exact = bool(broken) and min(broken) >= width - 1 and (len(broken) > 1 or width % 10 == 0)
        draft.wrap = (end, width, exact and width >= _NARROWEST_WRAP)
    return draft.wrap[1:]

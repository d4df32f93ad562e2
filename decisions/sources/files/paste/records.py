"""Log records and other messages that may run over several lines."""

import re

from decisions.cluster_autoscaler.messages.parse import is_recognised, is_telling
from decisions.sources.files.paste.commands import is_command
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.lines import is_ellipsis, is_prose

_HEADER = re.compile(
    r"(?<![A-Za-z])[IWEF][01]\d[0-3]\d\s{1,8}\d\d:\d\d:\d\d(?:\.\d{1,9})?\s{1,16}(?:\d{1,10}\s{1,8})?[\w.-]{1,80}:\d{1,6}\]"
)
CONSOLE_HEADER = re.compile(
    r"(?:(?P<time>\d{4}-\d\d-\d\dT[\d:.]{8,18}Z)\s+)?\b(?P<level>DEBUG|INFO|WARN|ERROR|FATAL)\s+"
    r"(?P<logger>(?:controller|webhook)[\w.-]{0,100})\s+(?:[\w/]{1,100}\.go:\d{1,6}\s+)?"
)
"""Of Karpenter's log in 0.x."""
_HEADER_WITHOUT_FILE = re.compile(r"[IWEF][01]\d[0-3]\d \d\d:\d\d:\d\d")
_TIMED_ENTRY = re.compile(r"\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]{2,12}Z?\]?\s*(?:[\[{]|[A-Za-z]\w*[a-z] |\d+/\d)")
_CUT_HEADER = re.compile(r"(?<![\w/.@-])[A-Za-z_][\w.-]{0,80}\.go:\d{1,6}(?:\]|(?=\s\s|\t))")
_PREFIX_WORD = re.compile(r"\s*(?:\S*\d\S*|[-*]|\[?(?:INFO|WARN\w*|ERROR|AM|PM|UTC|stderr|F)\]?:?|\S*autoscaler\S*)\s+")
_EVENT_ROW = re.compile(r"(?<!\S)(?:Normal|Warning)\s+[A-Z][A-Za-z]+\s")
_OLD_EVENT_ROW = re.compile(r"\s*(?:\d\w{1,8}\s+){2}\d{1,9}\s+\S*(?:scheduler|autoscaler)")
_CONTINUES = re.compile(r"\s+\S|[}\]]|caused by:|status code:|RESPONSE \d|ERROR CODE:|-{20}|(?:GET|PUT|POST) http|\{$")
# Karpenter's errors hold resources as JSON, which may come to start a line.
_JSON_RECORD = re.compile(r'\{"(?!(?:cpu|memory|commit)")|.{0,200}\{"level":')
_FIELD = re.compile(r"\"?\w+\"?: ")
_STACK = re.compile(r"goroutine \d|\[signal |created by |[\w./*()@-]+\(.*\)$|\s+/")
_COUNTED_REASON = re.compile(
    r"\s*(?:\d+ (?:node|max|in back|not ready|Too many|pod|No pre|Preemp)|(?:\d+ )?Insuff|node\(s\)|preemption:)"
)
_MESSAGE_BEGUN = re.compile(r"(?:scheduler|autoscaler|kubelet|/\S+)\s+(?!\S*(?:scheduler|autoscaler)$)\S")
_OWN_BLOCK = re.compile(
    r"(?:- )?[\w-]+:|(?:Name|apiVersion|kind|time):\s.*|NAME(?:SPACE)?\s.*|LAST SEEN\s.*|\S+\s+\d+/\d+\s.*"
)
# Reports of nodes that do not join quote the kubelet, whose errors would read as the autoscaler's.
_OF_A_KUBELET = re.compile(
    r'kubelet(?:\[\d+\]:|\w{0,30}\.go:)|run [Kk]ubelet|User \\?"system:(?:node|anonymous|bootstrap)'
)
_NARROWEST_WRAP = 60
_LONGEST_HEADER = 40
_PREFIX_WORDS = 5


def read_log_record(draft: Draft, start: int) -> int:
    """A record with a header, whole or cut, after any prefix that a shipper or grep put before it."""
    line = draft.lines[start]
    header = _header(line)
    if header is None:
        return 0
    text, end = whole_message(draft, start)
    if _OF_A_KUBELET.search(text):
        draft.collector.unrecognised += draft.lines[start:end]
        return end - start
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
    if _OF_A_KUBELET.search(text):
        return 0
    draft.log.append(text[offset:].strip())
    return end - start


def read_message_part(draft: Draft, start: int) -> int:
    """A part of a known message, or an error in other words. No other reader took the line."""
    if not is_telling(draft.lines[start]):
        return 0
    text, end = whole_message(draft, start)
    if _OF_A_KUBELET.search(text):
        return 0
    draft.log.append(text.strip())
    return end - start


def whole_message(draft: Draft, start: int) -> tuple[str, int]:
    """The line with those that continue it, and the place of the line after them."""
    lines, end = draft.lines, start + 1
    parts = [lines[start]]
    while end < len(lines) and (line := lines[end]):
        before = lines[end - 1]
        is_run_on = _is_run_on(lines[start], before, line)
        if not is_run_on and _starts_something(line):
            break
        if is_run_on or _continues_list(line) or _is_wrapped(draft, start, end):
            parts.append(draft.wrapping.joint(before, line) + line.lstrip())
        elif _is_part_of_error(lines[start], line):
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


def starts_entry(line: str) -> bool:
    """Whether a record, an event or a command starts at the very beginning of the line."""
    bare = line.lstrip()
    forms = (_HEADER_WITHOUT_FILE, _EVENT_ROW, _TIMED_ENTRY)
    return any(form.match(bare) for form in forms) or line.startswith("$ ")


def _starts_something(line: str) -> bool:
    starts_record = has_header(line) or _EVENT_ROW.search(line, 0, 200) or _HEADER_WITHOUT_FILE.match(line)
    starts_record = starts_record or _TIMED_ENTRY.match(line) or _OLD_EVENT_ROW.match(line)
    starts_record = starts_record or CONSOLE_HEADER.search(line, 0, 400)
    return bool(starts_record or _JSON_RECORD.match(line) or is_ellipsis(line) or is_command(line))


def _is_run_on(first: str, before: str, line: str) -> bool:
    """Whether the line goes on with a message although it holds what could start one."""
    if before.endswith("is forbidden:") and line.startswith("User "):
        return True
    if len(before) < _NARROWEST_WRAP or not _HEADER.match(first):
        return False
    # A log that was put on one line, and then wrapped, has headers in the middle of its lines and across them.
    header = _HEADER.search(f"{before[-_LONGEST_HEADER:]} {line}", 1)
    joint = len(before[-_LONGEST_HEADER:]) + 1
    is_across = header is not None and header.start() < joint < header.end()
    is_unfinished = before.endswith(":") or _HEADER.search(first, 1) is not None
    return is_across or (is_unfinished and has_header(line) and not _HEADER.match(line.lstrip()))


def _continues_list(line: str) -> bool:
    return bool(_COUNTED_REASON.match(line)) and _bare_message_start(line) is None


def _is_part_of_error(first: str, line: str) -> bool:
    is_stack = first.startswith(("F", "panic")) and _STACK.match(line)
    is_field = first.endswith("{") and _FIELD.match(line)
    return bool(is_stack or is_field or (_CONTINUES.match(line) and _bare_message_start(line) is None))


def _is_wrapped(draft: Draft, start: int, place: int) -> bool:
    """A message's wording is matched from its start, so to take a stray line in does less harm than to cut it short."""
    before, line = draft.lines[place - 1], draft.lines[place].lstrip()
    if len(before) + len(line.split(None, 1)[0]) < _NARROWEST_WRAP or draft.lines[place].startswith(
        ("\t", "caused by:")
    ):
        return False
    if draft.wrapping.is_full(before):
        return not (len(line) == len(before) and _bare_message_start(line) is not None)
    if _bare_message_start(line) is not None:
        # An event's row may be broken just before its message.
        return _EVENT_ROW.search(before) is not None and not _MESSAGE_BEGUN.search(before)
    if _OWN_BLOCK.fullmatch(line):
        return False
    is_sentence = line.endswith("?") or (line[0].isupper() and line.endswith((":", ".")) and not before.endswith("."))
    following = draft.lines[place + 1] if place + 1 < len(draft.lines) else ""
    is_remark = is_sentence and is_prose(line) and (line.endswith("?") or not following or _starts_something(following))
    return not is_remark and (place == start + 1 or len(before) * 2 > len(draft.lines[start]))

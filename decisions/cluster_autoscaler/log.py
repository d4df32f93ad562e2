"""The autoscaler's log, as records."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import msgspec
from msgspec import Struct

from decisions.cluster.times import ANY_TIME, from_epoch, parse_time

_RUNTIME_PREFIX = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d))(?: std(?:out|err) [FP])?(?:[ \t]|$)")
_HEADER = re.compile(
    r"[ \t]{0,40}([IWEF])(\d{4})\s{1,8}(\d\d:\d\d:\d\d(?:\.\d{1,9})?)"
    r"\s{1,16}(?:\d{1,10}\s{1,8})?[\w.-]{1,80}:\d{1,6}\] ?",
    re.ASCII,
)
_CUT_HEADER = re.compile(r"[\d:. \t]{0,60}[A-Za-z_][\w.-]{0,80}\.go:\d{1,6}\] ?", re.ASCII)
_CRASHES = ("panic: ", "fatal error: ", "unknown flag: ", "flag provided but not defined: ", 'invalid argument "')
_CONTINUATIONS = (" ", "\t", "}", "caused by:", "status code:")
_LATEST_EPOCH_SECONDS = 1e11


class LogRecord(Struct, frozen=True, gc=False):
    at: datetime | None
    severity: str
    """I, W, E or F; empty when the header is missing."""
    message: str
    raw: str
    """The record as it was written, in a form that reads back the same."""


def read_log(text: str, near: datetime | None) -> list[LogRecord]:
    """Records in the order written. A line without a header continues a record that has one.

    A klog header has no year, so it takes the one nearest to `near`, or else to a date in the text.
    With neither, its time is unknown.
    """
    near = near or date_in(text)
    records: list[LogRecord] = []
    continued: dict[int, list[str]] = {}
    headed = False
    dates: dict[str, str | None] = {}
    # Each loop repeats most messages of the one before.
    shared = dict[str, str]().setdefault
    for line in text.removeprefix("\ufeff").split("\n"):
        body = line = line.rstrip("\r")
        at, header = None, _HEADER.match(line)
        if header is None:
            at, body = _without_prefix(line)
            header = _HEADER.match(body)
        # Nearly every line has a header, so this path makes no calls of its own.
        if header:
            severity, day, clock = header.groups()
            if at is None and near is not None:
                if day not in dates:
                    dates[day] = _nearest_date(day[:2], day[2:], near)
                try:
                    at = datetime.fromisoformat(f"{dates[day]}T{clock}Z")
                except ValueError:
                    at = None
            message = body[header.end() :].rstrip()
            records.append(LogRecord(at, severity, shared(message, message), line))
            headed = True
            continue
        if not body or body.isspace():
            continue
        record = _other_record(line, body, at)
        if record is None and records and (headed or _continues(body, records[-1])):
            continued.setdefault(len(records) - 1, []).append(line)
        else:
            headed = record is not None
            records.append(record or LogRecord(at, "", body.rstrip(), line))
    for index, lines in continued.items():
        first = records[index]
        message = "\n".join([first.message, *(_without_prefix(line)[1] for line in lines)])
        records[index] = LogRecord(first.at, first.severity, message, "\n".join([first.raw, *lines]))
    return records


def date_in(text: str) -> datetime | None:
    """The first full date and time in the text, which tells the year of the headers around it."""
    return next(filter(None, (parse_time(match[0]) for match in ANY_TIME.finditer(text))), None)


def _continues(body: str, bare: LogRecord) -> bool:
    return body.startswith(_CONTINUATIONS) and not bare.message.startswith((" ", "\t"))


def _without_prefix(line: str) -> tuple[datetime | None, str]:
    prefix = _RUNTIME_PREFIX.match(line)
    return (parse_time(prefix[1]), line[prefix.end() :]) if prefix else (None, line)


def _other_record(line: str, body: str, at: datetime | None) -> LogRecord | None:
    """One that starts with something other than a whole klog header."""
    if header := _CUT_HEADER.match(body):
        return LogRecord(at, "", body[header.end() :].rstrip(), line)
    if body.startswith(_CRASHES):
        return LogRecord(at, "F", body.rstrip(), line)
    return _json_record(line, body, at) if body.lstrip().startswith("{") else None


@lru_cache(maxsize=64)
def _nearest_date(month: str, day: str, near: datetime) -> str | None:
    dates = []
    # Four years either way always hold a 29 February.
    for year in range(near.year - 4, near.year + 5):
        try:
            dates.append(datetime(year, int(month), int(day), 12, tzinfo=UTC))
        except ValueError:
            continue
    return min(dates, key=lambda date: abs(date - near)).date().isoformat() if dates else None


def _json_record(line: str, body: str, at: datetime | None) -> LogRecord | None:
    try:
        fields = msgspec.json.decode(body)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None
    message, stamp = fields.get("msg"), fields.get("ts")
    if not isinstance(message, str):
        return None
    if at is None and isinstance(stamp, int | float) and 0 < stamp < _LATEST_EPOCH_SECONDS * 1000:
        at = from_epoch(stamp / 1000 if stamp > _LATEST_EPOCH_SECONDS else stamp)
    elif at is None and isinstance(stamp, str):
        at = parse_time(stamp)
    message = message.rstrip() + (f": {fields['err']}" if fields.get("err") else "")
    # Warnings are written as info records, and only errors lack a verbosity.
    return LogRecord(at, "I" if "v" in fields else "E", message, line)

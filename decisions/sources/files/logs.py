"""The logs of one frame as one run of records, oldest first."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import accumulate, chain, pairwise

from msgspec.structs import replace

from decisions.cluster_autoscaler.log import LogRecord, read_log
from decisions.cluster_autoscaler.messages.parse import from_log

LogText = str | list[str]
"""A log as it was written, or one text for each of its records."""

_CLEAN_HEADER = r'(?:\d{4}-\S{10,30} (?:std\w{3} [FP] )?)?(?:[IWEF]\d{4} \d\d:[\d:.]{5,15} +\d+ [\w.-]+:\d+\]|\{"ts":)'
_OWN_WORDS = re.compile(r"autoscaler|_manager\.go|_cloud_provider\.go|clusterstate|Failed to (?:watch|list) \*v")
_STARTS_CLEAN = re.compile(_CLEAN_HEADER)
_OTHER_LINE = re.compile(rf"\n(?!{_CLEAN_HEADER}|\t|caused by:|\r?\n|\Z)", re.ASCII)
_LONE_RETURN = re.compile(r"\r(?!\n)")
_JOINED_LINES = re.compile(r"\] [^\n]{0,300} [IWEF]\d{4} \d\d:\d\d:")
# A search that starts from one fixed character is ten times quicker, and rules out the above in most logs.
_INNER_HEADER = re.compile(r":(?<= [IWEF]\d{4} \d\d:)")


def is_plain_log(text: str) -> bool:
    """As the autoscaler wrote it, so that none of the repairs for pastes is needed."""
    if not (_STARTS_CLEAN.match(text) and text.isascii()) or _OTHER_LINE.search(text):
        return False
    if any(mark[0] in text and mark in text for mark in ("**", "&quot;", "&#", "&gt;")):
        return False
    return not (
        ("\r" in text and _LONE_RETURN.search(text)) or (_INNER_HEADER.search(text) and _JOINED_LINES.search(text))
    )


def is_the_autoscalers(log: LogText) -> bool:
    texts = [log] if isinstance(log, str) else log
    if any(map(_OWN_WORDS.search, texts)):
        return True
    return any(from_log([record]) for text in texts for record in read_log(text, None))


def merged_records(logs: Iterable[LogText], near: datetime) -> tuple[LogRecord, ...]:
    parts = [_oldest_first(_records(log, near)) for log in logs]
    if len(parts) > 1:
        parts.sort(key=lambda part: next((record.at for record in part if record.at), near))
    return tuple(chain.from_iterable(parts))


def _records(log: LogText, near: datetime) -> list[LogRecord]:
    if isinstance(log, str):
        return read_log(log, near)
    return [record for text in log for record in read_log(text, near)]


def _oldest_first(records: list[LogRecord]) -> list[LogRecord]:
    times = [record.at for record in records if record.at]
    if len(times) == len(records) and times == sorted(times):
        return records
    rising = sum(1 if later > earlier else -1 for earlier, later in pairwise(times) if later != earlier)
    ordered = records[::-1] if rising < 0 else records
    if len(times) == len(records):
        return sorted(ordered, key=lambda record: record.at or times[0])
    # A line with no header, such as a panic, came after the one above it.
    return list(accumulate(ordered, lambda before, record: record if record.at else replace(record, at=before.at)))

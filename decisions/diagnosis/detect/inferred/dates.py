"""Keeps the stand-in date of an undated paste out of the answer."""

import re
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

_SENTENCE_END = re.compile(r"(?<=\.) ")
_CLOCK = re.compile(r"\d\d:\d\d:\d\d UTC")


def without_dates(value: Any) -> Any:
    if isinstance(value, Struct):
        fields = {name: without_dates(getattr(value, name)) for name in value.__struct_fields__}
        if "summary" in fields:
            sentences = _SENTENCE_END.split(fields["summary"])
            fields["summary"] = " ".join([text for text in sentences if not _CLOCK.search(text)] or sentences)
        return replace(value, **fields)
    if isinstance(value, tuple):
        return tuple(map(without_dates, value))
    return None if isinstance(value, datetime) else value

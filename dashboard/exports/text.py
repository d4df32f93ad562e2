"""Text from a cluster, made ready for any format."""

import re
from collections.abc import Iterator

_CODE = re.compile(r"`([^`\n]{1,2000})`")
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """One line's parts, each with whether it is code."""
    parts = _CODE.split(" ".join(printable(text).split()))
    return ((part, place % 2 == 1) for place, part in enumerate(parts) if part)

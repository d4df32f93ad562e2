"""Writing to a terminal. Text from a cluster or a paste can neither move the cursor nor pose as our own lines."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable

import msgspec

from decisions.diagnosis.words import counted

_WIDEST = 110
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """A paragraph after the prefix `first`. Names are never broken, so that they can be copied."""
    return textwrap.wrap(
        " ".join(text.split()),
        max(60, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)),
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def write_lines(lines: Iterable[str]) -> None:
    text = "".join(f"{printable(line)}\n" for line in lines)
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def write_json(value: object) -> None:
    """Indented for a terminal, and compact for a pipe."""
    encoded = msgspec.json.encode(value)
    if sys.stdout.isatty():
        text = msgspec.json.format(encoded, indent=2).decode()
        encoded = _CONTROLS.sub(lambda match: "\n" if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text).encode()
    sys.stdout.flush()
    sys.stdout.buffer.writelines((encoded, b"\n"))


def rest_line(count: int, noun: str = "") -> list[str]:
    """Says how many entries a list left out, if any."""
    more = counted(count, f"more {noun}") if noun else f"{count:,} more"
    return [f"... and {more}; --format json lists them all."] if count > 0 else []

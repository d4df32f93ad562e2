"""Text from a cluster, made ready for any format."""

import re
from collections.abc import Iterator
from itertools import groupby

_CODE = re.compile(r"`([^`\n]{1,2000})`")
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])(?=[\s=-]|$)")
# Hosts turn these into links, mentions and emoji even when they are escaped, but never inside a code span.
_LINKED = re.compile(r"@|#\w|://|www\.|GH-\d|:[a-z]\w*:", re.IGNORECASE)
_BETWEEN_WORDS = re.compile(r"([ `|\\]+)")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """One line's parts, each with whether it is code."""
    parts = _CODE.split(" ".join(printable(text).split()))
    return ((part, place % 2 == 1) for place, part in enumerate(parts) if part)


def markdown_text(text: str, in_table: bool = False) -> str:
    """One line of GitHub's Markdown that shows the text as it is, and links to or notifies nobody."""
    line = ""
    for is_code, run in groupby(_code_and_links(text), lambda piece: piece[1]):
        part = "".join(part for part, _ in run)
        if is_code:
            line += "`" + (part.replace("|", r"\|") if in_table else part) + "`"
        else:
            line += _MARKUP.sub(r"\\\g<0>", part)
    return _LIST_MARK.sub(r"\1\\\2", line)


def _code_and_links(text: str) -> Iterator[tuple[str, bool]]:
    for part, is_code in pieces(text):
        if is_code and "\\" not in part:
            yield part, True
        else:
            yield from ((word, bool(_LINKED.search(word))) for word in _BETWEEN_WORDS.split(part) if word)

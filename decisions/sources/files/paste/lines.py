"""A paste's lines, without what chats, tickets and terminals add to them."""

import html
import re

from decisions.sources.files import limits

_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
        **dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff\u00ad", ""),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        **dict.fromkeys("\u2013\u2014", "--"),
        "\u2026": "...",
        "\u2192": "->",
    }
)
_BORDERS = "│┃║"
_RULE = re.compile(r"[\s\u2500-\u257f]*[\u2500-\u257f]|\s*[┌└╭╰].*")
_LINK = re.compile(
    r"\[([^\][\s]{1,300})\]\((?:https?://|mailto:)[^()\s]{1,400}\)|<https?://[^|<>\s]{1,400}\|([^<>]{1,300})>"
)
_QUOTED = re.compile(r"(?:> ?){1,5}(?!\s*(?:kubectl|k|aws|az|gcloud) )")
_MARKUP = re.compile(
    r"```(?:[a-z-]{1,12}$)?|~~~|(?<!\*)\*\*(?!\*)|\{(?:code|noformat)(?::\w+)?\}|</?(?:details|summary|pre|code|br|p|b)>"
)
_ENTITY = re.compile(r"&(?:quot|gt|lt|amp|nbsp|apos|#\d{2,4}|#x[0-9a-f]{2,4});")
_ELLIPSIS = re.compile(r"[\s#/]*[<\[(]?\s?(?:\.{2,}|snip|truncated|omitted|redacted)[\s.\])>,]*|--", re.IGNORECASE)
_WORD = re.compile(r"[(\"']?[A-Za-z][a-z']*[.,:;?!)\"]{0,2}")
_LONGEST_MARK = 40
_FEWEST_DOUBLE_SPACED = 6


def split_lines(text: str) -> list[str]:
    lines = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, start=1):
        if len(line) > limits.LINE_CHARACTERS and not line.startswith(("{", "[")):
            raise limits.LimitError(f"line {number} is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
    return lines


def single_spaced(lines: list[str]) -> list[str]:
    """Some editors put an empty line after every line."""
    filled = [place for place, line in enumerate(lines) if line]
    is_double = len(filled) >= _FEWEST_DOUBLE_SPACED and all(place % 2 == filled[0] % 2 for place in filled)
    return lines[filled[0] :: 2] if is_double else lines


def _unescaped(line: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), line)


def cleaned(line: str) -> str:
    if not line.isascii():
        line = _without_box(line.translate(_TYPOGRAPHY))
    if "\x1b" in line:
        line = _ESCAPES.sub("", line)
    if "&" in line:
        # A ticket that quotes another escapes it again.
        line = _unescaped(_unescaped(line))
    if quoted := _QUOTED.match(line):
        line = line[quoted.end() :]
    if "://" in line:
        line = _LINK.sub(lambda link: link[1] or link[2], line)
    line = _MARKUP.sub("", line).rstrip()
    bare = line.lstrip()
    if bare.startswith("|") and bare.endswith("|") and len(bare) > 1:
        return bare.strip("|").removeprefix(" ").replace(" | ", "  ").rstrip()
    return line.replace("`", "") if bare.startswith("`") or bare.endswith("`") else line


def _without_box(line: str) -> str:
    if _RULE.fullmatch(line.rstrip()):
        return ""
    bare = line.strip()
    if bare and bare[0] in _BORDERS:
        line = bare[1:].removeprefix(" ")
    for border in _BORDERS:
        line = line.replace(border, " ")
    return line


def dedented(lines: list[str]) -> list[str]:
    margin = min((indent_of(line) for line in lines if line), default=0)
    return [line[margin:] for line in lines] if margin else lines


def is_ellipsis(line: str) -> bool:
    """A mark that lines were left out."""
    bare = line.strip()
    return len(bare) < _LONGEST_MARK and _ELLIPSIS.fullmatch(bare) is not None


def is_prose(line: str) -> bool:
    words = line.split(None, 40)
    plain = sum(1 for word in words if _WORD.fullmatch(word))
    if line.endswith(("?", "!")) or (line.endswith((":", ".")) and len(words) > 1):
        return plain * 2 > len(words)
    return plain >= 4 and plain * 3 >= len(words) * 2


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())

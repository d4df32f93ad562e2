"""GitHub's Markdown, for a post-mortem's source or a ticket. It has no charts."""

import re
from collections.abc import Sequence
from itertools import pairwise

from dashboard.exports.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Column,
    Document,
    Heading,
    Link,
    Paragraph,
    Table,
    Tiles,
)
from dashboard.exports.text import pieces, printable

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#|:(?=//)|(?<=www)\.")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])(?=[\s=-]|$)")


def to_markdown(document: Document) -> str:
    written = [block for block in document.blocks if not isinstance(block, Chart)]
    blocks = [
        block for block, after in pairwise([*written, None]) if block and not all(map(_opens_section, (block, after)))
    ]
    parts = (f"# {_words(document.title)}", _words(document.subtitle), *map(_block, blocks))
    return "\n\n".join(filter(None, parts)) + "\n"


def _opens_section(block: Block | None) -> bool:
    return isinstance(block, Heading) and not block.minor


def _words(text: str, in_table: bool = False) -> str:
    bar = r"\|" if in_table else "|"
    line = "".join(
        f"`{part.replace('|', bar)}`" if is_code and "\\" not in part else _MARKUP.sub(r"\\\g<0>", part)
        for part, is_code in pieces(text)
    )
    return _LIST_MARK.sub(r"\1\\\2", line)


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'###' if block.minor else '##'} {_words(block.text)}"
        case Paragraph():
            return f"**{block.lead}** {_words(block.text)}".rstrip() if block.lead else _words(block.text)
        case Bullets():
            return "\n".join(f"- {_words(item)}" for item in block.items)
        case Code():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
            return f"{fence}{block.language}\n{printable(block.text)}\n{fence}"
        case Link():
            return f"[{block.text}](<{block.url}>)"
        case Tiles():
            values = [f"{tile.value} ({tile.note})" if tile.note else tile.value for tile in block.tiles]
            return _table([Column(tile.label) for tile in block.tiles], [values])
        case Table():
            return _table(block.columns, block.rows)
        case Chart():
            return ""


def _table(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> str:
    rule = ["--:" if column.style == "number" else "---" for column in columns]
    cells = ([_words(cell, in_table=True) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in ([column.title for column in columns], rule, *cells))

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
from dashboard.exports.text import markdown_text, printable


def to_markdown(document: Document) -> str:
    written = [block for block in document.blocks if not isinstance(block, Chart)]
    blocks = [
        block for block, after in pairwise([*written, None]) if block and not all(map(_opens_section, (block, after)))
    ]
    parts = (f"# {markdown_text(document.title)}", markdown_text(document.subtitle), *map(_block, blocks))
    return "\n\n".join(filter(None, parts)) + "\n"


def _opens_section(block: Block | None) -> bool:
    return isinstance(block, Heading) and not block.minor


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'###' if block.minor else '##'} {markdown_text(block.text)}"
        case Paragraph():
            return f"**{block.lead}** {markdown_text(block.text)}".rstrip() if block.lead else markdown_text(block.text)
        case Bullets():
            return "\n".join(f"- {markdown_text(item)}" for item in block.items)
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
    cells = ([markdown_text(cell, in_table=True) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in ([column.title for column in columns], rule, *cells))

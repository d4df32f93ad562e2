"""A report as it reads, in no particular format. All of its text is plain, but for `code` between backticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from decisions.reports.figures import ChartSegment, TimeRange


@dataclass(frozen=True)
class Heading:
    text: str
    minor: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    style: str = ""
    """`note` for small print."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    style: str = ""
    """`summary` or `note`."""


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Link:
    text: str
    url: str


class Tile(NamedTuple):
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


class Column(NamedTuple):
    title: str
    style: str = ""
    """`number`, `time` or `quote`."""
    needs: Literal["fleet", "prices"] | None = None
    """Without this, the column would say nothing."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    bars: Sequence[float | None] = ()
    """A length for each row, to draw beside it."""


class Line(NamedTuple):
    name: str
    steps: Sequence[ChartSegment]
    style: str
    """`area`, `solid` or `dashed`."""


@dataclass(frozen=True)
class Chart:
    title: str
    since: datetime
    until: datetime
    lines: Sequence[Line]
    gaps: Sequence[TimeRange]


Block = Heading | Paragraph | Bullets | Code | Link | Tiles | Table | Chart


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: Sequence[Block]


def numbers(*titles: str) -> list[Column]:
    return [Column(title, "number") for title in titles]

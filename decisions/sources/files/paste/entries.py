"""Fragments of YAML, JSON and HCL as one flat run of keys and values, which survives cuts and lost indentation."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from decisions.cluster.quantity import Quantity, parse_amount
from decisions.sources.files.paste.lines import indent_of

_KEYED = re.compile(r"""["']?([\w./$@{}-]{1,200}?)["']?(?:\s{0,60}=(?:\s|(?=["\[{]))|:(?:\s|$)|(?<=["']):)\s*(.*)""")
_BLOCK = re.compile(r'(\w{1,80})((?:\s+"[^"]{0,200}"){0,2})\s*\{$')
_FLOW_PART = re.compile(r"""(?:"[^"]*"|'[^']*'|\$\{[^{}]*\}|[^,{}\[\]"'])+|[{}]""")
_DASHES = ("- ", "* ", "\u2022 ")
_LONGEST = 4000


class Entry(NamedTuple):
    key: str
    """Empty for an item of a list of plain values."""
    value: str
    """Empty for a key that opens a section."""
    indent: int
    starts_item: bool = False


def is_entry(line: str) -> bool:
    bare = line.strip()[:_LONGEST]
    return bare.startswith(_DASHES) or bool(_KEYED.match(bare) or _BLOCK.match(bare))


def entries_of(lines: Sequence[str]) -> Iterator[Entry]:
    starts_item, is_flat = False, _has_lost_indentation(lines)
    for line in lines:
        bare, indent = line.strip()[:_LONGEST].partition(" #")[0].rstrip(" ,"), indent_of(line)
        if bare.startswith(_DASHES):
            bare, indent, starts_item = bare[2:].lstrip(), indent + 2, True
        indent = 0 if is_flat else indent
        if bare in ("{", "-", "}, {"):
            starts_item = True
        elif block := _BLOCK.match(bare):
            yield Entry(block[1], block[2].rpartition(" ")[2].strip('"'), indent)
        elif bare.strip("{}[] ") and not bare.startswith("#"):
            yield from _entries_in(bare, indent, starts_item)
            starts_item = False


def _has_lost_indentation(lines: Sequence[str]) -> bool:
    """Whether most sections have their content no deeper than their key."""
    steps = [
        indent_of(following) - indent_of(line)
        for line, following in pairwise(lines)
        if line.endswith((":", "{")) and following and not following.lstrip().startswith(_DASHES)
    ]
    return sum(step <= 0 for step in steps) * 2 > len(steps)


def _entries_in(text: str, indent: int, starts_item: bool) -> Iterator[Entry]:
    keyed = None if text.startswith(("{", "[")) else _KEYED.match(text)
    value = keyed[2] if keyed else text
    if not value.startswith(("{", "[")):
        yield Entry(keyed[1] if keyed else "", _plain(value), indent, starts_item)
        return
    if keyed:
        yield Entry(keyed[1], "", indent, starts_item)
    starts_item = False
    for part in map(str.strip, _FLOW_PART.findall(value)):
        if part in ("{", "}"):
            starts_item, indent = part == "{", indent + (1 if part == "{" else -1)
        elif part:
            inner = _KEYED.match(part)
            yield Entry(inner[1] if inner else "", _plain(inner[2] if inner else part), indent + 1, starts_item)
            starts_item = False


def _plain(value: str) -> str:
    return value.strip("\"' ")


def quantities(values: Mapping[str, str]) -> dict[str, Quantity]:
    """Those that are valid."""
    valid: dict[str, Quantity] = {}
    for resource, value in values.items():
        try:
            parse_amount(resource, value)
        except ValueError:
            continue
        valid[resource] = value
    return valid

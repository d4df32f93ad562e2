"""YAML as plain values, within the limits on nesting and aliases.

The values are built here from the parser's events. PyYAML's own builder recurses without bound, in C, and shares
aliased values, which hides their true size until they are copied.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from decisions.cluster.errors import InputError
from decisions.sources.files import limits

_CONSTANTS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"), False),
}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,17})(\.\d{1,17})?", re.ASCII)
_CHARACTERS_PER_NODE = 100


class _Open(Struct):
    value: Any
    anchor: str | None
    nodes_before: int
    key: str | None = None
    depth: int = 0
    """Of the deepest value inside it."""


def load_yaml_documents(text: str) -> list[Any]:
    """Each document that is not empty. Keys and times stay strings, and tags build nothing. Raises InputError."""
    import yaml

    limits.check_size(len(text), limits.TEXT_BYTES, "this text")
    try:
        events = yaml.parse(text.removeprefix("\ufeff"), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return [document for document in _Builder().documents(events) if document is not None]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            # The parser looks ahead, and can meet its own limit before it reports the levels that pass ours.
            raise limits.too_deep() from error
        number = error.problem_mark.line + 1 if error.problem_mark else 0
        problem = _pasting_slip(text, number) or error.problem
        raise InputError(f"it is not valid YAML{f' on line {number}' if number else ''}: {problem}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError("it is not valid YAML: it holds a control character") from error


def _pasting_slip(text: str, number: int) -> str | None:
    """What the parser calls a bad character is nearly always one of these, on that line or the one before."""
    lines = text.split("\n", number)[max(number - 2, 0) : number]
    slips = {"\t": "it is indented with a tab", "```": "it has a Markdown fence", "\xa0": "it has a no-break space"}
    return next((slip for mark, slip in slips.items() if any(mark in line for line in lines)), None)


class _Builder:
    def __init__(self) -> None:
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._nodes = self._aliased = 0

    def documents(self, events: Iterator[Any]) -> Iterator[Any]:
        for event in events:
            match type(event).__name__:
                case "ScalarEvent":
                    value, depth = self._scalar(event), 0
                case "MappingStartEvent" | "SequenceStartEvent" as start:
                    self._check_depth(1)
                    self._open.append(_Open({} if start.startswith("Mapping") else [], event.anchor, self._nodes))
                    continue
                case "MappingEndEvent" | "SequenceEndEvent":
                    value, depth = self._close()
                case "AliasEvent":
                    value, depth = self._alias(event)
                case _:
                    continue
            if self._open:
                self._place(value, depth, event)
            else:
                yield value

    def _scalar(self, event: Any) -> Any:
        value = event.value
        size = 1 + len(value) // _CHARACTERS_PER_NODE
        self._nodes += size
        is_key = bool(self._open) and self._open[-1].key is None and isinstance(self._open[-1].value, dict)
        if event.implicit[0] and not is_key:
            number = _NUMBER.fullmatch(value)
            value = (float(value) if number[1] else int(value)) if number else _CONSTANTS.get(value, value)
        if event.anchor:
            self._anchors[event.anchor] = (value, size, 0)
        return value

    def _close(self) -> tuple[Any, int]:
        closed = self._open.pop()
        self._nodes += 1
        if closed.anchor:
            self._anchors[closed.anchor] = (closed.value, self._nodes - closed.nodes_before, closed.depth + 1)
        value = closed.value
        if isinstance(value, dict) and "<<" in value:
            merged = value.pop("<<")
            for source in merged if isinstance(merged, list) else [merged]:
                if isinstance(source, dict):
                    value.update({key: item for key, item in source.items() if key not in value})
        return value, closed.depth + 1

    def _alias(self, event: Any) -> tuple[Any, int]:
        if event.anchor not in self._anchors:
            raise _invalid(event, f"the alias *{event.anchor} names no earlier value")
        value, size, depth = self._anchors[event.anchor]
        self._check_depth(depth)
        self._nodes += size
        self._aliased += size
        if self._aliased > limits.YAML_ALIAS_NODES:
            raise limits.LimitError(f"its YAML aliases add more than the limit of {limits.YAML_ALIAS_NODES:,} values")
        return value, depth

    def _place(self, value: Any, depth: int, event: Any) -> None:
        parent = self._open[-1]
        parent.depth = max(parent.depth, depth)
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is not None:
            # Charts often repeat a label. That is harmless while the two values agree.
            if parent.value.get(parent.key, value) != value:
                raise _invalid(event, f"the key {parent.key!r} is given twice")
            parent.value[parent.key], parent.key = value, None
        elif not isinstance(value, str):
            raise _invalid(event, "a key is not plain text; if this is a Helm template, render it first")
        else:
            parent.key = value

    def _check_depth(self, added: int) -> None:
        if len(self._open) + added > limits.NESTING:
            raise limits.too_deep()


def _invalid(event: Any, problem: str) -> InputError:
    return InputError(f"it is not valid YAML on line {event.start_mark.line + 1}: {problem}")

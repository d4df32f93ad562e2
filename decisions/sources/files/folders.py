"""Which files belong to which frame."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct, field

from decisions.cluster.errors import InputError
from decisions.sources.files import limits
from decisions.sources.files.content import STDIN

_FRAME_NAME = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z", re.ASCII)


class Layout(Struct):
    frames: dict[datetime, list[Path]] = {}
    loose: list[Path] = []
    named: set[Path] = field(default_factory=set)
    """Files that the user named, and did not just give the folder of."""


def find_files(paths: Sequence[Path | str]) -> Layout:
    layout, seen = Layout(), set[Path]()
    for path in map(Path, paths):
        try:
            if path != STDIN and path.is_dir():
                _walk(path, layout, seen)
            elif path not in layout.named:
                if path != STDIN:
                    path.stat()
                layout.named.add(path)
                layout.loose.append(path)
        except OSError as error:
            raise InputError(f"{error.filename or path}: {error.strerror}") from error
    return layout


def _walk(root: Path, layout: Layout, seen: set[Path]) -> None:
    pending = [(root, _frame_time(root.resolve().name))]
    while pending:
        folder, at = pending.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            if path.is_dir():
                pending.append((path, _frame_time(path.name) or at))
            elif path.is_file():
                seen.add(real / path.name)
                (layout.frames.setdefault(at, []) if at else layout.loose).append(path)
        if len(seen) > limits.FILES:
            raise limits.LimitError(f"{root}: it holds more than the limit of {limits.FILES:,} files")


def _frame_time(name: str) -> datetime | None:
    match = _FRAME_NAME.fullmatch(name)
    if match is None:
        return None
    year, month, day, hour, minute, second = map(int, match.groups())
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None

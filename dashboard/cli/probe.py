"""`whyscale probe`: whether a worker or beat still works. It reads only file times, so it is cheap."""

import argparse
import time
from pathlib import Path

from decisions.cluster.errors import InputError

_SUFFIX = ".alive"


def add_probe_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--probe-dir", type=Path, help="a folder of this process's own, for `whyscale probe` to read")


def start_marks(folder: Path, names: list[str]) -> list[Path]:
    """One file for each part that must keep working, so that a part that never starts is noticed too."""
    files = [folder / f"{name}{_SUFFIX}" for name in names]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            file.touch()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="the --probe-dir of the worker or beat")
    parser.add_argument("--max-age", type=int, default=300, help="seconds without progress that fail (default: 300)")


def run(arguments: argparse.Namespace) -> int:
    ages = {file.stem: time.time() - file.stat().st_mtime for file in sorted(arguments.folder.glob(f"*{_SUFFIX}"))}
    faults = [f"{name} has made no progress for {age:.0f} s." for name, age in ages.items() if age > arguments.max_age]
    if not ages:
        faults = [f"No worker or beat has started with --probe-dir {arguments.folder}."]
    print(" ".join(faults) or f"Working: {', '.join(ages)}.")
    return 1 if faults else 0

"""The recordings that ship with Whyscale, and what the demo says of each."""

from functools import cache
from pathlib import Path

import msgspec

RECORDINGS = Path(__file__).resolve().parent / "recordings"


class DemoEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    description: str
    lead: str = ""
    """The autoscaler and platform, on an incident that leads the first page."""


@cache
def demo_index() -> dict[str, DemoEntry]:
    """By folder name, in the order shown."""
    return msgspec.toml.decode((RECORDINGS / "index.toml").read_bytes(), type=dict[str, DemoEntry])

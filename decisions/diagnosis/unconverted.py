"""A verdict that a detector still words itself. It goes when every cause has its home."""

from typing import Any

from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Waiting


class Unconverted(Detection, frozen=True, kw_only=True):
    cause: Any  # type: ignore[misc]
    summary: Any
    fixes: Any = ()
    waiting: Any = Waiting()
    also: Any = ()

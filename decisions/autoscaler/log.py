"""The autoscaler's log, as records."""

from datetime import datetime

from msgspec import Struct


class LogRecord(Struct, frozen=True, gc=False):
    at: datetime | None
    severity: str
    """I, W, E or F; empty when the header is missing."""
    message: str
    raw: str
    """The record as it was written, in a form that reads back the same."""

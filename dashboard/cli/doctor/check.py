"""One line of the doctor's report."""

from dataclasses import dataclass
from enum import StrEnum


class Result(StrEnum):
    OK = "ok"
    WARN = "warn"
    """Whyscale works, with less evidence."""
    FAIL = "FAIL"


@dataclass(frozen=True, slots=True)
class Check:
    result: Result
    subject: str
    text: str
    """What was found and, unless all is well, the fix."""
    command: str = ""

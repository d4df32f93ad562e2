"""One line of the doctor's report."""

from dataclasses import dataclass
from enum import StrEnum

from decisions.diagnosis.verdict import Verdict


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


def check_of(result: Result, subject: str, verdict: Verdict) -> Check:
    fix = next(iter(verdict.fixes), None)
    text = f"{verdict.summary} {fix.summary}" if fix else verdict.summary
    return Check(result, subject, text, (fix.command or "") if fix else "")

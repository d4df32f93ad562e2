"""One node's reason to stay."""

from typing import NamedTuple

from decisions.diagnosis.codes import Cause, Certainty


class Stay(NamedTuple):
    cause: Cause | None
    summary: str
    fix: str | None = None
    pod: str | None = None
    certainty: Certainty = Certainty.LIKELY

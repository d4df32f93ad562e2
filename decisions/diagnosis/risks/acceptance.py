"""A risk that its owner has decided to live with."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from decisions.cluster.errors import InputError
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Accepted, AcceptedBy, Risk


@dataclass(frozen=True, slots=True)
class Acceptance:
    risk: RiskCode
    subject: str
    """`namespace/name`, in which `*` stands for any text."""
    reason: str
    source: AcceptedBy = "page"

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise InputError(f"give a reason for accepting {self.risk} of {self.subject}")


def acceptance_of(risk: Risk, acceptances: Iterable[Acceptance]) -> Accepted | None:
    """The first that covers the risk."""
    covering = (one for one in acceptances if one.risk == risk.risk and fnmatchcase(risk.subject, one.subject))
    return next((Accepted(reason=one.reason.strip(), source=one.source) for one in covering), None)

"""A risk that its owner has decided to live with."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from decisions.cluster.controllers import ACCEPT_PREFIX, Controller
from decisions.cluster.errors import InputError
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Accepted, AcceptedBy, Risk


class Acceptance(Struct, frozen=True):
    risk: RiskCode
    subject: str
    """`namespace/name`, in which `*` stands for any text."""
    reason: str
    source: AcceptedBy = "page"

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise InputError(f"give a reason for accepting {self.risk} of {self.subject}")


class AcceptedRisk(Struct, frozen=True, forbid_unknown_fields=True):
    risk: RiskCode
    subject: str
    reason: str
    cluster: str | None = None
    """Without it, the entry holds for every cluster."""


class RisksSection(Struct, frozen=True, forbid_unknown_fields=True):
    """`risks` in the configuration file."""

    accept: tuple[AcceptedRisk, ...] = ()

    def __post_init__(self) -> None:
        for one in self.accept:
            if not one.reason.strip():
                raise ValueError(f"give a reason for accepting {one.risk} of {one.subject}")
            if "/" not in one.subject and one.subject != "*":
                raise ValueError(f"the subject {one.subject} is not of the form namespace/name")

    def acceptances(self, cluster: str | None) -> list[Acceptance]:
        own = (one for one in self.accept if one.cluster in (None, cluster))
        return [Acceptance(one.risk, one.subject, one.reason, "configuration") for one in own]


def annotated(controller: Controller, notes: list[str]) -> Iterator[Acceptance]:
    """Those of a workload's annotations. One that cannot be used gets a note."""
    subject = f"{controller.namespace}/{controller.name}"
    for key, reason in controller.metadata.annotations.items():
        if not key.startswith(ACCEPT_PREFIX):
            continue
        if (code := key.removeprefix(ACCEPT_PREFIX)) not in list(RiskCode):
            notes.append(f"The annotation {key} on {subject} names no risk, so it is ignored.")
        elif reason.strip().lower() in ("", "true", "false", "yes", "no"):
            notes.append(f"The annotation {key} on {subject} is ignored: its value must be the reason.")
        else:
            yield Acceptance(RiskCode(code), subject, reason, "annotation")


def acceptance_of(risk: Risk, acceptances: Iterable[Acceptance]) -> Accepted | None:
    """The first that covers the risk."""
    covering = (one for one in acceptances if one.risk == risk.risk and fnmatchcase(risk.subject, one.subject))
    return next((Accepted(reason=one.reason.strip(), source=one.source) for one in covering), None)

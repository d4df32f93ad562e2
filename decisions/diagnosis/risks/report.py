"""What `find_risks` finds. Encoded as it stands, this is the JSON of `whyscale check`.

Unknown is None, never 0. CPU is in millicores and memory in bytes.
"""

from datetime import datetime
from typing import Literal

from decisions.diagnosis.analysis import GapDetail
from decisions.diagnosis.codes import AutoscalerKind, Cause, Certainty
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.verdict import Evidence, Fix, Record

AcceptedBy = Literal["annotation", "configuration", "page"]


class Accepted(Record, frozen=True, kw_only=True):
    reason: str
    source: AcceptedBy


class Risk(Record, frozen=True, kw_only=True):
    """Its code, subject and kind identify it."""

    risk: RiskCode
    subject: str
    """The workload, as `namespace/name`."""
    kind: str
    cause: Cause
    """The cause that would follow."""
    certainty: Certainty
    summary: str
    pods: int
    """How many would get no node, or cannot be evicted."""
    root: str = ""
    """What the cause lies in, when that is not the workload: a node group's display name, or `cluster`.
    Risks with the same code, cause and root have one root cause, and are next to each other in the report."""
    evidence: tuple[Evidence, ...] = ()
    fixes: tuple[Fix, ...] = ()
    accepted: Accepted | None = None
    autoscaler: AutoscalerKind = "cluster-autoscaler"
    """Whose rules gave the cause."""

    @property
    def root_cause(self) -> tuple[RiskCode, Cause, str]:
        return self.risk, self.cause, self.root


class Headroom(Record, frozen=True, kw_only=True):
    """How far a node group or NodePool can still grow."""

    name: str
    display_name: str = ""
    kind: Literal["NodeGroup", "NodePool"] = "NodeGroup"
    nodes: int
    max: int | None = None
    more_nodes: int | None = None
    more_cpu: int | None = None
    """For a node group, what pods could request on `more_nodes`. For a NodePool, its limit less its usage."""
    more_memory: int | None = None
    unlimited: bool = False
    """True for a NodePool without limits. A node group's maximum is never absent, only unknown."""
    needed_nodes: int | None = None
    """The nodes that it would add with every HPA at its maximum."""


class AllAtMaximum(Record, frozen=True, kw_only=True):
    """Every HorizontalPodAutoscaler and ScaledObject at its maximum at once. It is a figure, and no risk."""

    workloads: int
    pods: int
    """More than there are now; likewise `cpu` and `memory`, their requests."""
    cpu: int
    memory: int
    nodes: int | None = None
    """The nodes that the autoscalers would add."""
    stuck: int | None = None
    """The pods that would get no node."""
    summary: str


class ZonalPods(Record, frozen=True, kw_only=True):
    """A workload's pods that cannot leave their zone, because their volumes are there."""

    subject: str
    kind: str
    pods: dict[str, int]
    """By zone."""


class RiskReport(Record, frozen=True, kw_only=True):
    schema: int = 1
    at: datetime | None
    summary: str = ""
    risks: tuple[Risk, ...] = ()
    """The worst first, and the accepted ones last."""
    headroom: tuple[Headroom, ...] = ()
    all_at_maximum: AllAtMaximum | None = None
    """None without an HPA or ScaledObject."""
    zonal: tuple[ZonalPods, ...] = ()
    notes: tuple[str, ...] = ()
    """What the answer assumes or leaves out on purpose."""
    gaps: tuple[str, ...] = ()
    """What could not be checked, and how to close the gap."""
    gap_details: tuple[GapDetail, ...] = ()
    """The same gaps, each with its code and command."""
    unchecked: tuple[RiskCode, ...] = ()
    """Codes that a gap kept from being checked in full. A missing risk of such a code may still hold."""

    @property
    def open_risks(self) -> list[Risk]:
        return [risk for risk in self.risks if risk.accepted is None]

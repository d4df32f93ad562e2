"""What a report holds. Encoded as they stand, `IncidentReport` and `PeriodReport` are its JSON.

Unknown is None, never 0. Hours and minutes count only the time in which Whyscale was collecting, unless stated.
"""

from datetime import datetime
from typing import Literal

from msgspec import field

from decisions.diagnosis.analysis import GroupFit
from decisions.diagnosis.codes import AutoscalerKind, Cause, Certainty
from decisions.diagnosis.risks import RiskCode
from decisions.diagnosis.verdict import Evidence, Fix, Record
from decisions.queries.scheduling import TimeToSchedule
from decisions.terms import Terms, terms_of


class TimeRange(Record, frozen=True, kw_only=True):
    start: datetime
    end: datetime


class ChartSegment(TimeRange, frozen=True, kw_only=True):
    """Part of a line on a chart. Where many were merged it holds their peak, and unseen time has none."""

    value: int


class Observation(Record, frozen=True, kw_only=True):
    """How much of the range was seen."""

    cluster: str
    observed_seconds: float
    gaps: tuple[TimeRange, ...]
    """When nothing was collected."""
    missing: tuple[str, ...]
    """Evidence that was missing at some time, and how to get it."""


class Waits(Record, frozen=True, kw_only=True):
    """From pending to scheduled, by the pods' own times. A pod that came and went between collections is not seen."""

    scheduled: int
    median_seconds: float | None
    p95_seconds: float | None
    """By nearest rank."""
    longest_seconds: float | None
    """Of any pod, even one that got no node, as far as it is known to have waited."""
    gone: int
    """Pods that left without being seen on a node."""
    still_pending: int
    """Pods that were pending at the end, or when last seen."""


class CauseTotal(Record, frozen=True, kw_only=True):
    cause: Cause
    needs_action: bool = field(name="needs_person")
    workloads: int
    pod_minutes: float


class ScaleUpLine(Record, frozen=True, kw_only=True):
    cluster: str
    id: int
    at: datetime
    plan: dict[str, int]
    requested: int
    rerun: int | None
    needed: int | None
    outcome: str
    finished_at: datetime | None
    summary: str


class Overshoot(Record, frozen=True, kw_only=True):
    """A burst of scale-ups that asked for far more nodes than its pods needed."""

    cluster: str
    scale_up: int
    """The id of its first scale-up."""
    at: datetime
    workloads: tuple[str, ...]
    requested: int
    needed: int
    node_hours: float | None
    """Of the nodes beyond the need, within the report's range. None if they were never seen."""
    cost: float | None
    until: datetime | None
    """When the count stopped. None if the nodes were still there when last seen."""


class IdleCapacity(Record, frozen=True, kw_only=True):
    cause: Cause
    node_hours: float
    core_hours: float | None
    gib_hours: float | None
    cost: float | None
    """Each node's price, times the smaller of its idle shares of CPU and memory."""


class GroupUse(Record, frozen=True, kw_only=True):
    cluster: str
    id: int
    name: str
    display_name: str = ""
    instance_type: str | None
    peak: int | None
    """The highest target or, where that is unknown, count of nodes."""
    max: int | None
    """The last known."""
    hours_at_max: float | None
    """For a NodePool: at any of its limits."""
    kind: str = "NodeGroup"
    limits: dict[str, int] | None = None
    """A NodePool's last known, with the `peak_usage` of each resource."""
    peak_usage: dict[str, int] | None = None


class LaunchTotal(Record, frozen=True, kw_only=True):
    """A NodePool's launches of one instance type and capacity type."""

    cluster: str
    pool: str | None
    instance_type: str | None
    capacity_type: str | None
    claims: int
    failed: int
    """Failed or timed out."""
    dearer: int
    mean_hourly: float | None
    """None unless all are priced in one `currency`."""
    currency: str | None
    median_seconds_to_ready: float | None


class DisruptionTotal(Record, frozen=True, kw_only=True):
    cluster: str
    pool: str | None
    reason: str
    nodes: int


class ZoneUse(Record, frozen=True, kw_only=True):
    cluster: str
    name: str
    mean_nodes: float | None
    peak_nodes: int
    share: float | None
    """Of the cluster's node-hours, from 0 to 1."""


class Totals(Record, frozen=True, kw_only=True):
    """All but `observed_share` are None when nothing was observed."""

    observed_share: float
    """From 0 to 1. For the fleet, the mean of its clusters'."""
    waits: Waits | None = None
    pod_minutes: float | None = None
    stuck_pod_minutes: float | None = None
    """The part whose cause needed action."""
    unseen_pod_minutes: float | None = None
    """More that the pods' own times show during gaps. No cause is known for them."""
    scale_ups: int | None = None
    failed_scale_ups: int | None = None
    unjudged_scale_ups: int | None = None
    """Those whose need is unknown, so that they may have over-provisioned."""
    excess_nodes: int | None = None
    excess_node_hours: float | None = None
    excess_cost: float | None = None
    idle_core_hours: float | None = None
    idle_cost: float | None = None
    zone_imbalance_hours: float | None = None


class ClusterTotals(Record, frozen=True, kw_only=True):
    cluster: str
    totals: Totals


class Report(Record, frozen=True, kw_only=True):
    schema: int = 1
    title: str
    cluster: str | None
    """None for the fleet."""
    since: datetime
    until: datetime
    summary: tuple[str, ...] = ()
    totals: Totals
    observations: tuple[Observation, ...]
    pending: tuple[ChartSegment, ...]
    """Pending pods over time."""
    overshoots: tuple[Overshoot, ...]
    currency: str | None
    """None when no prices are set."""
    unpriced: tuple[str, ...]
    """Instance types that the costs leave out."""
    unpriced_nodes: int = 0
    assumed_on_demand: int = 0
    """Priced nodes of which nothing says whether they were spot."""
    price_sources: tuple[str, ...] = ()
    """metrics, aws, configuration or file."""
    autoscaler_kinds: str = ""
    """Those of its clusters, joined by spaces."""
    launches: tuple[LaunchTotal, ...] = ()
    disruptions: tuple[DisruptionTotal, ...] = ()

    @property
    def terms(self) -> Terms:
        return terms_of(self.autoscaler_kinds)

    def label(self, cause: Cause) -> str:
        return cause.label_for(self.autoscaler_kinds)


class RiskLine(Record, frozen=True, kw_only=True):
    cluster: str
    risk: RiskCode
    subject: str
    cause: Cause
    summary: str
    state: Literal["open", "accepted", "ended"]
    """At the period's end."""
    reason: str | None
    """Why it was accepted."""
    start: datetime
    end: datetime | None


class PeriodReport(Report, frozen=True, kw_only=True):
    kind: Literal["period"] = "period"
    time_to_schedule: TimeToSchedule
    """Of all pods. `totals.waits` is of those that were seen pending."""
    previous: Totals
    """For the period of the same length that ends at `since`."""
    comparable: bool
    """False when too little of either period was observed for a change to mean anything."""
    clusters: tuple[ClusterTotals, ...]
    causes: tuple[CauseTotal, ...]
    failed_scale_ups: tuple[ScaleUpLine, ...]
    idle: tuple[IdleCapacity, ...]
    groups: tuple[GroupUse, ...]
    zones: tuple[ZoneUse, ...]
    risks: tuple[RiskLine, ...] = ()
    risks_unknown: tuple[str, ...] = ()
    """The clusters that had no recent and full check at the period's end, and so may have had more risks."""


class Explanation(Record, frozen=True, kw_only=True):
    """One root cause, described by its finding or by the decision with the most pod-minutes."""

    cause: Cause
    certainty: Certainty
    subject: str
    needs_action: bool = field(name="needs_person")
    summary: str
    workloads: tuple[str, ...] = ()
    """As `namespace/name`, or `namespace/*` for short runs that share a decision; none for a finding."""
    nodes: int | None = None
    """For a scale-down blocker: how many nodes it kept."""
    start: datetime
    end: datetime | None
    """None if it held at the report's end."""
    pod_minutes: float | None = None
    said: str | None = None
    rerun: str | None = None
    groups: tuple[GroupFit, ...] = ()
    evidence: tuple[Evidence, ...]
    fixes: tuple[Fix, ...]
    page: str
    autoscaler: AutoscalerKind = "cluster-autoscaler"
    """Whose rules gave this verdict."""

    @property
    def label(self) -> str:
        return self.cause.label_for(self.autoscaler)


class TimelineEvent(Record, frozen=True, kw_only=True):
    at: datetime
    kind: Literal["pending", "verdict", "ended", "finding", "scale-up", "scale-down", "change", "autoscaler", "gap"]
    text: str


class GroupTrack(Record, frozen=True, kw_only=True):
    name: str
    display_name: str = ""
    target: tuple[ChartSegment, ...]
    ready: tuple[ChartSegment, ...]
    max: tuple[ChartSegment, ...]


class IncidentReport(Report, frozen=True, kw_only=True):
    kind: Literal["incident"] = "incident"
    workloads: tuple[str, ...]
    """Those that had pending pods, as `namespace/name`."""
    autoscaler_version: str | None
    autoscalers: tuple[str, ...] = ()
    """The name and first known version of each."""
    causes: tuple[Explanation, ...]
    """The most pod-minutes first."""
    causes_left_out: int
    nodes_removed: int = 0
    timeline: tuple[TimelineEvent, ...]
    timeline_left_out: int
    changes_before: tuple[TimelineEvent, ...]
    changes_since: datetime
    """From when changes were looked for."""
    changes_observed_seconds: float
    """How much of that time was observed."""
    scale_ups: tuple[ScaleUpLine, ...]
    groups: tuple[GroupTrack, ...]

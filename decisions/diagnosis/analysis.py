"""What `analyse` finds in one frame. Encoded as it stands, this is the JSON of `whyscale explain`.

Unknown is None, never 0. CPU is in millicores and memory in bytes.
"""

from collections.abc import Container
from datetime import datetime
from typing import Literal, Self

from msgspec.structs import replace

from decisions.diagnosis.codes import AUTOSCALER_NAMES, AutoscalerKind, Cause, Certainty
from decisions.diagnosis.cost_figures import Cost
from decisions.diagnosis.verdict import Evidence, Record, Verdict
from decisions.providers.names import display_name

Outcome = Literal["in-progress", "ready", "timed-out", "failed", "unknown"]
FilteredBy = Literal["NodePool", "pod", "volume", "topology", "limits", "size", "availability"]
FAILED = ("failed", "timed-out")
"""The outcomes of a scale-up that count as a failure."""


class FilterFailure(Record, frozen=True, kw_only=True):
    plugin: str
    detail: str
    resource: str | None = None
    requested: int | None = None
    available: int | None = None


class TypeFilter(Record, frozen=True, kw_only=True):
    """One step in narrowing a NodePool's instance types for a pod."""

    by: FilteredBy
    requirement: str
    removed: int
    left: int
    examples: tuple[str, ...] = ()
    """Some of those that it removed."""


class GroupFit(Record, frozen=True, kw_only=True):
    """A workload's pod against one group's template."""

    name: str
    fits: bool | None
    blocked: Cause | None = None
    failures: tuple[FilterFailure, ...] = ()
    said: str | None = None
    """What the autoscaler said of this pod on this group."""
    instance_types: tuple[TypeFilter, ...] = ()
    """For a NodePool."""


class Share(Record, frozen=True, kw_only=True):
    name: str
    amount: int


class Room(Record, frozen=True, kw_only=True):
    """One resource of a new node: capacity = reserved + DaemonSets + free."""

    resource: str
    capacity: int
    reserved: int
    daemonsets: tuple[Share, ...]
    free: int
    requested: int


class PendingPod(Record, frozen=True, kw_only=True):
    name: str
    uid: str = ""
    since: datetime | None = None


class LogLine(Record, frozen=True, kw_only=True):
    text: str
    about: bool = False
    """True for a line about this workload; the others are its context."""


class Workload(Verdict, frozen=True, kw_only=True):
    """The pending pods of one controller that share a verdict."""

    namespace: str
    kind: str
    name: str
    pods: tuple[str, ...]
    pending: tuple[PendingPod, ...] = ()
    since: datetime | None = None
    groups: tuple[GroupFit, ...] = ()
    nearest_group: str | None = None
    room: tuple[Room, ...] = ()
    """On the nearest group's template."""
    said: str | None = None
    """The autoscaler's latest word on these pods."""
    rerun: str | None = None
    """What the re-run found, in one sentence."""
    log: tuple[LogLine, ...] = ()
    not_modelled: tuple[str, ...] = ()
    stuck_for_certain: bool = False
    """The autoscaler declined the pods, or no node came in time. `certainty` is of the cause alone."""
    placeholder: bool = False
    """The pods only keep room for others, as overprovisioning pause pods do."""

    def with_pods(self, names: Container[str]) -> Self:
        """Keeps only the pods with these names."""
        pending = tuple(pod for pod in self.pending if pod.name in names)
        return replace(self, pods=tuple(name for name in self.pods if name in names), pending=pending)


class Incident(Record, frozen=True, kw_only=True):
    """The workloads that have one root cause."""

    cause: Cause
    subject: str
    display_subject: str
    status: str
    """stuck, not-autoscaler or expected."""
    pods: int
    workloads: tuple[str, ...]
    """As `namespace/name`, the most pods first."""


class Finding(Verdict, frozen=True, kw_only=True):
    """A cause that concerns a group, a scale-up or the autoscaler. Its cause and subject identify it."""

    at: datetime | None = None


class Estimate(Record, frozen=True, kw_only=True):
    nodes: int | None = None
    pods: int | None = None
    hourly: float | None = None
    """For a NodePool: the sum of each NodeClaim's cheapest offering."""


class Group(Record, frozen=True, kw_only=True):
    name: str
    kind: Literal["NodeGroup", "NodePool"] = "NodeGroup"
    display_name: str = ""
    """Short, and unique in the cluster."""
    aliases: tuple[str, ...] = ()
    """Other names for the same group, such as its node label's value."""
    zones: tuple[str, ...] = ()
    ready: int | None = None
    registered: int | None = None
    upcoming: int | None = None
    target: int | None = None
    min: int | None = None
    max: int | None = None
    estimate: Estimate = Estimate()
    managed: bool | None = None
    blocked: Cause | None = None
    backoff: bool = False
    backoff_until: datetime | None = None
    healthy: bool | None = None
    instance_type: str | None = None
    template: Literal["node", "cached", "cloud", "snapshot"] | None = None
    pending_pods: int = 0
    """Pending pods that fit this group's template."""
    limits: dict[str, int] = {}
    """A NodePool's, by resource; likewise `usage`, the capacity of its nodes."""
    usage: dict[str, int] = {}
    weight: int | None = None


class ExpansionOption(Record, frozen=True, kw_only=True):
    group: str
    nodes: int | None = None
    pods: int | None = None
    waste: float | None = None
    """The mean of the unused CPU and memory shares, from 0 to 1."""
    priority: int | None = None
    chosen: bool = False


class LeftOut(Record, frozen=True, kw_only=True):
    group: str
    reason: str


class Launch(Record, frozen=True, kw_only=True):
    """What Karpenter bought for one NodeClaim."""

    claim: str
    node: str | None = None
    instance_type: str | None = None
    zone: str | None = None
    capacity_type: str | None = None
    hourly: float | None = None
    cheapest_hourly: float | None = None
    """Of the cheapest offering that the NodeClaim allowed."""
    pods: tuple[str, ...] = ()
    """As `namespace/name`. Karpenter names only some."""
    pool: str | None = None
    currency: str | None = None
    price_source: str | None = None
    """metrics, aws, configuration or file."""
    outcome: Outcome = "unknown"
    seconds_to_ready: int | None = None

    @property
    def is_dearer(self) -> bool:
        """Whether it cost clearly more than the cheapest offering that the NodeClaim allowed."""
        return self.hourly is not None and self.cheapest_hourly is not None and self.hourly > 1.1 * self.cheapest_hourly


class ScaleUp(Record, frozen=True, kw_only=True):
    """`id` stays the same in later frames, which fill in the outcome."""

    id: str
    at: datetime | None
    plan: dict[str, int]
    """Nodes added to each group."""
    requested: int
    rerun: int | None = None
    needed: int | None = None
    before: dict[str, int] = {}
    """Each group's target before the plan."""
    burst: str = ""
    """The id of the first scale-up for the same pods."""
    burst_requested: int | None = None
    burst_needed: int | None = None
    workloads: tuple[str, ...] = ()
    """As `namespace/name`."""
    pods: int | None = None
    expander: str | None = None
    options: tuple[ExpansionOption, ...] = ()
    choice: str | None = None
    """Why the expander chose as it did."""
    left_out: tuple[LeftOut, ...] = ()
    outcome: Outcome = "unknown"
    finished_at: datetime | None = None
    summary: str = ""
    evidence: tuple[Evidence, ...] = ()
    launches: tuple[Launch, ...] = ()
    """For one scheduling run of Karpenter."""


class ScaleDown(Record, frozen=True, kw_only=True):
    id: str
    at: datetime | None
    node: str
    group: str | None = None
    summary: str = ""
    reason: str | None = None
    """Karpenter's: Empty, Underutilized, Drifted, Expired or Interrupted."""


class NodeReport(Record, frozen=True, kw_only=True):
    name: str
    group: str | None = None
    stays: Cause | None = None
    """None when the node is being removed or has not started."""
    summary: str = ""
    certainty: Certainty | None = None
    pod: str | None = None
    """The pod behind the blocker, as `namespace/name`."""
    fix: str | None = None
    zone: str | None = None
    instance_type: str | None = None
    capacity_type: str | None = None
    created: datetime | None = None
    ready: bool | None = None
    cpu: int | None = None
    memory: int | None = None
    idle_cpu: int | None = None
    idle_memory: int | None = None
    hourly: float | None = None
    """In the currency of the Analysis's `cost`."""
    price_source: str | None = None


class Blocker(Record, frozen=True, kw_only=True):
    """The idle capacity of all the nodes that stay for one cause."""

    cause: Cause
    nodes: int
    idle_cpu: int | None = None
    idle_memory: int | None = None


class Zone(Record, frozen=True, kw_only=True):
    name: str
    nodes: int
    cpu: int
    memory: int
    requested_cpu: int
    requested_memory: int
    pending_pods: int
    """Pending pods that can run in this zone alone."""


class WorkloadZones(Record, frozen=True, kw_only=True):
    """Where a workload of several pods runs."""

    namespace: str
    kind: str
    name: str
    pods: dict[str, int]
    skew: int
    max_skew: int | None = None
    """From its own zone spread constraint."""


AutoscalerState = Literal["running", "down", "failing", "halted", "hidden", "unknown"]


class Autoscaler(Record, frozen=True, kw_only=True):
    kind: AutoscalerKind = "cluster-autoscaler"
    version: str | None = None
    modelled_as: str | None = None
    """The version whose rules the re-run used."""
    state: AutoscalerState = "unknown"
    summary: str = ""
    pod: str | None = None
    last_loop: datetime | None = None
    flags: dict[str, str] | None = None
    """Those that are set. A repeated flag's values are joined by spaces."""

    @property
    def title(self) -> str:
        return autoscaler_title(self.kind, self.version, self.state)


def autoscaler_title(kind: str, version: str | None, state: str) -> str:
    """Where nothing shows an autoscaler, Cluster Autoscaler's rules are assumed, and it is not named."""
    is_assumed = kind == "cluster-autoscaler" and version is None and state == "unknown"
    return "Autoscaler" if is_assumed else AUTOSCALER_NAMES.get(kind, kind)


class DaemonSetRequests(Record, frozen=True, kw_only=True):
    name: str
    """As `namespace/name`."""
    cpu: int
    memory: int


class GapDetail(Record, frozen=True, kw_only=True):
    code: str
    """A GapCode, or the name of the source that could not be read."""
    text: str
    command: str | None = None
    """Its output closes the gap."""

    @property
    def sentence(self) -> str:
        return f"{self.text}: run `{self.command}`." if self.command else self.text


class Analysis(Record, frozen=True, kw_only=True):
    schema: int = 1
    at: datetime | None
    autoscaler: Autoscaler = Autoscaler()
    """The first of `autoscalers`."""
    autoscalers: tuple[Autoscaler, ...] = ()
    workloads: tuple[Workload, ...] = ()
    incidents: tuple[Incident, ...] = ()
    """The most urgent first."""
    groups: tuple[Group, ...] = ()
    scale_ups: tuple[ScaleUp, ...] = ()
    """Those that are new or still remembered, oldest first; likewise `scale_downs`."""
    scale_downs: tuple[ScaleDown, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Those that hold now. One about a past event holds while the event is remembered."""
    nodes: tuple[NodeReport, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    """The biggest saving first."""
    cost: Cost = Cost()
    zones: tuple[Zone, ...] = ()
    workload_zones: tuple[WorkloadZones, ...] = ()
    daemonsets: tuple[DaemonSetRequests, ...] = ()
    gaps: tuple[str, ...] = ()
    gap_details: tuple[GapDetail, ...] = ()
    """The same gaps, each with its code and command."""
    unrecognised: tuple[str, ...] = ()
    """Lines of a paste that no reader knew, verbatim."""

    @property
    def autoscaler_kinds(self) -> str:
        return " ".join(one.kind for one in self.autoscalers or (self.autoscaler,))

    def display_name(self, group: str) -> str:
        return next((one.display_name for one in self.groups if one.name == group), "") or display_name(group)

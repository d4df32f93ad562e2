"""One recognised thing that the autoscaler, or the scheduler, said."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Literal

from msgspec import Struct

from decisions.providers import short_name as short_name


class Kind(StrEnum):
    """Stored, so never renamed. Each comment names the fields of Message that the kind can fill."""

    # The process and its loop.
    FLAG = auto()  # code: its name; detail: its value
    VERSION = auto()  # detail
    STANDBY = auto()
    LEADING = auto()
    LOOP = auto()
    LOOP_FAILED = auto()  # detail
    TEMPLATE_FAILED = auto()  # group, detail
    TEMPLATE_INCOMPLETE = auto()  # detail
    TEMPLATE_MISSING = auto()  # group
    CLOUD_FAILED = auto()  # detail: why the cloud could not be read, at the start or at a refresh
    FORBIDDEN = auto()  # by Kubernetes. resource; code: the verb; detail: the user
    ERROR = auto()  # any other error record
    ROUTINE = auto()  # worded or logged as a problem, and harmless
    FATAL = auto()
    BAD_FLAG = auto()  # detail
    CLUSTER_UNHEALTHY = auto()
    CLUSTER_EMPTY = auto()
    # Discovery.
    DISCOVERED = auto()  # groups: all that were found
    DISCOVERY_TAGS = auto()  # groups: the tag keys
    GROUP_REGISTERED = auto()  # group
    GROUP_UNREGISTERED = auto()  # group
    GROUP_SIZES = auto()  # group; count: its target; limit: its maximum; minimum
    MULTI_ZONE = auto()  # group; detail: the zone that is simulated
    UNREADY_TEMPLATE = auto()  # group, node
    NODE_HELD_UNREADY = auto()  # node; detail: for its GPU or for a startup taint
    # Pods before a scale-up.
    FILTERING = auto()
    EXPENDABLE = auto()  # pod; limit: the cutoff; count: its priority
    AWAITS_PREEMPTION = auto()  # pod, node
    FITS_EXISTING = auto()  # pending pod, node
    FITS_UPCOMING = auto()  # pending pod, group, node
    FITS_NOWHERE = auto()  # pending pod, detail
    FILTERED = auto()  # count: pending pods that fit existing or upcoming nodes
    TOO_NEW = auto()  # pod (none when all are); value: its age in seconds
    NO_PENDING = auto()  # none is left after filtering
    UNSCHEDULABLE = auto()  # pod
    MORE_UNSCHEDULABLE = auto()  # count
    # A scale-up.
    UPCOMING = auto()  # count, over all groups
    UPCOMING_IGNORED = auto()  # group, count
    SKIPPED = auto()  # group; code: a Skip; detail
    REFUSED = auto()  # pod, group, plugin, reasons; detail: the debug info
    SIMILAR_REFUSED = auto()  # pod: the sample; group; count: the other pods
    NONE_FIT = auto()  # group
    NO_OPTIONS = auto()
    MAX_NODES_TOTAL = auto()  # limit
    CAPPED = auto()  # group, limit, resource
    WASTE = auto()  # group; value: the blended share, from 0 to 1
    PRIORITY_CHOSEN = auto()  # group
    PRIORITY_PROBLEM = auto()  # group
    BEST_OPTION = auto()  # group
    ESTIMATED = auto()  # group, count
    SIMILAR_GROUPS = auto()  # groups; empty when there is none
    NOT_SIMILAR = auto()  # groups: the two; detail: why
    NOT_BALANCED = auto()  # group, detail
    SPLIT = auto()  # groups
    PLAN = auto()  # plan
    MIN_SIZE_PLAN = auto()  # plan
    SETTING_SIZE = auto()  # before the cloud call. group; count: the new target; plan, from an event of 1.23 or later
    SIZE_SET = auto()  # after it; the same fields
    # Its outcome.
    SCALE_UP_FINISHED = auto()  # group; value: seconds. Also said when a failed request is rolled back
    SCALE_UP_FAILED = auto()  # group (often unknown), count, code, detail; pod on GKE
    TIMED_OUT = auto()  # group; value: seconds
    BACKOFF = auto()  # group, until, code
    PLACEHOLDERS = auto()  # group; count: its instances; limit: its target
    NO_READINESS = auto()  # group: no registered node is known to be its own
    UNREGISTERED = auto()  # count
    LONG_UNREGISTERED = auto()  # groups: the provider ids
    REMOVING_UNREGISTERED = auto()  # node: a provider id; or group and count
    TARGET_LOWERED = auto()  # group
    # Events on pods.
    TRIGGERED = auto()  # pod, plan
    CONSUMES_REQUEST = auto()  # pod; detail is the ProvisioningRequest
    NOT_TRIGGERED = auto()  # pod; reasons, counted in groups
    FAILED_SCHEDULING = auto()  # by the scheduler. pod; count: all nodes; reasons, counted in nodes
    # Scale-down.
    SCALE_DOWN_PHASE = auto()
    NOT_AUTOSCALED = auto()  # node
    AT_MINIMUM = auto()  # node; detail: the resources, for a cluster minimum
    SCALE_DOWN_DISABLED = auto()  # node
    BEING_DELETED = auto()  # node
    UTILIZATION = auto()  # node, resource; value: from 0 to 1
    UTILIZATION_HIGH = auto()  # the same
    RECENTLY_UNREMOVABLE = auto()  # count; value: seconds until their reasons are said again
    SIMULATING = auto()  # node
    MOVABLE = auto()  # running pod; node: the one being emptied, if known; detail: where it would go
    UNMOVABLE = auto()  # running pod; node: the one being emptied, if known
    BLOCKED_BY_POD = auto()  # node, pod; code: a Block
    NO_ROOM = auto()  # node; pod, in some versions
    REMOVABLE = auto()  # node
    UNNEEDED = auto()  # node; value: seconds so far
    COOLDOWN = auto()  # group, when it is local; since: the last scale-up, if said
    NO_COOLDOWN = auto()  # since
    REMOVING = auto()  # node; code: `empty` for an empty one
    REMOVED = auto()  # node
    EVICTING = auto()  # pod
    SCALE_DOWN_FAILED = auto()  # node or pod; detail


MessagePattern = tuple[Kind, str] | tuple[Kind, str, str]


class Skip(StrEnum):
    """Why a group was not tested."""

    MAX_SIZE = auto()
    BACKOFF = auto()
    UNHEALTHY = auto()
    NOT_READY = auto()
    """Unhealthy, without a template, or a failed look-up."""
    NO_TEMPLATE = auto()
    CLUSTER_LIMIT = auto()


class Block(StrEnum):
    """Why a pod keeps its node."""

    NOT_REPLICATED = auto()
    LOCAL_STORAGE = auto()
    NOT_SAFE_TO_EVICT = auto()
    KUBE_SYSTEM = auto()
    DISRUPTION_BUDGET = auto()
    MIN_REPLICAS = auto()
    CONTROLLER_MISSING = auto()
    OTHER = auto()


class Reason(Struct, frozen=True, gc=False, omit_defaults=True):
    """One item of a list of reasons. It has a plugin, a skip, or neither when its pattern is unknown."""

    text: str
    count: int | None = None
    plugin: str | None = None
    skip: Skip | None = None


class Increase(Struct, frozen=True, gc=False, omit_defaults=True):
    """One group's part of a plan. GKE's visibility events tell `added` alone."""

    group: str
    added: int
    before: int | None = None
    after: int | None = None
    max: int | None = None


class Message(Struct, frozen=True, gc=False, omit_defaults=True):
    kind: Kind
    source: Literal["log", "event", "visibility"]
    """The log's echo of an event counts as that event."""
    at: datetime | None
    """When it was last said."""
    text: str
    namespace: str | None = None
    """The pod's. Many lines leave it out."""
    pod: str | None = None
    uid: str | None = None
    group: str | None = None
    node: str | None = None
    count: int | None = None
    limit: int | None = None
    minimum: int | None = None
    value: float | None = None
    resource: str | None = None
    plugin: str | None = None
    code: str | None = None
    detail: str | None = None
    reasons: tuple[Reason, ...] = ()
    plan: tuple[Increase, ...] = ()
    groups: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    loop: datetime | None = None
    """When its loop started. Only --v=4 marks loops."""
    first_at: datetime | None = None
    """When it was first said, if it was repeated."""
    repeats: int = 1

    @property
    def first_said(self) -> datetime | None:
        return self.first_at or self.at

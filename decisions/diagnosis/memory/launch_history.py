"""What is remembered of Karpenter's launches, since NodeClaims get deleted. A new field needs a default."""

from datetime import datetime

from msgspec import Struct

from decisions.diagnosis.verdict import Evidence


class TrackedClaim(Struct, kw_only=True, omit_defaults=True):
    name: str
    pool: str
    created: datetime
    reconcile_id: str = ""
    instance_type: str = ""
    zone: str = ""
    capacity_type: str = ""
    node: str = ""
    pods: tuple[str, ...] = ()
    replaces: str = ""
    """The reason for the disruption that it was launched for."""
    registered: datetime | None = None
    ready: datetime | None = None
    gone: datetime | None = None
    error: Evidence | None = None
    cheapest_hourly: float | None = None
    allows_spot: bool = False
    taint: str = ""
    """One that its node started with, and that the NodePool does not declare. It was last seen at `tainted`."""
    tainted: datetime | None = None
    taint_value: str = ""
    taint_effect: str = ""


class TrackedRun(Struct, kw_only=True, omit_defaults=True):
    """The NodeClaims of one scheduling run, oldest first."""

    id: str
    claims: list[TrackedClaim]
    pod_count: int | None = None
    pods: tuple[str, ...] = ()
    """The few that the log names."""
    workloads: tuple[str, ...] = ()


class LaunchHistory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    runs: tuple[TrackedRun, ...] = ()
    after: datetime | None = None
    """NodeClaims until then were dropped, and must not be found anew."""

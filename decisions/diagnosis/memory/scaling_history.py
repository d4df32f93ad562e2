"""What is remembered of scaling. It is stored with the Memory, so a new field needs a default."""

from datetime import datetime

from msgspec import Struct

from decisions.diagnosis.analysis import FAILED, ScaleDown, ScaleUp
from decisions.diagnosis.causes.shared.scale_ups import PlacementRule


class StartupLag(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Nodes that were Ready, and not yet of use, when the same pods caused another scale-up."""

    group: str
    taint: str | None = None
    resource: str | None = None


class TrackedScaleUp(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One scale-up. `report` is all that is shown of it."""

    report: ScaleUp
    at: datetime
    heard_until: datetime
    """The time of its latest message. Its events arrive late, a few each second."""
    logged: bool = False
    """Whether `at` is the time of the plan in the log."""
    for_minimum: bool = False
    """Whether it raised groups to their minimum, and was for no pod."""
    maxima: dict[str, int] = {}
    tries: int = 0
    """How many frames have tried to count it."""
    named_pods: int = 0
    """How many pods had its event when it was counted."""
    newer_pods: bool = False
    """Some of its pods were created after its burst began."""
    unplaced: int = 0
    """Pods that `needed` leaves out, as no node of these groups can take them."""
    rule: PlacementRule | None = None
    lag: StartupLag | None = None

    @property
    def id(self) -> str:
        return self.report.id

    @property
    def has_failed(self) -> bool:
        return self.report.outcome in FAILED

    def target(self, group: str) -> int | None:
        """The group's target after the plan."""
        before = self.report.before.get(group)
        return None if before is None else before + self.report.plan[group]


class ScalingHistory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    steps: tuple[TrackedScaleUp, ...] = ()
    removals: tuple[ScaleDown, ...] = ()
    steps_after: datetime | None = None
    """Scale-ups until then were dropped, and must not be found anew in old events; likewise `removals_after`."""
    removals_after: datetime | None = None
    leaving: dict[str, str] = {}
    """The group of each node that may be gone by the next frame."""

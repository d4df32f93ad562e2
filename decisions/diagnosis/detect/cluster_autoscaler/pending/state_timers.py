"""How long a workload has been in a state that is normal for a moment, and a fault if it lasts."""

from datetime import datetime, timedelta

from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup


class StateTimers:
    def __init__(self, context: AnalysisContext) -> None:
        self._context = context
        self._watched = {key.rpartition(" ")[0] for key in context.memory.timers}
        self.remembered: dict[str, datetime] = {}

    def notice(self, pod_group: PodGroup) -> None:
        """Marks the workload as seen, so that a state that it enters later is known to be new."""
        self.lasted(pod_group, "pending")

    def lasted(self, pod_group: PodGroup, state: str, said_since: datetime | None = None) -> timedelta:
        """`said_since` is when the state began by the autoscaler's account. It counts only at first sight."""
        now, key = self._context.autoscaler.now, f"{pod_group.key} {state}"
        if now is None:
            return timedelta()
        start = said_since if said_since and self.is_first_sight(pod_group) else now
        # The same workload may be back with other pods.
        since = max(self._context.memory.timers.get(key, start), pod_group.since or start)
        self.remembered[key] = since
        return now - since

    def is_first_sight(self, pod_group: PodGroup) -> bool:
        return pod_group.key not in self._watched

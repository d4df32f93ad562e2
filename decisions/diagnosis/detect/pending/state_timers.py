"""How long a workload has been in a state that is normal for a moment, and a fault if it lasts."""

from datetime import datetime, timedelta

from decisions.diagnosis.context import Scene
from decisions.diagnosis.detect.pending.pod_group import Cohort


class Doubts:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._watched = {key.rpartition(" ")[0] for key in scene.memory.doubts}
        self.remembered: dict[str, datetime] = {}

    def notice(self, cohort: Cohort) -> None:
        """Marks the workload as seen, so that a state that it enters later is known to be new."""
        self.lasted(cohort, "pending")

    def lasted(self, cohort: Cohort, state: str, said_since: datetime | None = None) -> timedelta:
        """`said_since` is when the state began by the autoscaler's account. It counts only at first sight."""
        now, key = self._scene.witness.now, f"{cohort.key} {state}"
        if now is None:
            return timedelta()
        start = said_since if said_since and self.is_first_sight(cohort) else now
        # The same workload may be back with other pods.
        since = max(self._scene.memory.doubts.get(key, start), cohort.since or start)
        self.remembered[key] = since
        return now - since

    def is_first_sight(self, cohort: Cohort) -> bool:
        return cohort.key not in self._watched

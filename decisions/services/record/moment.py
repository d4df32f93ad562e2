"""The moment being recorded, and what could be seen in it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from decisions.diagnosis.frame import Frame, Source
from decisions.models import Cluster


@dataclass(frozen=True)
class Moment:
    cluster: Cluster
    at: datetime
    frame: Frame | None
    previous: datetime | None
    seen: frozenset[Source] | None = None

    def listed(self, *kinds: str) -> bool:
        return self.frame is None or self.frame.cluster.listed.issuperset(kinds)

    @cached_property
    def sources(self) -> frozenset[str]:
        """Those that were read."""
        frame = self.frame
        if self.seen is not None:
            return self.seen
        if frame is None:
            return frozenset(Source)
        missed = {gap.source for gap in frame.gaps}
        read = {
            Source.CLUSTER: self.listed("Pod", "Node"),
            Source.EVENTS: self.listed("Event"),
            Source.STATUS: self.listed("ConfigMap") and Source.STATUS not in missed,
            Source.LOG: frame.log is not None,
            Source.METRICS: frame.metrics is not None,
            Source.CLOUD: frame.cloud != type(frame.cloud)(),
        }
        return frozenset(source for source, was_read in read.items() if was_read)

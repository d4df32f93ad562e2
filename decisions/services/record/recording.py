"""The moment being recorded, and what could be seen in it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from decisions.diagnosis.frame import Frame, Source, optional_sources_in
from decisions.models import Cluster


@dataclass(frozen=True)
class Recording:
    cluster: Cluster
    at: datetime
    frame: Frame | None
    previous: datetime | None
    seen: frozenset[Source] | None = None

    def listed(self, *kinds: str) -> bool:
        return self.frame is None or (not self.frame.is_partial and self.frame.cluster.listed.issuperset(kinds))

    @cached_property
    def sources(self) -> frozenset[str]:
        """Those that were read."""
        frame = self.frame
        if self.seen is not None:
            return self.seen
        if frame is None:
            return frozenset(Source)
        listings = {Source.CLUSTER: self.listed("Pod", "Node"), Source.EVENTS: "Event" in frame.cluster.listed}
        return frozenset(optional_sources_in(frame) | {source for source, was_read in listings.items() if was_read})

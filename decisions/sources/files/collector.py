"""What has been read so far of one frame's files."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from decisions.autoscaler.log import LogRecord, read_log
from decisions.cluster.cloud import CloudState
from decisions.cluster.decode import Json, ObjectDecoder
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.diagnosis.frame import Frame, Gap, Source

Progress = Callable[[str], None]

_NAMED_FAULTS = 3


class NotedGap(Struct):
    source: str = ""
    text: str = ""


class FrameNotes(Struct):
    """`frame.json`: what a capture knew that its other files cannot show."""

    listed: tuple[str, ...] = ()
    server_version: str | None = None
    gaps: tuple[NotedGap, ...] = ()


class Collector:
    def __init__(self, decoder: ObjectDecoder, progress: Progress | None = None) -> None:
        self.decoder = decoder
        self.progress = progress or (lambda _: None)
        self.objects: list[ClusterObject] = []
        self.listed: set[str] = set()
        self.listings = 0
        self.cloud = CloudState()
        self.logs: list[str] = []
        self.metrics: str | None = None
        self.templates: dict[str, tuple[Node, tuple[Pod, ...]]] = {}
        self.server_version: str | None = None
        self.gaps: list[Gap] = []
        self.faults: list[str] = []
        """Objects and files that could not be read."""
        self.unrecognised: list[str] = []

    def add_object(self, item: Json, kind: str = "") -> ClusterObject | None:
        try:
            decoded = self.decoder.decode(item, kind)
        except InputError as error:
            self.faults.append(str(error))
            return None
        if decoded is not None:
            self.objects.append(decoded)
        return decoded

    def add_notes(self, notes: FrameNotes) -> None:
        self.listed.update(notes.listed)
        self.server_version = notes.server_version or self.server_version
        sources = {source.value: source for source in Source}
        self.gaps += [Gap(sources.get(gap.source, Source.CLUSTER), gap.text) for gap in notes.gaps]

    @property
    def is_empty(self) -> bool:
        found = (self.objects, self.listed, self.gaps, self.metrics, self.templates, self.logs)
        return not any(found) and self.cloud == CloudState()

    def frame(self, at: datetime | None = None) -> Frame:
        """`at` is the time in a frame folder's name."""
        cluster = ClusterState(self.objects, self.listed)
        times = [at] if at else [cluster.newest_time(), *(activity.start_time for activity in self.cloud.activities)]
        near = max(filter(None, times), default=None)
        log = self._log(near)
        return Frame(
            at=at or max(filter(None, [near, *(record.at for record in log or ())]), default=None),
            cluster=cluster,
            log=log,
            metrics=self.metrics,
            cloud=self.cloud,
            gaps=(*self.gaps, *self._fault_gaps()),
            timed=at is not None,
            server_version=self.server_version,
            templates=self.templates,
            unrecognised=tuple(self.unrecognised),
            excerpt=not self.listings and "Pod" not in self.listed,
        )

    def _log(self, near: datetime | None) -> tuple[LogRecord, ...] | None:
        if not self.logs:
            return None
        return tuple(record for text in self.logs for record in read_log(text, near))

    def _fault_gaps(self) -> list[Gap]:
        texts = [f"Left out: {fault}." for fault in self.faults[:_NAMED_FAULTS]]
        if len(self.faults) > _NAMED_FAULTS:
            texts.append(f"Left out: {len(self.faults) - _NAMED_FAULTS:,} more that could not be read.")
        return [Gap(Source.CLUSTER, text) for text in texts]

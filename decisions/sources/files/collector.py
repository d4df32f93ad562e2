"""What has been read so far of one frame's files."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import reduce

from msgspec import Struct

from decisions.cluster.decode import Json, ObjectDecoder
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.prices import PriceList
from decisions.cluster.process import Process
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster.times import ANY_TIME, newest, parse_time
from decisions.cluster_autoscaler.status import find_status
from decisions.diagnosis.codes import AutoscalerKind
from decisions.diagnosis.frame import NO_DATE, Frame, Gap, Source
from decisions.karpenter.messages import KarpenterMessage
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.files.logs import LogText, is_the_autoscalers, merged_records
from decisions.sources.files.partial_objects import PartialObjects, only_version
from decisions.sources.odd_values import OddValues, latest_among

Progress = Callable[[str], None]

_NAMED_FAULTS = 3
_YEAR = re.compile(r"(?:\b\d\d?[/.]\d\d?[/.]|\b[A-Z][a-z]{2} \d\d?, )(20[12345]\d)\b", re.ASCII)
_SEARCHED_FOR_DATES = 200_000


class NotedGap(Struct):
    source: str = ""
    text: str = ""
    for_forecasts: bool = False
    autoscaler: AutoscalerKind = "cluster-autoscaler"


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
        self.partial_objects = PartialObjects()
        self.clouds: list[AwsReplies] = []
        self.logs: list[LogText] = []
        self.metrics: str | None = None
        self.karpenter_log: list[KarpenterMessage] | None = None
        self.karpenter_metrics: str | None = None
        self.prices: PriceList | None = None
        self.templates: dict[str, tuple[Node, tuple[Pod, ...]]] = {}
        self.server_version: str | None = None
        self.gaps: list[Gap] = []
        self.faults: list[str] = []
        """Objects and files that could not be read."""
        self.unrecognised: list[str] = []
        self.is_capture = False
        """Then its files need none of the repairs for pastes."""
        self._date: datetime | None = None

    def decoded(self, item: Json, kind: str) -> ClusterObject | None:
        try:
            return self.decoder.decode(item, kind)
        except InputError as error:
            self.faults.append(str(error))
            return None

    def add_objects(self, items: Iterable[Json], kind: str) -> None:
        self.objects += [decoded for item in items if (decoded := self.decoded(item, kind)) is not None]

    def add_karpenter_log(self, records: Iterable[KarpenterMessage]) -> None:
        self.karpenter_log = self.karpenter_log or []
        self.karpenter_log += records

    def add_notes(self, notes: FrameNotes) -> None:
        self.is_capture = True
        self.listed.update(notes.listed)
        self.server_version = notes.server_version or self.server_version
        sources = {source.value: source for source in Source}
        self.gaps += [
            Gap(
                sources.get(gap.source, Source.CLUSTER),
                gap.text,
                for_forecasts=gap.for_forecasts,
                autoscaler=gap.autoscaler,
            )
            for gap in notes.gaps
        ]

    def note_dates(self, text: str) -> None:
        """Log headers have no year, so they take it from a date in the text around them."""
        sample = text[-_SEARCHED_FOR_DATES:]
        times = [parse_time(found) for found in ANY_TIME.findall(sample)]
        years = [datetime(int(year), 7, 2, tzinfo=UTC) for year in _YEAR.findall(sample)]
        latest = latest_among(times)
        self._date = newest(self._date, newest(*(time for time in times if time and time <= latest)) or newest(*years))

    @property
    def is_empty(self) -> bool:
        """Also true of a log that is some other program's."""
        if any((self.objects, self.listed, self.gaps, self.metrics, self.templates, self.clouds)):
            return False
        if self.karpenter_log or self.karpenter_metrics:
            return False
        return self.partial_objects.is_empty and not any(map(is_the_autoscalers, self.logs))

    def frame(self, at: datetime | None = None) -> Frame:
        """`at` is the time in a frame folder's name."""
        partial_objects, odd = self.partial_objects, OddValues(at)
        cluster = odd.cluster(ClusterState(self._objects(), self.listed))
        cloud = odd.part(self._cloud(), "an answer from AWS")
        written = at or _newest_in(cluster, cloud, odd.latest)
        near = written or self._date
        log = odd.log(merged_records(self.logs, near or NO_DATE) if self.logs else None)
        karpenter_log = odd.log(None if self.karpenter_log is None else tuple(self.karpenter_log))
        now = at or newest(written, *(record.at for record in log or ()), *(one.at for one in karpenter_log or ()))
        if now is None and any(aged.last is not None for aged in partial_objects.events):
            now = NO_DATE
        if partial_objects.events:
            cluster = ClusterState([*cluster.objects(), *partial_objects.timed_events(now)], self.listed)
        return Frame(
            at=now,
            cluster=cluster,
            log=log,
            metrics=self.metrics,
            karpenter_log=karpenter_log,
            karpenter_metrics=self.karpenter_metrics,
            prices=self.prices,
            replies=cloud,
            gaps=(*self.gaps, *self._fault_gaps(), *odd.gaps(cluster)),
            timed=at is not None,
            server_version=self.server_version or only_version(partial_objects.server_versions),
            templates=self.templates,
            unrecognised=tuple(self.unrecognised),
            is_partial="Pod" not in self.listed and not _shows_pods_on_every_node(cluster),
            fragments=partial_objects.fragments(),
        )

    def _objects(self) -> Iterator[ClusterObject]:
        """Of two objects with one name the later is kept, so the whole ones come last."""
        autoscaler = self.partial_objects.autoscaler()
        if autoscaler and not any(type(getattr(item, "process", None)) is Process for item in self.objects):
            yield autoscaler
        yield from self.partial_objects.objects
        yield from self.partial_objects.rerunnable(self.objects)
        yield from self.objects

    def _cloud(self) -> AwsReplies:
        parts = [*self.clouds, AwsReplies(activities=tuple(self.partial_objects.activities))]
        # In pairs, since each merge copies both sides.
        while len(parts) > 1:
            parts = [reduce(AwsReplies.merged, parts[place : place + 2]) for place in range(0, len(parts), 2)]
        return AwsReplies().merged(parts[0])

    def _fault_gaps(self) -> list[Gap]:
        texts = [f"Left out: {fault}." for fault in self.faults[:_NAMED_FAULTS]]
        if len(self.faults) > _NAMED_FAULTS:
            texts.append(f"Left out: {len(self.faults) - _NAMED_FAULTS:,} more that could not be read.")
        return [Gap(Source.CLUSTER, text) for text in texts]


def _newest_in(cluster: ClusterState, cloud: AwsReplies, latest: datetime) -> datetime | None:
    status = find_status(cluster)
    reported = status.at if status and status.at and status.at <= latest else None
    activities = (activity.start_time for activity in cloud.activities)
    return newest(cluster.newest_time(), reported, *activities)


def _shows_pods_on_every_node(cluster: ClusterState) -> bool:
    return bool(cluster.nodes) and all(cluster.pods_by_node[name] for name in cluster.nodes)

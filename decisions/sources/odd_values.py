"""Times that cannot be true become unknown before a Frame holds them. A gap names them, and each capped amount."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, TypeVar, get_args

from msgspec import Struct, structs
from msgspec.structs import replace

from decisions.cluster.events import Event
from decisions.cluster.pods import Pod
from decisions.cluster.quantity import LARGEST, Quantity, describe_amount, parse_resources
from decisions.cluster.state import ClusterObject, ClusterState, kind_of
from decisions.cluster.times import EARLIEST, LATEST
from decisions.diagnosis.frame import Frame, Gap, Source
from decisions.diagnosis.words import shortened

_T = TypeVar("_T")
_CLOCK_ERROR = timedelta(days=1)
_EVENT_LEAD = timedelta(days=7)
"""Events expire within hours, so those of one listing are never this far apart."""
_CLUSTER_LIFE = timedelta(days=15 * 365)
_FIRST_CLUSTERS = datetime(2015, 7, 1, tzinfo=UTC)
_DEADLINES = ("deleted", "deletion_timestamp")
"""They lie ahead by a grace period of any length, and having one matters more than its value."""
_NAMED = 3


def latest_among(times: Iterable[datetime | None]) -> datetime:
    """The latest time that can be true beside these, where no clock says what time it is."""
    known = [time for time in set(times) if time and EARLIEST <= time <= LATEST]
    return min(max(_median(known), _FIRST_CLUSTERS) + _CLUSTER_LIFE, LATEST) if known else LATEST


class OddValues:
    """Checks the parts of one frame. `now` is when they were read, if that is known."""

    def __init__(self, now: datetime | None) -> None:
        self._is_timed = now is not None
        self.latest = min(now, LATEST) + _CLOCK_ERROR if now else LATEST
        self._times: dict[str, datetime] = {}

    def cluster(self, cluster: ClusterState) -> ClusterState:
        times = _times_in(cluster)
        if not self._is_timed:
            self.latest = latest_among(times)
        for_events = self.latest if self._is_timed else min(self.latest, self._latest_for_events(cluster, times))
        deadlines = {pod.deleted for pod in cluster.pods.values()}
        is_usual = not times or (min(times) >= EARLIEST and max(times) <= for_events)
        if is_usual and all(EARLIEST <= time <= LATEST for time in deadlines if time):
            return cluster
        checked = (
            self._checked(item, _title(item), for_events if isinstance(item, Event) else self.latest)
            for item in cluster.objects()
        )
        return ClusterState(checked, cluster.listed)

    def part(self, value: _T, title: str) -> _T:
        """A struct, or a tuple of them."""
        checked: _T = self._checked(value, title, self.latest)
        return checked

    def log(self, records: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        times = [record.at for record in records or () if record.at]
        latest = self.latest if self.latest != LATEST else latest_among(times)
        is_usual = max(times, default=latest) <= latest
        return records if is_usual else self._checked(records, "a line of the log", latest)

    def gaps(self, cluster: ClusterState) -> tuple[Gap, ...]:
        texts = [
            f"The date {time.date()} in {title} cannot be true, so that time counts as unknown."
            for title, time in self._times.items()
        ]
        texts += _capped_amounts(cluster)
        if len(texts) > _NAMED:
            texts[_NAMED:] = [f"{len(texts) - _NAMED:,} more objects have such a date or amount."]
        return tuple(Gap(Source.CLUSTER, text) for text in texts)

    def _latest_for_events(self, cluster: ClusterState, times: set[datetime]) -> datetime:
        """Whoever writes an event sets its times, but the API server dates its creation."""
        claimed = set(_all_times(cluster.events))
        created = {time for event in cluster.events if (time := event.metadata.creation_timestamp)}
        trusted = [time for time in chain(times - claimed, created) if EARLIEST <= time <= self.latest]
        seen = [time for event in cluster.events if (time := event.last_seen) and not _begins_late(event)]
        if seen and EARLIEST <= (usual := _median(seen)) <= self.latest:
            trusted.append(usual)
        return max(trusted) + _EVENT_LEAD if trusted else LATEST

    def _checked(self, value: Any, title: str, latest: datetime) -> Any:
        if isinstance(value, datetime):
            if EARLIEST <= value <= latest:
                return value
            # Go writes year 1 for a time that was never set.
            if value.year > 1:
                self._times.setdefault(title, value)
            return None
        if isinstance(value, tuple):
            return tuple(self._checked(item, title, latest) for item in value)
        changes = {}
        for name in _timed_fields(value.__class__):
            if old := getattr(value, name):
                is_deadline = name in _DEADLINES
                new = max(EARLIEST, min(old, LATEST)) if is_deadline else self._checked(old, title, latest)
                if new != old:
                    changes[name] = new
        return replace(value, **changes) if changes else value


def without_odd_values(frame: Frame) -> Frame:
    """For a frame whose time comes from a clock."""
    odd = OddValues(frame.at)
    cluster, replies = odd.cluster(frame.cluster), odd.part(frame.replies, "an answer from AWS")
    log, karpenter_log = odd.log(frame.log), odd.log(frame.karpenter_log)
    gaps = tuple(dict.fromkeys((*frame.gaps, *odd.gaps(cluster))))
    return replace(frame, cluster=cluster, replies=replies, log=log, karpenter_log=karpenter_log, gaps=gaps)


def _median(times: list[datetime]) -> datetime:
    return sorted(times)[(len(times) - 1) // 2]


def _begins_late(event: Event) -> bool:
    created, first = event.metadata.creation_timestamp, event.first_seen
    return bool(created and first and first - created > _EVENT_LEAD)


@cache
def _timed_fields(kind: Any) -> tuple[str, ...]:
    """Found from the types, so that a field that is added later is checked too."""
    is_struct = isinstance(kind, type) and issubclass(kind, Struct)
    return tuple(field.name for field in structs.fields(kind) if _holds_time(field.type)) if is_struct else ()


def _holds_time(kind: Any) -> bool:
    return kind is datetime or any(map(_holds_time, get_args(kind))) or bool(_timed_fields(kind))


def _all_times(values: Iterable[Any]) -> Iterator[datetime]:
    """Reads one field of all the structs of a type at once, which is far quicker than walking each struct."""
    by_type: defaultdict[type, list[Any]] = defaultdict(list)
    for kind, alike in groupby(values, type):
        by_type[kind] += alike
    found: list[Iterable[datetime]] = [by_type.pop(datetime, [])]
    if tuples := by_type.pop(tuple, None):
        found.append(_all_times(chain.from_iterable(tuples)))
    for kind, parts in by_type.items():
        found += [_all_times(filter(None, map(attrgetter(name), parts))) for name in _timed_fields(kind)]
    return chain.from_iterable(found)


def _times_in(cluster: ClusterState) -> set[datetime]:
    # Pods are too many to walk.
    pods = cluster.pods.values()
    times = {pod.created for pod in pods if pod.created}
    times.update([time for pod in pods if pod.scheduled and (time := pod.scheduled.last_transition_time)])
    times.update(_all_times(chain(cluster.resources, cluster.autoscaler_pods, cluster.karpenter_pods)))
    return times


def _capped_amounts(cluster: ClusterState) -> Iterator[str]:
    """Of the nodes and the pods that have none, whose amounts a verdict may quote."""
    amounts: list[tuple[ClusterObject, dict[str, Quantity]]]
    amounts = [(node, node.status.allocatable) for node in cluster.nodes.values()]
    pods = {pod.pod_template: pod for pod in cluster.unbound_pods}
    amounts += [
        (pod, one.resources.limits | one.resources.requests)
        for template, pod in pods.items()
        for one in (*template.spec.containers, *template.spec.init_containers)
    ]
    for item, quantities in amounts:
        for name, amount in parse_resources(quantities).items():
            if amount == LARGEST:
                written, counted = shortened(str(quantities[name]), 50), describe_amount(name, amount)
                yield f"The amount {written} in {_title(item)} counts as {counted}, the most that Whyscale handles."


def _title(item: ClusterObject) -> str:
    namespace = item.pod_template.namespace if isinstance(item, Pod) else item.metadata.namespace
    return f"{kind_of(item)} {namespace}{'/' if namespace else ''}{item.name}"

"""Follows the leading autoscaler's log from one collection to the next, with no line lost unnoticed or read twice.

The cursor is the last line read. Each read starts a little before it, by the kubelet's own clock, and looks for it.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster.process import ContainerStatus
from decisions.cluster_autoscaler.log import LogRecord, read_log
from decisions.diagnosis.codes import AutoscalerKind
from decisions.diagnosis.frame import Gap, Source
from decisions.karpenter.messages import KarpenterMessage, read_karpenter_log
from decisions.sources.kubernetes.api import Api, ApiError
from decisions.sources.kubernetes.objects import GRANT, GRANT_KARPENTER
from decisions.sources.snapshot import LogCursor, LogPosition, digest

# As long as events are kept, so that the two cover the same time.
_FIRST_READ_SECONDS = 3600
_MOST_LINES = 100_000
_OVERLAP = timedelta(seconds=5)
_HANDOVER = timedelta(seconds=60)
_STARTING = timedelta(seconds=60)
_ELSEWHERE = "If your log store has those lines, give them to `whyscale explain`."

_R = TypeVar("_R", LogRecord, KarpenterMessage)


@dataclass(frozen=True)
class LogWriter(Generic[_R]):
    """One of the autoscalers."""

    kind: AutoscalerKind
    name: str
    read: Callable[[str, datetime], list[_R]]
    """Takes lines that start with the kubelet's time."""
    grant: str = GRANT

    @property
    def subject(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def gap(self, text: str, command: str | None = None) -> Gap:
        return Gap(Source.LOG, text, command, autoscaler=self.kind)


def _karpenter_records(text: str, _: datetime) -> list[KarpenterMessage]:
    return read_karpenter_log("\n".join(line.partition(" ")[2] for line in text.split("\n")))


CLUSTER_AUTOSCALER = LogWriter("cluster-autoscaler", "the autoscaler", read_log)
KARPENTER = LogWriter("karpenter", "Karpenter", _karpenter_records, GRANT_KARPENTER)


@dataclass(frozen=True)
class LogReading(Generic[_R]):
    cursor: LogCursor
    records: tuple[_R, ...] | None = None
    gaps: tuple[Gap, ...] = ()


@dataclass(slots=True)
class _Stretch:
    position: LogPosition
    lines: list[bytes] = field(default_factory=list)
    lost: str = ""
    """Why lines may be missing before these. It follows the name of their writer."""


def follow_log(
    api: Api, writer: LogWriter[_R], leader: Pod, replicas: Sequence[Pod], cursor: LogCursor, now: datetime
) -> LogReading[_R]:
    pods = {pod.uid: pod for pod in replicas}
    positions = {uid: position for uid, position in cursor.positions.items() if uid in pods}
    handed_over = cursor.positions.get(cursor.leader) if cursor.leader != leader.uid else None
    start = _time_of(handed_over.stamp.encode()) if handed_over else None
    try:
        stretches = {leader.uid: _read(api, leader, positions.get(leader.uid), start and start - _HANDOVER)}
    except ApiError as error:
        return LogReading(cursor, gaps=(_unread(writer, leader, error),))
    if handed_over:
        stretches = {cursor.leader: _last_words(api, pods.get(cursor.leader), handed_over)} | stretches
    positions |= {uid: stretch.position for uid, stretch in stretches.items() if uid in pods}
    texts = (b"\n".join(stretch.lines).decode(errors="replace") for stretch in stretches.values())
    records = [record for text in texts for record in writer.read(text, now)]
    if handed_over:
        records.sort(key=lambda record: record.at or now)
    gaps = tuple(writer.gap(writer.subject + stretch.lost) for stretch in stretches.values() if stretch.lost)
    return LogReading(LogCursor(leader=leader.uid, positions=positions), tuple(records), gaps)


def _last_words(api: Api, former: Pod | None, position: LogPosition) -> _Stretch:
    lost = f"'s leader changed, and the former leader's log{_after(position)} is gone. {_ELSEWHERE}"
    try:
        return _read(api, former, position, None) if former else _Stretch(position, lost=lost)
    except ApiError:
        return _Stretch(position, lost=lost)


def _read(api: Api, pod: Pod, position: LogPosition | None, start: datetime | None) -> _Stretch:
    status = pod.process.status if pod.process else None
    restarts = status.restart_count if status else 0
    known = position or LogPosition(restarts=max(restarts - 1, 0))
    last = _time_of(known.stamp.encode())
    since = last - _OVERLAP if last else start
    read = _fetch(api, pod, since)
    lines, lost = _following(read, known), ""
    if lines is None:
        # The pod's status may be older than the restart, so its count alone cannot tell a restart from a rotation.
        earlier = _fetch_previous(api, pod, since) if known.digest or restarts != known.restarts else []
        tail = _following(earlier, known)
        if tail is None:
            lost = _lost(known, restarts) if known.digest or restarts > known.restarts + 1 else ""
            tail = _later_than(earlier, last)
        elif restarts != known.restarts and not _is_from_the_start(read, status):
            lost = _lost(known, restarts)
        # While a container waits to start again, both answers are its log.
        lines = (tail if earlier[:1] != read[:1] else []) + (read if known.digest else _later_than(read, last))
        read = read or earlier
    if not lines:
        return _Stretch(replace(known, restarts=restarts, digest="" if lost else known.digest), [], lost)
    final = next((line for line in reversed(read) if _time_of(line)), read[-1])
    stamp = final.partition(b" ")[0].decode(errors="replace")
    return _Stretch(
        LogPosition(stamp=stamp, digest=digest(final), repeats=read.count(final), restarts=restarts), lines, lost
    )


def _is_from_the_start(lines: list[bytes], status: ContainerStatus | None) -> bool:
    """The autoscaler writes as soon as it starts, so a late first line means that the file was rotated since."""
    started = status.state.running.started_at if status and status.state.running else None
    first = _time_of(lines[0]) if lines else None
    return started is None or first is None or first - started < _STARTING


def _following(lines: list[bytes], position: LogPosition) -> list[bytes] | None:
    """None when the cursor's line is not among them."""
    stamp, left = position.stamp.encode(), position.repeats
    for place, line in enumerate(lines if position.digest else ()):
        if line.startswith(stamp) and digest(line) == position.digest and not (left := left - 1):
            return lines[place + 1 :]
    return None


def _later_than(lines: list[bytes], last: datetime | None) -> list[bytes]:
    return [line for line in lines if (_time_of(line) or last) > last] if last else lines


def _fetch(api: Api, pod: Pod, since: datetime | None, previous: bool = False) -> list[bytes]:
    query: dict[str, str | int] = {"timestamps": "true", "tailLines": _MOST_LINES}
    if pod.process and pod.process.name:
        query["container"] = pod.process.name
    if since:
        query["sinceTime"] = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    else:
        query["sinceSeconds"] = _FIRST_READ_SECONDS
    if previous:
        query["previous"] = "true"
    body = api.get(f"/api/v1/namespaces/{quote(pod.namespace, '')}/pods/{quote(pod.name, '')}/log", query)
    if body and _time_of(body) is None:
        # A kubelet that cannot open the file says so in place of the log, with status 200.
        raise ApiError(400, " ".join(body[:200].decode(errors="replace").split()))
    # A line with no end is still being written.
    return body.split(b"\n")[:-1]


def _fetch_previous(api: Api, pod: Pod, since: datetime | None) -> list[bytes]:
    try:
        return _fetch(api, pod, since, previous=True)
    except ApiError as error:
        if error.status != 400:  # There is none.
            raise
        return []


def _time_of(line: bytes) -> datetime | None:
    try:
        time = datetime.fromisoformat(line[:40].partition(b" ")[0].decode())
    except ValueError:
        return None
    return time if time.tzinfo and time.year > 1 else None


def _after(position: LogPosition) -> str:
    last = _time_of(position.stamp.encode())
    return f" after {last.astimezone(UTC):%H:%M:%S} UTC" if last else ""


def _lost(position: LogPosition, restarts: int) -> str:
    times = restarts - position.restarts
    if times > 0:
        restarted = f" restarted {'once' if times == 1 else f'{times} times'}"
        return f"{restarted}, and some of its log{_after(position)} is gone. {_ELSEWHERE}"
    return (
        f"'s log was rotated, so lines{_after(position)} may be missing. "
        "If this is frequent, collect more often or raise the kubelet's containerLogMaxSize."
    )


def _unread(writer: LogWriter[_R], pod: Pod, error: ApiError) -> Gap:
    if error.status == 403:
        text = f"No permission to read {writer.name}'s log. Grant get on pods/log in {pod.namespace}, {writer.grant}."
        return writer.gap(text)
    command = shlex.join(("kubectl", "-n", pod.namespace, "logs", pod.name))
    return writer.gap(f"{writer.subject}'s log could not be read ({error})", command)

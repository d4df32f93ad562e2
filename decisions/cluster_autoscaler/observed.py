"""What the autoscaler reported in its log, events, status and metrics, with look-ups."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node
from decisions.cluster.state import ClusterState
from decisions.cluster.times import BEGINNING, newest
from decisions.cluster_autoscaler.flags import Flags, FlagValues, parse_logged
from decisions.cluster_autoscaler.installation import Installation, find_installation
from decisions.cluster_autoscaler.log import LogRecord
from decisions.cluster_autoscaler.messages.history import MessageHistory, merged, worth_keeping
from decisions.cluster_autoscaler.messages.parse import from_events, from_log
from decisions.cluster_autoscaler.messages.types import Kind, Message, short_name
from decisions.cluster_autoscaler.metrics import Metrics, read_metrics
from decisions.cluster_autoscaler.status import GroupStatus, Status, find_status
from decisions.cluster_autoscaler.versions import (
    NEWEST,
    Behaviour,
    Version,
    behaviour_of,
    nearest_modelled,
    parse_version,
)
from decisions.providers import identify
from decisions.providers.base import Provider

__all__ = ["DECISIONS", "MessageHistory", "ObservedAutoscaler", "kubelet_version", "observe"]

DECISIONS = (
    *(Kind.FILTERING, Kind.FILTERED, Kind.NO_PENDING, Kind.UNSCHEDULABLE, Kind.TOO_NEW, Kind.NO_OPTIONS, Kind.PLAN),
    *(Kind.MAX_NODES_TOTAL, Kind.SETTING_SIZE, Kind.SKIPPED, Kind.REFUSED, Kind.TRIGGERED, Kind.NOT_TRIGGERED),
    *(Kind.SCALE_DOWN_PHASE, Kind.COOLDOWN, Kind.NO_COOLDOWN, Kind.REMOVING),
)
"""Said only by a loop that got past its checks."""

_LEVELS = {
    4: (Kind.LOOP, Kind.FILTERING, Kind.FILTERED, Kind.UPCOMING, Kind.NONE_FIT, Kind.UTILIZATION, Kind.NO_COOLDOWN),
    2: (Kind.FLAG, Kind.REFUSED, Kind.SIMULATING, Kind.BLOCKED_BY_POD),
    1: (Kind.NO_PENDING, Kind.UNSCHEDULABLE, Kind.NO_OPTIONS, Kind.PLAN, Kind.VERSION),
}
_LONGEST_LOOK_BACK = 5000
_AWS_LINES = (Kind.PLACEHOLDERS, Kind.DISCOVERY_TAGS, Kind.DISCOVERED, Kind.MULTI_ZONE, Kind.GROUP_REGISTERED)
_OF_A_START = (Kind.VERSION, Kind.FLAG)
_MOST_HINTS = 500
_LEFT_OVER_AFTER = timedelta(hours=1)


class ObservedAutoscaler(Struct, frozen=True, dict=True):
    """Look-ups give messages oldest first, each repeated one once. They reach back into earlier frames, so mind
    their times: a refusal is remembered for minutes, and a failure for hours."""

    version: Version | None
    """The autoscaler's own, or what the user says it is. Never assumed."""
    behaviour: Behaviour
    version_note: str | None
    """Set when `behaviour` is of an assumed version, or of the nearest that is modelled."""
    flags: Flags
    installation: Installation
    status: Status | None
    metrics: Metrics | None
    history: MessageHistory
    """To pass to the next `observe`."""
    messages: list[Message]
    fresh: list[Message]
    """All those of this frame's log, repeats included, in the log's order."""
    log: Sequence[LogRecord] | None
    now: datetime | None
    """The frame's time by the autoscaler's clock, as far as that is known."""
    nodes: Collection[Node]
    cloud_provider: str | None
    """The provider whose replies were read."""

    @cached_property
    def provider(self) -> Provider:
        """The platform. Its `hiding_service` is `installation.platform`, unless --cloud-provider names another."""
        texts = [message.text for message in self.messages[-_MOST_HINTS:]]
        texts += [f"{status.error_code} {status.error_message}" for status in self._statuses.values()]
        named = self.flags.text("cloud-provider") or self.installation.platform
        implied = "aws" if self.latest(*_AWS_LINES) else self.cloud_provider
        return identify(named, self.named_groups, self.nodes, texts, self.installation.region, implied=implied)

    @property
    def saw_log(self) -> bool:
        return self.log is not None

    @property
    def verbosity(self) -> int | None:
        """The `--v` flag, or without it the level that the log's lines show."""
        shown = self.history.verbosity
        return max(self.flags.integer("v"), shown or 0) if self.flags.known else shown

    @cached_property
    def last_loop(self) -> datetime | None:
        message = self.latest(Kind.LOOP, Kind.CLUSTER_UNHEALTHY, *DECISIONS)
        written = self.status.at if self.status and not self.status.initializing else None
        return newest(
            message.at if message else None, written, self.metrics.last_activity("main") if self.metrics else None
        )

    @cached_property
    def managed_groups(self) -> frozenset[str] | None:
        """All the groups that it manages. None when no full list was seen: see `named_groups`."""
        if self.status and self.status.whole:
            return frozenset(self.status.groups)
        if listing := self.latest(Kind.DISCOVERED):
            return frozenset(listing.groups)
        explicit = self.flags.named_bounds("nodes")
        return frozenset(explicit) if explicit and not self.flags.values("node-group-auto-discovery") else None

    @cached_property
    def named_groups(self) -> frozenset[str]:
        """Groups that it is known to manage. There may be more."""
        if self.managed_groups is not None:
            return self.managed_groups
        names = {*(self.status.groups if self.status else ()), *self.flags.named_bounds("nodes")}
        for message in self.messages:
            if message.kind is Kind.GROUP_UNREGISTERED:
                names.discard(message.group or "")
            else:
                names.update(_groups_in(message))
        return frozenset(names)

    def of_kind(self, *kinds: Kind) -> list[Message]:
        return [self.messages[place] for place in sorted(p for kind in kinds for p in self._places.get(kind, ()))]

    @property
    def is_seen(self) -> bool:
        """A move to Karpenter leaves a Deployment with no replicas, a status and a lease behind. They do not count."""
        controller, said = self.installation.controller, self.latest(Kind.TRIGGERED, Kind.NOT_TRIGGERED)
        if self.installation.pods or (controller and controller.spec.replicas != 0):
            return True
        times = [one.at for one in (self.status, said) if one]
        is_current = any(not (at and self.now) or self.now - at < _LEFT_OVER_AFTER for at in times)
        return controller is None and (self.saw_log or is_current)

    def latest(self, *kinds: Kind) -> Message | None:
        places = [self._places[kind][-1] for kind in kinds if kind in self._places]
        return self.messages[max(places)] if places else None

    def about_pod(self, namespace: str | None, name: str, *kinds: Kind) -> list[Message]:
        """With those that name the pod but no namespace. No kinds means all, here and below."""
        found = _only(self._by_pod.get(name, []), kinds)
        return [message for message in found if namespace is None or message.namespace in (None, namespace)]

    def about_group(self, name: str, *kinds: Kind) -> list[Message]:
        """With the plans and lists that name it."""
        key = short_name(name), kinds
        if key not in self._about_groups:
            self._about_groups[key] = _only(self._by_group.get(key[0], []), kinds)
        return self._about_groups[key]

    @cached_property
    def _about_groups(self) -> dict[tuple[str, tuple[Kind, ...]], list[Message]]:
        """Every pending workload asks the same of every group."""
        return {}

    def about_node(self, name: str, *kinds: Kind) -> list[Message]:
        return _only(self._by_node.get(name, []), kinds)

    def group_status(self, name: str) -> GroupStatus | None:
        """A pasted section without a name is taken to be of the only group that the text names."""
        if self.status and self.status.unnamed and (not name or self.named_groups == {name}):
            return self.status.unnamed
        return self._statuses.get(short_name(name))

    def log_around(self, pods: Iterable[str], context: int = 3, most: int = 40) -> list[tuple[LogRecord, bool]]:
        """The last records of this frame that name any of these pods (True), with their neighbours (False)."""
        log = self.log or ()
        about = {place for name in pods for place in self._log_places.get(name, ())}
        shown: set[int] = set()
        for place in sorted(about, reverse=True):
            if len(shown) >= most:
                break
            shown.update(range(max(place - context, 0), min(place + context + 1, len(log))))
        return [(log[place], place in about) for place in sorted(shown)[-most:]]

    @cached_property
    def _log_places(self) -> dict[str, list[int]]:
        pods = {message.text: message.pod for message in self.fresh if message.pod and message.source == "log"}
        log = self.log or ()
        places: dict[str, list[int]] = {}
        for place in range(max(len(log) - _LONGEST_LOOK_BACK, 0), len(log)):
            message = log[place].message.lstrip()
            echoed = message.partition(' Name:"')[2].partition('"')[0] if message.startswith("Event(") else None
            if pod := echoed or pods.get(message):
                places.setdefault(pod, []).append(place)
        return places

    @cached_property
    def _statuses(self) -> dict[str, GroupStatus]:
        return {short_name(name): group for name, group in self.status.groups.items()} if self.status else {}

    @cached_property
    def _places(self) -> dict[Kind, list[int]]:
        places: dict[Kind, list[int]] = {}
        for place, message in enumerate(self.messages):
            places.setdefault(message.kind, []).append(place)
        return places

    @cached_property
    def _by_pod(self) -> dict[str, list[Message]]:
        return self._index(lambda message: (message.pod,) if message.pod else ())

    @cached_property
    def _by_node(self) -> dict[str, list[Message]]:
        return self._index(lambda message: (message.node,) if message.node else ())

    @cached_property
    def _by_group(self) -> dict[str, list[Message]]:
        return self._index(lambda message: set(map(short_name, _groups_in(message))))

    def _index(self, keys: Callable[[Message], Iterable[str]]) -> dict[str, list[Message]]:
        index: dict[str, list[Message]] = {}
        for message in self.messages:
            for key in keys(message):
                index.setdefault(key, []).append(message)
        return index


def observe(
    cluster: ClusterState,
    log: Sequence[LogRecord] | None,
    metrics: str | None,
    now: datetime | None,
    previous: MessageHistory,
    version: str | None = None,
    server_version: str | None = None,
    cloud_provider: str | None = None,
) -> ObservedAutoscaler:
    """`version` is the autoscaler's version as the user gave it."""
    installation = find_installation(cluster)
    fresh = from_log(log or ())
    events = sorted(from_events(cluster.events), key=lambda message: message.at or BEGINNING)
    # Only a lease is renewed often enough to compare clocks by.
    clock = previous.clock.advanced(now, installation.lease.spec.renew_time if installation.lease else None)
    now = clock.theirs(now)
    messages = merged(previous.messages, [*fresh, *events], now)
    history = replace(_process_facts(previous, fresh), messages=worth_keeping(messages, now), clock=clock)
    own = _stated_version(version) or installation.version or parse_version(history.version or "")
    behaviour, note = _behaviour(own, parse_version(server_version or "") or kubelet_version(cluster))
    flags = _flags(installation.flags, history.flags, behaviour.version)
    return ObservedAutoscaler(
        version=own,
        behaviour=behaviour,
        version_note=note,
        flags=flags,
        installation=installation,
        status=find_status(cluster, flags.text("namespace") if flags.known else None),
        metrics=read_metrics(metrics) if metrics else None,
        history=history,
        messages=messages,
        fresh=fresh,
        log=log,
        now=now,
        nodes=cluster.nodes.values(),
        cloud_provider=cloud_provider,
    )


def kubelet_version(cluster: ClusterState) -> Version | None:
    """The newest, since no kubelet may be newer than the server."""
    texts = {node.status.node_info.kubelet_version for node in cluster.nodes.values()}
    return max(filter(None, map(parse_version, texts)), default=None)


def _only(messages: list[Message], kinds: tuple[Kind, ...]) -> list[Message]:
    return [message for message in messages if message.kind in kinds] if kinds else messages


def _groups_in(message: Message) -> list[str]:
    if not (message.groups or message.plan):
        return [message.group] if message.group else []
    listed = () if message.kind in (Kind.DISCOVERY_TAGS, Kind.LONG_UNREGISTERED) else message.groups
    return [*([message.group] if message.group else ()), *listed, *(step.group for step in message.plan)]


def _process_facts(previous: MessageHistory, fresh: list[Message]) -> MessageHistory:
    of_start = [message for message in fresh if message.kind in _OF_A_START]
    started = next((message for message in reversed(of_start) if message.kind is Kind.VERSION), None)
    if started:
        previous = MessageHistory(version=started.detail, flags=previous.flags if previous.version is None else {})
    kinds = {message.kind for message in fresh if message.source == "log"}
    shown = next((level for level, telling in _LEVELS.items() if not kinds.isdisjoint(telling)), 0)
    logged = parse_logged((one.code or "", one.detail or "") for one in of_start if one.kind is Kind.FLAG)
    return MessageHistory(
        flags=previous.flags | logged,
        version=previous.version,
        verbosity=max(shown, previous.verbosity or 0) or None,
    )


def _stated_version(text: str | None) -> Version | None:
    version = parse_version(text or "")
    if text and version is None:
        raise InputError(f"{text!r} is not an autoscaler version: give one such as 1.30 or 1.30.5")
    return version


def _behaviour(own: Version | None, cluster: Version | None) -> tuple[Behaviour, str | None]:
    if own:
        nearest = nearest_modelled(own)
        note = f"Autoscaler {own} is not modelled, so the re-run follows {nearest}, the nearest that is."
        return behaviour_of(own), None if nearest == own else note
    assumed = nearest_modelled(cluster._replace(patch=NEWEST.patch) if cluster else NEWEST)
    basis = "the nearest to the cluster's version" if cluster else "the newest that is modelled"
    return behaviour_of(assumed), f"The autoscaler's version is unknown, so the re-run follows {assumed}, {basis}."


def _flags(started_with: Flags, logged: FlagValues, version: Version) -> Flags:
    if not started_with.known:
        return Flags(logged or None, version, started_with.platform_defaults)
    # Only the log shows what a variable in an argument stood for.
    resolved = {name: logged[name] for name in logged if any("$" in value for value in started_with.values(name))}
    return Flags(started_with.given | resolved, version)

"""Refreshes every kind at once, and says what could not be read."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
from msgspec import Struct

from decisions.cluster.nodes import Node
from decisions.diagnosis.frame import Gap, Source
from decisions.sources.kubernetes.api import Api, ApiError
from decisions.sources.kubernetes.kinds import KARPENTER_KINDS, KINDS, MACHINE_KINDS, ResourceKind
from decisions.sources.kubernetes.mirror import Page, Placed, is_before, refresh
from decisions.sources.kubernetes.usage import Usage
from decisions.sources.table import Table

_ESSENTIAL = ("Pod", "Node")
_MOST_CHURNING_WATCHED = 20
GRANT = "as deploy/rbac.yaml does"
GRANT_KARPENTER = "as deploy/rbac.yaml does in kube-system, and the chart in karpenter.namespace"


class _Version(Struct, rename="camel"):
    git_version: str


@dataclass(frozen=True, slots=True)
class Identity:
    """Each part is empty when we may not read it."""

    server_version: str
    uid: str
    head: str
    """The cluster's newest resourceVersion."""

    def is_behind(self, versions: Mapping[str, str]) -> bool:
        """True after etcd was restored. A watch from a version in the future would stay silent for ever."""
        # Events are often kept in an etcd of their own.
        return any(is_before(self.head, version) for kind, version in versions.items() if kind != "Event")


@dataclass
class Objects:
    tables: dict[str, Table]
    versions: dict[str, str]
    failures: dict[str, ApiError] = field(default_factory=dict)
    kinds: tuple[ResourceKind, ...] = ()
    """Those that were asked for, now or when they were last found absent."""

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.tables)

    @property
    def absent(self) -> dict[str, int]:
        """The optional kinds that the API server lacks or refuses, with its status."""
        errors = ((kind, self.failures.get(kind.name)) for kind in self.kinds if kind.optional)
        return {kind.name: error.status or 0 for kind, error in errors if error and error.is_lasting}

    @property
    def listed(self) -> frozenset[str]:
        return frozenset(kind.name for kind in self.kinds if kind.name not in self.failures)

    @property
    def seen(self) -> set[Source]:
        """The lack of a lesser kind is a gap, not a blind spell: pods that are stuck must still raise alerts."""
        cluster = set() if self.failures.keys() & _ESSENTIAL else {Source.CLUSTER}
        return cluster if "Event" in self.failures else cluster | {Source.EVENTS}

    def gaps(self) -> list[Gap]:
        gaps = []
        for kind in self.kinds:
            if (error := self.failures.get(kind.name)) and self._is_missed(kind, error):
                gaps.append(unread_gap(kind, error))
            elif malformed := self.tables[kind.name].malformed:
                gaps.append(malformed_gap(kind, malformed))
        return gaps

    def _is_missed(self, kind: ResourceKind, error: ApiError) -> bool:
        # The API server checks permission first, so a 403 does not show that the cluster has the kind.
        if not kind.optional:
            return True
        if kind.for_forecasts:
            return error.status != 404 and (kind.is_used(self.usage) or bool(self.tables[kind.name].objects))
        if not error.is_lasting:
            # A cluster without Karpenter must not get a gap about it from a passing fault.
            return kind not in KARPENTER_KINDS or kind.is_used(self.usage) or bool(self.tables[kind.name].objects)
        return (error.status == 403 or bool(kind.if_absent)) and kind.is_used(self.usage)


def identify(api: Api) -> Identity:
    """Also finds a dead cluster with one request, not one for each kind."""
    server_version = uid = head = ""
    try:
        page = api.get_as(Page, "/api/v1/namespaces", {"fieldSelector": "metadata.name=kube-system"})
        head = page.metadata.resource_version
        uid = msgspec.json.decode(page.items[0], type=Placed).metadata.uid if page.items else ""
    except msgspec.MsgspecError:
        pass
    except ApiError as error:
        if not error.is_lasting:
            raise api.unreadable(error) from error
    try:
        server_version = api.get_as(_Version, "/version").git_version
    except ApiError as error:
        if not error.is_lasting:
            raise api.unreadable(error) from error
    return Identity(server_version, uid, head)


def read_objects(
    api: Api,
    tables: Mapping[str, Table],
    versions: Mapping[str, str],
    head: str,
    absent: Mapping[str, int],
    polls: bool,
) -> Objects:
    """A kind in `absent`, which an earlier `Objects` gave, is asked for only if the cluster now shows its use.

    A watch on many objects that churn would bring all of them each time. They are listed, and only when `polls`.
    """
    polled = {
        kind.name
        for kind in KINDS
        if kind.churns
        and kind.name in versions
        and len(tables.get(kind.name, Table()).objects) > _MOST_CHURNING_WATCHED
    }
    objects = Objects({}, {name: version for name, version in versions.items() if not (polls and name in polled)})
    unasked = absent.keys() | (set() if polls else polled)
    skipped: list[ResourceKind] = []

    def add(kinds: tuple[ResourceKind, ...]) -> None:
        objects.kinds += kinds
        objects.tables |= {kind.name: tables.get(kind.name) or Table() for kind in kinds}
        objects.failures |= {kind.name: ApiError(absent[kind.name], "") for kind in kinds if kind.name in absent}
        skipped.extend(kind for kind in kinds if kind.name in absent and not kind.for_forecasts)
        _read_kinds(api, [kind for kind in kinds if kind.name not in unasked], objects, head)

    add((*KINDS, *KARPENTER_KINDS))
    failed = [objects.failures[name] for name in _ESSENTIAL if name in objects.failures]
    for failure in failed:
        if len(failed) == len(_ESSENTIAL) or not failure.is_lasting:
            raise api.unreadable(failure)
    for annotation, kinds in MACHINE_KINDS.items():
        if any(annotation in node.metadata.annotations for node in objects.usage.all(Node)):
            add(kinds)
            break
    # NodePools, once read, show the use of a kind of node class.
    while used := [kind for kind in skipped if kind.is_used(objects.usage)]:
        skipped = [kind for kind in skipped if kind not in used]
        _read_kinds(api, used, objects, head)
    # A version without its table would resume a watch that has missed the listing.
    objects.versions = {name: version for name, version in objects.versions.items() if name in objects.tables}
    return objects


def _read_kinds(api: Api, kinds: list[ResourceKind], objects: Objects, head: str) -> None:
    pool = ThreadPoolExecutor(len(kinds) or 1)
    try:
        jobs = {
            kind.name: pool.submit(
                _refresh_served,
                api,
                kind,
                objects.tables[kind.name],
                objects.versions.get(kind.name),
                "" if kind.name == "Event" else head,
            )
            for kind in kinds
        }
        for name, job in jobs.items():
            try:
                objects.tables[name], objects.versions[name] = job.result()
                objects.failures.pop(name, None)
            except ApiError as error:
                objects.failures[name] = error
                # Its objects went with its definition.
                if error.status == 404 and (name in objects.versions or objects.tables[name].objects):
                    objects.versions.pop(name, None)
                    objects.tables[name] = Table()
    finally:
        pool.shutdown(wait=False)


def _refresh_served(api: Api, kind: ResourceKind, table: Table, version: str | None, head: str) -> tuple[Table, str]:
    """Reads the kind at the first of its API versions that the server has."""
    while True:
        try:
            return refresh(api, kind, table, version, head)
        except ApiError as error:
            if error.status != 404 or len(kind.versions) == 1:
                raise
            kind = replace(kind, versions=kind.versions[1:])


def unread_gap(kind: ResourceKind, error: ApiError) -> Gap:
    return Gap(_source_of(kind), _unread(kind, error), for_forecasts=kind.for_forecasts)


def malformed_gap(kind: ResourceKind, malformed: Mapping[str, str]) -> Gap:
    return Gap(_source_of(kind), _left_out(kind, malformed), for_forecasts=kind.for_forecasts)


def _source_of(kind: ResourceKind) -> Source:
    return Source.EVENTS if kind.name == "Event" else Source.CLUSTER


def _unread(kind: ResourceKind, error: ApiError) -> str:
    unknown = f"Unknown without them: {kind.needed_for}."
    if error.status == 403:
        return f"No permission to read {kind.resource}. {unknown} Grant list and watch on {kind.qualified}, {GRANT}."
    if error.status == 404:
        advice = kind.if_absent or "Kubernetes 1.21 and later have them."
        return f"The API server has no {kind.qualified} at v1. {unknown} {advice}"
    return f"The {kind.resource} could not be read ({error}). {unknown} The next collection tries again."


def _left_out(kind: ResourceKind, malformed: Mapping[str, str]) -> str:
    key = min(malformed)
    count = f"1 {kind.name} is" if len(malformed) == 1 else f"{len(malformed)} {kind.resource} are"
    return f"{count} left out ({malformed[key]}). Correct or delete it; if it is valid, report this as a fault."

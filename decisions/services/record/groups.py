"""Gives each group a lasting id, and records its size."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from decisions.diagnosis.analysis import Group, Workload
from decisions.diagnosis.frame import Source
from decisions.diagnosis.pool_use import ResourceUse, pool_use
from decisions.models import Change, GroupSize, NodeGroup, PendingByGroup
from decisions.models.text import to_json
from decisions.providers.names import display_name
from decisions.services.record.context import note_change
from decisions.services.record.peaks import GROUP_PEAKS, record_peaks
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable, Row, as_name, fields_of, fit, overwrite

_FIGURES = ("target", "ready", "registered", "upcoming", "min", "max", "backoff", "healthy", "blocked")
_SIZES = IntervalTable(GroupSize, key=("group_id",), exact=(*_FIGURES, "pending", "limits", "usage"))
_BUSY_SIZES = replace(
    _SIZES,
    exact=(*(name for name in _SIZES.exact if name != "pending"), "lasting_pending"),
    drifting=("pending",),
    settle=timedelta(hours=1),
    settles_imports=True,
)
_PENDING = IntervalTable(PendingByGroup, key=(), drifting=("pods",), settle=timedelta(hours=6), settles_imports=True)
_UNKNOWN = dict.fromkeys(_SIZES.exact)
_KNOW_GROUPS = {Source.CLUSTER, Source.STATUS, Source.CLOUD}


class GroupIds:
    """Finds a group by its name, or by an alias that no other group has."""

    def __init__(self, recording: Recording, rows: Sequence[Row]) -> None:
        self._moment = recording
        uses = Counter(alias for row in rows for alias in row["aliases"])
        self._ids: dict[str, int] = {alias: row["id"] for row in rows for alias in row["aliases"] if uses[alias] == 1}
        self._ids.update((row["name"], row["id"]) for row in rows)

    def find(self, name: str | None) -> int | None:
        return self._ids.get(as_name(name)) if name else None

    def find_or_add(self, name: str) -> int:
        """An event may name a group that is no longer there."""
        name = as_name(name)
        if name not in self._ids:
            groups = self._moment.cluster.groups
            self._ids[name] = groups.create(name=name, gone_at=self._moment.at, detail=to_json(Group(name=name))).pk
        return self._ids[name]


def record_groups(recording: Recording, groups: Sequence[Group], shared: Sequence[Workload] | None) -> GroupIds:
    """`shared` are the workloads that share decisions, or None on a cluster with few runs."""
    stored: dict[str, Row] = {row["name"]: dict(row) for row in recording.cluster.groups.values()}
    by_name = {as_name(group.name): group for group in groups}
    former = _former_names(by_name, stored)
    rows, changed, sizes = [], [], []
    for name, group in by_name.items():
        old = stored.pop(former.get(name, name), None)
        row = _describe(recording, group, old)
        if old is None:
            row["id"] = NodeGroup.objects.create(**row).pk
        elif row != old:
            changed.append(row)
        rows.append(row)
        pending = group.pending_pods if recording.listed("Pod") else None
        sizes.append(fields_of(group, *_FIGURES) | _resources(group) | {"group_id": row["id"], "pending": pending})
    for old in stored.values():
        if old["gone_at"] is None and recording.sources.issuperset(old["sources"]):
            changed.append(old | {"gone_at": recording.at})
        elif old["gone_at"] is None:
            sizes.append(_UNKNOWN | {"group_id": old["id"]})
    overwrite(NodeGroup, changed)
    names = {row["id"]: row["name"] for row in rows}
    for before, size in _write_sizes(recording, sizes, names, shared):
        if before is not None and size["max"] is not None:
            _note_limits(recording, names[size["group_id"]], before, size)
        if before is not None and size["limits"] is not None:
            _note_pool_limits(recording, names[size["group_id"]], before, size)
    record_peaks(recording, GROUP_PEAKS, (size | {"trouble": 1 if _is_troubled(size) else 0} for size in sizes))
    return GroupIds(recording, [*rows, *stored.values()])


def _resources(group: Group) -> Row:
    if group.kind != "NodePool":
        return {"limits": None, "usage": None}
    uses = pool_use(group.limits, group.usage)
    return {"limits": group.limits, "usage": {use.resource: use.used for use in uses if use.used is not None}}


def _write_sizes(
    recording: Recording, sizes: list[Row], names: dict[int, str], shared: Sequence[Workload] | None
) -> list[tuple[Row | None, Row]]:
    """Short runs change `pending` with most collections, which must not cost a row for each group that they fit."""
    stored, plain = _SIZES.open_rows(recording), {"lasting_pending": None, "peak_pending": None}
    if shared is None:
        _PENDING.write(recording, [])
        table = replace(_SIZES, exact=(*_SIZES.exact, *plain))
        return table.write(recording, (size | plain for size in sizes), stored=stored).opened
    _PENDING.write(recording, [{"pods": {str(size["group_id"]): size["pending"] for size in sizes if size["pending"]}}])
    short = Counter(as_name(group.name) for run in shared for group in run.groups if group.fits for _ in run.pods)
    rows = []
    for size in sizes:
        row, pending, old = size | plain, size["pending"], stored.get((size["group_id"],))
        if pending is not None:
            row["lasting_pending"] = max(0, pending - short[names[size["group_id"]]])
            goes_on = old is not None and not _BUSY_SIZES.is_new(recording, old, fit(GroupSize, row))
            row["peak_pending"] = max(pending, old["peak_pending"]) if old and goes_on else pending
        rows.append(row)
    return _BUSY_SIZES.write(recording, rows, stored=stored).opened


def _is_troubled(size: Row) -> bool:
    return bool(size["backoff"]) or size["healthy"] is False


def _describe(recording: Recording, group: Group, old: Row | None) -> Row:
    known = fields_of(group, "zones", "instance_type", "managed")
    aliases = {as_name(alias) for alias in group.aliases}
    if old is not None:
        known = {name: old[name] if value in (None, ()) else value for name, value in known.items()}
        aliases.update(old["aliases"], [old["name"]])
    row = known | {
        "cluster_id": recording.cluster.pk,
        "name": group.name,
        "kind": group.kind,
        "display_name": group.display_name,
        "aliases": sorted(aliases - {as_name(group.name)}),
        "gone_at": None,
        "sources": sorted(recording.sources & _KNOW_GROUPS),
        "detail": to_json(group),
    }
    return (old or {}) | fit(NodeGroup, row)


def _former_names(groups: dict[str, Group], stored: dict[str, Row]) -> dict[str, str]:
    """Pairs a new name with a vanished one when one is the other's alias, and no other pairing is possible."""
    vanished = stored.keys() - groups.keys()
    by_alias = defaultdict(set)
    for name in vanished:
        for alias in stored[name]["aliases"]:
            by_alias[alias].add(name)
    candidates = {
        name: by_alias[name] | vanished.intersection(map(as_name, group.aliases))
        for name, group in groups.items()
        if name not in stored
    }
    claims = Counter(old for olds in candidates.values() for old in olds)
    return {name: old for name, olds in candidates.items() if len(olds) == 1 for old in olds if claims[old] == 1}


def _note_limits(recording: Recording, name: str, before: Row, size: Row) -> None:
    if before["max"] is None:
        earlier = GroupSize.objects.filter(group_id=size["group_id"], end__isnull=False, max__isnull=False)
        before = dict(earlier.order_by("-until").values("min", "max").first() or before)
    moved = [end for end in ("min", "max") if None not in (before[end], size[end]) and before[end] != size[end]]
    if moved:
        old, new = (", ".join(f"{end} {row[end]}" for end in moved) for row in (before, size))
        summary = f"The limits of {display_name(name)} changed from {old} to {new}."
        note_change(recording, Change.Kind.LIMITS, name, old, new, summary, group_id=size["group_id"])


def _note_pool_limits(recording: Recording, name: str, before: Row, size: Row) -> None:
    known, limits = before["limits"], size["limits"]
    if known is None:
        earlier = GroupSize.objects.filter(group_id=size["group_id"], end__isnull=False, limits__isnull=False)
        known = earlier.order_by("-until").values_list("limits", flat=True).first()
    if known is not None and known != limits:
        moved = sorted(key for key in known.keys() | limits.keys() if known.get(key) != limits.get(key))
        old, new = (", ".join(_limit(key, side.get(key)) for key in moved) for side in (known, limits))
        summary = f"The limits of {name} changed from {old} to {new}."
        note_change(recording, Change.Kind.LIMITS, name, old, new, summary, group_id=size["group_id"])


def _limit(resource: str, amount: int | None) -> str:
    use = ResourceUse(resource, None, amount)
    return f"{use.title} {'unlimited' if amount is None else use.in_words(amount)}"

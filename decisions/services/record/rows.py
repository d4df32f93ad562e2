"""Writes rows on change. Rows are plain dicts here, since most are read only to be found unchanged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeVar

from django.db import models

from decisions.models.base import Interval, Revised
from decisions.models.revisions import with_revision
from decisions.models.text import NAME_LENGTH, storable
from decisions.services.record.recording import Recording

Row = dict[str, Any]
Key = tuple[Any, ...]
_Item = TypeVar("_Item")
_LARGEST = 2**63 - 1
_NARROW = {"SmallIntegerField": 2**15 - 1, "IntegerField": 2**31 - 1, "PositiveIntegerField": 2**31 - 1}
_BATCH = 500


def batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


def fields_of(item: object, *names: str) -> Row:
    return {name: getattr(item, name) for name in names}


def as_name(text: str) -> str:
    return storable(text, NAME_LENGTH)


def fit(model: type[models.Model], row: Row) -> Row:
    """The row as the database will hold it."""
    limits = _limits(model)
    return {name: _fit(value, limits.get(name)) for name, value in row.items()}


@cache
def _limits(model: type[models.Model]) -> dict[str, int | None]:
    """The longest text, or the largest number where PostgreSQL's column has fewer than 64 bits."""
    return {one.name: one.max_length or _NARROW.get(one.get_internal_type()) for one in model._meta.fields}


def _fit(value: Any, limit: int | None = None) -> Any:
    if isinstance(value, str):
        return storable(value, limit)
    if type(value) is int:
        return max(-(limit or _LARGEST), min(value, limit or _LARGEST))
    if isinstance(value, dict):
        return {storable(key): _fit(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_fit(item) for item in value]
    return value


def overwrite(model: type[models.Model], rows: Sequence[Row]) -> None:
    """Saves whole rows by id. As an upsert it is many times faster than `bulk_update`."""
    if rows:
        model._default_manager.bulk_create(
            [model(**row) for row in rows],
            batch_size=_BATCH,
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=[name for name in rows[0] if name != "id"],
        )


def revision(model: type[models.Model], old: Row, new: Row, at: datetime) -> Row:
    """The column that keeps what `new` replaces. Empty if nothing that the model keeps has changed."""
    before = {name: old[name] for name in model.revised} if issubclass(model, Revised) else {}
    if all(new.get(name, value) == value for name, value in before.items()):
        return {}
    return {"revisions": with_revision(old["revisions"], at, before)}


@dataclass
class WriteResult:
    ids: dict[Key, int] = field(default_factory=dict)
    """The open interval of each wanted key, in the order given."""
    opened: list[tuple[Row | None, Row]] = field(default_factory=list)
    """Each new interval, after the one that it replaced."""
    ended: list[Row] = field(default_factory=list)
    """Those that nothing replaced."""


@dataclass(frozen=True)
class IntervalTable:
    """One kind of interval. Columns that are not named here are changed in place: see `Revised`."""

    model: type[Interval]
    key: tuple[str, ...]
    exact: tuple[str, ...] = ()
    """A change in one of these starts a new interval."""
    drifting: tuple[str, ...] = ()
    """So does a change in these, once the interval is as old as `settle`. That bounds what a live cluster's noise
    costs. An import has an end, so all its changes are kept."""
    settle: timedelta = timedelta(0)
    settles_imports: bool = False
    """For a column whose earlier values are all kept in another way."""

    def key_of(self, row: Row) -> Key:
        return tuple(row[name] for name in self.key)

    def open_rows(self, recording: Recording) -> dict[Key, Row]:
        return {self.key_of(row): row for row in self.all_open_rows(recording)}

    def all_open_rows(self, recording: Recording) -> list[Row]:
        columns = [column.attname for column in self.model._meta.fields if column.name != "until"]
        return list(self.model.objects.current().filter(models.Q(cluster=recording.cluster)).values(*columns))

    def write(
        self,
        recording: Recording,
        wanted: Iterable[Row],
        ends: Callable[[Row], bool] = lambda _: True,
        stored: dict[Key, Row] | None = None,
    ) -> WriteResult:
        """Makes `wanted` the open intervals. One that is not wanted stays open unless `ends` says that it is over."""
        stored = self.open_rows(recording) if stored is None else stored
        rows = {self.key_of(row): row for row in (fit(self.model, row) for row in wanted)}
        written = WriteResult(ended=[old for key, old in stored.items() if key not in rows and ends(old)])
        updated = []
        for key, row in rows.items():
            old = stored.get(key)
            written.ids[key] = old["id"] if old else 0
            if old is not None and row.items() <= old.items():
                continue
            if old is None or self.is_new(recording, old, row):
                written.opened.append((old, row))
            else:
                updated.append(old | row | revision(self.model, old, row, recording.at))
        table = self.model.objects
        for batch in batches([*written.ended, *(old for old, _ in written.opened if old)]):
            table.filter(pk__in=[old["id"] for old in batch]).update(end=recording.at)
        overwrite(self.model, updated)
        start = {"cluster_id": recording.cluster.pk, "start": recording.at}
        created = table.bulk_create([self.model(**start | row) for _, row in written.opened], batch_size=_BATCH)
        written.ids.update((self.key_of(row), new.pk) for (_, row), new in zip(written.opened, created, strict=True))
        return written

    def is_new(self, recording: Recording, old: Row, row: Row) -> bool:
        settled = not (recording.cluster.is_live or self.settles_imports) or recording.at - old["start"] >= self.settle
        return any(old[name] != row[name] for name in self.exact + (self.drifting if settled else ()))

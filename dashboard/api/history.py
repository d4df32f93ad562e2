"""What the endpoints about one cluster's history share: a moment or a range, and whether it was observed."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404
from msgspec import Struct
from rest_framework import serializers

from dashboard.api.base import Endpoint, Listing
from dashboard.api.inputs import Filters, Time
from dashboard.api.paging import Paged
from decisions.diagnosis.frame import Source
from decisions.models.base import Records
from decisions.queries.base import Span, covered, now_of
from decisions.queries.clusters import seen_at, whole_history
from decisions.queries.times import resolve

_Row = TypeVar("_Row", bound=Model)
_Found = TypeVar("_Found")
_CHANGING = {"certainty__in": "certainty", "outcome__in": "outcome", "group": "group_id"}
"""The lookups on columns that change within one record."""


class AtFilter(Filters):
    at = Time(help_text="As it was at this time, such as `2026-11-02T08:00:00Z` or, as an age, `2h`. By default, now.")


class Range(Filters):
    since = Time(help_text="The start of a range, as a time or an age. By default, where the history starts.")
    until = Time(help_text="The end of a range. By default, now.")


class Events(Range, Paged):
    pass


class IntervalFilters(AtFilter, Range, Paged):
    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "at" in attrs and attrs.keys() & {"since", "until"}:
            raise serializers.ValidationError({"at": "Give a moment or a range, not both."})
        return attrs


def record_id(meaning: str) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**63 - 1, help_text=meaning)


class InHistory(Endpoint):
    told_by: tuple[Source, ...] = ()
    """Without one of these, besides the pods and nodes, its records may be missed."""

    @cached_property
    def now(self) -> datetime:
        return now_of(self.cluster)

    def time(self, name: str) -> datetime | None:
        return resolve(self.given[name], self.now) if name in self.given else None

    @property
    def is_range(self) -> bool:
        return not issubclass(self.filters, AtFilter) or bool(self.given.keys() & {"since", "until"})

    @cached_property
    def span(self) -> Span:
        """A moment is a span of no length."""
        if not self.is_range:
            moment = self.time("at") or self.now
            return Span(moment, moment)
        since, until = self.time("since"), self.time("until")
        if since and until and since > until:
            raise serializers.ValidationError({"since": "It is after `until`."})
        until = until or max(self.now, since or self.now)
        return Span(since or min(whole_history(self.cluster).start, until), until)

    @property
    def observed(self) -> bool:
        """Without this, an empty list from a cluster that is not being read would look healthy."""
        start, end = self.span
        if self.told_by and not any(map(self._was_read, self.told_by)):
            return False
        if start == end:
            return bool(seen_at([self.cluster], start if self.is_range else self.time("at")))
        return self._was_read(Source.CLUSTER)

    def _was_read(self, source: Source) -> bool:
        start, end = self.span
        if "since" not in self.given:
            start = min(self.cluster.first_observed_at or start, end)
        seen = covered(self.cluster, start, end, source)
        return bool(seen) and sum((span.end - span.start for span in seen), timedelta(0)) >= end - start

    def page(self, path: str) -> str:
        return self.request.build_absolute_uri(path)


class History(InHistory, Listing[_Row]):
    filters: type[Paged] = IntervalFilters
    beside = (("observed", bool),)

    def matching_rows(self) -> QuerySet[_Row]:
        """With `at`, the rows and the filters have the values of that moment."""
        rows, at = self.rows(), self.time("at")
        if at is None or not isinstance(rows, Records):
            return rows.filter(self.query.conditions())
        rows = rows.rewound(at)
        for name, lookup in self.query.lookups.items():
            if name in self.given and lookup in _CHANGING:
                wanted = self.given[name] if lookup.endswith("__in") else [self.given[name]]
                rows = rows.filter(pk__in=[row.pk for row in rows if getattr(row, _CHANGING[lookup]) in wanted])
            elif name in self.given:
                rows = rows.filter(**{lookup: self.given[name]})
        return rows


def found(record: _Found | None) -> _Found:
    if record is None:
        raise Http404
    return record


class IntervalEntry(Struct, kw_only=True):
    start: datetime
    end: datetime | None
    """The first collection at which it no longer held. None while it lasts."""

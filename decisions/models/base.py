"""What the records share: names, stored JSON, and intervals with their filters."""

from datetime import UTC, datetime
from typing import Any, Self, TypeVar

from django.db import models
from django.db.models.functions import Coalesce

from decisions.models.clusters import Cluster

FOREVER = datetime(9999, 1, 1, tzinfo=UTC)
_Row = TypeVar("_Row", bound=models.Model, covariant=True)


class Records(models.QuerySet[_Row]):
    def with_detail(self) -> Self:
        """Also loads the stored JSON, which is otherwise fetched by one more query for each row that uses it."""
        return self.defer(None)


class Intervals(Records[_Row]):
    """An interval holds from `start` up to, but not at, `end`. Filter by cluster or parent too, to use the index."""

    def current(self) -> Self:
        return self.filter(until=FOREVER)

    def at(self, moment: datetime | None) -> Self:
        """As it was at that moment; with None, as it is."""
        return self.current() if moment is None else self.filter(until__gt=moment, start__lte=moment)

    def overlapping(self, since: datetime, until: datetime) -> Self:
        """Those that held at any moment from `since` to `until`, both included."""
        return self.filter(until__gt=since, start__lte=until)


class LightManager(models.Manager[_Row]):
    """Leaves the `detail` column out, so that lists stay cheap."""

    def get_queryset(self) -> models.QuerySet[_Row]:
        return super().get_queryset().defer("detail")


RecordManager = LightManager.from_queryset(Records)
IntervalManager = models.Manager.from_queryset(Intervals)
LightIntervalManager = LightManager.from_queryset(Intervals)


class Interval(models.Model):
    start = models.DateTimeField()
    end = models.DateTimeField(null=True)
    """None while it lasts. It is the first collection at which it no longer held."""
    # With an end that is never null, every filter above is one range of one index.
    until = models.GeneratedField(
        expression=Coalesce("end", models.Value(FOREVER)), output_field=models.DateTimeField(), db_persist=True
    )

    objects = IntervalManager()

    class Meta:
        abstract = True


def cluster_key(related_name: str) -> "models.ForeignKey[Any, Cluster]":
    """No index of its own: each model has one that starts with the cluster."""
    return models.ForeignKey(Cluster, models.CASCADE, related_name=related_name, db_index=False)


def index(*fields: str) -> models.Index:
    return models.Index(fields=fields)

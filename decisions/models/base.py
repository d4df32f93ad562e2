"""What the records share: names, stored JSON, and intervals with their filters."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.db.models.functions import Coalesce
from django.db.models.query import ModelIterable

from decisions.models.clusters import Cluster
from decisions.models.revisions import values_at

FOREVER = datetime(9999, 1, 1, tzinfo=UTC)
_Row = TypeVar("_Row", bound=models.Model, covariant=True)


class Records(models.QuerySet[_Row]):
    def with_detail(self) -> Self:
        """Also loads the stored JSON, which is otherwise fetched by one more query for each row that uses it."""
        return self.defer(None)

    def rewound(self, moment: datetime | None) -> Self:
        """Gives each row the values that it had at that moment. Filters and ordering still see the latest values."""
        if moment is None:
            return self

        class Rewound(ModelIterable):  # type: ignore[type-arg]
            def __iter__(self) -> Iterator[Any]:
                for row in super().__iter__():
                    row.rewind(moment)
                    yield row

        rows = self.all()
        rows._iterable_class = Rewound
        return rows


class Intervals(Records[_Row]):
    """An interval holds from `start` up to, but not at, `end`. Filter by cluster or parent too, to use the index."""

    def current(self) -> Self:
        return self.filter(until=FOREVER)

    def at(self, moment: datetime | None) -> Self:
        """As it was at that moment; with None, as it is."""
        return self.current() if moment is None else self.filter(until__gt=moment).known_at(moment)

    def known_at(self, moment: datetime | None) -> Self:
        """Those that had been recorded by that moment, as they were then."""
        return self if moment is None else self.filter(start__lte=moment).rewound(moment)

    def overlapping(self, since: datetime, until: datetime) -> Self:
        """Those that held at any moment from `since` to `until`, both included."""
        return self.filter(until__gt=since, start__lte=until)


class Events(Records[_Row]):
    def known_at(self, moment: datetime | None) -> Self:
        """Those that had been recorded by that moment, as they were then."""
        return self if moment is None else self.filter(at__lte=moment).exclude(recorded_at__gt=moment).rewound(moment)


class LightManager(models.Manager[_Row]):
    """Leaves the `detail` column out, so that lists stay cheap."""

    def get_queryset(self) -> models.QuerySet[_Row]:
        return super().get_queryset().defer("detail")


EventManager = LightManager.from_queryset(Events)
IntervalManager = models.Manager.from_queryset(Intervals)
LightIntervalManager = LightManager.from_queryset(Intervals)


class Rewindable(models.Model):
    class Meta:
        abstract = True

    def rewind(self, moment: datetime) -> None:
        """Drops from this instance what was learned after that moment. Do not save it afterwards."""


class Revised(Rewindable):
    """A record that changes in place, and keeps the earlier values of its `revised` columns."""

    revised: ClassVar[tuple[str, ...]]
    revisions = models.BinaryField(default=b"")

    class Meta:
        abstract = True

    def rewind(self, moment: datetime) -> None:
        for name, value in values_at(self.revisions, moment).items():
            setattr(self, name, value)
        super().rewind(moment)


class Event(Revised):
    recorded_at = models.DateTimeField(null=True)
    """The collection that first saw it. None in what older versions stored."""
    revised_at = models.DateTimeField(null=True)

    objects = EventManager()

    class Meta:
        abstract = True


class Interval(Rewindable):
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

    def rewind(self, moment: datetime) -> None:
        if self.end and self.end > moment:
            self.reopen()

    def reopen(self) -> None:
        """Drops from this instance its end, and all that came with it."""
        self.end, self.until = None, FOREVER


def cluster_key(related_name: str) -> "models.ForeignKey[Any, Cluster]":
    """No index of its own: each model has one that starts with the cluster."""
    return models.ForeignKey(Cluster, models.CASCADE, related_name=related_name, db_index=False)


def index(*fields: str) -> models.Index:
    return models.Index(fields=fields)

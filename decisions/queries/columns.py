"""Reads of very many rows. Times are whole microseconds since 1970, since datetimes would be most of the cost."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

from django.db.models import BigIntegerField, Func, QuerySet

MICROSECONDS = 1_000_000
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def plain_rows(rows: QuerySet[Any], *columns: str | Func) -> Iterator[tuple[Any, ...]]:
    """As `values_list`, without Django's conversion of each value. For numbers and text only."""
    return chain.from_iterable(rows.values_list(*columns).query.get_compiler(rows.db).execute_sql(chunk_size=2000))


class Micros(Func):
    """A time as whole microseconds since 1970."""

    arity, output_field = 1, BigIntegerField()
    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) * 1000000 AS bigint)"

    def get_group_by_cols(self) -> Any:
        """By the column itself, so that a time is converted once for each group and not for each row."""
        return self.get_source_expressions()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        # The column is text in UTC, with six decimals or none. SQLite's own functions round to milliseconds.
        template = (
            "(CAST((julianday(substr(%(expressions)s, 1, 19)) - 2440587.5) * 86400 + 0.5 AS integer) * 1000000"
            " + CAST(substr(%(expressions)s, 21) AS integer))"
        )
        return self.as_sql(compiler, connection, template=template, **context)


class Millis(Func):
    """A time in milliseconds, from any fixed start. For a difference, at a third of the cost of `Micros`."""

    arity, output_field = 1, BigIntegerField()
    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) * 1000 AS bigint)"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "CAST(julianday(%(expressions)s) * 86400000 + 0.5 AS integer)"
        return self.as_sql(compiler, connection, template=template, **context)

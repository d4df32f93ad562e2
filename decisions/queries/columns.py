"""Reads of very many rows. Times are whole microseconds since 1970, since datetimes would be most of the cost."""

from collections.abc import Iterator
from typing import Any

import msgspec
from django.db.models import Aggregate, BigIntegerField, Expression, Func, QuerySet, TextField


def plain_rows(rows: QuerySet[Any], *columns: str | Expression) -> Iterator[tuple[Any, ...]]:
    """As `values_list` in no set order, for whole numbers and text.

    Each column comes as one JSON array, which takes half the time of fetching the rows singly.
    """
    arrays = rows.aggregate(**{f"column_{place}": _Array(column) for place, column in enumerate(columns)})
    return zip(*(msgspec.json.decode(array or "[]") for array in arrays.values()), strict=True)


def ids_by(rows: QuerySet[Any], *columns: str) -> Iterator[tuple[list[Any], list[int]]]:
    """Each distinct set of values of those columns, with the ids of the rows that have it."""
    for *values, ids in rows.values_list(*columns).annotate(ids=_Array("pk")):
        yield values, msgspec.json.decode(ids)


class _Array(Aggregate):
    template, output_field = "CAST(json_agg(%(expressions)s) AS text)", TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="json_group_array(%(expressions)s)", **context)


class Micros(Func):
    """An ordinary time column as whole microseconds since 1970."""

    arity, output_field = 1, BigIntegerField()
    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) * 1000000 AS bigint)"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        # The column is text in UTC, with six decimals or none. SQLite's own functions round to milliseconds.
        template = (
            "(CAST((julianday(substr(%(expressions)s, 1, 19)) - 2440587.5) * 86400 + 0.5 AS integer) * 1000000"
            " + CAST(substr(%(expressions)s, 21) AS integer))"
        )
        return self.as_sql(compiler, connection, template=template, **context)

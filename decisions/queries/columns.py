"""Reads of very many rows. Times are whole microseconds since 1970, since datetimes would be most of the cost."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

from django.db import connection
from django.db.models import Aggregate, BigIntegerField, Count, Func, QuerySet, TextField, Value
from django.db.models.functions import Coalesce

MICROSECONDS = 1_000_000
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def plain_rows(rows: QuerySet[Any], *columns: str | Func) -> Iterator[tuple[Any, ...]]:
    """As `values_list`, without Django's conversion of each value. For numbers and text only."""
    return chain.from_iterable(rows.values_list(*columns).query.get_compiler(rows.db).execute_sql(chunk_size=2000))


def counted_intervals(rows: QuerySet[Any], word: str, number: str) -> list[tuple[int, int | None, str, int, int]]:
    """Each distinct start, end, word and number, with how many rows have it. The word has no comma or semicolon."""
    if connection.vendor != "sqlite":
        groups = rows.values(number, "start", "end", word).annotate(rows=Count("*"))
        return list(plain_rows(groups, Micros("start"), Micros("end"), word, number, "rows"))
    # SQLite takes twice as long to sort the rows and hand them over singly as Python takes to count them in one text.
    ends = Coalesce("end", Value(""), output_field=TextField())
    text = rows.aggregate(text=_Joined("start", ends, word, number))["text"]
    parse, epoch, counted = datetime.fromisoformat, _EPOCH.replace(tzinfo=None), []
    for line, count in Counter(text.split(";") if text else ()).items():
        start, end, its_word, its_number = line.split(",")
        until = (parse(end) - epoch) // _MICROSECOND if end else None
        counted.append(((parse(start) - epoch) // _MICROSECOND, until, its_word, int(its_number), count))
    return counted


class _Joined(Aggregate):
    template, arg_joiner, output_field = "group_concat(%(expressions)s, ';')", " || ',' || ", TextField()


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

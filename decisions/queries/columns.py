"""Times that the database works on itself, for reads of many rows. On SQLite, Django would do so in Python."""

from typing import Any

from django.db.models import BigIntegerField, Func

MICROSECONDS = 1_000_000


class Micros(Func):
    """A time as whole microseconds since 1970."""

    arity, output_field = 1, BigIntegerField()
    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) * 1000000 AS bigint)"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        # The column is text in UTC, with six decimals or none. SQLite's own functions round to milliseconds.
        template = (
            "(CAST(round((julianday(substr(%(expressions)s, 1, 19)) - 2440587.5) * 86400) AS integer) * 1000000"
            " + CAST(substr(%(expressions)s, 21) AS integer))"
        )
        return self.as_sql(compiler, connection, template=template, **context)

"""Compact columns, for the table that has a row for each pod."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import models

MICROSECONDS = 1_000_000
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UUID_BYTES = 16


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


class MicrosField(models.DateTimeField):
    """A time as whole microseconds since 1970: 8 bytes, where SQLite's text takes 26.

    SQL cannot compare it with an ordinary time column.
    """

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        return to_micros(value) if isinstance(value, datetime) else value

    def from_db_value(self, value: int | None, *_: Any) -> datetime | None:
        return None if value is None else from_micros(value)


class UidField(models.TextField):
    """An object's uid. A UUID takes 16 bytes. Other text is kept as it is, and gets a NUL if it has that length."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        if not isinstance(value, str):
            return value
        if _UUID.fullmatch(value):
            return UUID(value).bytes
        text = value.encode()
        return text + b"\0" if len(text) == _UUID_BYTES else text

    def from_db_value(self, value: bytes | memoryview, *_: Any) -> str:
        data = bytes(value)
        return str(UUID(bytes=data)) if len(data) == _UUID_BYTES else data.decode().removesuffix("\0")

"""Keyset paging. DRF's own cursor falls back on an offset for equal times, and one collection gives many of those."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
from django.core.exceptions import ValidationError as DjangoValidationError
from django.db.models import Model, Q, QuerySet
from rest_framework import serializers

from dashboard.api.inputs import Filters

_Row = TypeVar("_Row", bound=Model)
MAX_LIMIT = 1000


class Paged(Filters):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=100, help_text="Results on a page.")
    cursor = serializers.CharField(max_length=4000, help_text="Taken from `next`.")


@cache
def page_of(item: type, *more: tuple[str, type]) -> type[msgspec.Struct]:
    """The answer of a list. `next` is the following page's URL, or null on the last."""
    fields: list[Any] = [("results", list[item]), ("next", str | None), *more]  # type: ignore[valid-type]
    return msgspec.defstruct(f"{item.__name__.removesuffix('Entry')}{'History' if more else ''}Page", fields)


def take_page(
    rows: QuerySet[_Row], order: Sequence[str], limit: int, cursor: str | None
) -> tuple[list[_Row], str | None]:
    """The rows, and the cursor of those after them. `order` names columns that are never null, and unique together."""
    columns = [name.removeprefix("-") for name in order]
    if cursor:
        rows = rows.filter(_after(order, _position(rows.model, columns, cursor)))
    page = list(rows.order_by(*order)[: limit + 1])
    if len(page) <= limit:
        return page, None
    position = [getattr(page[limit - 1], column) for column in columns]
    return page[:limit], urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def _position(model: type[Model], columns: Sequence[str], cursor: str) -> list[Any]:
    fields: dict[str, Any] = {field.attname: field for field in model._meta.fields}
    try:
        values = msgspec.json.decode(urlsafe_b64decode(cursor + "=="), type=list[int | str])
        position = [_value(fields[column], value) for column, value in zip(columns, values, strict=True)]
    except (ValueError, TypeError, OverflowError, DjangoValidationError):
        raise serializers.ValidationError({"cursor": "Not a cursor of this list. Follow `next` as it is."}) from None
    return position


def _value(field: Any, value: int | str) -> Any:
    field = getattr(field, "output_field", field)
    if "\0" in str(value) or (field.get_internal_type() == "DateTimeField" and not str(value).endswith("Z")):
        raise ValueError
    return field.to_python(value)


def _after(order: Sequence[str], position: Sequence[Any]) -> Q:
    column, beyond = order[0].removeprefix("-"), "lt" if order[0].startswith("-") else "gt"
    past = Q(**{f"{column}__{beyond}": position[0]})
    if len(order) == 1:
        return past
    # In this form the first column bounds one range of an index.
    return Q(**{f"{column}__{beyond}e": position[0]}) & (past | _after(order[1:], position[1:]))

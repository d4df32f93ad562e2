"""Every refusal is `{"detail": one line}`, with `fields` when it is about named parameters."""

from collections.abc import Iterator
from typing import Any

from django.http import Http404
from msgspec import UNSET, Struct, UnsetType
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from decisions.cluster.errors import InputError


class Problem(Struct):
    detail: str
    """What is wrong, in one line."""
    fields: dict[str, str] | UnsetType = UNSET
    """The same for each parameter or field at fault."""


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = ValidationError(" ".join(str(error).split()))
    elif isinstance(error, Http404):
        error = NotFound("There is no such record. It may have been pruned.")
    response = exception_handler(error, context)
    if response is not None and isinstance(error, ValidationError):
        faults = list(_faults(error.detail))
        detail = " ".join(f"{name}: {text}" if name else text for name, text in faults)
        response.data = Problem(detail, {name: text for name, text in faults if name} or UNSET)
    return response


def _faults(detail: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            unnamed = key == api_settings.NON_FIELD_ERRORS_KEY or (isinstance(key, int) and isinstance(inner, list))
            yield from _faults(inner, name if unnamed else f"{name}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for position, inner in enumerate(detail):
            yield from _faults(inner, f"{name}.{position}" if isinstance(inner, dict) else name)
    else:
        yield name, str(detail)

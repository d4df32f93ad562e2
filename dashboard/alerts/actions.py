"""What the pages that change something share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods

from dashboard.views.base import PageNotFound
from decisions.cluster.errors import InputError

_T = TypeVar("_T")
reads_and_writes = require_http_methods(["GET", "HEAD", "POST"])


def found(record: _T | None, what: str) -> _T:
    if record is None:
        raise PageNotFound(f"There is no such {what}. It may have been removed.")
    return record


@contextmanager
def refusals(request: HttpRequest, form: Form | None = None) -> Iterator[None]:
    """Shows why a change was refused, in its form or at the top of the page."""
    try:
        yield
    except InputError as error:
        if form is None:
            messages.error(request, str(error))
        else:
            form.add_error(None, str(error))


def warn(request: HttpRequest, *warnings: str | None) -> None:
    for warning in filter(None, warnings):
        messages.warning(request, warning)


def author(request: HttpRequest) -> str:
    return request.user.get_username()

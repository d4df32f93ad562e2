"""Liveness and readiness. Readiness leaves out the broker: stored history is still worth serving without it."""

from functools import cache

from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse

from dashboard.access.marks import public


def _text(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain")


@cache
def _migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.leaf_nodes())


@public
def healthz(request: HttpRequest) -> HttpResponse:
    return _text("ok")


@public
def readyz(request: HttpRequest) -> HttpResponse:
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except Error:
        return _text("The database does not answer.", 503)
    if not _migrations() <= applied.keys():
        return _text("The database is not up to date. Run `whyscale migrate`.", 503)
    return _text("ok")

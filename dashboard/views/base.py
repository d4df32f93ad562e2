"""What the views share: finding the cluster, reading the scope, paging, and pages for what goes wrong."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from itertools import chain
from operator import attrgetter
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseServerError
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe

from dashboard.views.scope import BadTime, OtherAddress, PageScope, read_scope, with_parameters
from decisions.cluster.errors import InputError
from decisions.models import Change, Cluster, ScaleDownEvent, ScaleUpEvent
from decisions.queries.base import age_of, is_stale
from decisions.queries.clusters import cluster_named, seen_at

PAGE_SIZE = 50
_T = TypeVar("_T")
_P = ParamSpec("_P")


class PageNotFound(Http404):
    """A 404 whose message is shown on the page."""

    def __init__(self, message: str, cluster: Cluster | None = None) -> None:
        super().__init__(message)
        self.cluster = cluster


@dataclass(frozen=True)
class PageRequest:
    """One request for one cluster's page."""

    request: HttpRequest
    cluster: Cluster
    scope: PageScope

    def found(self, record: _T | None, what: str) -> _T:
        if record is None:
            raise PageNotFound(
                f"{self.cluster.name} has no such {what}. It may be older than the history that is kept.", self.cluster
            )
        return record

    def record(self, find: Callable[[Cluster, int, datetime | None], _T | None], pk: int, what: str) -> _T:
        """As it was at the page's moment. One that was recorded later opens as it is now."""
        record = find(self.cluster, pk, self.scope.at)
        if record is None and self.scope.at and find(self.cluster, pk, None):
            raise OtherAddress(with_parameters(self.request, at=""))
        return self.found(record, what)

    def text(self, name: str) -> str:
        return self.request.GET.get(name, "").strip()

    def render(self, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        cluster, scope = self.cluster, self.scope
        follows = cluster.is_live and cluster.watched and not scope.is_past
        shared = {
            "cluster": cluster,
            "scope": scope,
            "stale": is_stale(cluster),
            "age": age_of(cluster),
            "seen": bool(seen_at([cluster], scope.at)),
            "refresh_seconds": max(cluster.interval, 5) if follows else None,
        }
        return render(self.request, template, shared | context, status=status)


def explains_bad_input(
    view: Callable[Concatenate[HttpRequest, _P], HttpResponse],
) -> Callable[Concatenate[HttpRequest, _P], HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, /, *args: _P.args, **kwargs: _P.kwargs) -> HttpResponse:
        try:
            return view(request, *args, **kwargs)
        except OtherAddress as other:
            return redirect(other.url)
        except InputError as error:
            context = {"reason": str(error), "asks_for_time": isinstance(error, BadTime)}
            return render(request, "400.html", context, status=400)

    return guarded


def read_page_request(request: HttpRequest, name: str) -> PageRequest:
    cluster = cluster_named(name)
    if cluster is None:
        raise PageNotFound(f"There is no cluster named {name}. It may have been removed.")
    return PageRequest(request, cluster, read_scope(request, cluster))


def cluster_page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For a view that only reads, and takes a PageRequest in place of the request and the cluster's name."""

    @wraps(view)
    @require_safe
    @explains_bad_input
    def page(request: HttpRequest, /, name: str, **ids: int) -> HttpResponse:
        return view(read_page_request(request, name), **ids)

    return page


def whole_number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) < 16):
        raise InputError(f"{name} takes a whole number.")
    return int(text) if text else None


@dataclass(frozen=True)
class Page(Generic[_T]):
    rows: Sequence[_T]
    previous: int | None
    next: int | None


def paged(
    request: HttpRequest, rows: "QuerySet[Any, _T] | Sequence[_T]", size: int = PAGE_SIZE, first: Sequence[_T] = ()
) -> Page[_T]:
    """A page of `first` and then `rows`. It never counts the rows, since that would read all of them."""
    number = whole_number(request, "page") or 1
    start, end = (number - 1) * size, number * size + 1
    taken = [*first[start:end], *rows[max(0, start - len(first)) : max(0, end - len(first))]]
    return Page(taken[:size], number - 1 or None, number + 1 if len(taken) > size else None)


def newest_events(most: int, *kinds: Iterable[ScaleUpEvent | ScaleDownEvent | Change]) -> Sequence[object]:
    return sorted(chain(*kinds), key=attrgetter("at"), reverse=True)[:most]


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    context = {"reason": str(exception), "cluster": exception.cluster} if isinstance(exception, PageNotFound) else {}
    return render(request, "404.html", context, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    """Rendered without the request, since the database may be what failed."""
    return HttpResponseServerError(render_to_string("500.html"))

"""What every endpoint starts from. Its class attributes also describe it in the schema.

class ChannelList(Listing[Channel]):
    "The docstring is its description."
    topic, item, order = "Alerts", ChannelAnswer, ("name", "id")
    def rows(self): ...
    def present(self, row): ...

For a method other than GET, use `extend_schema(request=AnInput, responses=AStruct)` and `self.body(AnInput)`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from msgspec import Struct
from rest_framework.exceptions import NotFound, ParseError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from dashboard.api.inputs import Filters, Input
from dashboard.api.paging import Paged, page_of, take_page
from dashboard.api.schema import EndpointSchema
from decisions.models import Cluster
from decisions.queries.clusters import cluster_named

_Row = TypeVar("_Row", bound=Model)
_Answer = TypeVar("_Answer", bound=Struct)


class Endpoint(APIView):
    schema = EndpointSchema()
    topic = ""
    """Its heading in the docs."""
    filters: type[Filters] = Filters
    """The query parameters of a GET."""
    hints: type[Filters] = Filters
    """Those of any other method."""
    answer: type[Struct]
    """What a GET gives."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        filters = self.filters if request.method in ("GET", "HEAD") else self.hints
        self.query = filters(data=request.query_params)
        self.query.is_valid(raise_exception=True)
        self.given: dict[str, Any] = self.query.validated_data

    def body(self, form: type[Input]) -> dict[str, Any]:
        try:
            checked = form(data=self.request.data)
        except RecursionError:
            raise ParseError("The body is nested too deeply.") from None
        checked.is_valid(raise_exception=True)
        return dict(checked.validated_data)

    @cached_property
    def cluster(self) -> Cluster:
        """The one that the path names."""
        return find_cluster(self.kwargs["cluster"])


class Listing(Endpoint, Generic[_Row]):
    filters: type[Paged] = Paged
    item: type[Struct]
    order: Sequence[str] = ("-id",)
    beside: Sequence[tuple[str, type]] = ()
    """Further fields of a page, each an attribute of the view."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "item" in vars(cls):
            cls.answer = page_of(cls.item, *cls.beside)

    def rows(self) -> QuerySet[_Row]:
        raise NotImplementedError

    def present(self, row: _Row) -> Struct:
        return copy(self.item, row)

    def present_all(self, rows: Sequence[_Row]) -> list[Struct]:
        return [self.present(row) for row in rows]

    def matching_rows(self) -> QuerySet[_Row]:
        return self.rows().filter(self.query.conditions())

    def get(self, request: Request, **_: Any) -> Response:
        page, cursor = take_page(self.matching_rows(), self.order, self.given["limit"], self.given.get("cursor"))
        following = cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response(
            self.answer(self.present_all(page), following, *(getattr(self, name) for name, _ in self.beside))
        )


def copy(answer: type[_Answer], source: object, /, **others: object) -> _Answer:
    """Each field that is not given is the source's attribute of the same name."""
    taken = {name: getattr(source, name) for name in answer.__struct_fields__ if name not in others}
    return answer(**taken, **others)


def find_cluster(name: str) -> Cluster:
    cluster = cluster_named(name)
    if cluster is None:
        raise NotFound(f"There is no cluster named {name[:100]!r}. /api/v1/clusters/ lists them.")
    return cluster

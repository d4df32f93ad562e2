"""Search, and the meaning of each cause code."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import Endpoint
from dashboard.api.inputs import Filters
from decisions import links
from decisions.diagnosis.codes import Cause
from decisions.queries.search import Matches, search


class Match(Struct):
    type: Literal["workload", "pod", "node", "group", "blocker", "spread"]
    """A `blocker` is a pod that keeps a node, and a `spread` a workload that runs in several zones."""
    cluster: str
    name: str
    """With its namespace, if it has one."""
    current: bool
    page: str
    decision_id: int | None = None
    group_id: int | None = None
    node: str | None = None


class SearchResults(Struct):
    results: list[Match]


class CauseEntry(Struct):
    cause: Cause
    label: str
    section: str


class Causes(Struct):
    results: list[CauseEntry]


class SearchFilters(Filters):
    q = serializers.CharField(max_length=400, help_text="The start of a name; for recent records, any part of it.")
    needed = ("q",)


class Search(Endpoint):
    """Workloads, pods, nodes and groups in every cluster, current ones first, and at most 15 of each type."""

    topic, answer, filters = "Clusters", SearchResults, SearchFilters

    def get(self, request: Request) -> Response:
        results = list(_matches(search(self.given["q"])))
        for match in results:
            match.page = request.build_absolute_uri(match.page)
        return Response(SearchResults(results))


def _matches(found: Matches) -> Iterator[Match]:
    for row in found.workloads:
        cluster = row.cluster.name
        yield Match(
            "workload", cluster, f"{row.namespace}/{row.name}", not row.end, links.decision(cluster, row.pk), row.pk
        )
    for pod in found.pods:
        page = links.decision(pod.cluster.name, pod.decision_id)
        yield Match(
            "pod",
            pod.cluster.name,
            f"{pod.namespace}/{pod.name}",
            not pod.end,
            page,
            pod.decision_id,
            node=pod.node or None,
        )
    for node in found.nodes:
        page = links.cluster(node.cluster.name, "nodes")
        yield Match("node", node.cluster.name, node.name, not node.end, page, group_id=node.group_id, node=node.name)
    for group in found.groups:
        yield Match(
            "group", group.cluster.name, group.name, not group.gone_at, group.get_absolute_url(), group_id=group.pk
        )
    for stay in found.blockers:
        page = links.cluster(stay.cluster.name, "nodes")
        yield Match("blocker", stay.cluster.name, stay.pod or "", True, page, node=stay.node.name)
    for spread in found.spreads:
        page = links.cluster(spread.cluster.name, "zones")
        yield Match("spread", spread.cluster.name, f"{spread.namespace}/{spread.name}", True, page)


class CauseList(Endpoint):
    """Every cause code, in the order in which they are tried."""

    topic, answer = "Why pods have no node", Causes

    def get(self, request: Request) -> Response:
        return Response(Causes([CauseEntry(cause, cause.label, cause.section.value) for cause in Cause]))

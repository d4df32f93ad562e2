"""`whyscale what-if`, against a cluster's stored snapshot. Nothing is changed or stored."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.access.marks import viewer_may_post
from dashboard.api.base import Endpoint
from dashboard.api.inputs import Input
from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Manifests
from decisions.diagnosis.whatif import GROUP_EXAMPLE, LIMIT_EXAMPLE, Forecast, parse_changes
from decisions.queries.forecast import forecast_for
from decisions.sources.files import read_manifests


def _entries(example: str) -> serializers.ListField:
    entry = serializers.CharField(max_length=4000)
    return serializers.ListField(child=entry, max_length=1000, required=False, help_text=f"Each as in `{example}`.")


class WhatIfChanges(Input):
    """At least one."""

    manifest = serializers.CharField(
        required=False,
        trim_whitespace=False,
        help_text="YAML or JSON text of workloads and NodePools to add or replace.",
    )
    replicas = _entries("shop/web=20")
    requests = _entries("shop/web=cpu=2,memory=4Gi")
    max = _entries("general=10")
    min = _entries("general=1")
    instance_type = _entries("general=m6i.2xlarge")
    utilization_threshold = serializers.CharField(required=False, max_length=20, help_text="From 0 to 1.")
    limit = _entries(LIMIT_EXAMPLE)
    add_group = _entries(GROUP_EXAMPLE)
    lose_zone = _entries("us-west-2a")
    to_version = serializers.CharField(required=False, max_length=100, help_text="Another autoscaler version.")
    namespace = serializers.CharField(
        required=False, max_length=63, help_text="For manifests and names that give none."
    )

    def validate_manifest(self, text: str) -> Manifests:
        try:
            return read_manifests(text)
        except InputError as error:
            raise serializers.ValidationError(str(error)) from None


@viewer_may_post
class WhatIf(Endpoint):
    """The JSON of `whyscale what-if`, against the snapshot of the time `at`. It changes and stores nothing."""

    topic = "Explain and what-if"

    @extend_schema(request=WhatIfChanges, responses=Forecast)
    def post(self, request: Request, cluster: str) -> Response:
        given = self.body(WhatIfChanges)
        changes = parse_changes(
            manifests=given.get("manifest"),
            replicas=given.get("replicas", ()),
            requests=given.get("requests", ()),
            maxima=given.get("max", ()),
            groups=given.get("add_group", ()),
            lost_zones=given.get("lose_zone", ()),
            version=given.get("to_version"),
            minima=given.get("min", ()),
            instance_types=given.get("instance_type", ()),
            threshold=given.get("utilization_threshold"),
            limits=given.get("limit", ()),
            namespace=given.get("namespace"),
        )
        return Response(forecast_for(self.cluster, changes))

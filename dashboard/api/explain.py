"""`whyscale explain`, for a paste or an upload. Nothing is stored."""

from typing import IO, Any

from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import BaseParser, DataAndFiles, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.access.marks import viewer_may_post
from dashboard.api.base import Endpoint
from dashboard.api.inputs import Filters, text
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_uploads


class ExplainOptions(Filters):
    autoscaler_version = text("Such as 1.30.2, when the evidence does not show it.")
    group_label = text("The node label whose value names a node's group.")

    def validate_autoscaler_version(self, version: str) -> str:
        if parse_version(version) is None:
            raise serializers.ValidationError("Give a version such as 1.30 or 1.30.2.")
        return version


_BINARY = {"type": "string", "format": "binary"}


class _AnyBody(BaseParser):
    """curl calls whatever it sends a form."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return DataAndFiles(QueryDict(), MultiValueDict({"body": [SimpleUploadedFile("the body", stream.read())]}))


@viewer_may_post
class Explain(Endpoint):
    """The JSON of `whyscale explain`, for the evidence in the body. It stores nothing.

    The body is a log, `kubectl describe pod`, events, the status ConfigMap, or objects as YAML or JSON, and may be
    gzipped. It is recognised by its content, whatever its type. Send several files as `multipart/form-data`.
    """

    topic, hints = "Explain and what-if", ExplainOptions
    parser_classes = [MultiPartParser, _AnyBody]

    @extend_schema(
        parameters=[ExplainOptions],
        request={
            "text/plain": {"type": "string"},
            "application/octet-stream": _BINARY,
            "multipart/form-data": {"type": "object", "properties": {"files": {"type": "array", "items": _BINARY}}},
        },
        responses=Analysis,
    )
    def post(self, request: Request) -> Response:
        return Response(replay([_evidence(request)], Options(**self.given)))


def _evidence(request: Request) -> Frame:
    typed = [(name, value.encode(errors="replace")) for name, values in request.POST.lists() for value in values]
    files = [(file.name or name, file.read()) for name, uploads in request.FILES.lists() for file in uploads]
    return read_uploads([*typed, *files])

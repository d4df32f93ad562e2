"""The API's root: its links, the schema, and the answer to a wrong path."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect, JsonResponse
from django.urls import resolve, reverse
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import api_settings

from dashboard.api.base import Endpoint


class Links(Struct):
    clusters: str
    schema: str
    docs: str


class Root(Endpoint):
    """Where to start."""

    topic, answer = "Clusters", Links

    def get(self, request: Request) -> Response:
        return Response(
            Links(*(request.build_absolute_uri(reverse(f"api:{name}")) for name in Links.__struct_fields__))
        )


class SchemaView(SpectacularAPIView):
    permission_classes = api_settings.DEFAULT_PERMISSION_CLASSES
    renderer_classes = [OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer]


class DocsView(SpectacularSwaggerSplitView):
    """Split, because the Content-Security-Policy allows no inline script."""

    permission_classes = api_settings.DEFAULT_PERMISSION_CLASSES
    url_name = "api:schema"


@csrf_exempt
def wrong_path(request: HttpRequest, **_: Any) -> HttpResponse:
    if not request.path_info.endswith("/") and resolve(f"{request.path_info}/").func is not wrong_path:
        return HttpResponsePermanentRedirect(request.get_full_path(force_append_slash=True), preserve_request=True)
    return JsonResponse({"detail": f"There is no such endpoint. See {reverse('api:docs')}."}, status=404)

"""Serves the plotly package's own script, compressed: it is 5 MB, and often crosses a port-forward."""

import gzip
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe


@cache
def script_url() -> str:
    return f"{reverse('plotly')}?v={distribution('plotly').version}"


@cache
def _compressed() -> bytes:
    path = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return gzip.compress(path.read_bytes(), 4)


@require_safe
def plotly_script(request: HttpRequest) -> HttpResponse:
    headers = {"Cache-Control": "private, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_compressed(), "text/javascript", headers=headers | {"Content-Encoding": "gzip"})
    return HttpResponse(gzip.decompress(_compressed()), "text/javascript", headers=headers)

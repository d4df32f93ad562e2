"""Says no in the form that the caller can read."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string


def token_of(request: HttpRequest) -> str | None:
    """A proxy in front may add an Authorization of its own, which is not meant for us."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" and secret.strip().startswith("whyscale_") else None


def is_browser(request: HttpRequest) -> bool:
    return "text/html" in request.headers.get("Accept", "") and token_of(request) is None


def refuse(request: HttpRequest, status: int, reason: str) -> HttpResponse:
    if not is_browser(request):
        return JsonResponse({"detail": reason}, status=status)
    # Rendered without the request, so that no context processor shows a stranger anything.
    page = render_to_string("access/refused.html", {"title": HTTPStatus(status).phrase, "reason": reason})
    return HttpResponse(page, status=status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refuse(request, 403, f"The form has expired or cookies are off. Reload the page and try again. ({reason})")

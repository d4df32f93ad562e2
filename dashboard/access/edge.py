"""The outermost middleware: what is settled before anyone is identified, and the headers of every response."""

from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

from dashboard.access.addresses import is_loopback
from dashboard.access.marks import SAFE_METHODS
from dashboard.access.probes import healthz, readyz
from dashboard.access.refusals import refuse

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # plotly.js styles its charts inline.
    "img-src 'self' data: blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_PROBES = {"/healthz": healthz, "/readyz": readyz}


class EdgeMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self._respond(request)
        for name, value in _HEADERS.items():
            response.setdefault(name, value)
        return response

    def _respond(self, request: HttpRequest) -> HttpResponse:
        if not settings.LOGIN_REQUIRED and not _is_from_this_machine(request):
            reason = "With no login, Whyscale serves its own machine only. To serve others, set WHYSCALE_LOGIN=true."
            return refuse(request, 403, reason)
        # A kubelet probes by the pod's address and over plain HTTP, which the checks below would refuse.
        if probe := _PROBES.get(request.path):
            return probe(request)
        try:
            host = request.get_host()
        except DisallowedHost:
            needed = "WHYSCALE_BASE_URL" if settings.LOGIN_REQUIRED else "WHYSCALE_LOGIN=true and WHYSCALE_BASE_URL"
            return refuse(request, 400, f"Whyscale does not answer to this host name. Use localhost, or set {needed}.")
        if request.method not in SAFE_METHODS and _is_cross_site(request, host):
            return refuse(request, 403, "This request came from another site.")
        if settings.SECURE_SSL_REDIRECT:
            _treat_tunnel_as_secure(request, host)
        return self.get_response(request)


def _is_from_this_machine(request: HttpRequest) -> bool:
    relayed = "X-Forwarded-For" in request.headers or "Forwarded" in request.headers
    return is_loopback(request.META.get("REMOTE_ADDR", "")) and not relayed


def _is_cross_site(request: HttpRequest, host: str) -> bool:
    """Guards the API too, where no login means no session and so no CSRF token."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != host and origin not in settings.CSRF_TRUSTED_ORIGINS


def _treat_tunnel_as_secure(request: HttpRequest, host: str) -> None:
    """Keeps the pages usable through `kubectl port-forward` when the ingress is down. The API is never redirected."""
    if _is_from_this_machine(request) and is_loopback(split_domain_port(host)[0]) and request.path[:5] != "/api/":
        request.META["HTTP_X_FORWARDED_PROTO"] = "https"
        if request.META.get("HTTP_ORIGIN") == f"http://{host}":
            request.META["HTTP_ORIGIN"] = f"https://{host}"

"""Identifies the caller, and denies by default."""

from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

from dashboard.access.marks import SAFE_METHODS, Needs, Role, needs_of
from dashboard.access.refusals import is_browser, refuse, token_of
from decisions.services.access import use_token

MAX_ANONYMOUS_BYTES = 16 * 1024


def role_of(request: HttpRequest) -> Role:
    role: Role = getattr(request, "role", Role.ANONYMOUS)
    return role


def body_limit(is_anonymous: bool) -> int:
    return MAX_ANONYMOUS_BYTES if is_anonymous else settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def template_context(request: HttpRequest) -> dict[str, bool]:
    return {"is_admin": role_of(request) == Role.ADMIN, "login_required": settings.LOGIN_REQUIRED}


class GateMiddleware:
    """Acts before the CSRF check, which would read a stranger's whole body."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        role = request.role = _identify(request)  # type: ignore[attr-defined]
        if role >= _needs(request).role_for(request.method):
            return _refuse_body(request, role) or self.get_response(request)
        if role == Role.VIEWER:
            return refuse(request, 403, "This needs the admin role, and you are a viewer.")
        if is_browser(request):
            return redirect_to_login(request.get_full_path() if request.method in SAFE_METHODS else "/")
        response = refuse(request, 401, "Log in, or send a valid API token as `Authorization: Bearer TOKEN`.")
        response["WWW-Authenticate"] = "Bearer"
        return response


def _identify(request: HttpRequest) -> Role:
    if not settings.LOGIN_REQUIRED:
        return Role.ADMIN
    if secret := token_of(request):
        token = use_token(secret)
        if token is None:
            return Role.ANONYMOUS
        return Role.ADMIN if token.is_admin else Role.VIEWER
    if not request.user.is_authenticated:
        return Role.ANONYMOUS
    return Role.ADMIN if request.user.is_staff else Role.VIEWER


def _needs(request: HttpRequest) -> Needs:
    try:
        return needs_of(resolve(request.path_info).func)
    except Resolver404:
        return Needs(to_write=Role.VIEWER)  # Even the "not found" page may name clusters.


def _refuse_body(request: HttpRequest, role: Role) -> HttpResponse | None:
    if request.method in SAFE_METHODS:
        return None
    length = request.META.get("CONTENT_LENGTH") or "0"
    if "Transfer-Encoding" in request.headers or not (length.isascii() and length.isdigit() and len(length) < 20):
        return refuse(request, 411, "Send the body with a Content-Length header.")
    limit = body_limit(role == Role.ANONYMOUS)
    if int(length) > limit:
        reason = f"The request has {int(length):,} bytes, and the limit is {limit:,}."
        return refuse(request, 413, f"{reason} For larger evidence, use `whyscale explain`.")
    return None

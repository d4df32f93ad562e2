"""Walks every route in the URLconf, so that a new one is covered without a word here."""

import re
import uuid

import pytest
from django.http import HttpResponse
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from django.utils.regex_helper import normalize
from rest_framework.test import APIRequestFactory
from rest_framework.views import APIView

from dashboard.access.marks import Needs, Role, admin_only, needs_of, public, viewer_may_post
from decisions.services.access import create_token

# Opening a route takes a mark on its view and a line here.
PUBLIC = {"/healthz", "/readyz", "/login/", "/logout/", "/login/oidc/", "/login/oidc/callback/"}
ADMIN_ONLY = re.compile(r"/settings/|/alerts/(new-rule|new-channel)/")
STORES_NOTHING = re.compile(r"/(explain|paste|what-?if)/?$")
METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
_ARGUMENTS = ("1", "oidc", str(uuid.UUID(int=1)), "json", "html", "csv")


def _patterns(resolver, prefix=""):
    for entry in resolver.url_patterns:
        pattern = prefix + entry.pattern.regex.pattern.removeprefix("^")
        yield from _patterns(entry, pattern) if isinstance(entry, URLResolver) else [(pattern, entry.callback)]


def _example(pattern):
    template, names = normalize(pattern)[0]
    arguments = {}
    for name in names:
        group = re.search(rf"\(\?P<{name}>((?:[^()]|\([^()]*\))*)\)", pattern)[1]
        words = (*_ARGUMENTS, *re.findall(r"[\w-]+", group))
        arguments[name] = next(word for word in words if re.fullmatch(group, word))
    return "/" + template % arguments


@pytest.fixture(scope="module")
def routes():
    paths = [_example(pattern) for pattern, _ in _patterns(get_resolver())]
    assert {*PUBLIC, "/settings/tokens/"} <= set(paths)
    return paths


def expected_role(path, method):
    if path in PUBLIC:
        return Role.ANONYMOUS
    if ADMIN_ONLY.match(path):
        return Role.ADMIN
    if method in METHODS[:3]:
        return Role.VIEWER
    if STORES_NOTHING.search(path):
        return max(Role.VIEWER, needs_of(resolve(path).func).to_write)
    return Role.ADMIN


@pytest.fixture
def views_do_nothing(monkeypatch):
    """Every middleware runs, and each view answers 299."""
    handler = "django.core.handlers.base.BaseHandler.make_view_atomic"
    monkeypatch.setattr(handler, lambda *_: lambda *_, **__: HttpResponse(status=299))


@pytest.mark.parametrize("by", ["session", "token"])
@pytest.mark.parametrize("role", Role)
def test_each_route_admits_its_role_and_no_lower(routes, browser_of, views_do_nothing, role, by):
    if by == "session":
        client, refusal = browser_of(role.name.lower()), 403 if role else 302
    else:
        token = create_token("walk", is_admin=role == Role.ADMIN) if role else "whyscale_unknown"
        client, refusal = Client(headers={"Authorization": f"Bearer {token}"}), 403 if role else 401
    found, expected = {}, {}
    for path in set(routes) - {"/healthz", "/readyz"}:
        for method in METHODS:
            found[method, path] = client.generic(method, path).status_code
            expected[method, path] = 299 if role >= expected_role(path, method) else refusal
    assert found == expected


@pytest.mark.parametrize("role", ["anonymous", "viewer", "admin"])
def test_no_view_fails_for_any_role(routes, browser_of, role):
    client = browser_of(role)
    responses = {path: client.get(path) for path in routes}
    assert {path: response.status_code for path, response in responses.items() if response.status_code >= 500} == {}
    assert all("'none'" in response["Content-Security-Policy"] for response in responses.values())


def test_a_stranger_cannot_tell_which_paths_exist(browser_of):
    assert browser_of("anonymous").get("/nowhere/?a=1").url == "/login/?next=/nowhere/%3Fa%3D1"
    assert browser_of("viewer").get("/nowhere/").status_code == 404


def test_an_api_view_is_closed_even_without_the_middleware():
    class Open(APIView):
        def get(self, request):
            return HttpResponse()

    assert Open.as_view()(APIRequestFactory().get("/")).status_code == 401


@pytest.mark.parametrize(
    ("mark", "needs"),
    [
        (lambda view: view, Needs(Role.VIEWER, Role.ADMIN)),
        (public, Needs(Role.ANONYMOUS, Role.ANONYMOUS)),
        (viewer_may_post, Needs(Role.VIEWER, Role.VIEWER)),
        (admin_only, Needs(Role.ADMIN, Role.ADMIN)),
    ],
)
def test_marks_work_on_functions_and_classes(mark, needs):
    assert needs_of(mark(lambda request: None)) == needs
    assert needs_of(mark(type("Marked", (APIView,), {})).as_view()) == needs

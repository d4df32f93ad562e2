import re

import pytest
from django.test import Client

from decisions.models import ApiToken
from decisions.services.access import create_token

PAGE = "/settings/tokens/"


def status_with(secret):
    return Client().get(PAGE, headers={"Authorization": f"Bearer {secret}"}).status_code


def test_a_token_is_shown_once_stored_hashed_and_revoked(browser_of):
    admin = browser_of("admin")
    created = admin.post(PAGE, {"name": "<b>ci</b>", "role": "admin"})
    secret = re.search(r"whyscale_[\w-]{43}", created.text)[0]
    assert "no-store" in created["Cache-Control"]
    assert "<b>ci" not in created.text
    assert secret not in admin.get(PAGE).text
    assert secret[9:] not in str(ApiToken.objects.values().get())
    assert (status_with(secret), status_with(secret[:-1]), status_with("")) == (200, 401, 401)
    assert ApiToken.objects.get().created_by == "admin"
    admin.post(PAGE, {"revoke": "<b>ci</b>"})
    assert status_with(secret) == 401


def test_a_bad_token_is_not_rescued_by_a_session(browser_of):
    assert browser_of("admin").get(PAGE, headers={"Authorization": "Bearer whyscale_wrong"}).status_code == 401


@pytest.mark.parametrize("header", ["Basic bWU6bWU=", "Bearer the.proxys.own"])
def test_the_authorization_of_a_proxy_is_not_ours(browser_of, header):
    headers = {"Authorization": header, "Accept": "text/html"}
    assert browser_of("admin").get(PAGE, headers=headers).status_code == 200
    assert Client().get(PAGE, headers=headers).status_code == 302


def test_last_use_is_noted_without_a_write_for_each_request(login_required, clock):
    secret, start = create_token("ci", is_admin=False), clock.now
    for minutes, noted in [(0, 0), (1, 0), (9, 10)]:
        clock.advance(minutes=minutes)
        status_with(secret)
        assert (ApiToken.objects.get().last_used_at - start).total_seconds() == noted * 60


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"name": "ci"}, "already a token"),
        ({"name": " "}, "1 to 100"),
        ({"name": "a\x1b[2J"}, "1 to 100"),
        ({"revoke": "a\0"}, "no token named"),
    ],
)
def test_bad_input_is_named(browser_of, form, message):
    create_token("ci", is_admin=False)
    response = browser_of("admin").post(PAGE, form)
    assert (response.status_code, message in response.text, ApiToken.objects.count()) == (400, True, 1)

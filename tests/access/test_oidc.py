import pytest
import urllib3
from django.contrib.auth.models import User
from django.test import Client

from decisions.cluster.errors import InputError
from tests.access.provider import CLIENT_SECRET, Provider

pytestmark = pytest.mark.django_db
ADMIN_PAGE = "/settings/tokens/"
LISTS = {"OIDC_ADMINS": "group:Platform Team, email:Root@example.com", "OIDC_VIEWERS": "group:dev,domain:example.org"}


@pytest.fixture
def provider(configure):
    with Provider() as running:
        configure(**running.variables, **LISTS)
        yield running


def callback_url(client, query=f"next={ADMIN_PAGE}"):
    at_provider = client.get(f"/login/oidc/?{query}").url
    return urllib3.request("GET", at_provider, redirect=False).headers["Location"]


def log_in(provider, client, **claims):
    provider.claims = {"sub": "1", "preferred_username": "ana", **claims}
    return client.get(callback_url(client))


def role_of(client):
    return {200: "admin", 403: "viewer", 401: None}[client.get(ADMIN_PAGE).status_code]


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"groups": ["dev", "Platform Team"]}, "admin"),
        ({"groups": "dev"}, "viewer"),
        ({"email": "ROOT@example.com", "email_verified": True}, "admin"),
        ({"email": "ana@example.org", "email_verified": "true"}, "viewer"),
        ({"email": "root@example.com"}, None),
        ({"email": "root@example.com", "email_verified": "false"}, None),
        ({"email": "ana@example.org.example.net", "email_verified": True}, None),
        ({"groups": ["email:root@example.com", "developers", {"name": "dev"}]}, None),
        ({}, None),
    ],
)
def test_the_role_comes_from_the_lists(provider, client, claims, role):
    response = log_in(provider, client, **claims)
    assert (response.status_code, response.get("Location")) == ((302, ADMIN_PAGE) if role else (403, None))
    assert role_of(client) == role
    assert User.objects.count() == bool(role)


def test_groups_may_be_in_the_id_token_alone_and_no_token_is_kept(provider, client):
    provider.only_in_id_token = {"groups": ["dev"]}
    log_in(provider, client)
    assert role_of(client) == "viewer"
    assert "eyJ" not in str(dict(client.session))
    assert "the-access-token" not in str(dict(client.session))


def test_a_later_login_lowers_or_ends_the_earlier_sessions(provider, client):
    log_in(provider, client, groups=["Platform Team"])
    log_in(provider, Client(), groups=["dev"])
    assert role_of(client) == "viewer"
    log_in(provider, Client(), groups=[])
    assert role_of(client) is None


def test_a_local_account_is_never_taken_over(provider, client):
    local = User.objects.create_user("ana", "ana@example.org", "correct horse", is_staff=True)
    log_in(provider, client, email="ana@example.org", email_verified=True)
    assert role_of(client) == "viewer"
    client.force_login(local)
    provider.claims = {"sub": "2", "groups": ["dev"]}
    client.get(callback_url(client, "process=connect"))
    assert role_of(client) == "viewer"
    assert not local.socialaccount_set.exists()


@pytest.mark.parametrize("wrong", [{"aud": "another"}, {"iss": "https://another.example"}, {"exp": 1}])
def test_an_id_token_that_is_not_ours_is_refused(provider, client, wrong):
    provider.only_in_id_token = wrong
    assert log_in(provider, client, groups=["dev"]).status_code == 401
    assert role_of(client) is None


def test_a_login_cannot_be_finished_in_another_browser(provider, client):
    provider.claims = {"sub": "1", "groups": ["dev"]}
    assert Client().get(callback_url(client)).status_code == 401


def test_the_way_back_stays_on_this_site(provider, client):
    provider.claims = {"sub": "1", "groups": ["dev"]}
    assert client.get(callback_url(client, "next=https://another.example/")).url == "/"


def test_a_wrong_issuer_or_secret_is_logged_without_the_secret(provider, configure, client, caplog):
    configure(OIDC_CLIENT_SECRET=f"not-{CLIENT_SECRET}")
    assert log_in(provider, client, groups=["dev"]).status_code == 401
    configure(OIDC_ISSUER=f"{provider.url}/wrong")
    assert client.get("/login/oidc/").status_code == 401
    assert "invalid_grant" in caplog.text
    assert "404" in caplog.text
    assert CLIENT_SECRET not in caplog.text


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"OIDC_ISSUER": "http://id.example.com"}, "must start with https"),
        ({"OIDC_CLIENT_ID": ""}, "needs WHYSCALE_OIDC_CLIENT_ID"),
        ({"OIDC_ADMINS": "", "OIDC_VIEWERS": ""}, "Nobody could"),
        ({"OIDC_ADMINS": "ana@example.com"}, "takes group:NAME"),
        ({"SECRET_KEY": "secret"}, "too short"),
    ],
)
def test_unusable_settings_are_named(provider, configure, variables, message):
    with pytest.raises(InputError, match=message):
        configure(**variables)

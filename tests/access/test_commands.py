import io

import pytest
from django.contrib.auth.models import User
from django.test import Client

from dashboard.cli.main import main

PAGE = "/settings/tokens/"
PASSWORD = "correct horse "


@pytest.fixture
def whyscale(login_required, monkeypatch, capsys):
    def run(*words, typed=b"", status=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed)))
        assert main(words) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


@pytest.mark.parametrize("typed", [PASSWORD, f"{PASSWORD}\n", f"\ufeff{PASSWORD}\r\n"])
def test_an_account_from_first_to_last(whyscale, client, typed):
    assert "whyscale user add" in whyscale("user", "list")
    whyscale("user", "add", "ana", typed=typed.encode())
    client.post("/login/", {"username": "ana", "password": PASSWORD})
    assert client.get(PAGE).status_code == 403
    whyscale("user", "role", "ana", "admin")
    client.post(PAGE, {"name": "hers"})
    assert whyscale("user", "list").splitlines()[1].split()[:3] == ["ana", "admin", "password"]
    whyscale("user", "password", "ana", typed=b"battery staple")
    assert client.get(PAGE).status_code == 401
    assert client.login(username="ana", password="battery staple")
    assert "until they are revoked: hers." in whyscale("user", "remove", "ana")
    assert client.get(PAGE).status_code == 401


@pytest.mark.parametrize(
    ("words", "typed", "message"),
    [
        (["add", "ben"], b"", "too short"),
        (["add", "ben"], b"password1234", "too common"),
        (["add", "ben"], "correct horse".encode("utf-16"), "not UTF-8"),
        (["add", "ben smith"], b"correct horse", "valid username"),
        (["add", "b\udcff"], b"correct horse", "only letters"),
        (["add", "sso"], b"correct horse", "already exists"),
        (["password", "sso"], b"correct horse", "uses single sign-on"),
        (["role", "sso", "admin"], b"", "uses single sign-on"),
        (["remove", "b\udcff"], b"", "no user named"),
    ],
)
def test_bad_input_changes_nothing(whyscale, words, typed, message):
    User.objects.create_user("sso")
    before = list(User.objects.values())
    assert message in whyscale("user", *words, typed=typed, status=2)
    assert list(User.objects.values()) == before


def test_a_token_from_first_to_last(whyscale):
    secret = whyscale("token", "add", "ci", "--role", "admin").removesuffix("\n")
    script = Client(headers={"Authorization": f"Bearer {secret}"})
    assert script.get(PAGE).status_code == 200
    listing = whyscale("token", "list")
    assert (listing.splitlines()[1].split()[:2], secret in listing) == (["ci", "admin"], False)
    whyscale("token", "revoke", "ci")
    assert script.get(PAGE).status_code == 401
    assert "no token named" in whyscale("token", "revoke", "ci", status=2)


def test_serve_refuses_another_address_with_no_login(capsys):
    assert main(["serve", "--host", "192.0.2.7"]) == 2
    assert "set WHYSCALE_LOGIN=true" in capsys.readouterr().err

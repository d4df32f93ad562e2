import pytest
from django.contrib.auth.models import User
from django.test import Client

from decisions.models import LoginAttempt

PASSWORD = "correct horse"


@pytest.fixture
def ana(login_required):
    return User.objects.create_user("ana", password=PASSWORD)


def attempt(password, name="ana", address="192.0.2.1", **options):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address).post("/login/", form, **options).status_code


def test_logging_in_and_out(ana, client):
    response = client.post("/login/", {"username": "ana", "password": PASSWORD, "next": "/settings/tokens/"})
    assert response.url == "/settings/tokens/"
    assert client.get(response.url).status_code == 403
    assert client.get("/logout/").status_code == 405
    client.post("/logout/")
    assert client.get(response.url).status_code == 401


def test_the_way_back_stays_on_this_site(ana, client):
    assert client.post("/login/", {"username": "ana", "password": PASSWORD, "next": "//another.example"}).url == "/"


@pytest.mark.parametrize("name", ["ana", "nobody", "", "a\0", "a" * 500])
def test_every_failure_reads_the_same(ana, client, name):
    assert "The name or the password is wrong." in client.post("/login/", {"username": name, "password": "x"}).text


def test_guessing_is_throttled_for_a_while_and_for_the_guesser(ana, clock):
    assert [attempt("guess", name) for name in ("ana", "Ana", "ANA", "ana", "ana")] == [200] * 5
    clock.advance(minutes=4)
    assert attempt(PASSWORD) == 429
    assert attempt(PASSWORD, address="192.0.2.2") == 302
    clock.advance(seconds=61)
    assert attempt(PASSWORD) == 302
    assert not LoginAttempt.objects.exists()


def test_guessing_from_many_addresses_or_at_many_names_is_throttled(ana):
    assert [attempt("guess", address=f"192.0.2.{n}") for n in range(26)] == [200] * 25 + [429]
    assert [attempt("guess", f"user{n}", "192.0.2.99") for n in range(51)] == [200] * 50 + [429]


@pytest.mark.parametrize(("proxies", "address"), [(0, "192.0.2.1"), (1, "198.51.100.2"), (5, "forged")])
def test_the_address_is_the_one_that_our_proxy_saw(ana, settings, proxies, address):
    settings.PROXY_COUNT = proxies
    attempt("guess", headers={"X-Forwarded-For": "forged, 198.51.100.2"})
    assert LoginAttempt.objects.get().address == address


def test_with_no_account_the_page_says_how_to_make_one(login_required, client):
    assert "whyscale user add" in client.get("/login/").text


def test_with_no_login_there_is_no_login_page(client):
    assert client.get("/login/").url == "/"

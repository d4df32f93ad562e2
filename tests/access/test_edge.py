import os
import subprocess
import sys

import pytest
from django.db import OperationalError
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client

from dashboard.access.addresses import is_loopback

pytestmark = pytest.mark.django_db
PAGE = "/settings/tokens/"
ELSEWHERE = "192.0.2.7"


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "::1", "[::1]", "::ffff:127.0.0.1", "LocalHost"])
def test_loopback(host):
    assert is_loopback(host)


@pytest.mark.parametrize("host", ["", "0.0.0.0", "::", ELSEWHERE, "localhost.example.com", "127.0.0.1.example.com"])
def test_not_loopback(host):
    assert not is_loopback(host)


@pytest.mark.parametrize("path", [PAGE, "/healthz", "/static/whyscale.css"])
def test_with_no_login_only_this_machine_is_served(client, path):
    assert client.get(path).status_code == 200
    refused = client.get(path, REMOTE_ADDR=ELSEWHERE)
    assert refused.status_code == 403
    assert "WHYSCALE_LOGIN" in refused.json()["detail"]
    assert client.get(path, headers={"X-Forwarded-For": ELSEWHERE}).status_code == 403


@pytest.mark.parametrize(("host", "status"), [("localhost:8000", 200), ("[::1]", 200), ("rebound.example", 400)])
def test_the_host_header_is_checked(client, host, status):
    assert client.get(PAGE, headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://testserver"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "http://testserver"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://testserver:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_cross_site_posts_are_refused(client, headers, status):
    assert client.post(PAGE, {"name": "ci"}, headers=headers).status_code == status


def test_a_form_needs_its_csrf_token(browser_of):
    response = browser_of("admin", enforce_csrf_checks=True).post(PAGE, {"name": "ci"})
    assert response.status_code == 403
    assert "Reload the page" in response.text


def test_a_large_body_is_refused_unread(browser_of, settings):
    def status(role, path, **meta):
        return browser_of(role).post(path, {"name": "ci"}, **meta).status_code

    assert status("admin", PAGE, CONTENT_LENGTH=str(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)) == 413
    assert status("anonymous", "/login/", CONTENT_LENGTH="20000") == 413
    assert status("admin", PAGE, CONTENT_LENGTH="-1") == 411
    assert status("admin", PAGE, HTTP_TRANSFER_ENCODING="chunked") == 411


def test_headers(client):
    response = client.get(PAGE)
    assert "script-src 'self';" in response["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in response["Content-Security-Policy"]
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Referrer-Policy"] == "same-origin"


def test_readiness_follows_the_database_and_liveness_does_not(client, monkeypatch):
    assert client.get("/readyz").status_code == 200
    MigrationRecorder.Migration.objects.filter(app="decisions").delete()
    response = client.get("/readyz")
    assert (response.status_code, "whyscale migrate" in response.text) == (503, True)

    def fail(self):
        raise OperationalError("password for db.internal")

    monkeypatch.setattr(MigrationRecorder, "applied_migrations", fail)
    assert client.get("/readyz").text == "The database does not answer.\n"
    assert client.get("/healthz").status_code == 200


def test_behind_a_tls_proxy(configure):
    configure(LOGIN="true", BASE_URL="https://Whyscale.example.com/", ALLOWED_HOSTS="whyscale.monitoring:80, fd00::7")
    remote = Client(REMOTE_ADDR=ELSEWHERE)
    public = {"Host": "whyscale.example.com"}
    assert remote.get("/login/", headers=public).url.lower() == "https://whyscale.example.com/login/"
    secure = remote.get("/login/", headers={**public, "X-Forwarded-Proto": "https"})
    assert (secure.status_code, "max-age" in secure["Strict-Transport-Security"]) == (200, True)
    assert remote.get("/readyz", headers={"Host": "192.0.2.9:8000"}).status_code == 200
    assert remote.get("/metrics", headers={"Host": "whyscale.monitoring"}).status_code == 401
    assert remote.get("/metrics", headers={"Host": "[fd00::7]:8000"}).status_code == 401
    assert remote.get("/login/", headers={"Host": "localhost"}).status_code == 301


def test_a_port_forward_still_logs_in_when_the_address_is_https(configure, django_user_model):
    configure(LOGIN="true", BASE_URL="https://whyscale.example.com")
    django_user_model.objects.create_user("ana", password="correct horse")
    tunnel = Client(enforce_csrf_checks=True, headers={"Host": "localhost:8000", "Origin": "http://localhost:8000"})
    form = {"csrfmiddlewaretoken": tunnel.get("/login/").cookies["whyscale_csrf"].value}
    assert tunnel.post("/login/", {**form, "username": "ana", "password": "correct horse"}).url == "/"


def test_the_deployment_check_is_clean(pytestconfig):
    production = {"WHYSCALE_LOGIN": "true", "WHYSCALE_BASE_URL": "https://whyscale.example.com"}
    command = [sys.executable, pytestconfig.rootpath / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    environment = {**os.environ, **production, "WHYSCALE_SECRET_KEY": os.urandom(32).hex()}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (result.stdout + result.stderr).strip() == "System check identified no issues (0 silenced)."

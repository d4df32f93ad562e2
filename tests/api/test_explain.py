import gzip
import json

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from dashboard.cli.demo import RECORDINGS
from dashboard.cli.main import main

PATH = "/api/v1/explain/"
FILES = sorted(max((RECORDINGS / "daemonset-overhead").iterdir()).iterdir())
EVENT = "Warning  NotTriggerScaleUp  2m  cluster-autoscaler  pod didn't trigger scale-up: 2 max node group size reached"


def test_it_answers_as_the_command_does_and_stores_nothing(client, conforms, capsys):
    """With no `db` fixture, any query would fail the test."""
    uploads = [SimpleUploadedFile(path.name, path.read_bytes()) for path in FILES]
    answer = conforms(PATH, client.post(PATH, {"files": uploads}), "post")
    main(["explain", "--format", "json", *map(str, FILES)])
    assert answer == json.loads(capsys.readouterr().out)
    assert answer["workloads"][0]["cause"] == "daemonset-overhead"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (EVENT, "text/plain"),
        (EVENT, "application/x-www-form-urlencoded"),
        (EVENT.encode("utf-16"), "application/json"),
        (gzip.compress(EVENT.encode()), "application/gzip"),
    ],
    ids=["plain", "curl", "utf-16", "gzip"],
)
def test_the_body_is_recognised_by_its_content(client, body, kind):
    answer = client.generic("POST", f"{PATH}?autoscaler_version=1.28", body, kind).json()
    assert (answer["findings"][0]["cause"], answer["autoscaler"]["version"][:4]) == ("max-size-reached", "1.28")


def test_a_viewer_may_post_from_a_session(db, settings):
    settings.LOGIN_REQUIRED = True
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.create(username="viewer"))
    client.cookies[settings.CSRF_COOKIE_NAME] = token = "a" * 32
    assert client.post(PATH, EVENT, "text/plain").status_code == 403
    assert client.post(PATH, EVENT, "text/plain", headers={"X-CSRFToken": token}).status_code == 200


@pytest.mark.parametrize(
    ("query", "body", "kind", "detail"),
    [
        ("", "", "text/plain", "found nothing about Kubernetes"),
        ("", "[" * 5000, "text/plain", "the body"),
        ("", "x", "multipart/form-data", "Multipart form parse error"),
        ("?autoscaler_version=new", EVENT, "text/plain", "autoscaler_version: Give a version"),
    ],
    ids=["empty", "nested", "damaged", "version"],
)
def test_unusable_input_is_a_400(client, query, body, kind, detail):
    response = client.generic("POST", PATH + query, body, kind)
    assert (response.status_code, detail in response.json()["detail"]) == (400, True)

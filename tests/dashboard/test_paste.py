import gzip
import re
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.cli.demo import RECORDINGS
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.models import Cluster
from decisions.sources.files import read_text
from tests.dashboard.sample_history import pages_of, words

PASTES = sorted((Path(__file__).parents[1] / "cases/pastes").glob("*.txt"))


def frame_files():
    frame = max((RECORDINGS / "daemonset-overhead").iterdir())
    return [SimpleUploadedFile(path.name, path.read_bytes()) for path in frame.iterdir()]


def test_each_paste_gets_the_commands_answer_and_is_not_stored(client, db):
    assert PASTES
    for path in PASTES:
        text = path.read_text()
        response = client.post("/paste/", {"text": text.replace("\n", "\r\n")})
        expected = replay([read_text(text)], Options())
        for verdict in (*expected.workloads, *expected.findings):
            assert verdict.label in words(response), path.name
        assert "no-store" in response["Cache-Control"]
    assert not Cluster.objects.exists()


def test_an_admin_can_keep_one_under_a_new_name(client, cluster):
    response = client.post("/paste/", {"files": frame_files(), "keep": "ticket-1"}, follow=True)
    assert response.redirect_chain == [("/clusters/ticket-1/", 302)]
    assert "DaemonSets take the room" in words(response)
    for name, reason in (("prod", "already a cluster named prod"), ("a/b", "cannot name a cluster")):
        assert reason in words(client.post("/paste/", {"files": frame_files(), "keep": name}))
    assert Cluster.objects.count() == 2


def test_a_viewer_can_ask_but_not_keep(client, db, settings):
    settings.LOGIN_REQUIRED = True
    client.force_login(User.objects.create(username="ben"))
    assert "Keep it as" not in words(client.get("/paste/"))
    assert "DaemonSets take the room" in words(client.post("/paste/", {"files": frame_files()}))
    assert "Only an admin" in words(client.post("/paste/", {"files": frame_files(), "keep": "mine"}))
    assert not Cluster.objects.exists()


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"text": " "}, "Paste some text"),
        ({"text": "Is lunch at noon?"}, "nothing about Kubernetes"),
        ({"text": "Is lunch at noon?", "version": "new"}, "looks like 1.30"),
        ({"files": SimpleUploadedFile("cut.gz", gzip.compress(b"{}")[:5])}, "cut.gz"),
    ],
)
def test_bad_input_gets_one_line_and_keeps_the_text(client, db, form, reason):
    response = client.post("/paste/", form)
    assert response.status_code == 400
    assert reason in words(response)
    assert form.get("text", "").strip() in words(response)


def test_a_kept_excerpt_is_not_called_healthy(client, db):
    text = "2026-11-02T08:00:00Z I1102 08:00:00.000000 1 static_autoscaler.go:306] Starting main loop"
    page = words(client.post("/paste/", {"text": text, "keep": "one-line"}, follow=True))
    assert "does not list all the pods and nodes" in page
    assert "No pod" not in page


DESCRIBED = """Name: redis-0
Namespace: prod
Status: Pending
Events:
  Type     Reason             Age                From                Message
  ----     ------             ----               ----                -------
  Normal  NotTriggerScaleUp  2m (x9 over 14m)  cluster-autoscaler  pod didn't trigger scale-up: \
2 max node group size reached
"""


def test_every_paste_can_be_kept(client, db, clock):
    example = re.search(r'placeholder="e.g. (Normal[^"]*)"', client.get("/paste/").content.decode())[1]
    texts = [example, "pod didn't trigger scale-up: 2 max node group size reached", *map(Path.read_text, PASTES)]
    for number, text in enumerate(texts):
        response = client.post("/paste/", {"text": text, "keep": f"kept-{number}"}, follow=True)
        assert (response.status_code, response.redirect_chain) == (200, [(f"/clusters/kept-{number}/", 302)]), text
        assert "for 0 s" not in words(response), text
    assert Cluster.objects.get(name="kept-0").observed_at == clock.now
    assert "Group at its maximum" in words(client.get("/clusters/kept-0/"))


def test_a_kept_pod_has_been_pending_since_its_oldest_event(client, db, clock):
    client.post("/paste/", {"text": DESCRIBED, "keep": "ticket"})
    assert "pending for 14 min" in words(client.get(Cluster.objects.get().decisions.get().get_absolute_url()))


SCALE_UP = """I0214 03:10:20.1 1 actuator.go:161] Scale-down: removing empty node "a"
I0214 03:10:36.9 1 orchestrator.go:254] Final scale-up plan: [{web 1->3 (max: 5)}]"""


@pytest.mark.parametrize("text", [DESCRIBED, SCALE_UP, "pod didn't trigger scale-up: 2 max node group size reached"])
def test_an_undated_paste_shows_only_when_it_was_saved_and_promises_nothing(client, db, clock, text):
    client.post("/paste/", {"text": text, "keep": "ticket"})
    for path in pages_of(Cluster.objects.get()):
        page = words(client.get(path))
        assert f"Undated paste saved {clock.now:%b %d %H:%M}" in page, path
        assert len(re.findall(r"[A-Z][a-z]{2} \d\d \d\d:", page)) == 1, path
        assert not re.search(r"(?:snapshot|risks) yet|When last seen: The evidence", page), path


def test_the_demo_says_that_a_kept_paste_is_temporary(client, db):
    assert "temporary" not in words(client.get("/paste/"))
    Cluster.objects.create(name="recorded", kind=Cluster.Kind.DEMO)
    assert "a kept paste is temporary" in words(client.get("/paste/"))

import pytest
from django.contrib.auth.models import User

from dashboard.cli.demo import RECORDINGS
from decisions.models import Cluster
from decisions.services.import_frames import import_frames
from decisions.sources.files import read_frames
from tests.dashboard.sample_history import words

PATH = "/clusters/shop/what-if/"
TOO_LARGE = """
kind: Pod
metadata: {name: giant, namespace: shop}
spec: {containers: [{name: main, resources: {requests: {cpu: "900"}}}]}
"""


@pytest.fixture
def shop(db):
    return import_frames("shop", read_frames([RECORDINGS / "max-size"])).cluster


def test_a_viewer_sees_that_a_higher_maximum_frees_the_pods(client, shop, settings):
    settings.LOGIN_REQUIRED = True
    client.force_login(User.objects.create(username="ben"))
    group = shop.decisions.current().get().group
    text = words(client.post(PATH, {"max": f"\r\n{group.name}=50\r\n"}))
    assert "Nothing would stay stuck" in text
    assert f"Groups that would grow Group Added Size Maximum {group.name} +" in text


def test_what_stays_stuck_has_its_cause_and_the_snapshot_its_age(client, shop, clock):
    Cluster.objects.update(kind="live", watched=True)
    clock.now = shop.observed_at
    clock.advance(minutes=12)
    response = client.post(PATH, {"manifest": TOO_LARGE})
    assert "No node has what it asks for · shop/giant" in words(response)
    assert "which is 12 min old" in words(response)
    assert b"data-refresh" not in response.content


def test_bad_input_gets_one_line_and_keeps_the_form(client, shop):
    for form, reason in (
        ({"replicas": " "}, "name a change"),
        ({"replicas": "shop/web=many"}, "is not a count"),
        ({"max": "nowhere=3"}, "nowhere"),
        ({"manifest": "a: ["}, "The manifest cannot be used"),
        ({"limit": "general=cpu=4"}, "shows no Karpenter"),
    ):
        response = client.post(PATH, form)
        assert response.status_code == 400
        assert reason in response.context["error"]
        assert all(value.strip() in words(response) for value in form.values())


def test_without_a_snapshot_it_says_so(client, cluster):
    assert "has no snapshot yet" in words(client.get("/clusters/prod/what-if/"))
    assert client.post("/clusters/prod/what-if/", {"max": "a=1"}).status_code == 400


def test_what_was_stuck_before_is_marked_and_a_slip_is_named(client, shop):
    text = words(client.post(PATH, {"manifest": "kind: Service"}))
    assert ("The change makes nothing worse" in text, text.count("Stuck before the change")) == (True, 1)
    text = words(client.post(PATH, {"manifest": TOO_LARGE}))
    assert ("1 workload would stay stuck" in text, text.count("Stuck before the change")) == (True, 1)
    text = words(client.post(PATH, {"manifest": TOO_LARGE.replace("resources", "resource")}))
    assert "Cannot tell whether the change is safe" in text
    assert "may be meant as" in text

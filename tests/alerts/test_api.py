import pytest

from decisions.diagnosis.verdict import Waiting
from tests.factories import workload


@pytest.fixture
def api(client, db):
    def call(method, path, body=None):
        return getattr(client, method)(f"/api/v1/{path}", body or {}, content_type="application/json")

    return call


def test_a_channel_from_start_to_end(api, receiver, send):
    added = api("post", "channels/", {"name": "ops", "kind": "webhook", "url": receiver.url})
    assert (added.status_code, added.json()["secret"][:6], added.json()["state"]) == (201, "whsec_", "untried")
    queued = api("post", "channels/ops/test/")
    assert (queued.status_code, api("get", "channels/ops/").json()["waiting"]) == (202, 1)
    send()
    [delivery] = api("get", "deliveries/?channel=ops&state=sent").json()["results"]
    assert delivery["id"] == queued.json()["id"] == receiver.requests[0].headers["webhook-id"]
    changed = api("patch", "channels/ops/", {"takes": "pages"}).json()
    assert (changed["takes"], changed["state"], "secret" in changed) == ("pages", "working", False)
    assert (api("delete", "channels/ops/").status_code, api("get", "channels/ops/").status_code) == (204, 404)


def test_a_rule_from_start_to_end(api):
    rule = api("put", "rules/workload-stuck/", {"after": "20m", "namespaces": ["!dev"]}).json()
    assert (rule["after"], rule["severity"], rule["origin"]) == (1200, "page", "dashboard")
    api("delete", "rules/workload-stuck/")
    assert [rule["after"] for rule in api("get", "rules/").json()["results"] if rule["name"] == "workload-stuck"] == [
        600
    ]


def test_an_alert_is_listed_silenced_and_closed(api, see):
    see(0, 2, workloads=[workload(waiting=Waiting(helps=False))])
    [alert] = api("get", "alerts/?state=firing&cluster=prod").json()["results"]
    assert (alert["cause"], alert["severity"], alert["pods"]) == ("daemonset-overhead", "page", 1)
    silence = api("post", "silences/", {"alert": alert["id"], "duration": "1h"}).json()
    assert (silence["alert"], silence["until"]) == (alert["id"], "2026-11-02T09:02:00Z")
    api("delete", f"silences/{silence['id']}/")
    assert api("get", "silences/?active=true").json()["results"] == []
    api("post", f"alerts/{alert['id']}/close/")
    assert api("get", f"alerts/{alert['id']}/").json()["note"] == "The alert was closed by hand."


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("post", "channels/", {"name": "a", "kind": "slack", "url": "t0ps3cret"}),
        ("post", "channels/", {"name": "a", "kind": "slack", "url": "https://a.example/t0ps3cret\nX: y"}),
        ("post", "channels/", {"name": "a", "kind": "slack", "url": ["t0ps3cret"]}),
        ("post", "channels/", {"name": "a", "kind": "slack", "url_env": "HOME"}),
        ("post", "channels/", ["t0ps3cret"]),
        ("put", "rules/mine/", {}),
        ("put", "rules/Mine/", {"when": "workload-stuck"}),
        ("put", "rules/workload-stuck/", {"after": 10**30}),
        ("put", "rules/workload-stuck/", {"after": {}, "channels": ["\0"]}),
        ("post", "silences/", {"cluster": "*"}),
        ("post", "silences/", {"cluster": "*", "duration": "31d"}),
        ("post", "silences/", {"cluster": "*", "duration": 0}),
        ("post", "silences/", {"cluster": "!", "duration": 60}),
        ("post", "silences/", {"alert": "none", "duration": 60}),
    ],
)
def test_bad_input_gets_one_line_that_repeats_no_secret(api, method, path, body):
    refused = api(method, path, body)
    assert (refused.status_code, bool(refused.json()["detail"]), "t0ps3cret" in refused.text) == (400, True, False)

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from decisions.alerts.rules import rules_in_force
from decisions.alerts.sealing import unseal
from decisions.diagnosis.verdict import Waiting
from decisions.models import Alert, Channel, Silence
from tests.alerts.receiver import SECRET
from tests.factories import workload

URL = "https://hooks.example/t0ps3cret"


def stuck(*names):
    return [workload(name, waiting=Waiting(helps=False)) for name in names]


def test_markup_is_text_no_secret_shows_and_queries_do_not_grow(client, channel, see, send, receiver):
    channel()
    see(0, 2, workloads=stuck("<script>x"))
    receiver.script = [(400, {}, receiver.url.encode())]
    send()
    uid = Alert.objects.get().uid
    client.post(f"/alerts/{uid}/", {"duration": "1h", "reason": "<script>x"})
    pages = ("", f"{uid}/", "channels/", "channels/ops/", "rules/", "rules/workload-stuck/", "silences/")
    lists = ("alerts/", "channels/", "channels/ops/", "deliveries/", "silences/", "rules/")

    def visit():
        counts = {}
        for path in [*(f"/alerts/{page}" for page in pages), *(f"/api/v1/{name}" for name in lists)]:
            with CaptureQueriesContext(connection) as queries:
                response = client.get(path)
            counts[path] = len(queries)
            assert response.status_code == 200
            assert not re.search(f"t0ps3cret|{SECRET[6:]}|gAAAA", response.text)
            assert path.startswith("/api/") or "<script>x" not in response.text
        return counts

    few = visit()
    assert "Alerts are not reaching" in client.get("/alerts/").text
    see(3, 5, workloads=stuck("<script>x", *"abcdefgh"))
    assert visit() == few


def test_an_alerts_page_leads_to_the_drill_down(client, see):
    see(0, 2, workloads=stuck("encoder"))
    page = client.get(f"/alerts/{Alert.objects.get().uid}/").text
    assert "encoder" in client.get(re.search(r'href="([^"]+)">See the evidence', page)[1]).text


def test_no_alerts_is_not_shown_as_healthy_without_data(client, see, clock):
    see(0)
    assert "no fresh data" not in client.get("/alerts/").text
    clock.advance(minutes=1)
    assert "no fresh data from prod" in client.get("/alerts/").text


def test_a_new_webhooks_secret_is_shown_once(client, db):
    added = client.post("/alerts/new-channel/?kind=webhook", {"name": "ops", "url": URL, "takes": "all"})
    secret = unseal(Channel.objects.get().sealed).secret
    assert (secret in added.text, "no-store" in added["Cache-Control"], URL in added.text) == (True, True, False)
    assert secret not in client.get("/alerts/channels/ops/").text


def test_a_refused_form_does_not_repeat_the_url(client, db):
    refused = client.post("/alerts/new-channel/", {"name": "Not A Name", "url": URL, "takes": "all"})
    assert (refused.status_code, "lower-case" in refused.text, "t0ps3cret" in refused.text) == (400, True, False)


def test_a_stored_key_is_never_sent_to_a_new_url(client, channel, receiver):
    channel(kind="pagerduty")
    assert "enter the secret again" in client.post("/alerts/channels/ops/", {"url": URL, "takes": "all"}).text
    client.post("/alerts/channels/ops/", {"takes": "all"})
    changed = Channel.objects.get()
    assert (changed.takes, unseal(changed.sealed).url) == ("all", receiver.url)


@pytest.mark.parametrize(("status", "words"), [(200, "accepted the test"), (500, "The test failed")])
def test_send_test_shows_its_result(client, channel, send, receiver, monkeypatch, status, words):
    channel()
    receiver.script = [status]
    monkeypatch.setattr("dashboard.alerts.channels.sleep", lambda _: send())
    assert words in client.post("/alerts/channels/ops/", {"test": ""}, follow=True).text


def test_a_rule_is_added_changed_and_removed(client, channel):
    channel()
    form = {"name": "shop", "when": "workload-stuck", "severity": "page", "enabled": "on", "channels": "ops"}
    client.post("/alerts/new-rule/", form | {"namespaces": "shop, shop-*", "after": "5m"})
    rule = rules_in_force()["shop"].rule
    assert (rule.namespaces, rule.after, rule.channels) == (("shop", "shop-*"), 300, ("ops",))
    assert "already a rule" in client.post("/alerts/new-rule/", form).text
    assert "not a duration" in client.post("/alerts/rules/shop/", form | {"after": "soon"}).text
    assert "Change the rule first" in client.post("/alerts/channels/ops/", {"remove": ""}).text
    client.post("/alerts/rules/shop/", {"remove": ""})
    client.post("/alerts/rules/workload-stuck/", {"severity": "ticket"})
    assert ("shop" in rules_in_force(), rules_in_force()["workload-stuck"].rule.enabled) == (False, False)


def test_a_silence_needs_a_filter_and_can_be_ended(client, db, clock):
    assert "Say what to silence" in client.post("/alerts/silences/", {"duration": "1h"}).text
    client.post("/alerts/silences/", {"duration": "1h", "cluster": "*"})
    assert client.post("/alerts/silences/", {"end": "²"}).status_code == 404
    client.post("/alerts/silences/", {"end": Silence.objects.get().pk})
    assert Silence.objects.get().until == clock.now


@pytest.mark.parametrize(("when", "severity"), [("zone-imbalance", "ticket"), ("workload-stuck", "page")])
def test_a_new_rule_takes_its_conditions_severity(client, db, when, severity):
    assert '<option value="" selected>' in client.get("/alerts/new-rule/").text
    client.post("/alerts/new-rule/", {"name": "mine", "when": when, "severity": "", "enabled": "on"})
    assert rules_in_force()["mine"].rule.severity == severity

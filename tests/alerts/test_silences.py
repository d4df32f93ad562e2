"""Silences, and what the pages say of them. Times are in minutes."""

import pytest

from decisions.diagnosis.codes import Cause
from decisions.models import Alert, Silence
from decisions.services.alerts import add_silence, prune_alerts
from tests.alerts.test_evaluate import FIRED, at_maximum, blocked, types
from tests.dashboard.sample_history import words
from tests.factories import at, finding, group, workload


@pytest.fixture(autouse=True)
def ops(channel):
    return channel()


@pytest.mark.parametrize("again", [blocked, at_maximum])
def test_a_silence_outlives_an_alert_that_never_fired(see, client, again):
    see(0, workloads=[blocked()])
    silence = add_silence("7d", alert=Alert.objects.get())
    see(1, 5)
    prune_alerts()
    assert "Ended before it fired" in words(client.get(f"/alerts/{silence.alert.uid}/"))
    assert client.get("/api/v1/alerts/").json()["results"] == []
    assert see(6, 8, 30, workloads=[again()]) == []
    assert types(see(7 * 1440 + 1, workloads=[again()])) == [FIRED]


@pytest.mark.parametrize("beforehand", [False, True])
def test_silencing_the_rule_that_an_alert_shows_silences_it(see, clock, beforehand):
    if not beforehand:
        see(0, workloads=[blocked()])
    add_silence("1h", rule="workload-blocked")
    assert see(1, 3, 11, 30, workloads=[blocked()]) == []
    alert = Alert.objects.get()
    assert (alert.silenced, alert.content.rule) == (True, "workload-blocked")


def test_an_alert_that_fired_under_one_rule_is_silenced_by_it_though_another_leads(see):
    see(0, 10, workloads=[workload()])
    see(11, workloads=[blocked()])
    add_silence("1h", rule=Alert.objects.get().content.rule)
    assert see(20, workloads=[blocked(cause=Cause.POD_TOO_LARGE)]) == []
    assert Alert.objects.get().silenced


def test_a_silenced_rule_hides_neither_a_tickets_page_nor_a_later_halt(see):
    see(0, 15, groups=[group(size=10)])
    add_silence("1h", rule="group-near-max")
    [page] = see(16, groups=[group(size=10)], workloads=[at_maximum()])
    assert page.data.severity == "page"
    add_silence("1h", rule="workload-blocked")
    halted = blocked("web", Cause.AUTOSCALER_DOWN, subject="autoscaler", since=at(minutes=17))
    messages = see(17, 18, 21, workloads=[halted], findings=[finding(Cause.AUTOSCALER_DOWN, "autoscaler")])
    assert [message.data.rule for message in messages if message.type == FIRED] == ["autoscaler-down"]


def test_an_alert_says_who_silenced_it_and_is_unsilenced_there(see, client):
    see(0, 2, workloads=[blocked()])
    silence = add_silence("1h", namespace="shop", reason="Known", created_by="ana")
    path = f"/alerts/{Alert.objects.get().uid}/"
    for page in (path, "/alerts/"):
        assert "Silenced by ana until Nov 02 09:02 UTC: Known" in words(client.get(page))
    assert "Silenced" not in words(client.post(path, {"end": silence.pk}, follow=True))
    assert not Alert.objects.get().silenced


@pytest.mark.parametrize(
    ("filters", "warning"),
    [
        ({"namespace": "shop"}, None),
        ({"namespace": "shpo"}, "Check its names, unless it is for later."),
        ({"rule": "blocked"}, "No rule is named blocked."),
        ({"cluster": "prd"}, "No cluster is named prd."),
    ],
)
def test_a_silence_that_matches_nothing_warns(see, client, filters, warning):
    see(0, 2, workloads=[blocked()])
    warning = warning and f"This silence matches no open alert. {warning}"
    page = words(client.post("/alerts/silences/", {"duration": "1h"} | filters, follow=True))
    assert page.count(warning or "matches no") == (2 if warning else 0)
    answer = client.post("/api/v1/silences/", {"duration": "1h"} | filters, content_type="application/json")
    assert (answer.json()["warning"], Silence.objects.count()) == (warning, 2)

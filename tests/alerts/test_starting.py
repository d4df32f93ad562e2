"""What a start does with channels that were changed or removed, and with no address for links."""

import json
from types import SimpleNamespace

import pytest

from dashboard.cli.alerts import link_alerts_to, warn_of_alert_settings
from dashboard.cli.doctor.services import _links
from decisions.alerts.warnings import NO_LINKS
from decisions.cluster.errors import InputError
from decisions.models import Alert, Channel, Cluster
from decisions.services.alerts import prune_alerts
from decisions.services.declared_channels import declare_first_channel
from tests.alerts.test_configuration import configure as configure
from tests.alerts.test_evaluate import FIRED, RESOLVED, blocked
from tests.dashboard.sample_history import words

REPORT = "reports: [{name: daily, every: day, channel: ops}]"
RULE = "alerts: {rules: [{name: zone-imbalance, channels: [ops]}]}"


def received(receiver):
    return [json.loads(request.body) for request in receiver.accepted]


def test_a_reports_channel_cannot_be_removed(configure, channel, client):
    channel()
    configure(REPORT)
    assert "Report daily is sent to ops" in client.post("/alerts/channels/ops/", {"remove": ""}).text
    assert client.delete("/api/v1/channels/ops/").status_code == 400


@pytest.mark.parametrize("text", [REPORT, RULE])
@pytest.mark.parametrize("by_earlier_release", [False, True])
def test_a_channel_removed_in_the_pages_stops_no_start(configure, channel, client, caplog, text, by_earlier_release):
    ops = channel()
    if by_earlier_release:
        configure(text)
        ops.delete()
    else:
        assert client.delete("/api/v1/channels/ops/").status_code == 204
    configure(text)
    configure(text)
    warn_of_alert_settings()
    assert "Report daily cannot be sent" in caplog.text or "zone-imbalance sends to no channel" in caplog.text


def test_a_rule_left_with_no_channel_warns_and_stops_no_start(configure, channel, client):
    channel()
    configure(RULE)
    warning = "Rule zone-imbalance sends to no channel: none takes its tickets."
    assert warning in words(client.post("/alerts/channels/ops/", {"takes": "pages"}, follow=True))
    configure(RULE)
    for path in ("/alerts/", "/alerts/rules/", "/alerts/rules/zone-imbalance/"):
        assert warning in words(client.get(path))
    assert client.get("/api/v1/rules/zone-imbalance/").json()["warning"] == warning


def test_removing_from_the_file_a_channel_that_it_still_names_is_an_error(configure, receiver):
    configure(f"{REPORT}\nalerts: {{channels: [{{name: ops, kind: slack, url: '{receiver.url}'}}]}}")
    with pytest.raises(InputError, match="no channel named 'ops'"):
        configure(REPORT)


def test_a_paste_kept_under_a_declared_name_stops_no_start(configure):
    kept = Cluster.objects.create(name="prod", kind=Cluster.Kind.IMPORTED, watched=False)
    configure("clusters: [{name: prod, context: prod}]")
    kept.refresh_from_db()
    assert (kept.name, Cluster.objects.get(name="prod").watched) == ("prod-imported-1", True)


def test_an_undeclared_channel_sends_what_waits_and_closes_its_incidents(see, send, receiver, clock, client):
    declare_first_channel(receiver.url)
    see(0, 2, workloads=[blocked()])
    declare_first_channel("")
    assert see(3, 5, workloads=[blocked(), blocked("late")]) == []
    assert "2 waiting" in words(client.get("/alerts/channels/"))
    prune_alerts()
    send()
    sent = [(body["type"], body["data"]["sequence"], body["data"]["outcome"]) for body in received(receiver)]
    assert sent == [(FIRED, 1, None), (RESOLVED, 2, "unknown")]
    assert Alert.objects.filter(state="firing").count() == 2
    prune_alerts()
    assert Channel.with_removed.get().sealed == ""
    clock.advance(days=31)
    prune_alerts()
    assert not Channel.with_removed.exists()


def test_a_channel_that_comes_back_ends_with_its_incident_open(see, send, receiver):
    declare_first_channel(receiver.url)
    see(0, 2, workloads=[blocked()])
    declare_first_channel("")
    declare_first_channel(receiver.url)
    see(3, workloads=[blocked()])
    send()
    assert [body["type"] for body in received(receiver)] == [FIRED, RESOLVED, FIRED]
    assert Channel.with_removed.get().name == "default"


def test_renaming_a_channel_in_the_file_sends_nothing(see, configure, receiver):
    text = f"alerts: {{channels: [{{name: old, kind: slack, url: '{receiver.url}'}}]}}"
    configure(text)
    see(0, 2, workloads=[blocked()])
    configure(text.replace("old", "new"))
    see(3, workloads=[blocked()])
    assert Channel.with_removed.get(name="new").deliveries.count() == 1


@pytest.mark.parametrize(
    ("host", "broker", "address"),
    [("127.0.0.1", "", "http://127.0.0.1:8000"), ("0.0.0.0", "", ""), ("127.0.0.1", "redis://broker", "")],
)
def test_links_lead_to_a_loopback_listener_or_the_start_warns(db, settings, monkeypatch, caplog, host, broker, address):
    monkeypatch.setenv("WHYSCALE_BASE_URL", "")
    settings.BASE_URL, settings.LOGIN_REQUIRED, settings.BROKER_URL = "", True, broker
    assert _links()[0].text.startswith(NO_LINKS)
    link_alerts_to(SimpleNamespace(getsockname=lambda: (host, 8000)))
    warn_of_alert_settings()
    assert (settings.BASE_URL, NO_LINKS in caplog.text) == (address, not address)


def test_a_channels_test_warns_that_alerts_have_no_link(client, channel, send, receiver, settings, monkeypatch):
    channel()
    settings.BASE_URL = ""
    monkeypatch.setattr("dashboard.alerts.channels.sleep", lambda _: send())
    assert NO_LINKS in client.post("/alerts/channels/ops/", {"test": ""}, follow=True).text
    assert NO_LINKS in received(receiver)[0]["data"]["lines"][0]
    assert client.post("/api/v1/channels/ops/test/").json()["warning"] == NO_LINKS

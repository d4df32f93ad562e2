import logging
from datetime import timedelta

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from decisions.alerts.guard import AllowList
from decisions.alerts.outbox import queue_notice
from decisions.alerts.sender import claim_channels, release_channels, send_due
from decisions.alerts.transports.base import Destination
from decisions.alerts.transports.webhook import new_secret
from decisions.cluster.errors import InputError
from decisions.diagnosis.verdict import Waiting
from decisions.models import Channel, Delivery
from decisions.services.channels import change_channel, send_test
from decisions.services.tick import tick
from tests.alerts.receiver import SECRET
from tests.factories import workload


def stuck(*names, **fields):
    return [workload(name, waiting=Waiting(helps=False), **fields) for name in names]


def events(requests):
    return [(request.json["data"]["workloads"][0]["name"], request.json["type"][6:]) for request in requests]


def test_a_notice_is_signed_with_each_secret(channel, receiver):
    second = new_secret()
    change_channel(channel(), Destination(secret=f"{SECRET} {second}"))
    queue_notice("ops", "Last week", ["3 stuck workloads", "", "p95 é 40 s"], "/reports/")
    send_due(*next(claim_channels(timezone.now())))
    [request] = receiver.requests
    for secret in (SECRET, second):
        data = Webhook(secret).verify(request.body, request.headers)["data"]
    assert data == {
        "title": "Last week",
        "lines": ["3 stuck workloads", "p95 é 40 s"],
        "url": "https://whyscale.example/reports/",
    }


def test_a_notice_needs_a_channel_that_people_read(channel):
    channel("pager", "pagerduty")
    for name, words in (("pager", "takes alerts only"), ("none", "no channel named")):
        with pytest.raises(InputError, match=words):
            queue_notice(name, "Last week", [])


def test_a_retry_keeps_its_id_and_its_place_and_holds_up_no_other_alert(channel, see, send, receiver, clock):
    channel()
    see(0, 2, workloads=stuck("a", "b"))
    see(3, 5)
    receiver.script = [500]
    send()
    assert events(receiver.accepted) == [("b", "fired"), ("b", "resolved")]
    clock.advance(seconds=2)
    send()
    assert events(receiver.accepted[2:]) == [("a", "fired"), ("a", "resolved")]
    first, again = receiver.requests[0].headers, receiver.accepted[2].headers
    assert first["webhook-id"] == again["webhook-id"]
    assert int(again["webhook-timestamp"]) == int(first["webhook-timestamp"]) + 2
    assert Channel.objects.get().state == "working"


@pytest.mark.parametrize(
    ("header", "seconds"), [("90", 90), ("Mon, 02 Nov 2026 08:01:30 GMT", 90), ("9" * 400, 3600), ("1.5", 1.5)]
)
def test_retry_after_pauses_the_whole_channel(channel, send, receiver, clock, header, seconds):
    channel()
    queue_notice("ops", "one", [])
    queue_notice("ops", "two", [])
    receiver.script = [(429, {"Retry-After": header}, b"")]
    send()
    clock.advance(seconds=seconds - 0.1)
    send()
    assert len(receiver.requests) == 1
    clock.advance(seconds=0.1)
    send()
    assert [request.json["data"]["title"] for request in receiver.accepted] == ["one", "two"]


@pytest.mark.parametrize("header", ["soon", "-5", "", "1e", "Mon, 99 Nov 99999 08:01:30 GMT"])
def test_an_unreadable_retry_after_falls_back_on_backoff(channel, send, receiver, clock, header):
    channel()
    queue_notice("ops", "one", [])
    receiver.script = [(503, {"Retry-After": header}, b"")]
    send()
    assert timedelta(seconds=1) <= Delivery.objects.get().due_at - clock.now <= timedelta(seconds=2)


def test_a_receiver_that_is_down_is_not_hammered(channel, send, receiver, clock):
    channel()
    for number in range(50):
        queue_notice("ops", str(number), [])
    receiver.script = [503] * 1000
    for _ in range(10):
        send()
        clock.advance(seconds=1)
    assert 3 <= len(receiver.requests) <= 12


@pytest.mark.parametrize(("status", "state"), [(408, "waiting"), (502, "waiting"), (400, "failed"), (301, "failed")])
def test_only_what_may_pass_is_tried_again(channel, send, receiver, status, state):
    channel()
    queue_notice("ops", "one", [])
    receiver.script = [status]
    send()
    assert (Delivery.objects.get().state, Channel.objects.get().state) == (state, "failing")
    assert f"answered {status}" in Channel.objects.get().last_error


@pytest.mark.parametrize(("kind", "status"), [("webhook", 410), ("slack", 404)])
def test_a_dead_hook_disables_its_channel_and_loses_nothing(channel, send, receiver, clock, kind, status):
    dead = channel(kind=kind)
    queue_notice("ops", "one", [])
    receiver.script = [status]
    send()
    clock.advance(hours=1)
    assert (send(), Channel.objects.get().state) == ([], "disabled")
    send_test(dead)
    send()
    assert [b"Test from Whyscale" in request.body for request in receiver.accepted] == [True, False]


def test_a_mended_channel_gets_the_latest_of_what_it_refused(channel, see, send, receiver):
    ops = channel()
    see(0, 2, workloads=stuck("a", "b"))
    see(3, 5, workloads=stuck("a"))
    receiver.script = [401] * 3
    send()
    change_channel(ops, Destination(secret=new_secret()))
    send()
    assert events(receiver.accepted) == [("a", "fired"), ("b", "resolved")]


def test_one_sender_holds_a_channel_until_its_lease_runs_out(channel, receiver, clock):
    channel()
    channel("other")
    queue_notice("ops", "one", [])
    [dead] = [job for job in tick() if job.name == "deliver"]
    assert dead.queue == "deliver"
    queue_notice("other", "two", [])
    assert [pk for pk, _ in claim_channels(clock.advance(seconds=20))] == [Channel.objects.get(name="other").pk]
    [heir] = claim_channels(clock.advance(seconds=5))
    send_due(*dead.arguments)
    assert receiver.requests == []
    send_due(*heir)
    assert len(receiver.requests) == 1


def test_a_restart_need_not_wait_for_the_old_lease(channel, send, receiver, clock):
    channel()
    queue_notice("ops", "one", [])
    assert list(claim_channels(clock.now))
    release_channels()
    send()
    assert len(receiver.accepted) == 1


def test_the_guard_holds_a_delivery_until_the_operator_allows_it(channel, send, receiver, clock, settings):
    channel()
    queue_notice("ops", "one", [])
    allowed, settings.ALERT_ALLOW = settings.ALERT_ALLOW, AllowList()
    send()
    assert receiver.requests == []
    assert "WHYSCALE_ALERT_ALLOW" in Channel.objects.get().last_error
    settings.ALERT_ALLOW = allowed
    clock.advance(seconds=2)
    send()
    assert len(receiver.accepted) == 1


def test_no_url_or_secret_is_stored_in_clear_or_logged(channel, send, receiver, clock, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    channel()
    queue_notice("ops", "one", [])
    receiver.script = [(500, {}, receiver.url.encode()), receiver.url.encode()]
    stored = []
    for fault in (None, None, lambda *_: {}[receiver.url]):
        if fault:
            monkeypatch.setattr("decisions.alerts.attempt.post", fault)
        clock.advance(minutes=1)
        send()
        stored += [*Channel.objects.values(), *Delivery.objects.values()]
    assert (Delivery.objects.get().attempts, "KeyError" in caplog.text) == (3, True)
    assert not any(secret in f"{stored}{caplog.text}" for secret in ("t0ps3cret", SECRET[6:]))


def test_a_changed_secret_key_is_named(channel, send, settings):
    channel()
    queue_notice("ops", "one", [])
    settings.SECRET_KEY = "another" * 10
    send()
    assert "WHYSCALE_SECRET_KEY" in Delivery.objects.get(state="waiting").last_error


def test_alertmanager_is_told_again_each_minute_until_just_after_the_end(channel, see, send, receiver, clock):
    channel(kind="alertmanager")
    see(0, 2, workloads=stuck("a"))
    send()
    see(2.5, 3, workloads=stuck("a", pods=7))
    send()
    send()
    [first], [again] = (request.json for request in receiver.requests)
    assert first["labels"] == again["labels"]
    assert "7 pods" in again["annotations"]["summary"]
    see(4, 6)
    for _ in range(10):
        send()
        clock.advance(minutes=1)
    assert [request.json[0]["endsAt"] for request in receiver.requests[2:]] == ["2026-11-02T08:06:00Z"] * 6
    assert Channel.objects.get().repeat_at is None

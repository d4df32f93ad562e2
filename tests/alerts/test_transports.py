"""What each receiver is sent."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.alerts.message import clip, weight
from decisions.alerts.outbox import queue_notice
from decisions.alerts.transports import TRANSPORTS
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.verdict import Fix, Waiting
from decisions.services.channels import send_test
from tests.factories import workload

MARKUP = "<!channel> [pay](https://pay.example) *now* & <b>"


def stuck(name="encoder", **fields):
    return workload(name, **{"waiting": Waiting(helps=False)} | fields)


def texts(value, kind):
    if isinstance(value, dict):
        own = [value["text"]] if value.get("type") == kind else []
        return own + texts(list(value.values()), kind)
    return [text for item in value for text in texts(item, kind)] if isinstance(value, list) else []


@pytest.mark.parametrize("kind", TRANSPORTS)
def test_each_says_which_workload_why_what_to_do_and_where(channel, see, send, receiver, kind):
    send_test(channel(kind=kind))
    see(0, 2, workloads=[stuck()])
    send()
    assert b"Test from Whyscale" in receiver.requests[0].body
    body = receiver.requests[-1].body.decode()
    for words in (
        "shop/encoder",
        "2820m left",
        "Request at most",
        "kubectl -n shop",
        "example/clusters/prod/decisions/",
    ):
        assert words in body


@pytest.mark.parametrize("filler", ["x", "\U0001f4a5", '<"\\', "\0\ud800"], ids=range(4))
def test_the_largest_messages_fit_every_receiver(channel, see, send, receiver, filler):
    for kind in TRANSPORTS:
        channel(kind, kind)
    long, command = filler * 5000, "kubectl " + "x" * 990
    fixes = [Fix(summary=long, command=command, patch=command)] * 10
    shared = {"cause": Cause.CLOUD_ERROR, "subject": long, "summary": long, "fixes": fixes, "namespace": long}
    waiting = Waiting(helps=False, summary=long)
    see(0, 2, workloads=[stuck(f"{n}{long}", pods=[f"p{n}"], kind=long, waiting=waiting, **shared) for n in range(12)])
    for kind in ("webhook", "slack", "teams"):
        queue_notice(kind, long, [long] * 100)
        queue_notice(kind, long, [filler] * 100)
    send()
    assert len(receiver.accepted) == 11
    for request in receiver.accepted:
        body = request.json
        assert len(json.dumps(body)) + 5 * request.body.count(b"<") < 20_000
        if "blocks" in body:
            assert len(body["blocks"]) <= 50
            assert sum(map(len, texts(body, "text"))) < 12_000
            assert all(0 < len(text) <= 3000 for text in texts(body, "text"))
        if "payload" in body:
            assert (len(body["payload"]["summary"]) <= 1024, len(body["dedup_key"]) <= 255) == (True, True)


def test_a_long_command_is_left_out_and_never_cut(channel, see):
    channel()
    [message] = see(0, 2, workloads=[stuck(fixes=[Fix(summary="Delete it.", command="kubectl delete " + "x" * 2000)])])
    assert message.data.fixes == (Fix(summary="Delete it."),)


@pytest.mark.parametrize(("kind", "literal"), [("slack", "text"), ("teams", "TextRun")])
def test_markup_stays_text(channel, see, send, receiver, kind, literal):
    channel(kind=kind)
    see(0, 2, workloads=[stuck("<!here>", summary=MARKUP)])
    send()
    [request] = receiver.requests
    assert MARKUP in texts(request.json, literal)
    assert request.body.count(b"<!") == sum(text.count("<!") for text in texts(request.json, literal))


def test_a_pagerduty_ticket_that_becomes_a_page_is_a_new_incident_and_none_is_left_open(channel, see, send, receiver):
    send_test(channel(kind="pagerduty", takes="all"))
    see(0, 2, workloads=[stuck(certainty=Certainty.POSSIBLE)])
    see(3, workloads=[stuck()])
    see(4, 6)
    send()
    events = [request.json for request in receiver.requests]
    triggers = [event for event in events if event["event_action"] == "trigger"]
    assert [event["payload"]["severity"] for event in triggers] == ["info", "warning", "critical"]
    assert [e["dedup_key"] for e in events if e not in triggers] == [event["dedup_key"] for event in triggers]
    assert {event["routing_key"] for event in events} == {"k" * 32}


def test_alertmanager_keeps_its_labels_through_a_new_cause_and_ends_those_that_change(channel, see, send, receiver):
    channel(kind="alertmanager")
    see(0, 2, workloads=[stuck(certainty=Certainty.POSSIBLE)])
    see(3, workloads=[stuck(certainty=Certainty.POSSIBLE, cause=Cause.POD_TOO_LARGE)])
    see(4, workloads=[stuck(cause=Cause.POD_TOO_LARGE)])
    send()
    [fired], [changed], [ended, page] = (request.json for request in receiver.requests)
    assert fired["labels"] == changed["labels"] == ended["labels"] == page["labels"] | {"severity": "warning"}
    assert (changed["annotations"]["cause"], ended["endsAt"]) == ("pod-too-large", "2026-11-02T08:04:00Z")
    assert receiver.requests[0].path.startswith("/hook/t0ps3cret/api/v2/alerts?")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.characters(), max_size=80), st.integers(6, 60))
def test_clipped_text_is_one_printable_line_within_its_limit(text, limit):
    clipped = clip(text, limit)
    assert weight(clipped) <= limit
    assert clipped.isprintable()

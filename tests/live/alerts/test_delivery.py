"""1,000 alerts, through a receiver that fails, hangs and rate-limits, and senders that are killed mid-delivery."""

import subprocess
import sys
import threading
import time
from collections import defaultdict

import pytest
from standardwebhooks import Webhook

from tests.alerts.receiver import SECRET, Receiver
from tests.live.processes import ROOT, wait_until
from tests.live.stack import Stack

LIMITED_AT, KILLED_AT = 30, 110


class Unreliable(Receiver):
    def __init__(self):
        super().__init__()
        self.holding, self.killed, self.times = threading.Event(), threading.Event(), []

    def behave(self, request):
        self.times.append(time.monotonic())
        number = len(self.times)
        if number == KILLED_AT:
            self.holding.set()
            self.killed.wait(30)
            return 200  # It has the message, and the sender never learns that.
        faults = {LIMITED_AT: (429, {"Retry-After": "2"}, b""), 60: "hang", 140: "drip", 180: b""}
        return faults.get(number, 500 if number % 17 == 0 else 200)


@pytest.fixture
def stack(request):
    variables = {"WHYSCALE_ALERT_ALLOW": "127.0.0.1", "WHYSCALE_ALERT_TIMEOUT": 1}
    if request.param == "fleet":
        made = Stack.fleet(request.getfixturevalue("database_url"), request.getfixturevalue("redis").url, **variables)
    else:
        made = Stack(**variables)
    with made:
        yield made


@pytest.mark.parametrize(("stack", "alerts"), [("fleet", 1000), ("one machine", 100)], indirect=["stack"])
def test_every_alert_arrives_in_order(stack, receiver, alerts):
    receiver.behave = lambda _: "hang"
    with Unreliable() as unreliable:
        stack.configure(f"""
            alerts:
              channels:
                - {{name: dead, kind: webhook, url: "{receiver.url}"}}
                - {{name: unreliable, kind: webhook, url: "{unreliable.url}", secret: {SECRET}}}
        """)
        command = [sys.executable, "-m", "tests.live.alerts.raise_alerts", str(alerts)]
        subprocess.run(command, env=stack.environment, cwd=ROOT, check=True)
        is_fleet = "WHYSCALE_BROKER_URL" in stack.environment
        if is_fleet:
            stack.start("beat")
        sender = stack.start("worker") if is_fleet else stack.serve()
        assert unreliable.holding.wait(120)
        sender.kill()
        unreliable.killed.set()
        sender.start()
        unsent = (
            "SELECT 1 FROM decisions_delivery d JOIN decisions_channel c ON c.id = d.channel_id "
            "WHERE c.name = 'unreliable' AND d.state != 'sent' LIMIT 1"
        )
        wait_until(lambda: not stack.query(unsent), "the outbox to empty", timeout=180, every=0.5)

    heard, bodies = defaultdict(list), defaultdict(set)
    for request in unreliable.accepted:
        message = Webhook(SECRET).verify(request.body, request.headers)
        heard[message["data"]["workloads"][0]["name"]].append(message["type"])
        bodies[request.headers["webhook-id"]].add(request.body)
    assert heard.keys() == {f"app-{number}" for number in range(alerts)}
    assert all(types == sorted(types) and len(set(types)) == 2 for types in heard.values())
    assert [len(versions) for versions in bodies.values()] == [1] * 2 * alerts
    interrupted = unreliable.requests[KILLED_AT - 1].headers["webhook-id"]
    assert sum(request.headers["webhook-id"] == interrupted for request in unreliable.accepted) > 1
    assert unreliable.times[LIMITED_AT] - unreliable.times[LIMITED_AT - 1] >= 2
    assert receiver.requests, "The channel that hangs was being tried all the while."

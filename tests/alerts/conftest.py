import socket

import pytest

from decisions.alerts.evaluate import evaluate_records
from decisions.alerts.guard import AllowList
from decisions.alerts.message import decode
from decisions.alerts.sender import claim_channels, send_due
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.transports.base import Destination
from decisions.models import Delivery
from decisions.services.channels import add_channel
from decisions.services.record import record
from tests import factories
from tests.alerts.receiver import SECRET, Receiver


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch, settings):
    """No test here can reach anything but its own receiver, whatever the guard does."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for transport in TRANSPORTS.values():
        monkeypatch.setattr(transport, "pause", 0)
    settings.ALERT_ALLOW, settings.BASE_URL = AllowList.parse(["127.0.0.1"]), "https://whyscale.example"


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def channel(db, receiver):
    """Adds a channel that leads to the receiver."""

    def add(name="ops", kind="webhook", takes=""):
        secret = {"webhook": SECRET, "pagerduty": "k" * 32}.get(kind, "")
        return add_channel(name, kind, Destination(receiver.url, secret), takes)[0]

    return add


@pytest.fixture
def send(clock):
    """Does what the tick and a worker do."""
    return lambda: [send_due(*claim) for claim in claim_channels(clock.now)]


@pytest.fixture
def see(cluster, clock):
    """`see(0, 2, workloads=...)` collects the same at minutes 0 and 2, and returns the messages that it queued."""

    def collect(*minutes, frame=None, **fields):
        before = Delivery.objects.count()
        for minute in minutes:
            clock.now = factories.at(minutes=minute)
            record(cluster, factories.analysis(clock.now, **fields), frame)
            evaluate_records(cluster, clock.now)
        return [decode(row.event, row.message) for row in Delivery.objects.order_by("pk")[before:]]

    return collect

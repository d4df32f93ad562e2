import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from decisions.services.heartbeat import send_heartbeat
from decisions.services.record import record
from tests import factories as make


@pytest.fixture
def monitor(settings):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.pings.append(self.path)
            self.send_response_only(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pings, server.status = [], 200
        settings.HEARTBEAT_URL = f"http://127.0.0.1:{server.server_port}/ping/s3cret"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_it_is_sent_only_while_collection_works(cluster, clock, monitor):
    send_heartbeat()
    record(cluster, make.analysis())
    send_heartbeat()
    clock.advance(minutes=5)
    send_heartbeat()
    assert monitor.pings == ["/ping/s3cret"]


def test_collections_without_the_nodes_do_not_keep_it_going(cluster, clock, monitor):
    record(cluster, make.analysis())
    for seconds in (15, 120):
        clock.now = make.at(seconds)
        record(cluster, make.analysis(clock.now), make.frame(clock.now, listed=["Pod"]))
        send_heartbeat()
    assert len(monitor.pings) == 1


def test_a_failure_is_logged_without_the_url(cluster, clock, monitor, settings, caplog):
    record(cluster, make.analysis())
    monitor.status = 404
    send_heartbeat()
    settings.HEARTBEAT_URL += " with a space"
    send_heartbeat()
    assert len(caplog.records) == 2
    assert "HTTP 404" in caplog.text
    assert "s3cret" not in caplog.text

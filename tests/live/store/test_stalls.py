"""A real server, with clients that stall or send too much."""

import http.client
import re
import signal
import socket
import time
from contextlib import ExitStack

import pytest

from tests.live.processes import answers, wait_until
from tests.live.stack import Stack

MIB = 2**20


@pytest.fixture(scope="module")
def server():
    with Stack(WHYSCALE_LOGIN="true", WHYSCALE_MAX_UPLOAD_MB=2, WHYSCALE_PROXY_COUNT=1) as stack:
        token = stack.run("token", "add", "tests").stdout.strip()
        process = stack.start("serve", "--port", 0)
        process.port = int(wait_until(lambda: re.search(r"127.0.0.1:(\d+)", process.output))[1])
        process.login = {"Authorization": f"Bearer {token}"}
        wait_until(lambda: answers(f"http://127.0.0.1:{process.port}/readyz"))
        yield process


def ask(server, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    connection.request(method, path, body, headers or {})
    with connection.getresponse() as response:
        answer = response.status, response.read().decode()
    connection.close()
    return answer


def send(server, data):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    client.sendall(data.encode())
    return client


def upload(server, length, more=""):
    login = f"Authorization: {server.login['Authorization']}"
    return f"POST /api/v1/explain/ HTTP/1.1\r\nHost: localhost\r\n{login}\r\nContent-Length: {length}\r\n{more}\r\n"


def test_pages_and_probes_answer_while_clients_stall(server):
    with ExitStack() as clients:
        for start in (upload(server, MIB) + "x" * 1000, "GET / HTTP/1.1\r\nHost: loc", upload(server, 3 * MIB) + "x"):
            for _ in range(100):
                clients.enter_context(send(server, start))
        for path in ("/healthz", "/readyz", "/", "/api/v1/clusters/", "/static/whyscale.css") * 4:
            assert ask(server, "GET", path, headers=server.login)[0] == 200


@pytest.mark.parametrize("more", ["", "Expect: 100-continue\r\n"])
def test_a_body_over_the_limit_is_refused_before_it_is_sent(server, more):
    with send(server, upload(server, 2 * MIB + 1, more)) as client:
        answer = client.makefile().read()
    assert answer.startswith("HTTP/1.1 413") and "the limit is 2,097,152" in answer


def test_a_client_that_sends_it_all_the_same_reads_why(server):
    status, text = ask(server, "POST", "/api/v1/explain/", b"x" * 30 * MIB, server.login)
    assert (status, "the limit is 2,097,152" in text) == (413, True)
    assert ask(server, "POST", "/api/v1/explain/", iter([b"x"]), server.login)[0] == 411


def test_a_body_at_the_limit_is_read(server):
    text = "Warning FailedScheduling 0/3 nodes are available: 3 Insufficient cpu.".ljust(2 * MIB, "\n")
    assert ask(server, "POST", "/api/v1/explain/", text, server.login | {"Content-Type": "text/plain"})[0] == 200


def test_a_strangers_body_is_not_awaited_or_taken_for_a_request(server):
    head = "POST /login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20000\r\n\r\n"
    with send(server, head + "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n") as client:
        assert re.findall(r"HTTP/1.1 (\d+)", client.makefile().read()) == ["413"]


def test_head_has_no_body(server):
    with send(server, "HEAD /login/ HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n") as client:
        head, _, body = client.makefile().read().partition("\n\n")
    assert (head[:12], body) == ("HTTP/1.1 200", "")


def test_proxy_headers_reach_the_application(server):
    secret = "a" * 32

    def is_throttled(address):
        proxy = {"X-Forwarded-For": address, "X-Forwarded-Proto": "https", "Origin": "https://localhost"}
        form = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": f"whyscale_csrf={secret}"}
        body = f"username=ana&password=wrong&csrfmiddlewaretoken={secret}"
        status, page = ask(server, "POST", "/login/", body, proxy | form | {"Host": "localhost"})
        assert status != 403
        return "Too many failed logins" in page

    assert any(is_throttled("192.0.2.1") for _ in range(12))
    assert not is_throttled("192.0.2.2")


def test_a_stop_finishes_the_request_in_progress_and_waits_for_no_stalled_client(server):
    with send(server, upload(server, MIB)), send(server, upload(server, 10)) as busy:
        assert ask(server, "GET", "/healthz")[0] == 200
        server._child.send_signal(signal.SIGTERM)
        for _ in range(10):
            time.sleep(0.1)
            busy.sendall(b"x")
        assert busy.makefile().read().startswith("HTTP/1.1 4")
        assert server._child.wait(9) == 0
    assert "Traceback" not in server.output

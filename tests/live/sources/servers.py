"""Loopback servers around the real API server: a proxy in front that can misbehave, and a kubelet behind."""

import json
import ssl
from collections import defaultdict
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from time import time
from urllib.parse import parse_qsl, urlsplit

import urllib3

from tests.sources.container_log import ContainerLog


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        answer = self.server.answer(self.command, self.path, self.headers)
        self.send_response_only(answer.status)
        for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.closing = Event()
        self.connections = 0

    def verify_request(self, *_):
        self.connections += 1
        return True

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that give up are part of the tests."""


class Proxy(_Server):
    """`fault(path)` may give an Answer in the server's place, and `rewrite(path, body)` may change the server's."""

    def __init__(self, api_server):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = lambda path: None
        self.rewrite = lambda path, body: body
        self.clock_ahead = self.bytes_sent = 0
        self._upstream = urllib3.connection_from_url(
            api_server.url, ca_certs=str(api_server.certificate), maxsize=32, timeout=30
        )

    def answer(self, method, path, headers):
        self.requests.append((method, path))
        if answer := self.fault(path):
            return answer
        sent = {name: headers.get(name, "") for name in ("Authorization", "Accept-Encoding")}
        response = self._upstream.request(method, path, headers=sent, retries=1, decode_content=False)
        passed = {"Date": formatdate(time() + self.clock_ahead, usegmt=True)}
        if encoding := response.headers.get("Content-Encoding"):
            passed["Content-Encoding"] = encoding
        self.bytes_sent += len(response.data)
        return Answer(response.status, self.rewrite(path, response.data), passed)

    def hang(self):
        self.closing.wait()

    def paths(self, containing=""):
        return [path for _, path in self.requests if containing in path]


def refusal(status, message="refused", **headers):
    body = json.dumps({"kind": "Status", "code": status, "message": message}).encode()
    return Answer(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


class Kubelet(_Server):
    """`logs` is keyed by pod name. The API server does not check a kubelet's certificate, so its own will do."""

    def __init__(self, api_server):
        super().__init__()
        self.logs = defaultdict(ContainerLog)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(api_server.certificate, api_server.certificate.with_suffix(".key"))
        self.socket = tls.wrap_socket(self.socket, server_side=True)

    def answer(self, method, path, headers):
        url = urlsplit(path)
        status, text = self.logs[url.path.split("/")[3]].answer(dict(parse_qsl(url.query)))
        return Answer(status, text.encode())

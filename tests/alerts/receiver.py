"""A webhook receiver on loopback, which can misbehave on request."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SECRET = "whsec_" + "dGVzdHMgb25seSwgbm90IGEgcmVhbCBzZWNyZXQh"
PATH = "/hook/t0ps3cret?sig=a%2Fb&v=1"


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Received(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        with suppress(OSError):
            self.answer(request, self.server.behave(request))

    def answer(self, request, behaviour):
        if behaviour == "hang":
            self.server.closing.wait(30)
        elif behaviour == "drip":
            self.wfile.write(b"HTTP/1.1 500 Slow\r\nX-Drip: ")
            while not self.server.closing.wait(0.02):
                self.wfile.write(b"x")
        elif isinstance(behaviour, bytes):
            self.wfile.write(behaviour)
        else:
            status, headers, body = behaviour if isinstance(behaviour, tuple) else (behaviour, {}, b"")
            if status < 300:
                self.server.accepted.append(request)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Answers from `script`, then with 200: a status, (status, headers, body), raw bytes, "hang" or "drip"."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.accepted, self.script, self.closing = [], [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}{PATH}"

    def behave(self, request):
        return self.script.pop(0) if self.script else 200

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

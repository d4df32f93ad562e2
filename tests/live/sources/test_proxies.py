"""A kubeconfig's proxy-url, through proxies on loopback that lead only to the test's API server."""

import base64
import json
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from decisions.sources.connection import Connection, UnreadableClusterError
from decisions.sources.kubernetes.api import Api
from decisions.sources.kubernetes.objects import identify

LOGIN, QUOTED = b"me:p@ss:word", "me:p%40ss%3Aword"


class Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        target = self.socks() if self.request.recv(1, socket.MSG_PEEK) == b"\x05" else self.connect()
        if not target:
            return
        self.server.targets.append(target)
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            peers = {self.request: upstream, upstream: self.request}
            while ready := select.select(list(peers), [], [], 5)[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                peers[ready[0]].sendall(data)

    def connect(self):
        head = list(iter(self.rfile.readline, b"\r\n"))
        if b"Proxy-Authorization: Basic " + base64.b64encode(LOGIN) + b"\r\n" not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return None
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return head[0].split()[1].rpartition(b":")[0].decode()

    def socks(self):
        read, write = self.rfile.read, self.wfile.write

        def field():
            return read(read(1)[0])

        read(1), field()
        write(b"\x05\x02")
        read(1)
        if field() + b":" + field() != LOGIN:
            write(b"\x01\x01")
            return None
        write(b"\x01\x00")
        host = field().decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        read(2)
        write(b"\x05\x00\x00\x01" + bytes(6))
        return host


@pytest.fixture
def tunnel(control_plane):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.targets = True, []
        server.upstream = ("127.0.0.1", urlsplit(control_plane.api_server.url).port)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def through(tunnel, kubeconfig, tmp_path):
    def api(scheme, login):
        config = json.loads(kubeconfig.read_text())
        config["clusters"][0]["cluster"] |= {
            "server": f"https://localhost:{tunnel.upstream[1]}",
            "tls-server-name": "127.0.0.1",
            "proxy-url": f"{scheme}://{login}@127.0.0.1:{tunnel.server_address[1]}",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return Api(Connection(kubeconfig=str(tmp_path / "kubeconfig")))

    return api


@pytest.mark.parametrize("no_proxy", ["", "*", "localhost,127.0.0.1"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_the_proxy_gets_the_password_and_the_servers_name(through, tunnel, monkeypatch, scheme, no_proxy):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert identify(through(scheme, QUOTED)).server_version.startswith("v1.")
    assert set(tunnel.targets) == {"localhost"}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_wrong_password_is_named_and_not_quoted(through, scheme):
    with pytest.raises(UnreadableClusterError, match=r"proxy.*password") as raised:
        identify(through(scheme, "me:s3cret"))
    assert "s3cret" not in str(raised.value)

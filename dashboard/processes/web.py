"""Waitress, on a listening socket that the parent passes by number.

It reads each request whole before a thread takes it, so a client that stalls holds only its connection.
"""

import logging
import resource
import signal
import socket
import sys
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from django.urls import get_resolver
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

from dashboard.access.addresses import is_loopback
from dashboard.processes.supervisor import end_with_parent
from dashboard.wsgi import application

_THREADS = 6
_CONNECTIONS = 1000
_FILES_PER_CONNECTION = 4
"""Its socket, a spooled request and a spooled response, with one to spare for the rest of the process."""
_GRACE_SECONDS = 3


def _application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if environ.get("HTTP_X_FORWARDED_PROTO") == "https" and is_loopback(environ["REMOTE_ADDR"]):
        environ["wsgi.url_scheme"] = "https"
    response = application(environ, start_response)
    if environ["REQUEST_METHOD"] == "HEAD":
        # Django leaves it to the server to drop the body, and Waitress leaves it to the application.
        response.close()
        return []
    return response


def _connection_limit() -> int:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _CONNECTIONS * _FILES_PER_CONNECTION
    files = files if most == resource.RLIM_INFINITY else min(files, most)
    if 0 <= allowed < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most))
    return files // _FILES_PER_CONNECTION


def _is_in_progress(connection: HTTPChannel) -> bool:
    is_arriving = connection.request is not None and time.time() - connection.last_activity < 1
    return bool(is_arriving or connection.requests or connection.total_outbufs_len)


def main(listener: socket.socket) -> None:
    from dashboard.processes.request_bodies import Connection

    # Imports the views now, so that the first visitor does not wait for them.
    get_resolver().check()
    # It warns of every request that waits for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sockets: dict[int, Any] = {}
    server: Any = create_server(
        _application,
        sockets,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=_connection_limit(),
        max_request_header_size=64 * 1024,
        max_request_body_size=sys.maxsize,  # `Connection` has the limits.
        recv_bytes=64 * 1024,
        clear_untrusted_proxy_headers=False,  # `dashboard.access` decides which to believe.
        log_socket_errors=False,
        ident="whyscale",
    )
    server.channel_class = Connection
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "accepting", False))
    while server.accepting:
        wasyncore.loop(0.5, use_poll=True, map=sockets, count=1)
    # Waitress's own `run` stops sending at once, which would cut off the responses in progress.
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline and any(map(_is_in_progress, server.active_channels.values())):
        wasyncore.loop(0.1, use_poll=True, map=sockets, count=1)


if __name__ == "__main__":
    end_with_parent()
    main(socket.socket(fileno=int(sys.argv[1])))

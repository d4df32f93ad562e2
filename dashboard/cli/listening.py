"""The web server's socket. The command opens it, so that a busy port is found before any other work."""

import argparse
import errno
import socket

from dashboard.access.addresses import is_loopback
from dashboard.processes.supervisor import Child
from decisions.cluster.errors import InputError

LOOPBACK = "127.0.0.1"
_WEB_PROCESSES = 2


def add_port_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="the port to listen on (default: 8000)")


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port takes a number up to 65535, not {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family, backlog=128)
    except (OSError, UnicodeError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with --port.") from None
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"Cannot listen on {host} port {port}: {reason}.") from None


def web_servers(listener: socket.socket) -> list[Child]:
    return [Child("web", [str(listener.fileno())], [listener.fileno()]) for _ in range(_WEB_PROCESSES)]


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if not is_loopback(host):
        return f"port {port}"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

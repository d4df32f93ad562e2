"""One POST, to an address that the guard has passed, within one deadline. No error repeats the URL."""

import http.client
import re
import socket
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import certifi

from decisions.alerts.guard import AllowList
from decisions.sources.bounded import within

_ERROR_CODE = re.compile(rb"[a-z]{2,20}(_[a-z]{2,20}){1,4}")


class NoAnswer(Exception):
    """The message is for the delivery log."""


@dataclass(frozen=True)
class Request:
    url: str = field(repr=False)
    body: bytes = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Answer:
    status: int
    retry_after: str = ""
    code: str = ""
    """The body, if it is only a code such as Slack's `channel_not_found`. Others may echo the URL."""


def post(request: Request, allowed: AllowList, seconds: float) -> Answer:
    """Follows no redirect."""
    deadline = time.monotonic() + seconds
    parts = urlsplit(request.url)
    host, secure = parts.hostname or "", parts.scheme == "https"
    try:
        with _connect(host, parts.port or (443 if secure else 80), allowed, deadline) as raw, _cut_at(deadline, raw):
            answer = _exchange(_tls().wrap_socket(raw, server_hostname=host) if secure else raw, parts, request)
            _left(deadline)  # An answer that was cut off can look whole.
            return answer
    except (OSError, ValueError, http.client.HTTPException) as error:
        late = isinstance(error, TimeoutError) or time.monotonic() >= deadline
        raise NoAnswer(f"No answer within {seconds:g} s." if late else _in_words(error)) from None


def is_refused(url: str, allowed: AllowList) -> bool:
    """Checks the URL's address. False when its name does not resolve at once, since that may be temporary."""
    host = urlsplit(url).hostname or ""
    try:
        return not any(allowed.permits(host, entry[4][0]) for entry in _look_up(host, 443, time.monotonic() + 1))
    except (OSError, ValueError):
        return False


def _connect(host: str, port: int, allowed: AllowList, deadline: float) -> socket.socket:
    found = [entry for entry in _look_up(host, port, deadline) if allowed.permits(host, entry[4][0])]
    if not found:
        raise NoAnswer(
            "The receiver has a private or link-local address. To allow it, add its host name or network to "
            "WHYSCALE_ALERT_ALLOW."
        )
    failure: OSError = TimeoutError()
    for tried, (family, kind, protocol, _, address) in enumerate(found):
        connection = None
        try:
            connection = socket.socket(family, kind, protocol)
            # An address that drops packets leaves time for the next.
            connection.settimeout(_left(deadline) / min(len(found) - tried, 3))
            connection.connect(address)
            connection.settimeout(_left(deadline))
        except OSError as error:
            failure = error
            if connection:
                connection.close()
        else:
            return connection
    raise failure


def _left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def _look_up(host: str, port: int, deadline: float) -> list[Any]:
    """In a thread, because the resolver takes no timeout."""
    return within(_left(deadline), lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))


@contextmanager
def _cut_at(deadline: float, connection: socket.socket) -> Iterator[None]:
    """A socket's timeout restarts with each byte. TLS takes the socket over, so this holds a duplicate."""
    with connection.dup() as duplicate:

        def cut() -> None:
            with suppress(OSError):
                duplicate.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(_left(deadline), cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _exchange(stream: socket.socket, parts: SplitResult, request: Request) -> Answer:
    headers = {"Host": parts.netloc.rpartition("@")[2], "Content-Type": "application/json", "User-Agent": "Whyscale"}
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    with stream, closing(http.client.HTTPConnection(parts.hostname or "", 80)) as connection:
        connection.sock, connection.auto_open = stream, False
        connection.request("POST", target, request.body, headers | dict(request.headers))
        with connection.getresponse() as response:
            body = b""
            if response.status >= 400:
                with suppress(OSError, http.client.HTTPException):
                    body = response.read(200).strip()
            sent = "\n".join((request.url, *request.headers.values())).encode()
            is_code = _ERROR_CODE.fullmatch(body) and body not in sent
            return Answer(response.status, response.getheader("Retry-After", ""), body.decode() if is_code else "")


def _in_words(error: Exception) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "The receiver's host name does not resolve."
    if isinstance(error, ssl.SSLCertVerificationError):
        return "The receiver's certificate has expired, is for another name, or is not trusted (see SSL_CERT_FILE)."
    if isinstance(error, ssl.SSLError):
        return "TLS failed. Check whether the receiver takes http:// or https://."
    if isinstance(error, OSError):
        return f"The connection failed: {error.strerror or 'the receiver closed it'}."
    return "The receiver's answer is not HTTP."

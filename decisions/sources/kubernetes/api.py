"""The one door to the API server. It can only GET, and every wait has a limit."""

import resource
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlencode

import msgspec

from decisions.cluster.decode import decode_as
from decisions.sources.connection import Connection, UnreadableClusterError
from decisions.sources.kubernetes.credentials import Credentials, load_credentials

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, PoolManager

LONGEST_COLLECTION_SECONDS = 240
_LARGEST_ANSWER = 512 << 20
_ATTEMPTS = 3
_LONGEST_PAUSE_SECONDS = 5
_SOCKETS_PER_CLUSTER = 20
# A worker of a large fleet would otherwise run out of file descriptors.
_MOST_SOCKETS = 8192

_T = TypeVar("_T")
Query = Mapping[str, str | int]


class ApiError(Exception):
    """`status` is None when no usable answer came."""

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(f"HTTP {status}: {detail}" if status else detail)
        self.status = status

    @property
    def is_lasting(self) -> bool:
        return self.status in (403, 404)


class ApiStatus(msgspec.Struct):
    code: int = 0
    message: str = ""


class _Link:
    """What outlives a collection: credentials, open sockets, and the server's wish to be left alone."""

    def __init__(self, credentials: Credentials) -> None:
        from kubernetes.client.rest import RESTClientObject

        self.credentials = credentials
        self.pool: PoolManager = RESTClientObject(credentials.configuration).pool_manager
        self.pool.connection_pool_kw.update(ssl_context=credentials.tls, maxsize=_SOCKETS_PER_CLUSTER)
        self.quiet_until = 0.0


_links: dict[Connection, _Link] = {}
_links_lock = Lock()


@cache
def _clusters_kept_connected() -> int:
    """Connecting anew costs three times the rest of an idle collection, so half our file descriptors may stay open."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_SOCKETS if ceiling == resource.RLIM_INFINITY else min(ceiling, _MOST_SOCKETS)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))
    return max(wanted // (2 * _SOCKETS_PER_CLUSTER), 1)


def _link_for(connection: Connection, refused: _Link | None = None) -> _Link:
    link = _links.get(connection)
    if link is None or link is refused or link.credentials.expires <= time.time():
        link = _Link(load_credentials(connection))
    with _links_lock:
        _links.pop(connection, None)
        _links[connection] = link
        for idle in list(_links.values())[: -_clusters_kept_connected()]:
            idle.pool.clear()
    return link


class Api:
    """Serves one collection, from any number of threads."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._link = _link_for(connection)
        self._renewal = Lock()
        self._renewed = False
        self._deadline = time.monotonic() + LONGEST_COLLECTION_SECONDS
        self.clock_skew = timedelta()
        """How far the server's clock is ahead of ours, to about a second."""

    @property
    def name(self) -> str:
        return self._link.credentials.name

    @property
    def namespace(self) -> str:
        return self._link.credentials.namespace

    def unreadable(self, error: ApiError) -> UnreadableClusterError:
        """Also drops the credentials, so that a mended kubeconfig is read at the next try."""
        if error.status != 429:
            with _links_lock:
                _links.pop(self._connection, None)
        advice = {
            401: "The credentials are wrong or have expired: log in again.",
            403: "Grant the read-only role in deploy/rbac.yaml.",
            429: "The API server is overloaded, and asked for a pause.",
        }.get(error.status or 0, "Check that `kubectl get nodes` works from here.")
        return UnreadableClusterError(f"Cannot read the cluster {self.name!r} ({error}). {advice}")

    def get(self, path: str, query: Query | None = None) -> bytes:
        return b"".join(self.stream(path, query))

    def get_as(self, kind: type[_T], path: str, query: Query | None = None) -> _T:
        try:
            return decode_as(kind, self.get(path, query))
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ApiError(None, f"the answer to {path} is not what Kubernetes sends") from error

    def stream(self, path: str, query: Query | None = None) -> Iterator[bytes]:
        from urllib3.exceptions import HTTPError

        response = self._open(f"{path}?{urlencode(query)}" if query else path)
        # The socket's limit is for each read, so it alone would let an answer trickle in for ever.
        deadline = min(self._deadline, time.monotonic() + 3 * self._connection.timeout)
        size = 0
        try:
            while chunk := response.read1(1 << 20, decode_content=True):
                size += len(chunk)
                if size > _LARGEST_ANSWER:
                    raise ApiError(None, f"the answer is larger than {_LARGEST_ANSWER >> 20} MiB")
                if time.monotonic() > deadline:
                    raise ApiError(None, "the answer came too slowly")
                yield chunk
        except (HTTPError, OSError) as error:
            raise self._broken(error) from error
        finally:
            response.close()
            response.release_conn()

    def _open(self, target: str) -> "BaseHTTPResponse":
        from urllib3.exceptions import HTTPError, ProtocolError

        for _ in range(_ATTEMPTS):
            link = self._link
            self._wait_for_turn(link)
            try:
                response = self._send(link, target)
                if response.status == 200:
                    return response
                failure = _refusal(response)
            except (HTTPError, OSError) as error:
                failure = self._broken(error)
                if isinstance(error, ProtocolError):  # A kept socket that the other side had closed.
                    continue
                break
            if response.status == 429:
                asked = response.headers.get("Retry-After", "")
                link.quiet_until = time.monotonic() + (min(int(asked[:9]), 300) if asked.isdecimal() else 1)
            elif response.status != 401 or not self._renew(link):
                break
        raise failure

    def _wait_for_turn(self, link: _Link) -> None:
        if time.monotonic() > self._deadline:
            raise ApiError(None, f"the collection took more than {LONGEST_COLLECTION_SECONDS} s")
        pause = link.quiet_until - time.monotonic()
        if pause > _LONGEST_PAUSE_SECONDS:
            raise ApiError(429, "too many requests")
        time.sleep(max(pause, 0))

    def _send(self, link: _Link, target: str) -> "BaseHTTPResponse":
        from urllib3 import Timeout

        headers = {"Accept": "application/json, */*", "Accept-Encoding": "gzip", "User-Agent": "whyscale"}
        if link.credentials.authorization:
            headers["Authorization"] = link.credentials.authorization
        limit = self._connection.timeout
        response = link.pool.request(
            "GET",
            link.credentials.configuration.host + target,
            headers=headers,
            timeout=Timeout(connect=min(limit, 10), read=limit),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        with suppress(ValueError):
            served = parsedate_to_datetime(response.headers.get("Date", ""))
            self.clock_skew = timedelta(seconds=round(served.timestamp() - time.time()))
        return response

    def _renew(self, refused: _Link) -> bool:
        """Once for each collection, however many threads are refused."""
        with self._renewal:
            if not self._renewed:
                self._renewed = True
                self._link = _link_for(self._connection, refused)
            return self._link is not refused

    def _broken(self, error: Exception) -> ApiError:
        from urllib3 import exceptions
        from urllib3.contrib.socks import SOCKSProxyManager

        if isinstance(error, exceptions.NameResolutionError):
            return ApiError(None, "the server's name does not resolve")
        if isinstance(error, exceptions.NewConnectionError) and isinstance(self._link.pool, SOCKSProxyManager):
            return ApiError(None, "the SOCKS proxy cannot be reached, refused the password, or cannot reach the server")
        if isinstance(error, exceptions.NewConnectionError):
            return ApiError(None, f"no connection: {getattr(error.__cause__, 'strerror', None) or 'refused'}")
        if isinstance(error, exceptions.TimeoutError | TimeoutError):
            return ApiError(None, "no answer in time")
        if isinstance(error, exceptions.SSLError):
            return ApiError(None, f"TLS failed: {error}")
        if isinstance(error, exceptions.ProxyError):
            if "407" in str(error.original_error):
                return ApiError(None, "the proxy wants a user and password, or refused them")
            return ApiError(None, "the proxy cannot be reached, or refused")
        return ApiError(None, "the connection broke")


def _refusal(response: "BaseHTTPResponse") -> ApiError:
    try:
        message = msgspec.json.decode(response.read(1 << 16, decode_content=True), type=ApiStatus).message
    except (msgspec.MsgspecError, ValueError, RecursionError):
        message = ""
    finally:
        response.close()
        response.release_conn()
    return ApiError(response.status, " ".join(message.split())[:300] or response.reason or "refused")

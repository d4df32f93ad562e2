"""Keeps Waitress from buffering a body that the gate will refuse. The gate gets the headers alone, and says why."""

import socket
from contextlib import suppress

from django.conf import settings
from django.http import parse_cookie
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

from dashboard.access.gate import body_limit


class _Request(HTTPRequestParser):
    is_body_skipped = False

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        headers = self.headers
        # Whether a credential is valid takes the database, which the thread that reads every socket must not wait for.
        has_session = settings.SESSION_COOKIE_NAME in parse_cookie(headers.get("COOKIE", ""))
        is_anonymous = settings.LOGIN_REQUIRED and not (has_session or "AUTHORIZATION" in headers)
        if self.chunked or self.content_length > body_limit(is_anonymous):
            self.is_body_skipped, self.body_rcv, self.expect_continue, self.content_length = True, None, False, 0
            headers["CONNECTION"] = "close"  # type: ignore[index]
            if self.chunked:
                headers["TRANSFER_ENCODING"] = "chunked"  # type: ignore[index]

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        return len(data) if self.is_body_skipped else consumed


class Connection(HTTPChannel):
    """After a refusal it reads on and discards, since closing would reset a client that is still sending."""

    parser_class = _Request
    _has_skipped_body = _is_discarding = False

    def service(self) -> None:
        self._has_skipped_body = getattr(self.requests[0], "is_body_skipped", False)
        super().service()

    def received(self, data: bytes) -> bool:
        return self._is_discarding or super().received(data)

    def handle_close(self) -> None:
        if self._has_skipped_body and self.will_close and not (self._is_discarding or self.total_outbufs_len):
            self._is_discarding, self.will_close = True, False
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)  # type: ignore[union-attr]
        else:
            super().handle_close()

"""What every transport offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlsplit

from decisions.alerts.message import AlertMessage, Message
from decisions.alerts.post import Request
from decisions.cluster.errors import InputError

MAX_LENGTH = 4000


@dataclass(frozen=True)
class Destination:
    url: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)


class Transport(ABC):
    label: str
    takes_notices = False
    takes_by_default = "all"
    default_url = ""
    pause = 0.0
    """Seconds between requests."""
    gone: tuple[int, ...] = (410,)
    """Statuses that disable the channel."""

    @abstractmethod
    def requests(
        self, message: Message, destination: Destination, delivery_id: str, now: datetime
    ) -> list[Request]: ...

    def check(self, destination: Destination) -> None:
        """Raises InputError, which repeats neither the URL nor the secret."""
        url = destination.url or self.default_url
        if not url:
            raise InputError(f"A {self.label} channel needs a URL.")
        for name, value in (("URL", url), ("secret", destination.secret)):
            if len(value) > MAX_LENGTH or not (value.isascii() and value.isprintable()):
                raise InputError(f"The {name} must be one line of at most {MAX_LENGTH:,} ASCII characters.")
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
        except ValueError:
            usable = False
        if not usable:
            raise InputError("The URL must start with https:// or http://, name a host, and have no spaces.")
        self.check_secret(destination.secret)

    def check_secret(self, secret: str) -> None:
        if secret:
            raise InputError(f"A {self.label} channel takes no secret: its URL is the secret.")


class RepeatingTransport(Transport):
    """A receiver that must be told again of each alert that is firing or has just resolved."""

    @abstractmethod
    def repeat(self, messages: Sequence[AlertMessage], destination: Destination, now: datetime) -> list[Request]: ...

"""Every WHYSCALE_* variable, declared once. A test checks docs/settings.md against `VARIABLES`."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from decisions.cluster.errors import InputError

_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off", ""), False)


class Variable(Struct, frozen=True):
    name: str
    meaning: str
    default: str = ""
    secret: bool = False
    """A secret may also come from the file that NAME_FILE names, and is never repeated in a message."""

    def text(self) -> str:
        value = os.environ.get(self.name, "").strip()
        path = os.environ.get(f"{self.name}_FILE") if self.secret else None
        if not path:
            return value or self.default
        if value:
            raise InputError(f"Set {self.name} or {self.name}_FILE, not both.")
        try:
            value = Path(path).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise InputError(f"Cannot read {self.name}_FILE ({path}): {reason}.") from None
        if not value:
            raise InputError(f"{self.name}_FILE ({path}) is empty.")
        return value

    def number(self, least: int = 1, most: int = 1_000_000) -> int:
        value = self.text()
        if not (value.isdecimal() and len(value) < 20 and least <= int(value) <= most):
            raise InputError(f"{self.name} must be a whole number from {least} to {most}, not {value!r}.")
        return int(value)

    def switch(self) -> bool:
        try:
            return _SWITCH[self.text().lower()]
        except KeyError:
            raise InputError(f"{self.name} must be true or false, not {self.text()!r}.") from None

    def choice(self, *allowed: str) -> str:
        value = self.text().lower()
        if value not in allowed:
            raise InputError(f"{self.name} must be one of {', '.join(allowed)}, not {self.text()!r}.")
        return value

    def words(self) -> list[str]:
        """A list, separated by commas or spaces."""
        return self.text().replace(",", " ").split()

    def url(self, *schemes: str) -> str:
        value = self.text()
        try:
            parts = urlsplit(value)
            usable = parts.scheme in schemes and "://" in value and parts.port != 0
        except ValueError:
            usable = False
        if value and not usable:
            starts = " or ".join(f"{scheme}://" for scheme in schemes)
            raise InputError(f"{self.name} must be a URL that starts with {starts}, with any password percent-encoded.")
        return value


VARIABLES: dict[str, Variable] = {}


def _declare(name: str, meaning: str, default: str = "", *, secret: bool = False) -> Variable:
    VARIABLES[name] = Variable(name, meaning, default, secret)
    return VARIABLES[name]


DATA_DIR = _declare("WHYSCALE_DATA_DIR", "The folder for the SQLite database, the generated secret key and the demo.")
DATABASE_URL = _declare("WHYSCALE_DATABASE_URL", "A `postgres://` or `sqlite://` URL for the records.", secret=True)
BROKER_URL = _declare("WHYSCALE_BROKER_URL", "A `redis://` URL. With it, Celery workers collect.", secret=True)
SECRET_KEY = _declare(
    "WHYSCALE_SECRET_KEY", "Signs sessions and encrypts channels. Generated, unless a broker is set.", secret=True
)
CONFIG = _declare("WHYSCALE_CONFIG", "The path of the YAML configuration file.")
BASE_URL = _declare("WHYSCALE_BASE_URL", "The address at which people open the dashboard, for links.")
RETENTION_DAYS = _declare("WHYSCALE_RETENTION_DAYS", "How many days of a watched cluster's history are kept.", "30")
AWS_PRICES = _declare("WHYSCALE_AWS_PRICES", "`true` reads on-demand and spot prices from AWS.", "false")
HEARTBEAT_URL = _declare("WHYSCALE_HEARTBEAT_URL", "Fetched once a minute while collection works.", secret=True)
ALERT_URL = _declare("WHYSCALE_ALERT_URL", "Where alerts go: a URL, `KIND:URL` or `pagerduty:KEY`.", secret=True)
ALERT_SECRET = _declare("WHYSCALE_ALERT_SECRET", "That channel's signing secret, key or token.", secret=True)
ALERT_ALLOW = _declare("WHYSCALE_ALERT_ALLOW", "Private host names and networks that alerts may be sent to.")
ALERT_TIMEOUT = _declare("WHYSCALE_ALERT_TIMEOUT", "Seconds that a receiver has for one request, in all.", "10")
LOG_FORMAT = _declare("WHYSCALE_LOG_FORMAT", "`json`, `text`, or `auto` for text on a terminal.", "auto")
LOG_LEVEL = _declare("WHYSCALE_LOG_LEVEL", "`debug`, `info`, `warning` or `error`.", "info")
LOGIN = _declare("WHYSCALE_LOGIN", "`true` requires a login, and lets other machines connect.", "false")
ALLOWED_HOSTS = _declare("WHYSCALE_ALLOWED_HOSTS", "With a login, host names to answer to besides the base URL's.")
PROXY_COUNT = _declare("WHYSCALE_PROXY_COUNT", "How many proxies add to X-Forwarded-For: 1 with https, else 0.")
MAX_UPLOAD_MB = _declare("WHYSCALE_MAX_UPLOAD_MB", "The largest request body, in MiB.", "32")
OIDC_ISSUER = _declare("WHYSCALE_OIDC_ISSUER", "The OpenID Connect issuer's URL. With it, a login is required.")
OIDC_CLIENT_ID = _declare("WHYSCALE_OIDC_CLIENT_ID", "Whyscale's client id at the issuer.")
OIDC_CLIENT_SECRET = _declare("WHYSCALE_OIDC_CLIENT_SECRET", "Whyscale's client secret at the issuer.", secret=True)
OIDC_SCOPES = _declare("WHYSCALE_OIDC_SCOPES", "The scopes to ask for.", "openid profile email")
OIDC_GROUPS_CLAIM = _declare("WHYSCALE_OIDC_GROUPS_CLAIM", "The claim that lists a user's groups.", "groups")
OIDC_ADMINS = _declare("WHYSCALE_OIDC_ADMINS", "Who is an admin: `group:NAME`, `email:ADDRESS`, `domain:NAME`, ...")
OIDC_VIEWERS = _declare("WHYSCALE_OIDC_VIEWERS", "Who is a viewer, in the same form.")


def data_folder() -> Path:
    if chosen := DATA_DIR.text():
        return Path(chosen).expanduser().absolute()
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / usual) / "whyscale"


def secret_key_file() -> Path:
    return data_folder() / "secret-key"

"""Channels that the configuration file or the environment declares."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from urllib.parse import urlsplit

from django.db import transaction
from msgspec import Struct

from decisions.alerts.transports import TRANSPORTS, alertmanager
from decisions.alerts.transports.base import Destination
from decisions.cluster.errors import InputError
from decisions.models import Channel, Delivery
from decisions.models.alerts import Origin
from decisions.services.channels import FIRST_CHANNEL, check_channel_name, mark_removed, reused_or_new, store_channel
from decisions.sources.files import read_file_text

log = logging.getLogger(__name__)
_HOSTS = {
    "slack": ("hooks.slack.com", "hooks.slack-gov.com"),
    "teams": (".logic.azure.com", ".powerplatform.com"),
    "pagerduty": (".pagerduty.com",),
}


class ChannelSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An entry of the file's `alerts.channels`. The `_env` and `_file` forms keep secrets out of git."""

    name: str
    kind: str
    takes: str = ""
    url: str = ""
    url_env: str = ""
    url_file: str = ""
    secret: str = ""
    secret_env: str = ""
    secret_file: str = ""


@transaction.atomic
def declare_channels(specs: Sequence[ChannelSpec], origin: Origin) -> None:
    """Makes these the channels of that origin. One that is declared takes over from the dashboard's of its name."""
    names = Counter(spec.name for spec in specs)
    leaving = Channel.objects.filter(origin=origin).exclude(name__in=names)
    for spec in specs:
        check_channel_name(spec.name, origin)
        if names[spec.name] > 1:
            raise InputError(f"Channel {spec.name} is declared {names[spec.name]} times.")
        try:
            endpoint = Destination(_value(spec, "url"), _value(spec, "secret"))
            channel = Channel.objects.filter(name=spec.name).first() or reused_or_new(
                spec.name, spec.kind, endpoint, origin, list(leaving.values_list("pk", flat=True))
            )
            channel.origin = origin
            store_channel(channel, spec.kind, endpoint, spec.takes)
        except InputError as error:
            raise InputError(f"Channel {spec.name}: {error}") from None
    for channel in leaving:
        unsent = channel.deliveries.filter(state=Delivery.State.WAITING).count()
        log.warning(
            "Channel %s is no longer declared, and is removed. Messages still to send: %d. Alerts to close there: %d.",
            channel.name,
            unsent,
            mark_removed(channel),
        )


def _value(spec: ChannelSpec, field: str) -> str:
    """No error repeats what was given, since people put the secret itself in the wrong field."""
    text, variable, path = (getattr(spec, field + suffix) for suffix in ("", "_env", "_file"))
    if len([given for given in (text, variable, path) if given]) > 1:
        raise InputError(f"Give only one of {field}, {field}_env and {field}_file.")
    if variable:
        text = os.environ.get(variable, "")
    try:
        value: str = read_file_text(path) if path else text
    except (InputError, ValueError):
        value = ""
    if (variable or path) and not value.strip():
        raise InputError(f"The {'variable' if variable else 'file'} for its {field} is missing, unreadable or empty.")
    return value


def declare_first_channel(target: str, secret: str = "") -> None:
    """From `--alert-url` or its variable: a URL, `KIND:URL` or `pagerduty:KEY`. With none, that channel goes."""
    prefix, _, rest = target.strip().partition(":")
    kind, url = (prefix.lower(), rest) if prefix.lower() in TRANSPORTS else (_kind_of(target), target)
    if kind == "pagerduty" and "://" not in url:
        url, secret = "", url or secret
    specs = [ChannelSpec(name=FIRST_CHANNEL, kind=kind, url=url, secret=secret)] if target else []
    try:
        declare_channels(specs, Origin.ENVIRONMENT)
    except InputError as error:
        raise InputError(f"--alert-url or WHYSCALE_ALERT_URL: {error}") from None


def _kind_of(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return "webhook"
    if parts.path.rstrip("/").endswith(alertmanager.PATH):
        return "alertmanager"
    return next((kind for kind, hosts in _HOSTS.items() if (parts.hostname or "").endswith(hosts)), "webhook")

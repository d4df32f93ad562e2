"""The first alert channel, from one flag or variable."""

import argparse
import logging
import os
import socket

from django.conf import settings

from dashboard import environment
from dashboard.access.addresses import is_loopback
from dashboard.cli.listening import address_of

log = logging.getLogger(__name__)


def add_alert_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--alert-url",
        metavar="URL",
        help="send alerts to this Slack, Teams, Alertmanager or webhook URL, or to pagerduty:KEY "
        f"(or set {environment.ALERT_URL.name}, which other users of the machine cannot see)",
    )


def declare_alert_url(flag: str | None = None, *, keep_if_unset: bool = False) -> None:
    """In a fleet, beat may be the only process that has the variable, so the others keep what it declared."""
    from decisions.services.declared_channels import declare_first_channel

    target = flag or environment.ALERT_URL.text()
    if target or not keep_if_unset:
        declare_first_channel(target, environment.ALERT_SECRET.text())


def warn_of_refused_channels() -> None:
    """Warns at start, before the first alert fails to arrive."""
    from decisions.services.channels import refused_channels

    for name in refused_channels():
        log.warning("Channel %s is on a private address, and gets nothing until WHYSCALE_ALERT_ALLOW lists it.", name)


def warn_of_alert_settings() -> None:
    from decisions.alerts.warnings import link_warning, rule_warnings

    warn_of_refused_channels()
    for warning in filter(None, [link_warning(), *rule_warnings()]):
        log.warning("%s", warning)


def link_alerts_to(listener: socket.socket) -> None:
    """With no base URL, links lead to a loopback listener. A fleet's workers are not told of it."""
    if not (settings.BASE_URL or settings.BROKER_URL) and is_loopback(listener.getsockname()[0]):
        settings.BASE_URL = address_of(listener).rstrip("/")
        os.environ[environment.BASE_URL.name] = settings.BASE_URL

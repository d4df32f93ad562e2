"""The first alert channel, from one flag or variable."""

import argparse
import logging
import os

from django.conf import settings

from dashboard import environment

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
    from decisions.services.channels import declare_first_channel

    target = flag or environment.ALERT_URL.text()
    if target or not keep_if_unset:
        declare_first_channel(target, environment.ALERT_SECRET.text())


def warn_of_refused_channels() -> None:
    """Warns at start, before the first alert fails to arrive."""
    from decisions.services.channels import refused_channels

    for name in refused_channels():
        log.warning("Channel %s is on a private address, and gets nothing until WHYSCALE_ALERT_ALLOW lists it.", name)


def link_alerts_to(address: str) -> None:
    """Gives the children an address for links, on a machine where none is set."""
    if not (settings.BASE_URL or settings.LOGIN_REQUIRED):
        os.environ[environment.BASE_URL.name] = address

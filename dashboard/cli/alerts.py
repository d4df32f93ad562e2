"""The first alert channel, from one flag or variable."""

import argparse
import os

from django.conf import settings

from dashboard import environment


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


def link_alerts_to(address: str) -> None:
    """Gives the children an address for links, on a machine where none is set."""
    if not (settings.BASE_URL or settings.LOGIN_REQUIRED):
        os.environ[environment.BASE_URL.name] = address

"""What the commands that use the database have in common."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from dashboard import environment
from dashboard.bootstrap import setup_django
from dashboard.cli.terminal import write_lines
from decisions.cluster.errors import InputError


@contextmanager
def open_store() -> Iterator[int]:
    """Starts Django and brings the database up to date. Gives the number of migrations that it took."""
    setup_django()
    from decisions.services.database import database_errors, migrate

    with database_errors():
        yield migrate()


def run_action(arguments: argparse.Namespace) -> int:
    """The `run` of a command whose subcommands each set an `action` that returns lines."""
    with open_store():
        write_lines(arguments.action(arguments))
    return 0


def require_broker(command: str) -> None:
    if not environment.BROKER_URL.text():
        raise InputError(f"`whyscale {command}` needs WHYSCALE_BROKER_URL. On one machine, `whyscale serve` is enough.")

"""`whyscale migrate`."""

import argparse

from dashboard.cli.store import open_store


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(arguments: argparse.Namespace) -> int:
    with open_store() as applied:
        print("The database is now up to date." if applied else "The database was already up to date.")
    return 0

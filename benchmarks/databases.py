"""A made-up history and a tenth of it, in two SQLite databases, for the benchmarks that time requests."""

import argparse
import os
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)


def use(database):
    from django.db import connection

    connection.close()
    connection.settings_dict["NAME"] = str(database)


def build(folder, days):
    from django.core.management import call_command

    from benchmarks.history import History

    database = folder / f"{days:g}-days.sqlite3"
    is_new = not database.exists()
    use(database)
    call_command("migrate", verbosity=0)
    if is_new:
        print(f"Building {days:g} days of history...", flush=True)
        History(NOW, days).fill()
    return database


def cost(client, database, path):
    use(database)
    client.get(path)
    began = time.process_time()
    response = client.get(path)
    spent = time.process_time() - began
    if response.status_code != 200:
        raise SystemExit(f"{path} answered {response.status_code}")
    return spent * 1000


def parser_for(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--days", type=float, default=30, help="the length of the full history (default: 30)")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the databases for the next run")
    return parser


@contextmanager
def tenth_and_full(arguments):
    """Starts Django with none of the user's settings and the clock stopped, and gives the two databases."""
    with tempfile.TemporaryDirectory() as scratch, patch("django.utils.timezone.now", lambda: NOW):
        for name in [name for name in os.environ if name.startswith("WHYSCALE_")]:
            del os.environ[name]
        os.environ["WHYSCALE_DATA_DIR"] = scratch
        from dashboard.bootstrap import setup_django

        setup_django()
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        yield [build(folder, days) for days in (arguments.days / 10, arguments.days)]

"""What each page costs on 30 days of history (100 groups, 100,000 decisions), and on a tenth of it.

    python -m benchmarks.pages [--days N] [--keep FOLDER] [--only TEXT]

A page passes if it takes under 300 ms of CPU time, and at most twice what it takes on the tenth. Each figure is the
median of whole requests through Django's test client, on SQLite, with the two databases taking turns.
"""

import argparse
import os
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
MOST_MS, MOST_RATIO, RUNS = 300, 2, 7


def use(database):
    from django.db import connection

    connection.close()
    connection.settings_dict["NAME"] = str(database)


def build(database, days):
    from django.core.management import call_command

    from benchmarks.history import History

    if not database.exists():
        print(f"Building {days:g} days of history...", flush=True)
        use(database)
        call_command("migrate", verbosity=0)
        History(NOW, days).fill()


def paths(database):
    from decisions import links
    from decisions.models import Cluster

    use(database)
    cluster = Cluster.objects.get()
    home, group = cluster.get_absolute_url(), cluster.groups.first().get_absolute_url()
    long_ago = links.instant(cluster.first_observed_at + timedelta(hours=12))
    lists = ("decisions", "findings", "groups", "scale-ups", "scale-downs", "zones")
    ranged = {"overview": home, **{name: f"{home}{name}/" for name in lists}, "one group": group}
    return {
        "fleet": "/",
        **ranged,
        "nodes": f"{home}nodes/",
        "drill-down": cluster.decisions.last().get_absolute_url(),
        "drill-down, oldest": cluster.decisions.first().get_absolute_url(),
        "one finding": cluster.findings.last().get_absolute_url(),
        "one scale-up": cluster.scale_ups.last().get_absolute_url(),
        "one scale-down": cluster.scale_downs.last().get_absolute_url(),
        "search": "/search/?q=app-42",
        "search, no match": "/search/?q=nothing",
        "one workload, all time": f"{home}decisions/?q=shop/app-499&range=all",
        **{f"{name}, all time": f"{path}?range=all" for name, path in ranged.items()},
        **{f"{name}, oldest day": f"{ranged[name]}?at={long_ago}" for name in ("overview", "decisions", "groups")},
        "nodes, oldest day": f"{home}nodes/?at={long_ago}",
    }


def cost(client, database, path):
    use(database)
    client.get(path)
    began = time.process_time()
    response = client.get(path)
    spent = time.process_time() - began
    if response.status_code != 200:
        raise SystemExit(f"{path} answered {response.status_code}")
    return spent * 1000


def measure(folder, days, only):
    from django.test import Client

    databases = [folder / f"{length:g}-days.sqlite3" for length in (days / 10, days)]
    build(databases[0], days / 10)
    build(databases[1], days)
    pages, client, missed = [paths(database) for database in databases], Client(HTTP_HOST="localhost"), 0
    print(f"{'page':28}{'a tenth':>10}{'in full':>10}{'ratio':>7}")
    for name in (name for name in pages[0] if only in name):
        runs = [[cost(client, db, of[name]) for db, of in zip(databases, pages, strict=True)] for _ in range(RUNS)]
        tenth, full = map(statistics.median, zip(*runs, strict=True))
        passes = full < MOST_MS and full <= MOST_RATIO * tenth
        missed += not passes
        print(f"{name:28}{tenth:7.0f} ms{full:7.0f} ms{full / tenth:7.1f}{'' if passes else '  missed'}", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=float, default=30, help="the length of the full history (default: 30)")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the databases for the next run")
    parser.add_argument("--only", default="", help="measure only the pages whose name has this text")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, patch("django.utils.timezone.now", lambda: NOW):
        for name in [name for name in os.environ if name.startswith("WHYSCALE_")]:
            del os.environ[name]
        os.environ["WHYSCALE_DATA_DIR"] = scratch
        from dashboard.bootstrap import setup_django

        setup_django()
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return 1 if measure(folder, arguments.days, arguments.only) else 0


if __name__ == "__main__":
    raise SystemExit(main())

"""What each page costs on 30 days of history (100 groups, 100,000 decisions), and on a tenth of it.

    python -m benchmarks.pages [--days N] [--keep FOLDER] [--only TEXT]

A page passes if it takes under 300 ms of CPU time, and at most twice what it takes on the tenth. Each figure is the
median of whole requests through Django's test client, on SQLite, with the two databases taking turns.
"""

import statistics
from datetime import timedelta

from benchmarks.databases import cost, parser_for, tenth_and_full, use

MOST_MS, MOST_RATIO, RUNS = 300, 2, 7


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


def measure(databases, only):
    from django.test import Client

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
    parser = parser_for(__doc__)
    parser.add_argument("--only", default="", help="measure only the pages whose name has this text")
    arguments = parser.parse_args()
    with tenth_and_full(arguments) as databases:
        return 1 if measure(databases, arguments.only) else 0


if __name__ == "__main__":
    raise SystemExit(main())

"""What the API and the reports cost on 30 days of history (100 groups, 100,000 decisions), and on a tenth of it.

    python -m benchmarks.reports [--days N] [--keep FOLDER]

Each figure is the CPU time of one request, on SQLite. Those over all time read the whole range, so they may cost up to
ten times what they do on the tenth; the rest should cost much the same on both.
"""

from benchmarks.databases import NOW, cost, parser_for, tenth_and_full, use


def paths(database):
    from decisions.models import Cluster

    use(database)
    cluster = Cluster.objects.get()
    api, query = f"/api/v1/clusters/{cluster.name}/", f"cluster={cluster.name}"
    minutes = (NOW - cluster.first_observed_at).total_seconds() // 60
    return {
        "metrics": "/metrics",
        **{f"API: {name}": f"{api}{name}/" for name in ("decisions", "nodes", "groups", "scale-ups")},
        **{f"API: {name}, all time": f"{api}{name}/?since=400d" for name in ("decisions", "pods", "nodes")},
        "incident, one workload": f"/reports/incident.html?{query}&decision={cluster.decisions.last().pk}",
        "incident, one scale-up": f"/reports/incident.html?{query}&scale_up={cluster.scale_ups.last().pk}",
        "incident, one hour": f"/reports/incident.html?{query}&since=1h",
        "period, one hour": f"/reports/period.html?{query}&since=1h",
        "period, all time": f"/reports/period.html?{query}&since={minutes:.0f}m",
    }


def measure(databases):
    from django.test import Client

    asked, client = [paths(database) for database in databases], Client(HTTP_HOST="localhost")
    print(f"{'request':28}{'a tenth':>10}{'in full':>10}{'ratio':>7}")
    for name in asked[0]:
        tenth, full = (cost(client, database, of[name]) for database, of in zip(databases, asked, strict=True))
        print(f"{name:28}{tenth:7.0f} ms{full:7.0f} ms{full / tenth:7.1f}", flush=True)


def main():
    with tenth_and_full(parser_for(__doc__).parse_args()) as databases:
        measure(databases)


if __name__ == "__main__":
    main()

"""What a cluster stores in a day, and whether memory stays flat over its collections.

The real collection, analysis and write run against SQLite. The clock and the source are simulated: the cluster is
big_cluster.py's, and every pod but the DaemonSets' is replaced on another node once a day.

With --jobs, it is job_churn.py's small cluster instead, which runs that many short Jobs a day.
"""

import argparse
import gc
import json
import os
import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from unittest import mock

from msgspec.structs import replace

from benchmarks.big_cluster import NOW, items
from benchmarks.job_churn import JobChurn
from decisions.cluster.decode import ObjectDecoder
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Frame, Source
from decisions.sources import live

INTERVAL = 15
PER_DAY = 86_400 // INTERVAL


class SteadyCluster:
    def __init__(self, nodes):
        decoder = ObjectDecoder()
        self.objects = [decoder.decode(json.dumps(item).encode()) for item in items(nodes, 0)]
        self.movable = [
            n for n, item in enumerate(self.objects) if isinstance(item, Pod) and not item.pod_template.is_daemon
        ]
        self.nodes = [f"node-{number}" for number in range(nodes)]
        self.now = datetime.fromisoformat(NOW).astimezone(UTC)
        self.random, self.replaced, self.collections = random.Random(1), 0, 0

    def collect(self, _connection, now, cursors, _load_snapshot):
        self.collections += 1
        while self.replaced < self.collections * len(self.movable) // PER_DAY:
            self.replaced += 1
            place, name = self.random.choice(self.movable), f"replacement-{self.replaced}"
            self.objects[place] = replace(
                self.objects[place], name=name, uid=name, node_name=self.random.choice(self.nodes)
            )
        frame = Frame(now, ClusterState(self.objects, ("Event", "ConfigMap", "DaemonSet")))
        # Each snapshot overwrites the last, so one is enough to count.
        snapshot = None if cursors else live.snapshot_of(frame)
        return live.Collection(frame, frozenset({Source.CLUSTER, Source.EVENTS}), b"cursors", snapshot)


def stored_bytes():
    from django.db import connection

    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # A simulated day leaves autovacuum no time, so only the live rows and their indexes are counted.
            cursor.execute("VACUUM FULL")
            return cursor.execute("SELECT pg_database_size(current_database())").fetchone()[0]
        pages, free, size = (
            cursor.execute(f"PRAGMA {n}").fetchone()[0] for n in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def measure(source, collections):
    from decisions.models import Cluster
    from decisions.services.collect import collect

    cluster = Cluster.objects.create(name="steady", interval=INTERVAL)
    # Changes in a node's first hour cost no rows, so that hour would flatter the result.
    warm_up = min(3600 // INTERVAL, collections // 2)
    marks, seconds = {}, []
    with (
        mock.patch.object(live, "collect", source.collect),
        mock.patch("django.utils.timezone.now", lambda: source.now),
    ):
        for number in range(1, collections + 1):
            # A real clock has microseconds, which take room.
            source.now = source.now.replace(microsecond=random.randrange(10**6)) + timedelta(seconds=INTERVAL)
            started = time.perf_counter()
            if not collect(cluster):
                sys.exit(f"Collection {number} failed: {cluster.last_error}")
            seconds.append(time.perf_counter() - started)
            cluster.refresh_from_db()
            if number in (1, warm_up, collections):
                gc.collect()
                marks[number] = (stored_bytes(), sys.getallocatedblocks())
    (before, blocks_before), (after, blocks_after) = marks[warm_up], marks[collections]
    print(
        f"{cluster.nodes.count():,} nodes in {cluster.groups.count()} groups; {cluster.pod_waits.count():,} pods waited"
    )
    print(f"{collections:,} collections, {statistics.median(seconds):.2f} s each to analyse and write")
    print(f"Database after the first: {marks[1][0] / 1e6:.1f} MB")
    print(
        f"Growth after collection {warm_up}: {(after - before) / (collections - warm_up) * PER_DAY / 1e6:.1f} MB a day"
    )
    print(
        f"Allocated blocks: {blocks_before:,} then, {blocks_after:,} at the end ({blocks_after / blocks_before:.3f}x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--collections", type=int, default=1000, help="at least 480 for a fair figure (default: 1000)")
    parser.add_argument("--jobs", type=int, help="short Jobs a day, such as 23000")
    parser.add_argument("--groups", type=int, default=55, help="with --jobs, the node groups (default: 55)")
    parser.add_argument("--database", default="", help="the URL of an empty PostgreSQL database, in place of SQLite")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("WHYSCALE_")]:
            del os.environ[name]
        os.environ.update(WHYSCALE_DATA_DIR=folder, WHYSCALE_LOG_LEVEL="warning")
        if arguments.database:
            os.environ["WHYSCALE_DATABASE_URL"] = arguments.database
        from dashboard.cli.store import open_store

        with open_store():
            jobs = arguments.jobs
            source = JobChurn(arguments.groups, jobs / PER_DAY) if jobs else SteadyCluster(arguments.nodes)
            measure(source, max(arguments.collections, 2))


if __name__ == "__main__":
    main()

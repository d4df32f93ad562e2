"""After each fault: what began in the blind spell is found, nothing is stored twice, and the spell is a gap."""

import json
import socket
import time
from datetime import UTC, datetime
from uuid import UUID

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from decisions.models import Cluster
from decisions.queries.base import coverage_gaps
from decisions.services.collect import collect
from tests import factories as make
from tests.live.processes import wait_until

# Three intervals of a second, and one collection.
PATIENCE_SECONDS = 5


def strand(kube, name, replicas=2):
    kube.create_deployment(name, replicas=replicas, cpu="64")
    return {pod["metadata"]["uid"] for pod in kube.wait_for_pods(name, unschedulable=replicas)}


def stored_uids(fleet):
    return sorted(str(UUID(bytes=uid)) for (uid,) in fleet.query("SELECT uid FROM decisions_podwait"))


class Watch:
    """A running fleet that has seen one workload stuck."""

    def __init__(self, fleet, kube):
        self.fleet, self.kube = fleet, kube
        kube.create_node("node-1", labels={"eks.amazonaws.com/nodegroup": "general"})
        self.pods = strand(kube, "before")
        self.beat, self.worker = fleet.start("beat"), fleet.start("worker")
        self.decision = wait_until(lambda: self._verdicts("before"), "the first verdict")

    def _verdicts(self, name):
        return self.fleet.query(
            f"SELECT id, pods, outcome FROM decisions_decision WHERE name = '{name}' AND cause != 'too-new'"
        )

    def strand_another(self):
        self.pods |= strand(self.kube, "during")

    def check_history(self, blind_at):
        wait_until(lambda: self._verdicts("during"), "the verdict on what began meanwhile")
        assert self._verdicts("before") == self.decision
        assert [row[1:] for row in self._verdicts("during")] == [(2, "")]
        assert stored_uids(self.fleet) == sorted(self.pods)
        assert self.fleet.query('SELECT name, "end" FROM decisions_nodelife') == [("node-1", None)]
        spells = self.fleet.query("SELECT start, \"end\" FROM decisions_coverage WHERE source = 'cluster'")
        assert all(end < blind_at or blind_at < start for start, end in spells)
        assert min(spells)[1] < blind_at < max(spells)[0]


@pytest.fixture
def watch(kube, fleet):
    return Watch(fleet, kube)


def test_a_worker_killed_in_the_middle_of_its_write(watch, database_url):
    with psycopg.connect(database_url) as blocker:
        # Reads pass, so the worker stops with its records written and not yet committed.
        blocker.execute("LOCK TABLE decisions_podwait IN EXCLUSIVE MODE")
        watch.strand_another()
        wait_until(lambda: watch.fleet.query("SELECT 1 FROM pg_locks WHERE NOT granted"), "the worker to block")
        watch.worker.kill()
    killed_at = datetime.now(UTC)
    assert not watch.fleet.query("SELECT 1 FROM decisions_decision WHERE name = 'during'")
    watch.worker.start()
    watch.check_history(killed_at)
    assert watch.fleet.query("SELECT 1 FROM decisions_gaprecord WHERE text LIKE '%cut short%'")


@pytest.mark.parametrize("service", ["redis", "postgres"])
def test_a_service_restarts(watch, service, request):
    server = request.getfixturevalue(service)
    server.kill() if service == "redis" else server.stop()
    stopped = time.monotonic()
    watch.strand_another()
    # The outage must outlast a collection that was under way, and then the patience.
    time.sleep(max(0, stopped + 2 + PATIENCE_SECONDS - time.monotonic()))
    blind_at = datetime.now(UTC)
    server.start()
    watch.check_history(blind_at)
    assert watch.beat.running


def test_two_beats_and_two_workers_collect_once_an_interval(kube, fleet):
    fleet.configure((fleet.folder / "whyscale.yaml").read_text().replace("interval: 1", "interval: 3"))
    pods = strand(kube, "stuck")
    processes = [fleet.start(command) for command in ("beat", "beat", "worker", "worker")]

    def after(collections):
        sql = (
            f"SELECT collections, attempted_at FROM decisions_cluster WHERE collections >= {collections} AND lease = ''"
        )
        return wait_until(lambda: fleet.query(sql), f"{collections} collections")[0]

    first, began = after(2)
    last, ended = after(first + 3)
    assert last - first <= round((ended - began).total_seconds() / 3) + 1
    assert stored_uids(fleet) == sorted(pods)
    assert fleet.query("SELECT name FROM decisions_decision WHERE outcome = ''") == [("stuck",)]
    assert all(process.running and "took over" not in process.output for process in processes)


def test_a_cluster_that_is_locked_or_hangs_delays_no_other(control_plane, fleet, kubeconfig, database_url):
    with socket.create_server(("127.0.0.1", 0)) as silent, psycopg.connect(database_url) as frozen:
        config = json.loads(kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{silent.getsockname()[1]}"
        (fleet.folder / "silent").write_text(json.dumps(config))
        common = {"context": config["current-context"], "interval": 1}
        hanging = {"name": "hanging", "kubeconfig": str(fleet.folder / "silent")}
        fleet.configure(json.dumps({"clusters": [common | c for c in ({"name": "locked"}, hanging, {"name": "prod"})]}))
        fleet.start("beat")
        wait_until(lambda: fleet.query("SELECT 1 FROM decisions_cluster"), "the clusters to be declared")
        frozen.execute("SELECT 1 FROM decisions_cluster WHERE name = 'locked' FOR UPDATE")
        fleet.start("worker")
        wait_until(lambda: fleet.query("SELECT 1 FROM decisions_cluster WHERE collections >= 3"), "three collections")
        assert fleet.query("SELECT name FROM decisions_cluster WHERE collections > 0") == [("prod",)]
        assert fleet.query("SELECT 1 FROM decisions_cluster WHERE name = 'hanging' AND attempted_at IS NOT NULL")
        alerted = "SELECT name FROM decisions_alert JOIN decisions_cluster AS c ON c.id = cluster_id"
        wait_until(lambda: ("hanging",) in fleet.query(alerted), "an alert on the hanging cluster")


@pytest.mark.django_db(transaction=True)
def test_a_full_disk(kube, kubeconfig):
    cluster = make.cluster(kubeconfig=kubeconfig)
    pods = strand(kube, "before")
    assert collect(cluster)
    first = cluster.observed_at
    pods |= strand(kube, "during", replicas=60)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        # SQLite raises a limit that is too low to the present size.
        cursor.execute("PRAGMA max_page_count = 1")
        try:
            assert not collect(Cluster.objects.get())
        finally:
            cursor.execute(f"PRAGMA max_page_count = {2**30}")
    cluster.refresh_from_db()
    full_at = timezone.now()
    assert "disk is full" in cluster.last_error
    assert (cluster.observed_at, cluster.pod_waits.count()) == (first, 2)

    assert collect(cluster)
    assert sorted(cluster.pod_waits.values_list("uid", flat=True)) == sorted(pods)
    [gap] = coverage_gaps(cluster, first, cluster.observed_at)
    assert gap.start < full_at < gap.end

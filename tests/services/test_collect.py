"""The lease, the write and the tick, around a scripted source. tests/live has the real one."""

import threading
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from msgspec.structs import replace

from dashboard.celery import app
from decisions.diagnosis.frame import Source
from decisions.diagnosis.memory.memory import Memory
from decisions.models import Checkpoint, Cluster
from decisions.queries.base import coverage_gaps, is_stale, now_of
from decisions.services import tick as ticks
from decisions.services.collect import collect
from decisions.services.lease import expire_leases, take_lease
from decisions.sources.live import Collection, UnreadableClusterError
from tests import factories as make
from tests.factories import at


class Script:
    """Its cursor counts the collections that were committed, and so does its Memory."""

    def __init__(self):
        self.during = lambda: None
        self.skew = timedelta(0)
        self.snapshots = []
        self.is_another = False
        self.seen = frozenset(Source)

    def collect(self, _, now, cursors, load_snapshot):
        self.during()
        self.snapshots.append(load_snapshot())
        return Collection(
            make.frame(now + self.skew), self.seen, cursors + b"+", None if cursors else b"objects", self.is_another
        )

    def analyse(self, frame, memory, *_):
        timers = memory.timers | {str(len(memory.timers)): frame.at}
        return make.analysis(frame.at, workloads=[make.workload()]), replace(memory, timers=timers)


@pytest.fixture
def script(monkeypatch, clock):
    script = Script()
    monkeypatch.setattr("decisions.sources.live.collect", script.collect)
    monkeypatch.setattr("decisions.services.collect.analyse", script.analyse)
    # Closing the connection would end the test's transaction.
    monkeypatch.setattr("decisions.services.tick.close_old_connections", lambda: None)
    return script


def collect_at(clock, *times):
    for seconds in times:
        clock.now = at(seconds)
        stored = collect(Cluster.objects.get())
    return stored


def progress():
    checkpoint = Checkpoint.objects.get()
    return len(checkpoint.cursors), len(checkpoint.memory.timers), Cluster.objects.get().collections


def raising(error):
    def fail(*_):
        raise error

    return fail


def collections_due():
    return [job for job in ticks.tick() if job.name == "collect"]


def test_each_collection_starts_from_the_last(cluster, script, clock):
    assert collect_at(clock, 0, 15, 30)
    assert progress() == (3, 3, 3)
    assert script.snapshots == [b"", b"objects", b"objects"]
    assert Cluster.objects.values_list("lease", "observed_at").get() == ("", at(30))


def test_a_collection_without_the_pods_and_nodes_is_stored_and_has_failed(cluster, script, clock, client):
    collect_at(clock, 0)
    script.seen -= {Source.CLUSTER}
    assert collect_at(clock, 15, 30)
    state = Cluster.objects.values_list("collections", "failures", "failing_since", "observed_at")
    assert state.get() == (1, 2, at(15), at(30))
    page = client.get("/clusters/prod/").content.decode()
    assert "Failing" in page
    assert "pods or nodes cannot be listed." in page
    script.seen = frozenset(Source)
    collect_at(clock, 45)
    assert state.get() == (2, 2, None, at(45))


def test_nothing_is_fetched_inside_a_transaction(cluster, script, clock):
    depth, depths = len(connection.atomic_blocks), []
    script.during = lambda: depths.append(len(connection.atomic_blocks))
    collect_at(clock, 0)
    assert depths == [depth]


@pytest.mark.parametrize("damaged", [b"", b"not zlib", b"x\x01\x03\x00\x00\x00\x00\x01"])
def test_an_unreadable_memory_starts_afresh(cluster, script, clock, damaged):
    collect_at(clock, 0, 15)
    Checkpoint.objects.update(packed_memory=damaged)
    assert Checkpoint.objects.get().memory == Memory()
    assert collect_at(clock, 30)
    assert progress() == (3, 1, 3)


def test_a_failure_is_a_gap_and_ends_nothing(cluster, script, clock):
    collect_at(clock, 0)
    for seconds, reason in ((10, "It timed\0 out."), (20, "It refused."), (25, "It refused.")):
        script.during = raising(UnreadableClusterError(reason))
        assert not collect_at(clock, seconds)
    cluster.refresh_from_db()
    assert (cluster.last_error, cluster.failing_since, cluster.failures) == ("It refused.", at(10), 3)
    assert [gap.text for gap in cluster.gaps.current()] == ["The cluster was not collected: It refused."]

    script.during = lambda: None
    collect_at(clock, 30)
    cluster.refresh_from_db()
    assert (cluster.last_error, cluster.failing_since, cluster.gaps.current().count()) == ("", None, 0)
    assert coverage_gaps(cluster, at(0), at(30)) == [(at(0), at(30))]
    assert cluster.decisions.get().end is None


@pytest.mark.parametrize(
    ("error", "words"), [(OperationalError("disk is full"), "disk is full"), (KeyError("secret"), "with KeyError")]
)
def test_a_write_that_fails_late_leaves_nothing_behind(cluster, script, clock, monkeypatch, error, words):
    collect_at(clock, 0)
    monkeypatch.setattr("decisions.services.collect.evaluate_records", raising(error))
    assert not collect_at(clock, 15)
    cluster.refresh_from_db()
    assert (progress(), cluster.observed_at, cluster.lease) == ((1, 1, 1), at(0), "")
    assert words in cluster.last_error


def test_a_held_lease_keeps_others_out_until_it_runs_out(cluster, script, clock):
    collect_at(clock, 0)
    clock.now = at(5)
    assert take_lease(Cluster.objects.get())
    assert not collect_at(clock, 34)
    assert not collections_due()
    assert collect_at(clock, 35)
    cluster.refresh_from_db()
    assert coverage_gaps(cluster, at(0), at(35)) == [(at(0), at(35))]
    assert "cut short" in cluster.gaps.get().text


@pytest.mark.parametrize("ending", [lambda: None, raising(UnreadableClusterError("Too late."))])
def test_a_collection_that_lost_its_lease_commits_nothing(cluster, script, clock, ending):
    def stall_and_be_replaced():
        script.during = lambda: None
        assert collect_at(clock, 100)
        ending()

    script.during = stall_and_be_replaced
    assert not collect_at(clock, 0)
    assert progress() == (1, 1, 1)
    assert Cluster.objects.values_list("observed_at", "last_error").get() == (at(100), "")


def test_a_restart_need_not_wait_for_its_own_lease(cluster, script, clock):
    take_lease(cluster)
    expire_leases()
    assert collect_at(clock, 1)


def test_a_clock_that_went_back_rewrites_nothing(cluster, script, clock):
    collect_at(clock, 100)
    assert not collect_at(clock, 50)
    assert progress() == (1, 1, 1)
    assert "clock is behind" in Cluster.objects.get().last_error


@pytest.mark.parametrize("minutes", [-10, 10])
def test_a_cluster_with_another_clock_is_not_stale(cluster, script, clock, minutes):
    script.skew = timedelta(minutes=minutes)
    assert collect_at(clock, 0, 15)
    cluster.refresh_from_db()
    assert (now_of(cluster), is_stale(cluster)) == (at(15, minutes=minutes), False)
    clock.advance(minutes=1)
    assert is_stale(cluster)


def test_one_time_from_the_future_does_not_lock_the_cluster_out(cluster, script, clock):
    collect_at(clock, 0)
    script.skew = timedelta(days=1)
    assert not collect_at(clock, 15)
    script.skew = timedelta(0)
    assert collect_at(clock, 30)


def test_a_clock_that_stays_ahead_is_followed(cluster, script, clock):
    collect_at(clock, 0)
    script.skew = timedelta(days=1)
    assert [collect_at(clock, seconds) for seconds in (15, 45, 75, 90)] == [False, False, True, True]


def test_another_cluster_behind_the_same_context_inherits_no_memory(cluster, script, clock):
    collect_at(clock, 0, 15)
    script.is_another = True
    collect_at(clock, 30)
    assert progress() == (3, 1, 3)


def test_the_tick_does_not_queue_behind_collections():
    assert app.conf.beat_schedule["tick"]["options"]["queue"] in ticks.QUEUES.keys() - {"collect"}


def test_a_tick_claims_each_cluster_once_an_interval(cluster, script, clock):
    make.cluster("imported", kind="imported")
    make.cluster("removed", watched=False)
    claimed = []
    for seconds in range(0, 62, 2):
        clock.now = at(seconds)
        claimed += [(seconds, job.arguments[0]) for job in collections_due() + collections_due()]
    assert claimed == [(seconds, cluster.pk) for seconds in (0, 16, 30, 46, 60)]


def test_a_tick_recovers_from_a_clock_that_went_back(cluster, script, clock):
    first = set(ticks.tick())
    clock.advance(days=-1)
    assert set(ticks.tick()) == first


def test_a_backlog_of_jobs_collects_once(cluster, script, clock):
    backlog = []
    for _ in range(3):
        backlog += collections_due()
        clock.advance(seconds=15)
    for job in backlog:
        clock.advance(seconds=1)
        ticks.run_job(job)
    assert (len(backlog), progress()) == (3, (1, 1, 1))


def test_failing_clusters_cannot_take_every_thread(cluster, script, clock, monkeypatch):
    monkeypatch.setattr(ticks, "_slow_cluster_slots", threading.Semaphore(0))
    make.cluster("dead", failing_since=at(-60))
    for job in collections_due():
        ticks.run_job(job)
    assert dict(Cluster.objects.values_list("name", "attempted_at")) == {"dead": None, "prod": at(0)}
    assert len(collections_due()) == 1

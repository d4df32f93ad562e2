from datetime import timedelta

import pytest

from decisions.diagnosis.frame import Source
from decisions.queries.base import age_of, coverage_gaps, covered, is_stale, now_of
from decisions.services.record import record
from tests import factories as make
from tests.factories import at


def observe(cluster, *times, **options):
    for seconds in times:
        record(cluster, make.analysis(at(seconds)), **options)


def test_an_interval_holds_from_its_start_up_to_its_end(cluster):
    record(cluster, make.analysis(at(10), findings=[make.finding()]))
    assert cluster.findings.current().exists()
    assert cluster.findings.at(at(days=900)).exists()
    observe(cluster, 20)
    assert [t for t in (9, 10, 19, 20) if cluster.findings.at(at(t))] == [10, 19]
    ranges = ((0, 9), (0, 10), (12, 13), (19, 30), (20, 30))
    assert [(a, b) for a, b in ranges if cluster.findings.overlapping(at(a), at(b))] == [(0, 10), (12, 13), (19, 30)]
    assert not cluster.findings.current()
    assert not cluster.findings.at(None)


@pytest.mark.parametrize("rows", ["decisions", "pod_waits", "group_sizes", "node_stays", "zone_sizes", "findings"])
def test_the_filters_never_scan_old_history_on_sqlite(cluster, rows):
    intervals = getattr(cluster, rows)
    for query in (intervals.current(), intervals.at(at(0)), intervals.overlapping(at(0), at(9)).order_by("start")):
        assert "(cluster_id=? AND until" in query.explain()


def test_a_live_cluster_is_stale_after_three_intervals(cluster, clock):
    assert is_stale(cluster)
    assert age_of(cluster) is None
    observe(cluster, 0)
    clock.advance(seconds=45)
    assert not is_stale(cluster)
    clock.advance(seconds=1)
    assert is_stale(cluster)
    assert age_of(cluster) == timedelta(seconds=46)


def test_an_imported_cluster_lives_at_its_last_frame(db, clock):
    cluster = make.cluster(kind="imported")
    observe(cluster, 0, 15)
    clock.advance(days=400)
    assert (now_of(cluster), is_stale(cluster)) == (at(15), False)
    assert coverage_gaps(cluster, at(0), clock.now) == []


def test_silence_is_a_gap(cluster, clock):
    observe(cluster, 0, 15, 60, 200, 215)
    clock.now = at(230)
    assert covered(cluster, at(-50), at(999)) == [(at(0), at(60)), (at(200), at(230))]
    assert coverage_gaps(cluster, at(-50), at(999)) == [(at(-50), at(0)), (at(60), at(200))]
    assert coverage_gaps(cluster, at(100), at(150)) == [(at(100), at(150))]
    assert coverage_gaps(cluster, at(220), at(230)) == []
    clock.now = at(300)
    assert coverage_gaps(cluster, at(200), at(999)) == [(at(215), at(300))]


def test_each_source_has_its_own_gaps(cluster, clock):
    observe(cluster, 0, 15)
    observe(cluster, 30, frame=make.frame(log=None))
    observe(cluster, 45, 60)
    clock.now = at(60)
    assert coverage_gaps(cluster, at(0), at(60)) == []
    assert coverage_gaps(cluster, at(0), at(60), Source.LOG) == [(at(15), at(45))]

from datetime import timedelta

from decisions.queries.verdicts import pending_at, waited_for
from decisions.services.record import record
from tests import factories as make
from tests.factories import at


def test_a_busy_workload_has_waited_as_long_as_its_oldest_pending_pod(cluster, clock):
    for seconds in (0, 30, 60):
        workload = make.workload(pods=[f"web-{seconds}"], since=at(seconds - 5))
        record(cluster, make.analysis(at(seconds), workloads=[workload]))
    assert waited_for(cluster.decisions.get()) == timedelta(seconds=5)
    assert [pending_at([cluster], moment)[0].waited.total_seconds() for moment in (None, at(40))] == [5, 15]

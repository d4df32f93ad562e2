from datetime import timedelta

from decisions.queries.verdicts import pending_at, pods_of, wait_under, waited_for
from decisions.services.record import record
from tests import factories as make
from tests.factories import at


def test_a_busy_workload_has_waited_as_long_as_its_oldest_pending_pod(cluster, clock):
    for seconds in (0, 30, 60):
        workload = make.workload(pods=[f"web-{seconds}"], since=at(seconds - 5))
        record(cluster, make.analysis(at(seconds), workloads=[workload]))
    assert waited_for(cluster.decisions.get()) == timedelta(seconds=5)
    assert [pending_at([cluster], moment)[0].waited.total_seconds() for moment in (None, at(40))] == [5, 15]


def test_a_pod_that_returns_to_a_verdict_has_each_verdict_once(cluster):
    for seconds, full, new in ((0, "ab", "c"), (15, "a", "bc"), (30, "ab", "c")):
        held = {"max-size-reached": full, "too-new": new}
        workloads = [make.workload("web", cause, pods=list(pods)) for cause, pods in held.items()]
        record(cluster, make.analysis(at(seconds), workloads=workloads))
    full, new = cluster.decisions.order_by("cause")
    waits = {wait.name: wait for wait in cluster.pod_waits.all()}
    assert {name: wait.verdicts.count() for name, wait in waits.items()} == {"a": 0, "b": 2, "c": 0}
    assert waits["b"].decision == full
    assert [wait_under(full, waits[name].pk)[1] for name in "ab"] == [[full], [full, new]]
    assert [wait.name for wait in pods_of(new, at(0))] == ["c"]
    assert [wait.name for wait in pods_of(new, at(15))] == [wait.name for wait in pods_of(new)] == ["b", "c"]

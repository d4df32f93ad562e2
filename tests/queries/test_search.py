import pytest

from decisions.diagnosis.codes import Cause
from decisions.queries import search as finder
from decisions.services.record import record
from tests import factories as make
from tests.factories import at


@pytest.fixture
def history(cluster):
    record(cluster, make.analysis(workloads=[make.workload("old-report"), make.workload("encoder", Cause.TOO_NEW)]))
    record(cluster, make.full_analysis(at(15), groups=[make.group("eks-general-1", aliases=["workers"])]))


def found(text):
    matches = finder.search(text)._asdict()
    return {kind: [getattr(row, "name", None) or row.pod for row in rows] for kind, rows in matches.items() if rows}


def test_each_kind_is_found_as_people_write_it(history):
    assert found(" Pod/Encoder-1 ") == {"pods": ["encoder-1"]}
    assert found("shop/web") == {"spreads": ["web"]}
    assert found("ode-2") == {"nodes": ["node-2"]}
    assert found("workers") == found("ks-gen") == {"groups": ["eks-general-1"]}
    assert found("cache") == {"blockers": ["shop/cache-0"]}
    assert found("%") == found("_") == found("/") == {}


def test_a_workload_leads_to_its_latest_verdict(history):
    assert [decision.cause for decision in finder.search("encoder").workloads] == ["daemonset-overhead"]


def test_old_history_is_found_by_the_start_of_a_name(history, monkeypatch):
    assert found("report")["workloads"] == ["old-report"]
    monkeypatch.setattr(finder, "_RECENT", 0)
    assert found("report") == {}
    assert found("old-") == {"workloads": ["old-report"], "pods": ["old-report-0"]}
    assert found("coder")["workloads"] == ["encoder"]


def test_namesakes_are_all_found_and_a_namespace_picks_one(cluster):
    namespaces = ["prod", *(f"staging-{number}" for number in range(60))]
    record(cluster, make.analysis(workloads=[make.workload("redis", namespace=name) for name in namespaces]))
    assert len(finder.search("redis-0").pods) == finder.MOST
    for text in ("prod/redis-0", "prod/pod/redis-0"):
        assert [pod.namespace for pod in finder.search(text).pods] == ["prod"]
    assert [row.namespace for row in finder.search("staging-59/redis").workloads] == ["staging-59"]


def test_a_result_opens_the_cause_that_held_the_pod(cluster):
    for step, cause in enumerate((Cause.TOO_NEW, Cause.MAX_SIZE_REACHED, Cause.SCALE_UP_IN_PROGRESS)):
        record(cluster, make.analysis(at(step), workloads=[make.workload("redis", cause)]))
    record(cluster, make.analysis(at(9), workloads=[make.workload("redis", Cause.TOO_NEW, pods=["redis-1"])]))
    assert {pod.name: pod.decision.cause for pod in finder.search("redis").pods} == {
        "redis-0": "max-size-reached",
        "redis-1": "too-new",
    }
    cluster.decisions.current().delete()
    assert [row.cause for row in finder.search("redis").workloads] == ["max-size-reached"]

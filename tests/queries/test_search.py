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

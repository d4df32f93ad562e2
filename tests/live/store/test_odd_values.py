"""Objects with the oddest values that the real API server accepts do not stop the rest from being stored."""

import requests

from decisions.diagnosis.codes import Cause
from tests.live.karpenter import create, install_definitions, node_class, node_pool
from tests.live.processes import wait_until
from tests.live.sources.helpers import manifest, pod

MOST = 2**31 - 1


def stage(kube):
    install_definitions(kube)
    create(kube, node_class())
    pool = node_pool("batch", taints=[{"key": "dedicated", "effect": "NoSchedule"}], expireAfter="99999999999h")
    pool["spec"]["limits"] = {"cpu": "1e99", "memory": "999Ei"}
    create(kube, pool)
    kube.create_node("system", cpu="1")
    taint = {"key": "odd", "effect": "NoSchedule"}
    for name in ("vast-a", "vast-b", "vast-c"):
        kube.create_node(name, cpu="1e99", memory="1e999", taints=[taint])
    kube.create_deployment("encoder", namespace="shop", replicas=2, cpu="3")
    kube.wait_for_pods("encoder", unschedulable=2)
    kube.apply(pod("huge", cpu="1e99"))
    kube.apply(pod("x" * 253, cpu="1e99", nodeName="vast-a", terminationGracePeriodSeconds=2**63 - 1))
    subject = {"kind": "Pod", "namespace": "shop", "name": "huge"}
    for name, time, count in (("late", "9999-12-31T23:59:59Z", MOST), ("early", "0001-01-02T00:00:00Z", -MOST)):
        event = manifest("Event", name, "shop", involvedObject=subject, reason="FailedScheduling", count=count)
        event |= {"source": {"component": "karpenter"}, "message": "Failed to schedule pod, \0"}
        kube.request("POST", kube.path("v1", "Event", "shop"), event | {"firstTimestamp": time, "lastTimestamp": time})


def check(stack, server):
    stuck = f"SELECT id FROM decisions_decision WHERE name = 'encoder' AND cause = '{Cause.UNTOLERATED_TAINT}'"
    wait_until(lambda: stack.query(stuck), "the other workload's cause to be stored")
    wait_until(lambda: stack.query("SELECT id FROM decisions_cluster WHERE collections > 2"), "more collections")
    [(name, failures, at)] = stack.query("SELECT name, failures, observed_at FROM decisions_cluster")
    assert (failures, str(at)[:2]) == (0, "20")
    for page in ("", "nodes/", "decisions/", "groups/", "zones/"):
        assert requests.get(f"{server.url}/clusters/{name}/{page}", timeout=30).status_code == 200
    assert "9999-12-31 in Event shop/late" in requests.get(f"{server.url}/clusters/{name}/", timeout=30).text


def test_on_sqlite(kube, one_machine):
    stage(kube)
    check(one_machine, one_machine.serve("--interval", 1))


def test_on_postgresql(kube, fleet):
    stage(kube)
    fleet.start("beat")
    server = fleet.serve()
    fleet.start("worker")
    check(fleet, server)

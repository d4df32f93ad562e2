"""From a pod that the real scheduler leaves Pending to its cause in a browser, with only the shipped role."""

from playwright.sync_api import expect

from decisions import links
from decisions.diagnosis.codes import Cause
from tests.live.admin import deployment
from tests.live.processes import wait_until

CAUSE = Cause.DAEMONSET_OVERHEAD


def stage_the_incident(kube):
    """The pod would fit a node of 4 CPU, but for the DaemonSet."""
    kube.create_node("node-1", labels={"eks.amazonaws.com/nodegroup": "general"})
    agent = deployment("agent", namespace="kube-system", cpu="1500m") | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    kube.apply(agent)
    kube.wait_for_pods("agent", bound=1)
    kube.create_deployment("encoder", namespace="shop", replicas=2, cpu="3")
    kube.wait_for_pods("encoder", unschedulable=2)


def follow_the_incident(stack, server, kube, page):
    stuck = (
        "SELECT c.name, d.id, d.kind, d.pods FROM decisions_decision d JOIN decisions_cluster c ON c.id = d.cluster_id "
        f"WHERE d.name = 'encoder' AND d.cause = '{CAUSE}' AND d.outcome = ''"
    )
    [(cluster, decision, kind, pods)] = wait_until(lambda: stack.query(stuck), "the cause to be stored")
    assert (kind, pods) == ("Deployment", 2)

    page.goto(server.url + links.cluster(cluster))
    page.locator(f"a[href^='{links.decision(cluster, decision)}']").first.click()
    for words in ("encoder", CAUSE.label, "2500m", "agent"):
        expect(page.locator("main")).to_contain_text(words)

    kube.create_node("node-2", cpu="16", labels={"eks.amazonaws.com/nodegroup": "large"})
    waits = "SELECT outcome, node FROM decisions_podwait WHERE namespace = 'shop'"
    wait_until(lambda: stack.query(waits) == [("scheduled", "node-2")] * 2, "both pods to be recorded as scheduled")
    assert not stack.query(stuck)


def test_plain_serve(kube, one_machine, page, page_errors):
    stage_the_incident(kube)
    follow_the_incident(one_machine, one_machine.serve("--interval", 1), kube, page)
    assert not page_errors


def test_a_celery_worker_on_redis_and_postgresql(kube, fleet, page, page_errors):
    stage_the_incident(kube)
    fleet.start("beat")
    server = fleet.serve()
    assert fleet.query("SELECT name, collections FROM decisions_cluster") == [("prod", 0)]
    fleet.start("worker")
    follow_the_incident(fleet, server, kube, page)
    assert not page_errors

"""From a NodePool and a stuck pod on the real API server to the cause in a browser, with only the shipped role."""

from playwright.sync_api import expect

from decisions import links
from decisions.diagnosis.codes import Cause
from tests.live.karpenter import create, install_definitions, node_class, node_pool
from tests.live.processes import wait_until

CAUSE, POOL = Cause.UNTOLERATED_TAINT, "batch-inference-spot-us-west-2"


def test_a_stuck_pod_gets_its_cause(kube, one_machine, page, page_errors, tmp_path):
    install_definitions(kube)
    create(kube, node_class())
    create(kube, node_pool(POOL, taints=[{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]))
    kube.create_node("system", cpu="1")
    kube.create_deployment("encoder", namespace="shop", replicas=2, cpu="3")
    kube.wait_for_pods("encoder", unschedulable=2)

    server = one_machine.serve("--interval", 1)
    stuck = (
        "SELECT c.name, d.id FROM decisions_decision d JOIN decisions_cluster c ON c.id = d.cluster_id "
        f"WHERE d.name = 'encoder' AND d.cause = '{CAUSE}'"
    )
    [(cluster, decision)] = wait_until(lambda: one_machine.query(stuck), "the cause to be stored")
    page.goto(server.url + links.cluster(cluster))
    page.locator(f"a[href^='{links.decision(cluster, decision)}']").first.click()
    for words in ("encoder", CAUSE.label, POOL, "dedicated"):
        expect(page.locator("main")).to_contain_text(words)
    page.screenshot(path=tmp_path / "karpenter.png", full_page=True)
    assert not page_errors

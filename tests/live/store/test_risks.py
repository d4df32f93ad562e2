"""From an HPA and a PodDisruptionBudget on the real API server to the Risks page, with only the shipped role."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.live.processes import wait_until
from tests.live.sources.helpers import STATUS, manifest


def hpa(name, most=40):
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "maxReplicas": most}
    return manifest("HorizontalPodAutoscaler", name, "shop", "autoscaling/v2", spec=spec)


def stage(kube):
    kube.create_node("node-1", labels={"eks.amazonaws.com/nodegroup": "general"})
    data = {"status": STATUS.format(at=datetime.now(UTC))}
    kube.apply(manifest("ConfigMap", "cluster-autoscaler-status", "kube-system", data=data))
    for name, cpu in (("web", "1"), ("ledger", "100m")):
        kube.create_deployment(name, namespace="shop", replicas=2, cpu=cpu)
        kube.wait_for_pods(name, bound=2)
    kube.apply(hpa("web", 400))
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "ledger"}}}
    return kube.apply(manifest("PodDisruptionBudget", "ledger", "shop", "policy/v1", spec=spec))


@pytest.mark.parametrize("mode", ["one_machine", "fleet"])
def test_risks_are_found_accepted_and_ended(mode, request, kube, page, page_errors):
    budget, stack = stage(kube), request.getfixturevalue(mode)
    if mode == "fleet":
        stack.start("beat")
        server = stack.serve()
        stack.start("worker")
    else:
        server = stack.serve("--interval", 1)
    still_open = 'SELECT code, subject FROM decisions_riskrecord WHERE "end" IS NULL ORDER BY code'
    found = wait_until(lambda: stack.query(still_open), "the first check")
    assert found == [("drain-blocked", "shop/ledger"), ("hpa-exceeds-capacity", "shop/web")]

    [(cluster,)] = stack.query("SELECT name FROM decisions_cluster")
    page.goto(f"{server.url}/clusters/{cluster}/")
    page.get_by_role("link", name="See risks and headroom").click()
    web = page.locator(".risks > li", has_text="shop/web")
    expect(web).to_contain_text(re.compile(r"of .*400.*Verified by a re-run", re.S))
    expect(page.locator("#headroom")).to_contain_text("general")
    expect(page.locator("main")).not_to_contain_text(re.compile("No permission|keda", re.I))
    web.get_by_role("textbox").fill("The maximum is only a guard.")
    web.get_by_role("button", name="Accept").click()
    expect(page.locator("#accepted")).to_contain_text("The maximum is only a guard.")

    kube.delete(budget)
    expect(page.locator("h1")).to_contain_text("No open risk", timeout=60_000)
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("h1")).to_have_text("1 open risk")
    assert not page_errors

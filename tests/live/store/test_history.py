"""Search and links to the past, on a cluster that is being watched."""

import re

from playwright.sync_api import expect

from decisions import links
from tests.live.admin import deployment
from tests.live.processes import wait_until

GENERAL = {"eks.amazonaws.com/nodegroup": "general"}


def pod(name, namespace, cpu):
    template = deployment(name, cpu=cpu)["spec"]["template"]
    metadata = template["metadata"] | {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def test_namesakes_are_found_and_a_link_to_the_past_stays_the_same(kube, one_machine, page, page_errors):
    stack = one_machine
    kube.create_node("node-1", labels=GENERAL)
    load = kube.apply(pod("load", "default", "3200m"))
    kube.wait_for_pods("load", bound=1)
    for namespace in ("prod", "staging"):
        kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        kube.apply(pod("redis-0", namespace, "9"))
    kube.wait_for_pods("redis-0", unschedulable=2)
    server = stack.serve("--interval", 1)

    def collect(more):
        count = "SELECT coalesce(max(collections), 0) FROM decisions_cluster"
        wanted = stack.query(count)[0][0] + more
        wait_until(lambda: stack.query(count)[0][0] >= wanted, "more collections")

    collect(3)
    for text, names in (("redis-0", {"prod/redis-0", "staging/redis-0"}), ("prod/redis-0", {"prod/redis-0"})):
        page.goto(f"{server.url}/search/?q={text}")
        assert set(page.locator("main a.whole").all_inner_texts()) == names

    [(cluster,)] = stack.query("SELECT name FROM decisions_cluster")
    page.goto(server.url + links.cluster(cluster, "zones") + "?at=1s")
    expect(page).to_have_url(re.compile(r"\?at=\d{4}-"))
    zones = page.url
    expect(page.locator("#zones")).to_contain_text("80%")
    page.goto(zones.replace("/zones/", "/nodes/"))
    nodes = page.locator("#list").inner_text()
    assert "0.8 of 4.0 cores idle" in nodes

    kube.delete(load)
    kube.apply(pod("light", "default", "2400m"))
    kube.wait_for_pods("light", bound=1)
    collect(2)
    page.reload()
    assert page.locator("#list").inner_text() == nodes
    page.goto(zones)
    expect(page.locator("#zones")).to_contain_text("80%")
    page.get_by_role("link", name="Back to now").click()
    expect(page.locator("#zones")).to_contain_text("60%")
    assert not page_errors

"""The alert pages in Chromium, with logins on and no base URL, over a watched cluster."""

import json
import time

import pytest
from playwright.sync_api import expect

from tests.live.admin import deployment
from tests.live.deploy.containers import output_of
from tests.live.processes import wait_until
from tests.live.stack import WHYSCALE, Stack

PASSWORD = "correct horse"
NAMESPACE = "data-platform-airflow-production"


@pytest.fixture
def stack(kubeconfig, receiver):
    variables = {"WHYSCALE_LOGIN": "true", "WHYSCALE_ALERT_URL": receiver.url, "WHYSCALE_ALERT_ALLOW": "127.0.0.1"}
    with Stack(KUBECONFIG=kubeconfig, **variables) as made:
        made.configure(f"""
            clusters: [{{name: prod, context: {json.loads(kubeconfig.read_text())["current-context"]}, interval: 1}}]
            alerts: {{rules: [{{name: workload-blocked, after: 1}}]}}
        """)
        for name, role in (("ana", "admin"), ("ben", "viewer")):
            output_of(*WHYSCALE, "user", "add", name, "--role", role, input=PASSWORD, env=made.environment)
        yield made


def log_in(page, url, name):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(url)


def create_task(kube, number):
    spec = deployment("task", cpu="64")["spec"]["template"]["spec"]
    metadata = {"name": f"load-warehouse-partitions-{number}", "namespace": NAMESPACE}
    kube.send("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    path = f"/api/v1/namespaces/{NAMESPACE}/pods"
    wait_until(lambda: kube.send("POST", path, {"metadata": metadata, "spec": spec}).status == 201, "the pod")


def create_placeholders(kube):
    kube.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "spare"}, "value": -1}
    )
    kube.create_deployment("overprovisioning", cpu="32", priorityClassName="spare")


def test_from_pending_pods_to_silences_rules_and_tokens(kube, stack, receiver, page):
    def sent():
        return sorted((json.loads(request.body)["data"] for request in receiver.accepted), key=lambda d: d["severity"])

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    kube.create_node("node-1", labels={"eks.amazonaws.com/nodegroup": "general"})
    create_task(kube, 0)
    create_placeholders(kube)
    server, main = stack.serve(), page.get_by_role("main")
    wait_until(lambda: len(sent()) == 2, "a page and a ticket")
    for number in (1, 2):
        create_task(kube, number)
    wait_until(lambda: stack.query("SELECT 1 FROM decisions_alert WHERE detail LIKE '%3 workloads%'"), "one alert")
    tasks, headroom = sent()
    assert (tasks["severity"], headroom["severity"]) == ("page", "ticket")
    page.clock.install()
    log_in(page, tasks["url"], "ana")
    expect(main).to_contain_text("load-warehouse-partitions-0")

    page.goto(f"{server.url}/alerts/silences/")
    page.get_by_label("Rule").fill("blocked")
    press("Silence")
    expect(page.get_by_role("status").filter(has_text="No rule is named blocked")).to_be_visible()
    page.get_by_label("Rule").fill(tasks["rule"])
    page.get_by_label("Reason").fill("The nightly load is being resized")
    press("Silence")
    page.get_by_role("link", name="Open", exact=True).click()
    expect(main).to_contain_text("Headroom is lost")
    page.get_by_role("link", name="3 workloads have 3 pods pending").click()
    expect(main).to_contain_text("Silenced by ana until")
    press("End silence")
    expect(main).not_to_contain_text("Silenced")

    page.goto(f"{server.url}/alerts/new-rule/")
    page.get_by_label("Name", exact=True).fill("zones")
    page.get_by_label("When", exact=True).select_option("zone-imbalance")
    press("Save")
    expect(page.get_by_role("listitem").filter(has=page.get_by_role("link", name="zones", exact=True))).to_contain_text(
        "Ticket"
    )

    page.goto(f"{server.url}/settings/tokens/")
    page.get_by_role("textbox", name="Name").fill("prometheus")
    # The second click comes while the first answer is on its way.
    page.route(
        "**/settings/tokens/", lambda route: (answer := route.fetch(), time.sleep(0.5), route.fulfill(response=answer))
    )
    page.clock.resume()
    page.get_by_role("button", name="Create token").evaluate("b => { b.click(); setTimeout(() => b.click(), 100) }")
    expect(page.locator("main pre")).to_contain_text("whyscale_")

    page.goto(f"{server.url}/alerts/")
    page.context.clear_cookies()
    page.clock.fast_forward(16_000)
    expect(page.get_by_role("alert")).to_contain_text("no longer updating")

    log_in(page, f"{server.url}/alerts/rules/", "ben")
    page.get_by_role("link", name="zones", exact=True).click()
    expect(page.get_by_label("Resolves after")).to_have_value("15m")
    expect(page.get_by_label("Resolves after")).to_be_disabled()
    page.goto(f"{server.url}/alerts/")
    server.kill()
    page.clock.fast_forward(16_000)
    expect(page.get_by_role("alert")).to_contain_text("no longer updating")

    del stack.environment["WHYSCALE_ALERT_URL"]
    stack.serve()
    wait_until(lambda: [data["outcome"] for data in sent()].count("unknown") == 2, "the channel's incidents to close")

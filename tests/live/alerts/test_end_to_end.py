"""From a pod that the real scheduler leaves Pending to a signed webhook and a real Alertmanager, and back."""

import json

import pytest
import urllib3
from standardwebhooks import Webhook

from tests.alerts.receiver import SECRET
from tests.live.processes import wait_until
from tests.live.stack import Stack
from tests.live.store.test_end_to_end import CAUSE, stage_the_incident


@pytest.fixture(params=["one machine", "fleet"])
def stack(request, kubeconfig, receiver, alertmanager):
    variables = {
        "KUBECONFIG": kubeconfig,
        "WHYSCALE_ALERT_URL": receiver.url,
        "WHYSCALE_ALERT_SECRET": SECRET,
        "WHYSCALE_ALERT_ALLOW": "127.0.0.1",
    }
    if request.param == "fleet":
        urls = request.getfixturevalue("database_url"), request.getfixturevalue("redis").url
        made = Stack.fleet(*urls, WHYSCALE_BASE_URL="https://whyscale.example", **variables)
    else:
        made = Stack(**variables)
    with made:
        made.configure(f"""
            clusters: [{{name: prod, context: {json.loads(kubeconfig.read_text())["current-context"]}, interval: 1}}]
            alerts:
              channels: [{{name: prometheus, kind: alertmanager, url: "{alertmanager.url}"}}]
              rules:
                - {{name: workload-blocked, after: 1, clear_after: 1, causes: [{CAUSE}]}}
                - {{name: workload-stuck, enabled: false}}
        """)
        yield made


def test_a_pending_pod_fires_and_resolves(kube, stack, receiver, alertmanager):
    def verified():
        return [Webhook(SECRET).verify(request.body, request.headers) for request in receiver.accepted]

    def shown():
        return urllib3.request("GET", f"{alertmanager.url}/api/v2/alerts").json()

    stage_the_incident(kube)
    is_fleet = "WHYSCALE_BROKER_URL" in stack.environment
    processes = [stack.start("beat")] if is_fleet else [stack.serve()]
    if is_fleet:
        wait_until(lambda: stack.query("SELECT 1 FROM decisions_channel"), "beat to apply the file")
        processes.append(stack.start("worker"))

    [fired] = wait_until(verified, "the webhook")
    alert = fired["data"]
    assert (fired["type"], alert["cause"]) == ("alert.fired", CAUSE)
    assert alert["title"].startswith("shop/encoder has 2 pods pending")
    assert "2500m" in alert["fixes"][0]["summary"] + alert["summary"]
    if not is_fleet:
        assert alert["url"].startswith(processes[0].url)
        assert CAUSE.label in urllib3.request("GET", alert["url"]).data.decode()
    [held] = wait_until(shown, "Alertmanager to show it")
    assert (held["labels"]["whyscale_id"], held["labels"]["namespace"]) == (alert["id"], "shop")
    assert (held["annotations"]["cause"], held["generatorURL"]) == (CAUSE, alert["url"])

    kube.create_node("node-2", cpu="16", labels={"eks.amazonaws.com/nodegroup": "large"})
    wait_until(lambda: len(receiver.accepted) > 1 and not shown(), "the resolution")
    _, resolved = verified()
    assert (resolved["type"], resolved["data"]["id"]) == ("alert.resolved", alert["id"])
    assert resolved["data"]["resolution"] == "The pods got a node."
    assert not any("t0ps3cret" in process.output or SECRET in process.output for process in processes)

"""Each query of the Grafana dashboard, in a real Prometheus that scrapes Whyscale while it watches a real cluster."""

import json
from string import Template

import urllib3
from playwright.sync_api import expect

from tests.live.admin import deployment
from tests.live.processes import ROOT, wait_until
from tests.live.services import Prometheus
from tests.live.stack import Stack

DASHBOARD = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())
VARIABLES = {"cluster": "prod", "within": "300", "__rate_interval": "5m", "__range": "5m"}
GROUP = {"eks.amazonaws.com/nodegroup": "general"}
STATUS = """Cluster-autoscaler status at 2026-11-02 08:00:00 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=2 unready=0 notStarted=0 longNotStarted=0 registered=2 longUnregistered=0)
NodeGroups:
  Name:        general
  Health:      Healthy (ready=2 unready=0 notStarted=0 longNotStarted=0 registered=2 longUnregistered=0 \
cloudProviderTarget=2 (minSize=1, maxSize=4))
"""


def query(prometheus, expression):
    fields = {"query": Template(expression).substitute(VARIABLES)}
    answer = urllib3.request("GET", f"{prometheus.url}/api/v1/query", fields=fields).json()
    assert answer["status"] == "success", (expression, answer)
    return [float(series["value"][1]) for series in answer["data"]["result"] if series["value"][1] != "NaN"]


def test_every_query_has_an_answer_and_the_overview_agrees(kube, kubeconfig, page, page_errors):
    for name in ("node-1", "node-2"):
        kube.create_node(name, labels=GROUP)
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": STATUS}})
    with Stack(KUBECONFIG=kubeconfig) as stack:
        context = json.loads(kubeconfig.read_text())["current-context"]
        stack.configure(
            f"clusters: [{{name: prod, context: {context}, interval: 1, aws: false}}]\n"
            "time_to_schedule: {target: 99% within 5 minutes, exclude: {namespaces: [ci]}}\n"
            "metrics: {namespaces: [shop]}\n"
        )
        server = stack.serve()
        scrape = {"job_name": "whyscale", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
        with Prometheus(scrape) as prometheus:
            wait_until(lambda: query(prometheus, "whyscale_collection_up") == [1], "the first scrape")
            kube.create_deployment("web", namespace="shop", replicas=3, volumes=[{"name": "tmp", "emptyDir": {}}])
            kube.create_deployment("runner", namespace="ci")
            kube.create_deployment("encoder", namespace="shop", cpu="64")
            kube.wait_for_pods("encoder", unschedulable=1)
            wait_until(lambda: query(prometheus, "whyscale_stuck_pod_seconds_total"), "the pod to be stuck")
            kube.apply(deployment("encoder", namespace="shop", cpu="64", replicas=0))
            kube.create_deployment("trainer", namespace="shop", cpu="64")
            counted = 'whyscale_time_to_schedule_seconds_count{namespace="shop"}'
            wait_until(lambda: query(prometheus, counted) == [3], "the scheduled pods to be counted")
            wait_until(lambda: query(prometheus, "sum(whyscale_pods_left_unscheduled_total)") == [1], "a pod to leave")

            answers = {}
            for panel in DASHBOARD["panels"]:
                for target in panel["targets"]:
                    answers[panel["title"]] = wait_until(lambda e=target["expr"]: query(prometheus, e), target["expr"])
            assert round(answers["Got a node within $within seconds"][0], 1) == 0.8
            assert answers["Node groups: target as a share of the maximum"] == [0.5]
            assert answers["Clusters not being read"] == [0]

            [clusters] = [one["query"] for one in DASHBOARD["templating"]["list"] if one["type"] == "query"]
            metric, label = clusters.removeprefix("label_values(").removesuffix(")").split(", ")
            values = urllib3.request("GET", f"{prometheus.url}/api/v1/label/{label}/values", fields={"match[]": metric})
            assert values.json()["data"] == ["prod"]

        page.goto(f"{server.url}/clusters/prod/")
        card = page.locator("#time-to-schedule")
        for words in ("Target missed", "75% of 4 pods", "1 pod left", "excludes 1 other pod"):
            expect(card).to_contain_text(words)
        assert not page_errors
        card.get_by_role("link", name="Period report").click()
        expect(page.locator("li").first).to_contain_text("target of 99% within 5 min was missed")

import json
import tomllib

import pytest
import urllib3
import yaml

from decisions.services.configuration import load_configuration
from tests.live.deploy.containers import Containers, output_of
from tests.live.processes import ROOT, find_program, wait_until
from tests.live.services import Prometheus

CHART = ROOT / "deploy/helm"
NAMESPACE = "monitoring"
SINGLE = {"image": {"repository": "example.invalid/whyscale"}}
FLEET = SINGLE | {"mode": "fleet", "existingSecret": "settings"}
EXTRAS = {
    "baseUrl": "https://whyscale.example.com",
    "priorityClassName": "system-cluster-critical",
    "ingress": {"enabled": True, "className": "nginx", "tlsSecret": "tls"},
    "serviceMonitor": {"tokenSecret": "token", "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True, "staleAfterSeconds": 5},
    "env": {"WHYSCALE_RETENTION_DAYS": 14},
}
# A pod's own service account cannot be had outside a pod, so its token goes in a kubeconfig.
BY_KUBECONFIG = {
    "clusterName": "",
    "kubeconfigSecret": "contexts",
    "config": {"clusters": [{"name": "prod", "context": "live", "interval": 1}]},
}


@pytest.fixture
def helm(tmp_path):
    def run(*words, values=None):
        (tmp_path / "values.json").write_text(json.dumps(values))
        options = ["--values", tmp_path / "values.json"] if values else []
        return output_of(find_program("helm"), *words, "--namespace", NAMESPACE, *options, env={"HOME": str(tmp_path)})

    return run


@pytest.fixture
def render(helm):
    return lambda values: list(filter(None, yaml.safe_load_all(helm("template", "whyscale", CHART, values=values))))


def of_kind(kind, objects):
    return [item for item in objects if item["kind"] == kind]


@pytest.mark.parametrize("values", [SINGLE, FLEET | EXTRAS])
def test_lint(helm, values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mode": "single"}, "Set image.repository"),
        (SINGLE | {"mode": "fleet"}, "needs existingSecret"),
        (SINGLE | {"mode": "ha"}, "single or fleet"),
        (SINGLE | {"ingress": {"enabled": True}}, "needs baseUrl"),
    ],
)
def test_missing_values_are_named(render, values, message):
    with pytest.raises(AssertionError, match=message):
        render(values)


@pytest.mark.parametrize("values", [SINGLE, FLEET])
def test_an_upgrade_stops_the_old_version_first(render, values):
    assert {item["spec"]["strategy"]["type"] for item in of_kind("Deployment", render(values))} == {"Recreate"}


def test_the_chart_installs_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize("files", [["rbac.yaml"], ["rbac.yaml", "rbac-metrics.yaml"]])
def test_the_chart_grants_what_the_plain_role_does(render, files):
    def grants(objects):
        return [
            (item["kind"], item["metadata"].get("namespace"), rule)
            for item in objects
            for rule in item.get("rules", [])
        ]

    plain = [item for name in files for item in yaml.safe_load_all((ROOT / "deploy" / name).read_text())]
    assert grants(render(SINGLE | {"autoscaler": {"readMetrics": len(files) > 1}})) == grants(plain)


def test_karpenters_namespace_gets_its_own_role(render):
    objects = render(SINGLE | {"karpenter": {"namespace": "karpenter"}})
    for kind in ("Role", "RoleBinding"):
        assert [item["metadata"]["namespace"] for item in of_kind(kind, objects)] == ["kube-system", "karpenter"]


def test_its_own_cluster_is_declared_beside_the_others(render, settings, tmp_path):
    [config] = of_kind("ConfigMap", render(SINGLE | {"config": BY_KUBECONFIG["config"]}))
    settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")
    (tmp_path / "whyscale.yaml").write_text(config["data"]["whyscale.yaml"])
    clusters = load_configuration().clusters
    assert [(cluster.name, cluster.in_cluster) for cluster in clusters] == [("local", True), ("prod", False)]


def test_the_api_server_admits_its_pods_as_restricted(control_plane, kube, helm, render):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}})
    kube.create_node("first")
    values = FLEET | EXTRAS | {"serviceMonitor": {"tokenSecret": ""}, "prometheusRule": {"enabled": False}}
    connection = ("--kubeconfig", control_plane.admin_kubeconfig)

    def pods():
        return [pod["spec"] for pod in kube.list("Pod", namespace=NAMESPACE)]

    try:
        assert "whyscale user add" in helm("install", "whyscale", CHART, *connection, values=values)
        wait_until(lambda: sum("nodeName" in pod for pod in pods()) == 5, "two web pods, two workers and beat")
        assert {pod["priority"] for pod in pods()} == {2_000_000_000}
        assert {pod["containers"][0]["name"] for pod in pods() if pod.get("serviceAccountName")} == {"worker"}
        helm("upgrade", "whyscale", CHART, *connection, values=values | {"clusterName": "renamed"})
    finally:
        helm("uninstall", "whyscale", "--ignore-not-found", *connection)
    kube.clean()
    kube.apply(render(SINGLE))
    assert [pod["containers"][0]["name"] for pod in wait_until(pods, "the single pod")] == ["web"]


def start_pods(containers, objects, secrets):
    """Does a kubelet's work for one pod of each Deployment, and returns the web container's variables."""
    [config] = of_kind("ConfigMap", objects)
    for deployment in of_kind("Deployment", objects):
        pod = deployment["spec"]["template"]["spec"]
        files = {
            volume["name"]: secrets[volume["secret"]["secretName"]] if "secret" in volume else config["data"]
            for volume in pod["volumes"]
            if volume.keys() & {"secret", "configMap"}
        }
        for container in [*pod.get("initContainers", []), *pod["containers"]]:
            for mount in container["volumeMounts"]:
                for name, text in files.get(mount["name"], {}).items():
                    (containers.folder / name).write_text(text)
                    containers.places[f"{mount['mountPath']}/{name}"] = containers.folder / name
            variables = {}
            for entry in container["env"]:
                key = entry.get("valueFrom", {}).get("secretKeyRef")
                value = secrets[key["name"]][key["key"]] if key else entry.get("value", "192.0.2.9")
                variables[entry["name"]] = value.replace("$(POD_IP)", variables.get("POD_IP", ""))
            containers.launch(container["args"], variables)
            if container["name"] == "web":
                web = variables
                for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                    url = containers.url + container[probe]["httpGet"]["path"]
                    assert urllib3.request("GET", url, headers={"Host": "192.0.2.9"}, redirect=False).status == 200
            elif container["name"] != "migrate":
                for probe in ("startupProbe", "livenessProbe"):
                    assert containers.execute(container[probe]["exec"]["command"]).startswith("Working")
    return web


def install(control_plane, objects):
    """Applies the chart's roles, and gives the Secret with a kubeconfig for its account."""
    control_plane.admin.apply([item for item in objects if item["kind"] == "ServiceAccount" or "Role" in item["kind"]])
    control_plane.admin.create_node("first")
    token = control_plane.admin.token_for(NAMESPACE, "whyscale")
    return {"contexts": {"kubeconfig": control_plane.api_server.kubeconfig("chart", token).read_text()}}


def test_the_commands_of_a_fleet_collect(control_plane, render, database_url, redis):
    objects = render(FLEET | BY_KUBECONFIG)
    settings = {
        "WHYSCALE_DATABASE_URL": database_url,
        "WHYSCALE_BROKER_URL": redis.url,
        "WHYSCALE_SECRET_KEY": "ab" * 32,
    }
    with Containers() as containers:
        containers.environment["WHYSCALE_DATABASE_URL"] = database_url
        start_pods(containers, objects, install(control_plane, objects) | {"settings": settings})
        assert containers.wait_for_collection() == ["prod"]


def prometheus(objects, port, token):
    """A real Prometheus with the chart's rules, that scrapes as the ServiceMonitor says."""
    [rule], [monitor] = of_kind("PrometheusRule", objects), of_kind("ServiceMonitor", objects)
    [endpoint] = monitor["spec"]["endpoints"]
    scrape = {
        "job_name": "whyscale",
        "metrics_path": endpoint["path"],
        "honor_labels": endpoint["honorLabels"],
        "authorization": {"credentials": token},
        "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": {"cluster": "where-it-runs"}}],
    }
    return Prometheus(scrape, rule["spec"])


def test_the_single_pod_collects_and_prometheus_notices_when_it_stops(control_plane, render):
    objects = render(SINGLE | EXTRAS | BY_KUBECONFIG)
    with Containers() as containers:
        web = start_pods(containers, objects, install(control_plane, objects))
        assert containers.wait_for_collection() == ["prod"]
        token = containers.execute(["whyscale", "token", "add", "prometheus"], web).strip()
        by_pod_address = {"Host": "192.0.2.9:8000", "Authorization": f"Bearer {token}"}
        assert urllib3.request("GET", f"{containers.url}/metrics", headers=by_pod_address, redirect=False).status == 200
        monitor = containers.enter_context(prometheus(objects, containers.port, token))

        def alerts():
            found = urllib3.request("GET", f"{monitor.url}/api/v1/alerts").json()["data"]["alerts"]
            return [(alert["labels"]["alertname"], alert["labels"].get("cluster")) for alert in found]

        wait_until(lambda: alerts() == [("WhyscaleDown", None)], "the alert before the first scrape")
        wait_until(lambda: alerts() == [], "no alert")
        control_plane.admin.delete(of_kind("ClusterRoleBinding", objects)[0])
        wait_until(lambda: alerts() == [("WhyscaleCollectionStale", "prod")], "the staleness alert")


def test_openshift_assigns_the_user_and_the_group(helm):
    def fixed_ids(values, *options):
        objects = filter(None, yaml.safe_load_all(helm("template", "whyscale", CHART, *options, values=values)))
        pods = [item["spec"]["template"]["spec"] for item in of_kind("Deployment", objects)]
        parts = [part for pod in pods for part in (pod, *pod["containers"], *pod.get("initContainers", ()))]
        keys = ("runAsUser", "runAsGroup", "fsGroup")
        return {key: value for part in parts for key, value in part["securityContext"].items() if key in keys}

    assert fixed_ids(SINGLE) == {"fsGroup": 10001}
    assert fixed_ids(SINGLE, "--api-versions", "security.openshift.io/v1") == fixed_ids(FLEET) == {}
    assert fixed_ids(SINGLE | {"persistence": {"fsGroup": None}}) == {}

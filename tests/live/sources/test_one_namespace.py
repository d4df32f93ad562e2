"""Someone who may read only one namespace."""

import json

from dashboard.cli.main import main
from tests.live.admin import Admin
from tests.live.processes import wait_until

RBAC = """
{apiVersion: v1, kind: ServiceAccount, metadata: {name: developer, namespace: shop}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: developer, namespace: shop}
rules: [{apiGroups: [""], resources: [pods, events], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: developer, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: developer}
subjects: [{kind: ServiceAccount, name: developer, namespace: shop}]
"""


def test_pods_and_events_of_one_namespace_give_an_answer(control_plane, kube, monkeypatch, capsys):
    server = control_plane.api_server
    kube.apply(RBAC)
    kube.create_node("small", cpu="1")
    kube.create_deployment("web", namespace="shop", replicas=2, cpu="2")
    for pod in kube.wait_for_pods("web", unschedulable=2):
        about = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{about['name']}.1", "namespace": "shop"},
            "involvedObject": {"kind": "Pod", **about},
            "reason": "NotTriggerScaleUp",
            "message": "pod didn't trigger scale-up: 1 max node group size reached",
            "source": {"component": "cluster-autoscaler"},
            "lastTimestamp": pod["metadata"]["creationTimestamp"],
        }
        kube.apply(event)
    token = kube.token_for("shop", "developer")
    developer = Admin(server.url, token, server.certificate)
    wait_until(lambda: developer.send("GET", "/api/v1/namespaces/shop/pods").status == 200, "the role to take effect")
    path = server.kubeconfig("developer", token)
    monkeypatch.setenv("KUBECONFIG", str(path))

    def answer(*words):
        assert main(["explain", "--format", "json", *words]) == 0
        found = json.loads(capsys.readouterr().out)
        assert any("Only the namespace shop was read" in gap for gap in found["gaps"])
        return [(one["name"], len(one["pods"]), one["cause"]) for one in found["workloads"]]

    assert main(["explain"]) == 2
    assert "with -n" in capsys.readouterr().err
    assert answer("-n", "shop") == [("web", 2, "max-size-reached")]

    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = "shop"
    path.write_text(json.dumps(config))
    assert answer("--context", "live") == [("web", 2, "max-size-reached")]

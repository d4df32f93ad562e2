"""A verified patch is applied as printed, and the real scheduler binds the pods on nodes made from the template."""

import json
import shlex

import pytest
import yaml

from decisions.cluster.names import HOSTNAME, ZONE
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from tests.builders import GROUP_LABEL, REQUIRED, container, joins, spread, taint
from tests.live.admin import deployment
from tests.live.rerun.applying import current_frame

TOLERANT = [{"operator": "Exists"}]
PORT = [{"containerPort": 9100, "hostPort": 9100}]
OTHER_TENANTS = {
    "topologyKey": HOSTNAME,
    "labelSelector": {"matchExpressions": [{"key": "tenant", "operator": "NotIn", "values": ["blue"]}]},
}
# The cause, the pod's spec, and the taints of the group's nodes.
CASES = [
    ("daemonset-overhead", {"cpu": "3800m"}, []),
    ("pod-too-large", {"containers": [container("250m", name="proxy"), container("1", "18Gi")]}, []),
    ("untolerated-taint", {"tolerations": [{"key": "own", "operator": "Exists"}]}, [taint("team", "ml")]),
    ("no-matching-group", {"nodeSelector": {"pool": "gone", "kubernetes.io/os": "linux"}}, []),
    ("host-port-conflict", {"containers": [container(ports=PORT)]}, []),
    ("anti-affinity-daemonset", {"affinity": {"podAntiAffinity": {REQUIRED: [OTHER_TENANTS]}}}, []),
    ("pod-affinity-unmet", {"affinity": joins("filler")}, []),
    ("topology-spread-unmet", {"topologySpreadConstraints": spread("web", "example.com/rack")}, []),
    ("pod-too-large", {"cpu": "4400m"}, [taint("team", "ml")]),
]


@pytest.mark.parametrize(("cause", "spec", "taints"), CASES)
def test_the_patch_gives_the_pods_the_nodes_that_it_promises(kube, cause, spec, taints):
    kube.create_node("n1", labels={GROUP_LABEL: "general"}, taints=taints)
    agent = deployment("agent", containers=[container("500m", ports=PORT)], tolerations=TOLERANT) | {
        "kind": "DaemonSet"
    }
    del agent["spec"]["replicas"]
    kube.apply(agent)
    kube.wait_for_pods("agent", bound=1)
    kube.create_deployment("filler", cpu="3500m", tolerations=TOLERANT)
    kube.wait_for_pods("filler", bound=1)
    web = deployment("web", replicas=2, **{"cpu": "1"} | spec)
    web["spec"]["strategy"] = {"type": "Recreate"}
    kube.apply(web)
    kube.wait_for_pods("web", unschedulable=2)

    frame = current_frame(kube)
    (workload,) = analyse(frame, Memory(), Options())[0].workloads
    fix = next(fix for fix in workload.fixes if fix.patch and fix.verified)
    assert (workload.cause, fix.nodes > 0) == (cause, True)
    assert json.loads(shlex.split(fix.command)[-1]) == yaml.safe_load(fix.patch)

    template = build_context(frame, Memory(), Options()).simulation.groups["general"].template.node
    labels = {key: value for key, value in template.labels.items() if key != HOSTNAME}
    kept = [taint(entry.key, entry.value, entry.effect) for entry in template.spec.taints]
    settings = {"zone": labels[ZONE], "labels": labels, "resources": template.status.allocatable}
    # As on a real node, the DaemonSet's pod comes first, while a taint keeps the others off.
    for node_taints in ([*kept, taint("starting")], kept):
        for number in range(fix.nodes):
            kube.create_node(f"new-{number}", taints=node_taints, **settings)
        kube.wait_for_pods("agent", bound=1 + fix.nodes)
    kube.wait_for_pods("web", unschedulable=2)
    kube.patch(web, yaml.safe_load(fix.patch))
    bound = kube.wait_for_pods("web", bound=2)
    assert all(item["spec"]["nodeName"].startswith("new-") for item in bound)

"""Scale-down rules and findings that changed in recent versions."""

import pytest

from decisions.cluster.encode import to_manifest
from decisions.cluster.names import HOSTNAME
from tests.builders import autoscaler, context, explain, full, node, objects, pod, spread, status


def causes(version, *items):
    analysis = explain(autoscaler(version), status({"general": (2, 2, 0, 9)}), *items)
    return {one.name: one.stays for one in analysis.nodes}


@pytest.mark.parametrize(
    ("version", "policy", "can_go"),
    [
        *((version, "Ignore", True) for version in ("1.32.3", "1.33.4", "1.34.3", "1.35.0")),
        *((version, "Ignore", False) for version in ("1.32.2", "1.33.5", "1.34.4", "1.35.1", "1.36.0")),
        ("1.36.0", "Honor", True),
        ("1.32.2", "Honor", False),
    ],
)
def test_whether_a_drained_node_is_a_spread_domain(version, policy, can_go):
    rule = spread("web", HOSTNAME, nodeTaintsPolicy=policy)
    web = [pod(f"web-{name}", "100m", on=name, topologySpreadConstraints=rule) for name in ("n1", "n2")]
    found = list(causes(version, node("n1"), node("n2"), web).values())
    assert found.count("scale-down-pending") == int(can_go)


@pytest.mark.parametrize(
    ("version", "resource", "cause"),
    [
        ("1.24.3", "nvidia.com/gpu", "utilization-high"),
        ("1.34.2", "amd.com/gpu", "scale-down-pending"),
        ("1.34.3", "habana.ai/gaudi", "utilization-high"),
        ("1.34.3", "gpu.intel.com/xe", "scale-down-pending"),
        ("1.35.0", "gpu.intel.com/xe", "utilization-high"),
    ],
)
def test_which_resources_are_gpus(version, resource, cause):
    gpu = {resource: "1"}
    nodes = node("n1", resources=gpu), node("n2", resources=gpu), pod("keep-0", "100m", on="n2", owner=None)
    assert causes(version, nodes, pod("train-0", "100m", on="n1", requests=gpu))["n1"] == cause


@pytest.mark.parametrize(
    ("age", "owner", "cause"),
    [(90, "Deployment", "scale-down-pending"), (30, "Deployment", "pod-kube-system"), (90, None, "pod-not-replicated")],
)
def test_an_old_system_pod_ends_the_rules(age, owner, cause):
    marked = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    system = pod("dns-0", "100m", on="n1", namespace="kube-system", age=age, owner=owner, annotations=marked)
    assert causes("1.33.0", node("n1"), node("n2"), pod("big-0", "3", on="n2"), system)["n1"] == cause


def resizing(asked, held, kind, reason=""):
    made = pod("web-0", asked, on="n1")
    made["status"]["conditions"].append({"type": kind, "status": "True", "reason": reason})
    made["status"]["containerStatuses"] = [{"name": "main", "resources": {"requests": {"cpu": held}}}]
    return made


@pytest.mark.parametrize(
    ("version", "made", "free"),
    [
        ("1.33.0", resizing("64", "1", "PodResizePending", "Infeasible"), 3000),
        ("1.33.0", resizing("3", "1", "PodResizePending", "Deferred"), 1000),
        ("1.33.0", resizing("1", "2", "PodResizeInProgress"), 2000),
        ("1.32.0", resizing("1", "2", "PodResizeInProgress"), 3000),
    ],
)
def test_a_pod_that_is_being_resized_counts_alike_in_a_capture(version, made, free):
    for one in (made, to_manifest(objects(made)[0])):
        assert context(node("n1"), one, version=version).simulation.snapshot.node_infos["n1"].cpu == free


@pytest.mark.parametrize(
    ("sizes", "flag", "is_reported"),
    [
        ((1, 1, 3, 9), "--v=4", True),
        ((1, 3, 3, 9), "--v=4", False),
        ((1, 1, 3, 9), "--enforce-node-group-min-size", False),
        ((1, 1, 3, 9, "Backoff"), "--enforce-node-group-min-size", True),
    ],
)
def test_a_group_below_its_minimum(sizes, flag, is_reported):
    findings = explain(autoscaler("1.30.5", flag), full(node("n1")), status({"general": sizes})).findings
    assert any(finding.cause == "below-minimum" for finding in findings) is is_reported

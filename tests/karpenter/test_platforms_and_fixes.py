"""Partial catalogues, hosted Karpenters, launch errors and the NodePools that fixes create."""

import json
import shlex

import pytest

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.sources.files import read_uploads
from tests.karpenter.pending_builders import (
    ARCH,
    CATEGORY,
    ZONE,
    ZONES,
    claim,
    condition,
    daemonset,
    event,
    explain,
    flat,
    item,
    node,
    pods,
    pool,
    refused,
    rule,
    spread,
)
from tests.karpenter.test_verified_fixes import applied

GPU, TYPE, CAPACITY = "nvidia.com/gpu", "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
NO_ROOM = refused("web", 'no instance type has enough resources, requirements=a In [b], resources={"cpu":"3"}')
LAUNCHING = claim("apps-x1", 1, cpu="100m")
NO_CLASS = [condition("Ready", "False"), condition("NodeClassReady", "False", "NodeClassNotFound")]
GPU_POD = pods("web", requests={GPU: "1"}, tolerations=[{"key": GPU, "operator": "Exists"}])


def apps(**more):
    return pool("apps", rule(TYPE, "m5.xlarge"), **more)


def gpus(**more):
    return pool("gpus", rule(CATEGORY, "g"), taint=GPU, **more)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([apps(), pods("web", requests={"cpu": "30"})], "pod-too-large possible"),
        ([apps(), pods("web", requests={"ephemeral-storage": "40Gi"})], "pod-too-large confirmed"),
        ([apps(limits={"cpu": "3"}), pods("web")], "max-size-reached likely"),
        ([apps(), gpus(limits={GPU: "0"}), GPU_POD], "max-size-reached possible"),
        ([apps(), gpus(conditions=NO_CLASS), GPU_POD], "node-class-not-ready possible"),
        ([apps(), gpus(), pods("web", requests={GPU: "1"})], "untolerated-taint possible"),
        ([apps(), gpus(conditions=NO_CLASS), pods("web", requests={"cpu": "30"})], "pod-too-large possible"),
    ],
)
@pytest.mark.parametrize("others", [[], [LAUNCHING]])
def test_a_refused_pod_is_stuck_without_a_catalogue_whatever_else_launches(parts, expected, others):
    (workload,) = explain(*parts, NO_ROOM, *others, catalogue=False).workloads
    assert f"{workload.cause} {workload.certainty}" == expected


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("AuthFailure.ServiceLinkedRoleCreationNotPermitted: no permission", "cloud-access-denied"),
        ("MaxFleetCountExceeded: too many", "cloud-quota"),
        ("VcpuLimitExceeded: too many", "cloud-quota"),
        ("InsufficientFreeAddressesInSubnet: none", "cloud-quota"),
        ("UnfulfillableCapacity: none", "cloud-capacity"),
    ],
)
def test_the_fleet_error_outranks_the_words_insufficient_capacity(error, cause):
    text = f"NodeClaim apps-x1 event: creating instance, insufficient capacity, with fleet error(s), {error}"
    failed = event("NodeClaim", "apps-x1", "InsufficientCapacityError", text, 1)
    (workload,) = explain(apps(), failed, pods("web"), NO_ROOM).workloads
    assert workload.cause == cause
    assert "with fleet error" not in workload.summary


@pytest.mark.parametrize("selector", [{ARCH: "arm64"}, {CAPACITY: "spot"}, {"team": "data"}])
def test_a_new_pool_takes_only_the_pods_that_it_is_made_for(selector):
    full = pool("apps", rule(ARCH, "amd64"), rule(CAPACITY, "on-demand"))
    items = flat([full, pods("web", minutes=0, nodeSelector=selector)])
    fix = explain(items).workloads[0].fixes[0]
    assert fix.verified
    after = applied(items, fix.command)
    full = next(one for one in after if one["metadata"]["name"] == "apps")
    full["spec"]["limits"] = {"cpu": "0"}
    causes = {one.name: one.cause for one in explain(after, pods("other", minutes=0)).workloads}
    assert causes == {"web": "scale-up-in-progress", "other": "max-size-reached"}


@pytest.mark.parametrize(
    "key", ["eks.amazonaws.com/nodegroup", "eks.amazonaws.com/capacityType", "kops.k8s.io/instancegroup"]
)
def test_no_pool_imitates_a_managed_node_group(key):
    (workload,) = explain(apps(), pods("web", nodeSelector={key: "x"})).workloads
    assert workload.cause == "no-matching-group"
    assert not [fix for fix in workload.fixes if "NodePool" in (fix.command or "")]


def hosted(kind, *rules, **spec):
    group = {"NodeClass": "eks.amazonaws.com", "AKSNodeClass": "karpenter.azure.com"}[kind]
    own = pool("apps", *rules)
    own["spec"]["template"]["spec"]["nodeClassRef"] = {"group": group, "kind": kind, "name": "own"}
    return [own, item(kind, "own", spec, {"subnets": [{"zone": zone} for zone in ZONES]}, f"{group}/v1")]


AUTO_MODE = hosted("NodeClass", rule(TYPE, "m5.xlarge"))
AKS = hosted("AKSNodeClass", rule("karpenter.azure.com/sku-name", "Standard_D4s_v5"))


@pytest.mark.parametrize(
    ("platform", "selector"),
    [(AUTO_MODE, {"eks.amazonaws.com/compute-type": "auto"}), (AKS, {"kubernetes.azure.com/mode": "user"})],
)
def test_a_label_that_the_platform_sets_needs_no_declaring(platform, selector):
    (workload,) = explain(platform, pods("web", minutes=0, nodeSelector=selector)).workloads
    assert workload.cause == "scale-up-in-progress"


@pytest.mark.parametrize(
    ("platform", "resource", "field"),
    [(AUTO_MODE, "nodeclasses.eks.amazonaws.com", "ephemeralStorage"), (AKS, "aksnodeclass", "osDiskSizeGB")],
)
def test_the_disk_patch_of_a_hosted_karpenter_makes_room(platform, resource, field):
    web = pods("web", minutes=0, requests={"ephemeral-storage": "200Gi"})
    has_types = platform is AUTO_MODE
    fix = explain(platform, web, catalogue=has_types).workloads[0].fixes[0]
    words = shlex.split(fix.command)
    patch = json.loads(words[-1])["spec"]
    assert (fix.verified, words[2:4], list(patch)) == (True, [resource, "own"], [field])
    (after,) = explain(platform[0], platform[1] | {"spec": patch}, web, catalogue=has_types).workloads
    assert after.cause == "scale-up-in-progress"


def test_every_failure_of_a_pool_is_listed():
    port = [{"hostPort": 9100, "containerPort": 9100}]
    running = [node("a"), node("b", {ZONE: ZONES[1]}), pods("web", on="a", requests={"cpu": "4"})]
    web = pods("web", requests={"cpu": "5"}, ports=port, **spread("web"))
    own = pool("apps", rule(ZONE, ZONES[0]), taint="team")
    (workload,) = explain(own, daemonset("agent", ports=port), *running, web).workloads
    assert [one.plugin for one in workload.groups[0].failures] == ["TaintToleration", "NodePorts", "PodTopologySpread"]


def pasted(text):
    return analyse(read_uploads([("paste.txt", text.encode())]), Memory(), Options())[0]


def logged(message, error):
    record = {"level": "ERROR", "time": "2026-01-01T00:00:00Z", "logger": "controller", "commit": "abc1234"}
    return json.dumps(record | {"message": message, "controller": "nodeclaim.lifecycle", "error": error}) + "\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            logged("could not schedule pod", 'incompatible requirements, label "team" does not have known values'),
            "with the label team,",
        ),
        (logged("failed launching nodeclaim", "creating instance, VcpuLimitExceeded: too many"), "stops a NodePool"),
        (json.dumps(apps(limits={"cpu": "8"}) | {"status": {"resources": {"cpu": "8"}}}), "The nodes of the NodePool"),
        (json.dumps(claim("apps-x1", 1, condition("Initialized", "Unknown", "NodeNotReady"))), "This assumes that"),
    ],
)
def test_a_paste_is_answered_in_karpenters_terms(text, words):
    analysis = pasted(text)
    assert words in (*analysis.workloads, *analysis.findings)[0].summary
    assert any("events,nodepools,nodeclaims" in gap for gap in analysis.gaps)


def test_a_panic_that_ends_the_log_is_a_fault():
    started, panic = logged("Starting workers", ""), "panic: runtime error: invalid memory address\n"
    (down,) = [one for one in pasted(started + panic).findings if one.cause == "autoscaler-down"]
    assert "invalid memory address" in down.summary
    restarted = started.replace("00:00Z", "00:30Z")
    assert "autoscaler-down" not in [one.cause for one in pasted(started + panic + restarted).findings]


def test_no_fix_is_for_a_controller_that_the_cloud_hides():
    denied = claim("apps-x1", 3, condition("Launched", "Unknown", "Unauthorized", "No"), launched=False)
    slow = claim("apps-x1", 3, launched=False)
    for parts in ([denied], [slow], []):
        (workload,) = explain(AUTO_MODE, *parts, pods("web")).workloads
        assert workload.fixes
        assert not [fix for fix in workload.fixes if "controller" in fix.summary]

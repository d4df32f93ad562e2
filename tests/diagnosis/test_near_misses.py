"""Incidents with a second group that misleads, and healthy moments that look like incidents."""

import shlex

import pytest
import yaml

from decisions.cluster.names import EBS_ZONE, GPU, NODE_TEMPLATE_TAG, ZONE
from decisions.cluster.nodes import Taint
from decisions.diagnosis.context import budget
from tests.builders import (
    REQUIRED,
    ago,
    asg,
    autoscaler,
    avoids,
    container,
    declined,
    event,
    explain,
    explain_all,
    full,
    joins,
    manifest,
    node,
    pod,
    pods,
    status,
    taint,
)
from tests.diagnosis.test_pending import ONE_GROUP, RUNNING, daemon, later, only, verified

POOL_TAG = {f"{NODE_TEMPLATE_TAG}label/pool": "x"}
CILIUM = "node.cilium.io/agent-not-ready"


def triggered(name, group):
    return event(name, "TriggeredScaleUp", f"pod triggered scale-up: [{{{group} 0->1 (max: 9)}}]", first=3, last=3)


def gpu_node(**more):
    return full(node("g1", "gpu", cpu="32", resources={GPU: "1"}, **more))


def volume_in(zone, key=ZONE):
    reach = {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [zone]}]}]}
    return [
        manifest("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "v"}),
        manifest("PersistentVolume", "v", spec={"nodeAffinity": {"required": reach}}),
        pod("db-0", owner="StatefulSet", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    ]


def patched_spec(fix):
    return yaml.safe_load(fix.patch)["spec"]["template"]["spec"]


def test_daemonsets_on_a_full_group_outrank_a_smaller_group():
    groups = status({"general": (1, 1, 0, 1), "small": (1, 1, 0, 9)})
    found = only(full(node("n1")), daemon("500m"), full(node("s1", "small", cpu="2")), pod("web-0", "3800m"), groups)
    assert (found.cause, found.also) == ("daemonset-overhead", ("max-size-reached",))


@pytest.mark.parametrize(
    ("gpu_group", "causes"),
    [
        ({"gpu": (1, 1, 0, 1)}, ("untolerated-taint", "max-size-reached")),
        ({}, ("group-not-discovered", "untolerated-taint")),
    ],
)
def test_a_gpu_pod_is_not_too_large_while_a_group_has_gpus(gpu_group, causes):
    groups = status({"general": (1, 1, 0, 9), **gpu_group})
    found = only(full(node("n1")), gpu_node(taints=[taint(GPU)]), pod("ml-0", requests={GPU: "1"}), groups, RUNNING)
    assert (found.cause, *found.also) == causes


@pytest.mark.parametrize(
    "other",
    [
        gpu_node(taints=[taint(GPU)]),
        full(node("w1", "windows", cpu="32", labels={"kubernetes.io/os": "windows"}, taints=[taint("os", "windows")])),
        full(node("s1", "system", cpu="32", taints=[taint("CriticalAddonsOnly", "true")])),
    ],
)
def test_a_plain_pod_is_not_sent_to_gpu_windows_or_system_nodes(other):
    assert only(full(node("n1")), other, pod("web-0", "6"), RUNNING).cause == "pod-too-large"


def test_a_cluster_limit_behind_another_cause_is_named():
    limited = autoscaler("1.30.5", "--max-nodes-total=1")
    assert only(ONE_GROUP[:2], limited, pod("web-0", "6")).also == ("cluster-limit-reached",)
    found = only(full(node("n1")), status({"general": (1, 1, 0, 1)}), limited, pod("web-0"))
    assert ({found.cause, *found.also}, verified(found)) == ({"cluster-limit-reached", "max-size-reached"}, [])


@pytest.mark.parametrize(("resource", "amount"), [("hugepages-2Mi", "512Mi"), ("example.com/fpga", "1")])
def test_a_resource_of_the_group_that_the_pod_selects_wants_a_tag(resource, amount):
    waiting = pod("web-0", requests={resource: amount}, nodeSelector={"pool": "x"})
    found = only(waiting, cloud=[asg("special", tags=POOL_TAG)], version="1.30")
    assert (found.cause, found.certainty) == ("template-missing-resource", "possible")
    assert f"{NODE_TEMPLATE_TAG}resources/{resource}={amount}" in verified(found)[0][0]


def test_no_tag_gives_gpus_to_a_type_without_them():
    waiting = pod("web-0", requests={GPU: "1"}, nodeSelector={"pool": "x"})
    assert only(waiting, cloud=[asg("special", tags=POOL_TAG)], version="1.30").cause == "pod-too-large"


def test_a_label_tag_with_the_wrong_value():
    cloud = [asg("batch", tags=POOL_TAG, labels={"pool": "y"})]
    found = only(pod("web-0", nodeSelector={"pool": "y"}), cloud=cloud, version="1.30")
    assert found.cause == "template-missing-label"
    assert found.summary.endswith("has pool=x instead.")


def test_the_csi_zone_label_that_old_templates_lack():
    found = only(volume_in("eu-west-1a", EBS_ZONE), cloud=[asg("general")], version="1.23")
    assert found.cause == "template-missing-label"
    assert f"label/{EBS_ZONE}=eu-west-1a" in verified(found)[0][0]


def test_a_tag_is_not_verified_when_the_real_nodes_refuse_the_pod():
    cloud = [asg("batch", labels={"pool": "x"}, taints=[Taint("team", "a", "NoSchedule")])]
    found = only(pod("web-0", nodeSelector={"pool": "x"}), cloud=cloud, version="1.30")
    assert (found.cause, verified(found)) == ("template-missing-label", [])
    assert "does not tolerate the taint team=a:NoSchedule" in found.fixes[0].summary


@pytest.mark.parametrize(
    ("key", "value"), [("example.com/host", "h7"), ("acme.io/node-uid", "7"), ("slot", "slot-0fa8f1486d64940dc")]
)
def test_a_label_of_one_node_is_known_by_its_key_or_its_value(key, value):
    lone = node("n1", labels={key: value}, provider_id="aws:///eu-west-1a/i-0fa8f1486d64940dc")
    found = only(lone, pod("web-0", on="n1"), pod("web-1", affinity=avoids("web", key)))
    assert found.cause == "anti-affinity-copied-label"


@pytest.mark.parametrize(("age", "cause"), [(2, "scale-up-in-progress"), (40, "template-too-generous")])
def test_a_gpu_node_has_time_to_start_its_driver(age, cause):
    cluster = [node("g1", "gpu", age=age), daemon("0", "g1"), status({"gpu": (1, 1, 0, 9)}), RUNNING]
    analysis = explain(cluster, pod("ml-0", requests={GPU: "1"}, age=age + 1), triggered("ml-0", "gpu"))
    assert {entry.cause for entry in (*analysis.workloads, *analysis.findings)} == {cause}


@pytest.mark.parametrize(("age", "cause"), [(2, "scale-up-in-progress"), (40, "stale-template")])
def test_a_node_has_time_to_lose_its_start_up_taint(age, cause):
    cluster = [node("n1", age=age, taints=[taint(CILIUM)]), daemon("0"), ONE_GROUP[1:]]
    assert only(cluster, pod("web-0"), triggered("web-0", "general")).cause == cause


def test_a_start_up_taint_in_user_data_is_no_fault_of_the_template():
    cloud = [asg("general", (0, 1, 9), taints=[Taint(CILIUM, "true", "NoExecute")])]
    assert only(pod("web-0", age=1), cloud=cloud, version="1.30").cause == "scale-up-in-progress"


@pytest.mark.parametrize(
    ("more", "age", "upcoming", "cause"),
    [
        ([], 0, 0, "scale-up-in-progress"),
        ([], 4, 1, "scale-up-in-progress"),
        ([], 4, 0, "max-size-reached"),
        ([declined("web-0", "1 max node group size reached, 1 Insufficient cpu")], 0, 0, "max-size-reached"),
    ],
)
def test_a_group_at_zero_that_we_cannot_see_may_take_the_pod(more, age, upcoming, cause):
    groups = status({"general": (1, 1, 0, 1), "spot": (0, upcoming, 0, 9, "InProgress" if upcoming else "NoActivity")})
    assert only(full(node("n1")), groups, RUNNING, pod("web-0", age=age), more).cause == cause


@pytest.mark.parametrize(("age", "cause"), [(0, "scale-up-in-progress"), (10, "anti-affinity-unmet")])
def test_a_rolling_update_waits_for_its_old_pod_to_end(age, cause):
    old = pod("web-0", on="n1", affinity=avoids("web", ZONE))
    old["metadata"]["deletionTimestamp"] = ago(seconds=-20)
    assert only(node("n1"), old, pod("web-1", affinity=avoids("web", ZONE), age=age), ONE_GROUP[1:]).cause == cause


def test_a_rollout_that_its_own_pods_block_is_told_how_to_move():
    old = pod("web-0", on="n1", affinity=avoids("web", ZONE))
    old["metadata"]["labels"]["pod-template-hash"] = "g"
    old["metadata"]["ownerReferences"][0] |= {"name": "web-g", "uid": "uid-web-g"}
    fixes = only(node("n1"), old, pod("web-1", affinity=avoids("web", ZONE)), ONE_GROUP[1:]).fixes
    assert fixes[1].verified
    assert "delete them one by one" in fixes[1].summary
    assert "maxSurge: 0" in fixes[2].summary


def test_a_queue_that_moves_is_no_quarrel_with_the_scheduler():
    frames = [later(step, node("n1"), daemon("0"), pod(f"job-{step}", owner="Job", age=4)) for step in range(4)]
    assert {analysis.workloads[0].cause for analysis in explain_all(frames)} == {"scale-up-in-progress"}


def test_affinity_to_pods_that_are_pending_too():
    found = {
        entry.name: entry
        for entry in explain(ONE_GROUP, pod("db-0"), pod("web-0", affinity=joins("db", ZONE))).workloads
    }
    assert (found["web"].cause, found["web"].certainty) == ("pod-affinity-unmet", "possible")
    assert "no node yet" in found["web"].summary


def daemon_for(name):
    pinned = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    return pod("logs-0", owner="DaemonSet", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pinned]}}})


@pytest.mark.parametrize(
    "other", [[], node("n2", ready=False, age=1), node("n2", taints=[taint("ToBeDeletedByClusterAutoscaler")])]
)
def test_a_daemonset_pod_of_a_node_that_comes_or_goes_raises_nothing(other):
    assert explain(ONE_GROUP, other, daemon_for("n2")).workloads == ()


def test_a_daemonset_pod_that_preempts_only_waits():
    waiting = daemon_for("n1")
    waiting["status"]["nominatedNodeName"] = "n1"
    assert only(ONE_GROUP, waiting).cause == "awaiting-preemption"


@pytest.mark.parametrize(("owner", "offered"), [("Deployment", True), ("StatefulSet", False), ("Job", False)])
def test_only_a_plain_replica_is_offered_for_deletion(owner, offered):
    fix = only(node("n1"), pod("hog-0", "4", on="n1", owner=owner), daemon_for("n1")).fixes[0]
    assert (fix.command is not None) is offered


@pytest.mark.parametrize(
    "labels",
    [
        {"eks.amazonaws.com/compute-type": "fargate"},
        {"type": "virtual-kubelet"},
        {"node-role.kubernetes.io/control-plane": ""},
    ],
)
def test_fargate_virtual_and_control_plane_nodes_are_no_group_to_discover(labels):
    analysis = explain(ONE_GROUP, full(node("x1", None, cpu="64", labels=labels)), pod("web-0", "6"))
    assert analysis.workloads[0].cause == "pod-too-large"
    assert [(entry.stays, entry.fix) for entry in analysis.nodes if entry.name == "x1"] == [("not-autoscaled", None)]


def test_no_container_is_left_with_nothing():
    found = only(ONE_GROUP, pod("web-0", containers=[container("5", name="a"), container("5", name="b")]))
    assert [entry["resources"]["requests"]["cpu"] for entry in patched_spec(found.fixes[-1])["containers"]] == [
        "1900m"
    ] * 2


def test_a_patch_does_not_pin_the_revision_that_the_api_server_merged_in():
    rule = avoids("web", ZONE)
    (term,) = rule["podAntiAffinity"][REQUIRED]
    term["matchLabelKeys"] = ["pod-template-hash"]
    term["labelSelector"]["matchExpressions"] = [{"key": "pod-template-hash", "operator": "In", "values": ["h"]}]
    found = only(node("n1"), pod("web-0", on="n1"), pod("web-1", affinity=rule), ONE_GROUP[1:])
    assert found.fixes[1].patch.count("pod-template-hash") == 1


@pytest.mark.parametrize(("owner", "words"), [("StatefulSet", "delete the pending pod"), ("Job", "create it again")])
def test_a_fix_says_what_the_patch_alone_does_not_do(owner, words):
    assert words in only(ONE_GROUP, pod("web-0", "5", owner=owner)).fixes[0].summary


@pytest.mark.parametrize(("most", "asked"), [(0, None), (9, "1")])
def test_no_command_goes_past_the_maximum(most, asked):
    found = only(pod("web-0", nodeSelector={"pool": "x"}), cloud=[asg("batch", (0, 0, most), labels={"pool": "x"})])
    command = next(fix.command for fix in found.fixes if "by hand" in fix.summary)
    assert (command and shlex.split(command.partition(" && ")[2])[6]) == asked


def test_a_higher_priority_is_verified_only_where_a_group_can_take_the_pod():
    assert [nodes for _, nodes in verified(only(ONE_GROUP, pods("web", 2, "3", priority=-100)))] == [2]
    assert verified(only(ONE_GROUP, pod("web-0", "6", priority=-100))) == []


def test_the_maximum_covers_hundreds_of_different_pods():
    jobs = [pod(f"job{number}-0", f"{3000 + number}m", owner="Job") for number in range(250)]
    workloads = explain(full(node("n1")), jobs, status({"general": (1, 1, 0, 1)}), RUNNING).workloads
    assert {verified(workload)[0][1] for workload in workloads} == {250}


def test_past_the_allowance_every_pod_has_its_cause_and_the_largest_workload_its_verified_fix(monkeypatch):
    monkeypatch.setattr(budget, "_ALLOWANCE", 100)
    jobs = [pod(f"job{number}-0", f"{5000 + number}m", owner="Job") for number in range(9)]
    workloads = explain(ONE_GROUP, jobs, pods("web", 2, "6")).workloads
    assert {workload.cause for workload in workloads} == {"pod-too-large"}
    assert (bool(verified(workloads[0])), bool(verified(workloads[-1]))) == (True, False)


NOT_SELECTED = "1 node(s) didn't match Pod's node affinity/selector"
BESIDE_ZERO = [full(node("n1")), status({"general": (1, 1, 0, 9), "zero": (0, 0, 0, 9)})]


@pytest.mark.parametrize(
    ("asks", "reasons", "cause"),
    [
        (
            {"requests": {GPU: "1"}},
            f"1 Insufficient {GPU}, 1 node(s) had untolerated taint {{{GPU}: yes}}",
            "untolerated-taint",
        ),
        (
            {"nodeSelector": {"pool": "ml"}},
            f"{NOT_SELECTED}, 1 node(s) had untolerated taint {{team: ml}}",
            "untolerated-taint",
        ),
        (
            {"nodeSelector": {"pool": "ml"}},
            f"{NOT_SELECTED}, 1 node(s) had untolerated taint {{team: db}}",
            "no-matching-group",
        ),
        ({"nodeSelector": {"pool": "ml"}}, f"{NOT_SELECTED}, 1 max cluster cpu limit reached", "cluster-limit-reached"),
        ({"nodeSelector": {"pool": "ml"}, "cpu": "40"}, f"{NOT_SELECTED}, 1 Insufficient cpu", "pod-too-large"),
    ],
)
def test_the_reason_that_no_known_group_gives_is_that_of_the_group_at_zero(asks, reasons, cause):
    found = only(BESIDE_ZERO, RUNNING, pod("web-0", **asks), declined("web-0", reasons))
    assert (found.cause, found.certainty != "confirmed") == (cause, True)


@pytest.mark.parametrize("age", [0, 10])
def test_the_node_limit_holds_a_group_that_we_cannot_see(age):
    limited = autoscaler("1.30.5", "--max-nodes-total=1")
    assert (
        only(BESIDE_ZERO, limited, pod("web-0", nodeSelector={"pool": "x"}, age=age)).cause == "cluster-limit-reached"
    )


def test_a_tag_that_promises_a_label_which_the_nodes_lack():
    cluster = [node("n1"), daemon("0"), ONE_GROUP[1:], triggered("web-0", "general")]
    found = only(cluster, pod("web-0", nodeSelector={"pool": "x"}))
    assert found.cause == "template-too-generous"
    assert "pool=x" in found.summary


@pytest.mark.parametrize(
    ("key", "is_removed"),
    [
        ("aws-node-termination-handler/rebalance-recommendation", False),
        ("node.kubernetes.io/out-of-service", False),
        ("kured.dev/rebooting", True),
    ],
)
def test_a_node_that_is_going_keeps_its_taint(key, is_removed):
    found = only(full(node("n1", taints=[taint(key)])), ONE_GROUP[1:], pod("web-0"))
    assert found.cause == "stale-template"
    assert any("kubectl taint" in (fix.command or "") for fix in found.fixes) == is_removed


@pytest.mark.parametrize(("namespace", "is_verified"), [("shop", False), ("kube-system", True)])
def test_system_nodes_are_a_last_resort_for_other_pods(namespace, is_verified):
    system = full(node("n1", taints=[taint("CriticalAddonsOnly", "true")]))
    found = only(system, ONE_GROUP[1:], pod("web-0", namespace=namespace))
    assert [fix.verified for fix in found.fixes if fix.patch] == [is_verified]


def test_the_taint_of_a_spot_node_that_is_going_is_not_taken_for_the_template():
    going = node("n1", taints=[taint("aws-node-termination-handler/spot-itn")], unschedulable=True)
    assert only(going, daemon("0"), ONE_GROUP[1:], pod("web-0", age=0)).cause == "scale-up-in-progress"


@pytest.mark.parametrize(
    ("earlier", "cause"), [([triggered("web-0", "render")], "template-too-generous"), ([], "pod-too-large")]
)
def test_the_autoscaler_is_not_blamed_for_remembering_a_real_node(earlier, cause):
    said = [earlier, declined("web-0", "1 Insufficient memory", first=2)]
    assert only(pod("web-0", memory="15Gi"), said, RUNNING, cloud=[asg("render")]).cause == cause


@pytest.mark.parametrize(("target", "state"), [(1, "Backoff"), (2, "InProgress")])
def test_a_retry_keeps_the_verdict_of_the_backoff_before_it(target, state):
    message = "Nodes added to group general failed to register within 15m3s"
    failure = event("cluster-autoscaler-status", "ScaleUpTimedOut", message, last=5, namespace="kube-system")
    failure["involvedObject"]["kind"] = "ConfigMap"
    found = only(full(node("n1")), pod("web-0"), failure, status({"general": (1, target, 0, 9, state)}), RUNNING)
    assert (found.cause, found.certainty) == ("group-backoff", "likely")

"""Causes of pending pods that no recording shows, and the places where a wrong answer would be easy."""

import json
import shlex
from datetime import timedelta

import pytest
import yaml
from msgspec.structs import replace

from decisions.cluster.names import ZONE
from decisions.cluster.nodes import Taint
from tests.builders import (
    NOW,
    ago,
    asg,
    autoscaler,
    avoids,
    container,
    declined,
    event,
    explain,
    explain_all,
    frame,
    full,
    manifest,
    node,
    pod,
    pods,
    spread,
    status,
    taint,
)

RUNNING = autoscaler("1.30.5", "--v=4")
ONE_GROUP = [full(node("n1")), status({"general": (1, 1, 0, 9)}), RUNNING]
GKE_GROUP = "https://www.googleapis.com/compute/v1/projects/p/zones/europe-west3-a/instanceGroups/gke-prod-apps-1a-grp"


def only(*items, **fields):
    (workload,) = explain(*items, **fields).workloads
    return workload


def verified(workload):
    """Without the note on eksctl, whose label the builders' nodes have."""
    return [(fix.summary.partition(" eksctl manages")[0], fix.nodes) for fix in workload.fixes if fix.verified]


def daemon(cpu, on="n1"):
    return pod(f"agent-{on}", cpu, "0", on=on, app="agent", owner="DaemonSet", namespace="kube-system")


def test_a_full_group_that_the_pod_would_not_fit_gets_both_changes_in_order():
    found = only(
        node("n1"),
        daemon("500m"),
        pod("hog-0", "3", on="n1"),
        pod("web-0", "3800m"),
        status({"general": (1, 1, 0, 1)}),
        RUNNING,
    )
    assert (found.cause, found.also) == ("daemonset-overhead", ("max-size-reached",))
    (summary, nodes), (larger, _) = verified(found)
    assert larger.startswith("Add a node group like general")
    assert "at most 3300m CPU" in summary
    assert "maximum of general to 3" in summary
    assert nodes == 1


def test_neither_of_two_changes_is_verified_alone():
    found = only(
        full(node("n1", taints=[taint("team", "a")])), pod("web-0", "5"), status({"general": (1, 1, 0, 9)}), RUNNING
    )
    assert (found.cause, found.also) == ("pod-too-large", ("untolerated-taint",))
    assert [fix.verified for fix in found.fixes] == [True, False]
    spec = yaml.safe_load(found.fixes[0].patch)["spec"]["template"]["spec"]
    assert spec["tolerations"] == [{"key": "team", "operator": "Equal", "value": "a", "effect": "NoSchedule"}]
    assert spec["containers"] == [{"name": "main", "resources": {"requests": {"cpu": "3800m"}}}]


def test_a_selector_is_not_blamed_while_a_group_matches_it():
    nodes = [full(node("n1", "small", labels={"pool": "x"})), full(node("n2", "large", cpu="64"))]
    assert only(nodes, pod("web-0", "6", nodeSelector={"pool": "x"})).cause == "pod-too-large"


def test_a_toleration_patch_keeps_the_pods_own_tolerations():
    admitted = {
        "key": "node.kubernetes.io/not-ready",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    found = only(
        full(node("n1", taints=[taint("gpu")])),
        pod("web-0", tolerations=[{"key": "own", "operator": "Exists"}, admitted]),
    )
    assert [
        entry["key"] for entry in yaml.safe_load(found.fixes[0].patch)["spec"]["template"]["spec"]["tolerations"]
    ] == ["own", "gpu"]


def test_the_largest_request_leaves_the_sidecars_theirs():
    parts = [container("500m", name="proxy"), container("4", name="app")]
    found = only(ONE_GROUP, pod("web-0", containers=parts, initContainers=[container("5", name="init")]))
    spec = yaml.safe_load(found.fixes[0].patch)["spec"]["template"]["spec"]
    assert [
        (entry["name"], entry["resources"]["requests"]["cpu"]) for entry in spec["containers"] + spec["initContainers"]
    ] == [
        ("app", "3300m"),
        ("init", "3800m"),
    ]
    assert found.fixes[0].verified


def test_names_stay_words_in_commands():
    name = "web; rm -rf $(x)"
    found = only(full(node("n1", name)), pod("web-0"), cloud=[asg(name, (0, 1, 1), nodes=["n1"])])
    assert shlex.split(found.fixes[0].command)[4] == name


def test_the_maximum_covers_every_pod_that_waits_for_the_group():
    workloads = explain(
        full(node("n1")), pods("web", 3, "3"), pods("api", 2, "3"), status({"general": (1, 1, 0, 1)}), RUNNING
    ).workloads
    assert all("general to 7." in workload.fixes[0].summary for workload in workloads)


def test_pods_that_spread_get_a_higher_maximum_in_every_zone():
    nodes = [full(node(zone, zone, f"eu-west-1{zone}")) for zone in "ab"]
    found = only(
        nodes,
        pods("web", 4, "3", topologySpreadConstraints=spread("web")),
        status(dict.fromkeys("ab", (1, 1, 0, 1))),
        RUNNING,
    )
    assert verified(found) == [("Raise the maximum of a to 4 and b to 4.", 4)]


def test_a_fault_outranks_a_maximum_and_both_are_named():
    found = only(
        full(node("n1", "a")),
        full(node("n2", "b")),
        pod("web-0"),
        status({"a": (1, 1, 0, 1), "b": (1, 1, 0, 9, "Backoff")}),
        RUNNING,
    )
    assert (found.cause, found.also) == ("group-backoff", ("max-size-reached",))
    assert verified(found) == [("Raise the maximum of a to 3.", 1)]


def test_a_limit_on_cores_is_raised_by_what_the_pods_take():
    found = only(ONE_GROUP[:2], autoscaler("1.30.5", "--cores-total=0:6"), pods("web", 2, "3"))
    assert (found.cause, verified(found)) == (
        "cluster-limit-reached",
        [("Start the autoscaler with --cores-total=0:16.", 2)],
    )


def test_a_zone_that_spread_needs_and_no_group_reaches():
    lone = full(node("b1", None, "eu-west-1b", taints=[taint("control-plane")]))
    waiting = pod("web-1", topologySpreadConstraints=spread("web"))
    found = only(
        node("n1"),
        lone,
        pod("web-0", "4", on="n1"),
        waiting,
        cloud=[asg("general", (0, 1, 9), nodes=["n1"])],
        version="1.30",
    )
    assert found.cause == "topology-spread-unmet"
    assert "eu-west-1b" in found.summary
    assert verified(found)[0] == ("Set nodeTaintsPolicy to Honor, so that tainted nodes do not count.", 1)


def test_a_volume_in_another_zone_of_the_same_group():
    reach = {
        "required": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["eu-west-1b"]}]}]
        }
    }
    storage = [
        manifest("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "v"}),
        manifest("PersistentVolume", "v", spec={"nodeAffinity": reach}),
    ]
    waiting = pod("db-0", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    cloud = [asg("general", (0, 1, 9), ("eu-west-1a", "eu-west-1b"), ["n1"])]
    assert only(full(node("n1")), storage, waiting, cloud=cloud).cause == "multi-zone-group"
    fall_back = only(full(node("n1")), storage, waiting)
    assert (fall_back.cause, fall_back.suspects) == ("volume-zone", ("multi-zone-group",))


def test_a_rack_is_not_taken_for_a_label_of_one_node():
    racked = node("n1", labels={"rack": "r1"})
    assert (
        only(racked, pod("web-0", on="n1"), pod("web-1", affinity=avoids("web", "rack"))).cause == "anti-affinity-unmet"
    )


def test_a_repair_taint_that_the_cached_template_kept():
    repaired = node("n1", taints=[taint("remediator.kubernetes.azure.com/unschedulable")])
    frames = [
        frame(repaired, status({"general": (1, 1, 0, 9)})),
        frame(pod("web-0"), status({"general": (0, 0, 0, 9)})),
    ]
    (found,) = explain_all(frames)[-1].workloads
    assert (found.cause, found.subject) == ("stale-template", "general")


def test_a_taint_in_user_data_with_no_tag_makes_the_template_too_generous():
    found = only(pod("web-0"), cloud=[asg("gpu", taints=[Taint("gpu", "", "NoSchedule")])], version="1.30")
    assert found.cause == "template-too-generous"
    assert "node-template/taint/gpu" in found.fixes[-1].command


def test_a_resource_that_no_node_has_is_not_blamed_on_a_tag():
    found = only(pod("web-0", requests={"example.com/fpga": "1"}), cloud=[asg("general")], version="1.30")
    assert (found.cause, found.suspects) == ("pod-too-large", ("template-missing-resource",))


@pytest.mark.parametrize(
    ("age", "timed", "cause"),
    [(1, True, "too-new"), (3, True, "scale-up-in-progress"), (1, False, "scale-up-in-progress")],
)
def test_the_scale_up_delay(age, timed, cause):
    assert (
        only(
            ONE_GROUP[:2], autoscaler("1.30.5", "--new-pod-scale-up-delay=2m"), pod("web-0", age=age), timed=timed
        ).cause
        == cause
    )


def test_a_nominated_pod_awaits_preemption():
    waiting = pod("web-0")
    waiting["status"]["nominatedNodeName"] = "n1"
    assert only(ONE_GROUP, waiting).cause == "awaiting-preemption"


@pytest.mark.parametrize(
    ("on", "age", "reported"), [("n1", 1, False), ("n1", 9, True), (None, 0, False), (None, 1, True)]
)
def test_a_pod_that_is_only_starting_raises_nothing(on, age, reported):
    starting = pod("web-0", "0", on=on, age=age)
    starting["status"] = {"phase": "Pending"}
    assert [entry.cause for entry in explain(ONE_GROUP, starting).workloads] == ["not-unschedulable"] * reported


def later(minutes, *items):
    at = NOW + timedelta(minutes=minutes)
    own, lease = RUNNING
    renewed = lease | {"spec": lease["spec"] | {"renewTime": ago(-minutes)}}
    return replace(frame(*items, own, renewed, status({"general": (1, 1, 0, 9)}, at)), at=at)


def causes(frames):
    return [(analysis.workloads[0].cause, analysis.workloads[0].certainty) for analysis in explain_all(frames)]


def test_room_that_the_scheduler_refuses_is_a_fault_only_once_it_lasts():
    cluster = [node("n1"), daemon("100m"), pod("web-0", age=0)]
    assert causes([later(minutes, cluster) for minutes in (0, 1, 3)]) == [
        ("scale-up-in-progress", "likely"),
        ("scale-up-in-progress", "likely"),
        ("scheduler-disagrees", "likely"),
    ]


def test_an_old_decline_is_not_held_against_the_autoscaler_just_after_a_fix():
    refused = [
        pod("web-0", nodeSelector={"pool": "x"}),
        declined("web-0", "1 node(s) didn't match Pod's node affinity/selector"),
    ]
    mended = full(node("n1", labels={"pool": "x"}))
    frames = [later(0, full(node("n1")), refused), later(1, mended, refused), later(4, mended, refused)]
    assert [cause for cause, _ in causes(frames)] == [
        "no-matching-group",
        "scale-up-in-progress",
        "autoscaler-disagrees",
    ]


def test_a_maximum_that_was_just_raised_is_not_a_disagreement():
    assert (
        only(ONE_GROUP, pod("web-0"), declined("web-0", "1 max node group size reached")).cause
        == "scale-up-in-progress"
    )


def test_a_long_silence_is_unknown_and_not_progress():
    assert only(ONE_GROUP, pod("web-0", age=30)).cause == "unknown"


def test_what_is_not_modelled_is_said_and_never_verified():
    claiming = {"resourceClaims": [{"name": "gpu"}]}
    found = only(ONE_GROUP, pod("web-0", "6", **claiming))
    assert (found.not_modelled, verified(found)) == (("resource claims",), [])
    assert (
        only(ONE_GROUP, pod("web-0", **claiming), declined("web-0", "1 cannot allocate all claims")).cause
        == "claim-unmet"
    )


def test_without_the_running_pods_no_node_is_taken_for_empty():
    assert only(node("n1"), pod("web-0"), status({"general": (1, 1, 0, 1)})).cause == "max-size-reached"


def test_gke_with_its_autoscaler_hidden():
    made = node(
        "gke-prod-apps-1a-x",
        None,
        "europe-west3-a",
        labels={"cloud.google.com/gke-nodepool": "apps"},
        provider_id="gce://p/z/x",
    )
    analysis = explain(
        full(made), pod("web-0"), status({GKE_GROUP: (1, 1, 0, 1)}), declined("web-0", "1 max node group size reached")
    )
    (found,) = analysis.workloads
    assert (analysis.autoscaler.state, found.cause, found.certainty) == ("hidden", "max-size-reached", "confirmed")
    assert found.fixes[0].command.startswith("gcloud container node-pools update apps ")


def test_aks_with_its_autoscaler_hidden():
    scale_set = "azure:///subscriptions/s/virtualMachineScaleSets/aks-batch-1234-vmss/virtualMachines/0"
    made = node(
        "aks-batch-1234-vmss000000",
        None,
        "northeurope-1",
        labels={"kubernetes.azure.com/agentpool": "batch"},
        provider_id=scale_set,
    )
    analysis = explain(full(made), pod("web-0"), status({"aks-batch-1234-vmss": (1, 1, 1, 1)}))
    (found,) = analysis.workloads
    assert (analysis.autoscaler.state, found.cause) == ("hidden", "max-size-reached")
    assert "az aks nodepool update --name batch " in found.fixes[0].command


def test_with_no_status_the_event_tells_of_the_maximum():
    found = only(full(node("n1")), pod("web-0"), declined("web-0", "1 max node group size reached"))
    assert (found.cause, found.certainty, verified(found)) == ("max-size-reached", "likely", [])


def test_a_managed_group_at_zero_with_only_a_kubeconfig():
    name = "eks-batch-5ac51e07-3b9d-42f8-a6c1-90d7e3f2b481"
    cluster = [full(node("n1")), RUNNING, pod("etl-0", nodeSelector={"eks.amazonaws.com/nodegroup": "batch"})]
    waiting = only(cluster, status({"general": (1, 1, 0, 9), name: (0, 0, 0, 9)}))
    assert (waiting.certainty, [group.fits for group in waiting.groups]) == ("possible", [None, False])
    asked = event("etl-0", "TriggeredScaleUp", f"pod triggered scale-up: [{{{name} 0->1 (max: 9)}}]", first=1, last=1)
    assert (
        only(cluster, asked, status({"general": (1, 1, 0, 9), name: (0, 1, 0, 9, "InProgress")})).cause
        == "scale-up-in-progress"
    )


def test_karpenters_nodes_are_named_and_not_blamed():
    theirs = full(node("k1", None, labels={"karpenter.sh/nodepool": "spot"}))
    analysis = explain(ONE_GROUP, theirs, pod("web-0", "12"))
    assert (analysis.workloads[0].cause, analysis.findings) == ("unknown", ())
    assert "Karpenter" in analysis.workloads[0].summary
    assert "Karpenter" in next(entry.summary for entry in analysis.nodes if entry.name == "k1")


def test_the_command_applies_the_same_patch():
    fix = only(ONE_GROUP, pod("web-0", "5")).fixes[0]
    *command, patch = shlex.split(fix.command)
    assert command == ["kubectl", "-n", "shop", "patch", "deployment", "web", "-p"]
    assert json.loads(patch) == yaml.safe_load(fix.patch)


def test_a_typing_error_in_a_selector_is_corrected_rather_than_given_a_group():
    nodes = [full(node("n1", "a", labels={"pool": "web"})), full(node("n2", "b", labels={"pool": "batch"}))]
    found = only(nodes, pod("etl-0", nodeSelector={"pool": "bacth"}))
    assert verified(found)[0] == ("Change the nodeSelector to pool=batch, if its value is a typing error.", 1)
    assert "Change" not in only(nodes, pod("etl-0", nodeSelector={"pool": "batch2"})).fixes[0].summary


@pytest.mark.parametrize(("age", "cause"), [(1, "scale-up-in-progress"), (3, "unknown")])
def test_with_no_sign_of_an_autoscaler_no_node_is_promised(age, cause):
    found = only(full(node("n1")), pod("web-0", age=age))
    assert (found.cause, found.certainty) == (cause, "possible")

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.builders import (
    NOW,
    asg,
    autoscaler,
    avoids,
    controller,
    event,
    explain,
    explain_all,
    frame,
    manifest,
    node,
    pod,
    status,
)

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def stays(*items, flags=("--v=4",), version="1.30.5", low=0, **fields):
    """Of n1, beside a busy node with room."""
    busy = [node("n1"), node("n2", cpu="16"), pod("busy-0", "9", on="n2")]
    analysis = explain(busy, status({"general": (2, 2, low, 9)}), autoscaler(version, *flags), *items, **fields)
    return analysis.nodes[0]


def scratch(medium=""):
    return [{"name": "tmp", "emptyDir": {"medium": medium}}]


def budget(allowed, namespace="shop"):
    spec = {"selector": {"matchLabels": {"app": "web"}}}
    return manifest("PodDisruptionBudget", "web", namespace, spec=spec, status={"disruptionsAllowed": allowed})


@pytest.mark.parametrize(
    ("fields", "version", "cause"),
    [
        ({}, "1.30.5", "scale-down-pending"),
        ({"owner": None}, "1.30.5", "pod-not-replicated"),
        ({"owner": "Workflow"}, "1.30.5", "pod-not-replicated"),
        ({"owner": None, "annotations": {SAFE: "true"}}, "1.30.5", "scale-down-pending"),
        ({"annotations": {SAFE: "false"}}, "1.30.5", "pod-not-safe-to-evict"),
        ({"annotations": {SAFE: "on-completion"}}, "1.36.1", "pod-not-safe-to-evict"),
        ({"volumes": scratch()}, "1.30.5", "pod-local-storage"),
        ({"volumes": scratch(), "annotations": {SAFE + "-local-volumes": "tmp"}}, "1.30.5", "scale-down-pending"),
        ({"volumes": scratch("Memory")}, "1.26.0", "pod-local-storage"),
        ({"volumes": scratch("Memory")}, "1.27.1", "scale-down-pending"),
        ({"volumes": scratch(), "owner": "DaemonSet"}, "1.30.5", "scale-down-pending"),
        ({"namespace": "kube-system", "age": 90}, "1.32.0", "pod-kube-system"),
        ({"namespace": "kube-system", "age": 90}, "1.33.0", "scale-down-pending"),
        ({"affinity": avoids("busy")}, "1.30.5", "no-room-elsewhere"),
        ({"cpu": "2"}, "1.32.5", "utilization-high"),
        ({"cpu": "2"}, "1.32.6", "scale-down-pending"),
    ],
)
def test_what_one_pod_does_to_its_node(fields, version, cause):
    found = stays(pod("web-0", on="n1", **fields), version=version)
    assert found.stays == cause
    assert bool(found.pod) is (cause.startswith("pod-") or cause == "no-room-elsewhere")


@pytest.mark.parametrize(
    ("flag", "fields", "cause"),
    [
        ("--scale-down-enabled=false", {}, "scale-down-disabled"),
        ("--skip-nodes-with-local-storage=false", {"volumes": scratch()}, "scale-down-pending"),
        ("--scale-down-utilization-threshold=0.2", {}, "utilization-high"),
        ("--ignore-daemonsets-utilization", {"cpu": "3", "owner": "DaemonSet"}, "scale-down-pending"),
    ],
)
def test_flags_change_the_rules(flag, fields, cause):
    assert stays(pod("web-0", on="n1", **fields), flags=[flag]).stays == cause


def test_a_groups_tag_overrides_the_threshold():
    tags = {"k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownutilizationthreshold": "0.1"}
    assert (
        stays(pod("web-0", on="n1"), cloud=[asg("general", (0, 2, 9), nodes=["n1", "n2"], tags=tags)]).stays
        == "utilization-high"
    )


def test_a_pod_whose_controller_is_gone_keeps_its_node():
    others = controller("ReplicaSet", "other"), controller("ReplicaSet", "busy-h")
    assert "ReplicaSet web-h cannot be found" in stays(pod("web-0", on="n1"), others).summary


def test_two_nodes_cannot_count_on_one_disruption_or_on_the_same_minimum():
    cluster = [
        node("n3"),
        pod("web-0", on="n1"),
        pod("web-1", on="n3"),
        node("n1"),
        node("n2", cpu="16"),
        pod("busy-0", "9", on="n2"),
    ]
    by_budget = explain(cluster, budget(1), status({"general": (3, 3, 0, 9)}))
    by_minimum = explain(cluster, status({"general": (3, 3, 2, 9)}))
    assert sorted(entry.stays for entry in by_budget.nodes) == [
        "pod-disruption-budget",
        "scale-down-pending",
        "utilization-high",
    ]
    assert sorted(entry.stays for entry in by_minimum.nodes) == [
        "min-size-reached",
        "scale-down-pending",
        "utilization-high",
    ]


def test_the_biggest_saving_is_on_top_and_nodes_in_use_are_none():
    cluster = [node("n1"), node("n2", cpu="64"), node("n3", cpu="8"), pod("busy-0", "40", on="n2")]
    held = [pod("bare", on="n1", owner=None), pod("web-0", on="n3", volumes=scratch())]
    blockers = explain(cluster, held).blockers
    assert [(entry.cause, entry.idle_cpu) for entry in blockers] == [
        ("pod-local-storage", 7000),
        ("pod-not-replicated", 3000),
        ("utilization-high", 24000),
    ]


def test_without_the_pods_nothing_is_claimed():
    (found,) = explain(node("n1"), status({"general": (1, 1, 0, 9)})).nodes
    assert (found.stays, found.idle_cpu) == ("unknown", None)


def test_a_failed_removal():
    failed = event("n1", "ScaleDownFailed", "failed to delete empty node: instance is protected from scale-in")
    failed["involvedObject"] = {"kind": "Node", "name": "n1"}
    assert stays(failed).stays == "scale-down-failed"


def test_scale_ups_that_renew_the_cooldown_starve_a_node():
    def at(minutes):
        now = NOW + timedelta(minutes=minutes)
        log = f"I1102 {now:%H:%M:%S}.000000 1 executor.go:1] Scale-up: setting group general size to 2"
        return replace(
            frame(node("n1"), node("n2"), pod("busy-0", "3", on="n2"), status({"general": (2, 2, 0, 9)}, now), log=log),
            at=now,
        )

    found = [analysis.nodes[0].stays for analysis in explain_all(map(at, (0, 20, 45)))]
    assert found == ["scale-down-pending", "scale-down-pending", "scale-down-starved"]


def test_where_the_rerun_sees_nothing_the_log_wins_and_both_are_shown():
    log = "I1102 11:59:55.000000 1 cluster.go:1] node n1 cannot be removed: pod with local storage present: web-0"
    found = stays(pod("web-0", on="n1"), log=log)
    assert (found.stays, found.certainty) == ("pod-local-storage", "likely")
    assert "The re-run gives another cause: scale-down-pending" in found.summary


def test_a_cause_from_the_log_has_the_words_and_fix_of_the_simulated_one():
    log = "I1102 11:59:55.000000 1 cluster.go:1] node n1 cannot be removed: shop/web-0 is not replicated"
    simulated, logged = stays(pod("web-0", on="n1", owner=None)), stays(pod("web-0", on="n1"), log=log)
    assert logged.summary.startswith(simulated.summary)
    assert (logged.stays, logged.pod, logged.fix) == ("pod-not-replicated", "shop/web-0", simulated.fix)
    assert "safe-to-evict=true" in logged.fix

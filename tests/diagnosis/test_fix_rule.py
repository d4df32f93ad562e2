"""The rule in docs/fixes.md, on clusters built for each part of it and on the estimator's random ones."""

import json
import re
from itertools import dropwhile
from pathlib import Path

import pytest
import yaml

import decisions.diagnosis.causes
from decisions.cluster.encode import to_manifest
from decisions.cluster.managers import Manager, group_manager, manager_of
from decisions.cluster.quantity import parse_amount
from decisions.cluster_autoscaler.flag_versions import FIRST_VERSIONS
from decisions.scheduler.requests import container_requests
from tests.builders import (
    REQUIRED,
    autoscaler,
    container,
    controller,
    explain,
    full,
    node,
    objects,
    pod,
    pods,
    spread,
    status,
    taint,
)
from tests.cases.scoring import CASES, answer, expected, frames_of

ONE_GROUP = [full(node("n1")), status({"general": (1, 1, 0, 9)}), autoscaler()]
HELM = {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "shop"}
ESTIMATOR = expected("estimator/expected.json")


def only(*items):
    (workload,) = explain(*items).workloads
    return workload


def patched(fix):
    return yaml.safe_load(fix.patch)["spec"]["template"]["spec"]


def marked(item, labels=None, annotations=None):
    item["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
    return item


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("kubernetes.io/arch", "arm64"),
        ("beta.kubernetes.io/os", "windows"),
        ("cloud.google.com/gke-accelerator", "nvidia-l4"),
        ("nvidia.com/gpu.product", "A100"),
    ],
)
@pytest.mark.parametrize("by_affinity", [False, True])
def test_no_fix_drops_the_hardware_that_a_pod_selects(key, value, by_affinity):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    found = only(ONE_GROUP, pod("web-0", **{"affinity": affinity} if by_affinity else {"nodeSelector": {key: value}}))
    assert [(fix.verified, fix.patch) for fix in found.fixes] == [(True, None)]


@pytest.mark.parametrize("device", ["nvidia.com/gpu", "aws.amazon.com/neuron"])
def test_no_fix_takes_away_even_one_device(device):
    found = only(full(node("n1", resources={device: "7"})), ONE_GROUP[1:], pod("web-0", requests={device: "8"}))
    (fix,) = found.fixes
    assert (fix.verified, fix.patch, f"at least 8 {device}" in fix.summary) == (True, None, True)


def test_tolerating_another_architecture_is_not_verified():
    found = only(full(node("n1", taints=[taint("kubernetes.io/arch", "arm64")])), ONE_GROUP[1:], pod("web-0"))
    assert [(fix.verified, "last resort" in fix.summary) for fix in found.fixes] == [(False, True)]


@pytest.mark.parametrize(("cpu", "place", "is_verified"), [("5", 0, True), ("5100m", -1, False), ("64", -1, False)])
def test_a_cut_of_more_than_a_quarter_comes_last_and_unverified(cpu, place, is_verified):
    fixes = only(ONE_GROUP, pod("web-0", cpu)).fixes
    assert patched(fixes[place])["containers"][0]["resources"]["requests"] == {"cpu": "3800m"}
    assert (fixes[place].verified, "last resort" not in fixes[place].summary) == (is_verified, is_verified)
    assert fixes[0].verified


def test_larger_nodes_replace_a_deep_cut_among_several_changes():
    fix = only(full(node("n1", taints=[taint("team")])), ONE_GROUP[1:], pod("web-0", "16")).fixes[0]
    assert (fix.verified, "at least 16000m CPU" in fix.summary, list(patched(fix))) == (True, True, ["tolerations"])


@pytest.mark.parametrize("flags", [(), ("--balance-similar-node-groups",)])
def test_sibling_groups_are_raised_evenly_with_a_margin(flags):
    nodes = [full(node(zone, f"work-{zone}", f"eu-west-1{zone}")) for zone in "abc"]
    sizes = status({f"work-{zone}": (1, 1, 0, 1) for zone in "abc"})
    fix = only(nodes, sizes, autoscaler("1.32.1", *flags), pods("web", 35, "3")).fixes[0]
    assert (re.findall(r"work-\w to (\d+)", fix.summary), fix.verified) == (["15"] * 3, True)


def test_the_discovery_flag_gives_the_name_of_the_eks_cluster():
    (workload,) = answer(CASES / "field" / "eks-three-zones-full.json.gz")["workloads"]
    assert workload["fixes"][0]["command"].count("--cluster-name prod ") == 3


def test_no_group_is_added_in_a_zone_whose_nodes_are_all_unreachable():
    def advises_a_group(taints):
        lost = [node(f"b{number}", None, "eu-west-1b", taints=taints) for number in range(2)]
        found = only(ONE_GROUP, lost, pod("web-0", "0", on="n1"), pod("web-1", topologySpreadConstraints=spread("web")))
        return any("in eu-west-1b" in fix.summary for fix in found.fixes)

    assert advises_a_group([taint("team")])
    assert not advises_a_group([taint("node.kubernetes.io/unreachable")])


@pytest.mark.parametrize(
    ("sidecar", "written"), [("mesh", [controller("Deployment", "web", "3")]), ("linkerd-proxy", [])]
)
def test_an_injected_container_is_named_and_left_alone(sidecar, written):
    found = only(ONE_GROUP, written, pod("web-0", containers=[container("3"), container("1200m", name=sidecar)]))
    assert f"1200m CPU for the injected container {sidecar}" in found.summary
    assert patched(found.fixes[0]) == {"containers": [{"name": "main", "resources": {"requests": {"cpu": "2600m"}}}]}
    assert "set 2600m CPU for main" in found.fixes[0].summary


@pytest.mark.parametrize("admitted", [{"cpu": "4500m"}, {"nodeSelector": {"team": "a"}}])
def test_what_admission_set_gets_no_patch(admitted):
    fix = only(ONE_GROUP, controller("Deployment", "web"), pod("web-0", **admitted)).fixes[-1]
    assert (fix.verified, fix.patch, "admission webhook" in fix.summary) == (False, None, True)


def test_a_toleration_from_admission_is_not_copied_into_the_template():
    admitted = pod("web-0", tolerations=[{"key": "sandbox", "operator": "Exists"}])
    found = only(full(node("n1", taints=[taint("team")])), controller("Deployment", "web"), admitted)
    assert [one["key"] for one in patched(found.fixes[0])["tolerations"]] == ["team"]


def test_a_soft_and_a_hard_spread_on_one_key_become_one_valid_constraint():
    rules = spread("web", minDomains=3) + spread("web", skew=2, whenUnsatisfiable="ScheduleAnyway")
    found = only(ONE_GROUP, pod("web-0", "0", on="n1"), pod("web-1", topologySpreadConstraints=rules))
    (fix,) = (fix for fix in found.fixes if fix.patch)
    soft = spread("web", whenUnsatisfiable="ScheduleAnyway")
    assert patched(fix) == {"topologySpreadConstraints": [*soft, {"$patch": "replace"}]}


@pytest.mark.parametrize(
    ("kind", "owner"), [("ReplicaSet", "Rollout"), ("StatefulSet", "Prometheus"), ("Deployment", "Kafka")]
)
def test_a_custom_resource_gets_no_patch(kind, owner):
    written = controller(kind, "web", "5")
    written["metadata"]["ownerReferences"] = [{"kind": owner, "name": "main", "controller": True}]
    waiting = pod("web-0", "5", owner=kind)
    fix = only(ONE_GROUP, written, waiting).fixes[0]
    assert (fix.patch, fix.command, f"in the {owner} main" in fix.summary) == (None, None, True)


@pytest.mark.parametrize(
    ("labels", "annotations", "place"),
    [
        (HELM, {}, "the values of the release shop"),
        ({}, {"meta.helm.sh/release-name": "store"}, "the values of the release store"),
        (HELM, {"argocd.argoproj.io/tracking-id": "prod:apps/Deployment:shop/web"}, "source of the Application prod"),
        (HELM | {"helm.toolkit.fluxcd.io/name": "web"}, {}, "the values of the HelmRelease web"),
        ({"kustomize.toolkit.fluxcd.io/name": "apps"}, {}, "the Git source of the Kustomization apps"),
        ({"app.kubernetes.io/managed-by": "terraform"}, {}, "the Terraform code"),
    ],
)
def test_the_lasting_fix_is_made_where_the_workload_is_managed(labels, annotations, place):
    written = marked(controller("Deployment", "web", "5"), labels, annotations)
    fix = only(ONE_GROUP, written, pod("web-0", "5")).fixes[0]
    assert place in fix.summary
    assert "The command is only for now" in fix.summary
    (captured,) = objects(to_manifest(objects(written)[0]))
    assert manager_of(captured.metadata) == manager_of(objects(written)[0].metadata) is not None


def test_a_rollout_is_known_from_its_pod_alone():
    waiting = pod("web-0", "5", owner="ReplicaSet", app="web-h", labels={"rollouts-pod-template-hash": "h"})
    fix = only(ONE_GROUP, waiting).fixes[0]
    assert (fix.patch, fix.command, "in the Rollout web," in fix.summary) == (None, None, True)


def test_a_workload_that_no_tool_manages_gets_no_such_note():
    written = marked(controller("Deployment", "web", "5"), {"app.kubernetes.io/instance": "web"})
    assert "lasting" not in only(ONE_GROUP, written, pod("web-0", "5")).fixes[0].summary


def test_a_flag_is_changed_where_the_autoscaler_is_managed():
    written = marked(controller("Deployment", "cluster-autoscaler", namespace="kube-system"), HELM)
    found = only(ONE_GROUP[:2], autoscaler("1.30.5", "--max-nodes-total=1"), written, pod("web-0"))
    assert "Helm manages the autoscaler" in found.fixes[0].summary
    assert "only for now" in found.fixes[0].summary


@pytest.mark.parametrize(
    ("name", "marks", "manager"),
    [
        ("eks-a", {"alpha.eksctl.io/nodegroup-name": "a"}, Manager("eksctl", "node group", "a")),
        ("eks-a-2026081109301234560000001f-25799873", {}, Manager("Terraform")),
        ("a", {"ManagedBy": "Terraform"}, Manager("Terraform")),
        ("a", {"Terraform": "false", "team": "terraform"}, None),
    ],
)
def test_what_manages_a_node_group(name, marks, manager):
    assert group_manager(name, marks) == manager


@pytest.mark.parametrize(
    ("version", "key", "words", "is_verified"),
    [
        ("1.29.0", "weave.works/kured", "Start the autoscaler with --status-taint=", True),
        ("1.28.2", "weave.works/kured", "--status-taint needs autoscaler 1.29.0", False),
        ("1.29.0", "node.cilium.io/agent-not-ready", "--startup-taint=", True),
        ("1.28.2", "node.cilium.io/agent-not-ready", "--ignore-taint=", True),
    ],
)
def test_a_taint_gets_the_flag_for_its_kind_and_version(version, key, words, is_verified):
    found = only(node("n1", taints=[taint(key)]), ONE_GROUP[1], autoscaler(version), pod("web-0"))
    assert [fix.verified for fix in found.fixes if words in fix.summary] == [is_verified]


def test_every_flag_in_a_fix_has_a_first_version():
    homes = Path(decisions.diagnosis.causes.__file__).parent.rglob("*.py")
    advice = (text for home in homes for text in re.findall(r'Advice\(\s*f?"([^"]*)"', home.read_text()))
    named = {flag for text in advice for flag in re.findall(r"--([a-z-]+)", text)}
    assert "scan-interval" in named
    assert named - FIRST_VERSIONS.keys() <= {"group-label", "provider-id"}


def test_verified_fixes_keep_random_workloads_whole():
    cuts = 0
    for name in list(ESTIMATOR)[::2]:
        path = CASES / "estimator" / name
        cluster = frames_of(path)[-1].cluster
        for workload in answer(path, ESTIMATOR[name].get("version"))["workloads"]:
            spec = cluster.pods[workload["namespace"], workload["pods"][0]].pod_template.spec
            asked = {one.name: container_requests(one) for one in spec.containers + spec.init_containers}
            changes = [fix for fix in workload["fixes"] if fix["when"] != "check"]
            after_it = dropwhile(lambda fix: "last resort" not in fix["summary"], changes)
            assert not any(fix["verified"] for fix in after_it), name
            for fix in (fix for fix in changes if fix["verified"] and fix["patch"]):
                patch = yaml.safe_load(fix["patch"])["spec"]
                patch = patch["template"]["spec"] if "template" in patch else patch
                assert not re.search(r'/(arch|os)": null', json.dumps(patch)), name
                for one in (*patch.get("containers", ()), *patch.get("initContainers", ())):
                    for resource, amount in one.get("resources", {}).get("requests", {}).items():
                        cuts += 1
                        assert "/" not in resource, name
                        assert parse_amount(resource, amount) >= 0.75 * asked[one["name"]][resource], name
    assert cuts > 0

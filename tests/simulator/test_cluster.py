"""Groups, templates, readiness and upcoming nodes."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from decisions.cluster.names import EBS_ZONE, ZONE
from decisions.cluster.nodes import Taint
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from tests.builders import NOW, ago, asg, autoscaler, context, controller, explain_all, frame, node, pod, status, taint

UUID = "5ac51e07-3b9d-42f8-a6c1-90d7e3f2b481"
GKE = "https://www.googleapis.com/compute/v1/projects/p/zones/{zone}/instanceGroups/gke-prod-apps-{hash}-grp"
TAG = "k8s.io/cluster-autoscaler/node-template/"


def members(*items, **fields):
    groups = context(*items, **fields).simulation.groups
    return {name: [member.name for member in group.nodes] for name, group in groups.items()}


def template(*items, name="general", **fields):
    return context(*items, **fields).simulation.groups[name].template


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (f"eks-web-1-{UUID}", {"labels": {"eks.amazonaws.com/nodegroup": "web-1"}}),
        (f"eks-{UUID}", {"labels": {"eks.amazonaws.com/nodegroup": "web"}}),
        ("eksctl-prod-nodegroup-web-NodeGroup-Qm4Zt8", {"labels": {"alpha.eksctl.io/nodegroup-name": "web"}}),
        ("web.prod.example.com", {"labels": {"kops.k8s.io/instancegroup": "web"}}),
        (
            "aks-web-31840276-vmss",
            {"provider_id": "azure:///s/virtualMachineScaleSets/AKS-web-31840276-vmss/virtualMachines/0"},
        ),
        ("MachineDeployment/default/web", {"annotations": {"cluster.x-k8s.io/owner-name": "web-7c9d5"}}),
        ("anything", {}),
    ],
)
def test_nodes_are_matched_to_the_names_that_platforms_generate(name, fields):
    known = status({name: (1, 1, 0, 5), "system": (2, 2, 0, 5)})
    others = [node("s1", "system"), node("s2", "system")]
    assert members(node("n1", None, **fields), others, known) == {name: ["n1"], "system": ["s1", "s2"]}


def test_a_gke_pool_is_one_group_in_each_zone():
    pool = {"cloud.google.com/gke-nodepool": "apps"}
    nodes = [node(f"gke-prod-apps-{z}1-x", None, f"europe-west3-{z}", labels=pool) for z in "ab"]
    assert list(members(nodes)) == ["apps-europe-west3-a", "apps-europe-west3-b"]
    names = [GKE.format(zone=f"europe-west3-{z}", hash=f"{z}1") for z in "ab"]
    assert members(nodes, status(dict.fromkeys(names, (1, 1, 0, 3)))) == {
        names[0]: ["gke-prod-apps-a1-x"],
        names[1]: ["gke-prod-apps-b1-x"],
    }


def test_the_users_label_comes_first():
    made = frame(node("n1", labels={"pool": "blue"}))
    assert list(build_context(made, Memory(), Options(group_label="pool")).simulation.groups) == ["blue"]


def test_a_group_whose_nodes_cannot_be_told_apart_leaves_the_others_undecided():
    groups = context(
        node("n1", "web"), node("n2", "api"), status({"x": (1, 1, 0, 5), "y": (1, 1, 0, 5)})
    ).simulation.groups
    assert (groups["web"].managed, groups["x"].ready, groups["x"].upcoming) == (None, 1, 0)


@pytest.mark.parametrize(
    ("version", "key", "kept"),
    [
        ("1.30", "team", True),
        ("1.30", "node.kubernetes.io/memory-pressure", False),
        ("1.27", "CriticalAddonsOnly", False),
        ("1.28", "CriticalAddonsOnly", True),
        ("1.28", "status-taint.cluster-autoscaler.kubernetes.io/x", True),
        ("1.29", "status-taint.cluster-autoscaler.kubernetes.io/x", False),
    ],
)
def test_taints_are_stripped_by_version(version, key, kept):
    assert bool(template(node("n1", taints=[taint(key)]), version=version).node.spec.taints) is kept


@pytest.mark.parametrize(("version", "origin"), [("1.23", "node"), ("1.24", "cloud")])
def test_from_1_24_a_sample_must_have_been_ready_for_a_minute(version, origin):
    assert (
        template(node("n1", age=0), cloud=[asg("general", (0, 1, 5), nodes=["n1"])], version=version).origin == origin
    )


def test_the_last_node_serves_until_the_autoscaler_restarts():
    cloud, (own, lease) = [asg("general")], autoscaler()
    restarted = lease | {"spec": lease["spec"] | {"acquireTime": ago(1)}}
    frames = [frame(node("n1"), own, lease), frame(own, lease, cloud=cloud), frame(own, restarted, cloud=cloud)]
    later = [replace(one, at=NOW + timedelta(seconds=place)) for place, one in enumerate(frames)]
    assert [analysis.groups[0].template for analysis in explain_all(later)] == ["node", "cached", "cloud"]


@pytest.mark.parametrize(
    ("version", "has_zone", "has_ebs"), [("1.21", False, False), ("1.27.3", True, False), ("1.27.4", True, True)]
)
def test_a_template_from_zero_has_its_versions_labels(version, has_zone, has_ebs):
    labels = template(cloud=[asg("general", zones=("eu-west-1b", "eu-west-1a"))], version=version).labels
    assert (labels.get(ZONE) == "eu-west-1b", EBS_ZONE in labels) == (has_zone, has_ebs)


def test_a_template_from_zero_reads_tags_and_carries_matching_daemonsets():
    tags = {
        TAG + "label/pool": "ci",
        TAG + "taint/ci": ":NoSchedule",
        TAG + "taint/bad": "x",
        TAG + "resources/foo/bar": "2",
    }
    daemons = [
        controller("DaemonSet", "everywhere", tolerations=[{"operator": "Exists"}]),
        controller("DaemonSet", "intolerant"),
    ]
    made = template(daemons, cloud=[asg("general", tags=tags)], version="1.30")
    assert (made.labels["pool"], made.node.spec.taints) == ("ci", (Taint("ci", "", "NoSchedule"),))
    assert made.node.status.allocatable == {
        "cpu": "4",
        "memory": "16384Mi",
        "pods": "110",
        "nvidia.com/gpu": "0",
        "foo/bar": "2",
    }
    assert [pod_template.owner and pod_template.owner.name for pod_template in made.pods] == [None, "everywhere"]


@pytest.mark.parametrize(
    ("version", "labelled", "repels"), [("1.23", False, False), ("1.30", True, False), ("1.31", True, True)]
)
def test_a_managed_group_at_zero_has_the_labels_and_taints_of_the_eks_api(version, labelled, repels):
    name = f"eks-batch-{UUID}"
    managed = {
        "nodegroupName": "batch",
        "clusterName": "prod",
        "labels": {"pool": "batch"},
        "taints": [taint("batch", effect="NO_SCHEDULE")],
    }
    cloud = [asg(name, tags={"eks:cluster-name": "prod", "eks:nodegroup-name": "batch"}), {"Nodegroups": [managed]}]
    made = template(name=name, cloud=cloud, version=version)
    assert ("pool" in made.labels, any(entry.repels for entry in made.node.spec.taints)) == (labelled, repels)


@pytest.mark.parametrize(
    ("version", "flag", "added"), [("1.30", "--v=1", 0), ("1.30", "--force-ds", 2), ("1.33", "--v=1", 1)]
)
def test_missing_daemonsets_join_a_live_template_by_flag_or_priority(version, flag, added):
    daemons = [
        controller("DaemonSet", "plain"),
        controller("DaemonSet", "vital", priorityClassName="system-node-critical"),
    ]
    assert len(template(node("n1"), daemons, autoscaler(version, flag)).pods) == added


@pytest.mark.parametrize(
    ("version", "state", "upcoming", "in_snapshot"),
    [
        ("1.26", "NoActivity", 3, 6),
        ("1.27", "NoActivity", 3, 5),
        ("1.36", "NoActivity", 0, 3),
        ("1.36", "InProgress", 3, 5),
    ],
)
def test_upcoming_is_the_target_less_ready_and_unready_nodes(version, state, upcoming, in_snapshot):
    nodes = [node("ready"), node("broken", ready=False), node("starting", ready=False, age=2)]
    simulation = context(nodes, status({"general": (1, 5, 0, 9, state)}), version=version).simulation
    assert (simulation.groups["general"].upcoming, len(simulation.snapshot.node_infos)) == (upcoming, in_snapshot)


@pytest.mark.parametrize(("version", "free"), [("1.30.4", 1000), ("1.30.5", 4000), ("1.33.0", 1000), ("1.34", 4000)])
def test_expendable_pods_take_no_room_except_in_the_patches_that_kept_them(version, free):
    spare = pod("spare-0", "3", on="n1", priority=-11, preemptionPolicy="Never")
    assert context(node("n1"), spare, version=version).simulation.snapshot.node_infos["n1"].cpu == free

import pytest

from decisions.cluster.cloud import CloudGroup, CloudInstance
from decisions.cluster_autoscaler.simulator.membership import match_nodes
from tests.builders import node, objects

UUID = "0ac7e1b2-1111-2222-3333-444455556666"
GKE_URL = "https://www.googleapis.com/compute/v1/projects/p/zones/europe-west1-b/instanceGroups/gke-shop-web-1a2b-grp"
SCALE_SET = "azure:///subscriptions/s/virtualMachineScaleSets/AKS-WEB-12-vmss/virtualMachines/0"
MACHINE = {"cluster.x-k8s.io/owner-name": "web-x7k2p", "cluster.x-k8s.io/cluster-namespace": "shop"}


def groups_of(registered=(), cloud=(), label=None, **fields):
    nodes = objects(node("gke-shop-web-1a2b-zz9q", None, "europe-west1-b", **fields))
    return list(match_nodes(nodes, dict.fromkeys(registered), cloud, label).nodes)


@pytest.mark.parametrize(
    ("group", "fields"),
    [
        (f"eks-web-{UUID}", {"labels": {"eks.amazonaws.com/nodegroup": "web"}}),
        ("eksctl-shop-nodegroup-web-NodeGroup-1AB", {"labels": {"alpha.eksctl.io/nodegroup-name": "web"}}),
        ("web.shop.example.com", {"labels": {"kops.k8s.io/instancegroup": "web"}}),
        (GKE_URL, {"labels": {"cloud.google.com/gke-nodepool": "web"}}),
        ("aks-web-12-vmss", {"provider_id": SCALE_SET}),
        ("aks-web-12-vmss", {"labels": {"agentpool": "web"}}),
        ("MachineDeployment/shop/web", {"annotations": MACHINE}),
    ],
)
def test_a_node_finds_the_group_that_its_platform_named(group, fields):
    assert groups_of(["other", group], **fields) == [group]


def test_an_instance_outranks_a_tag_and_a_tag_outranks_a_name():
    tagged = CloudGroup("tagged", tags={"eks:nodegroup-name": "web"})
    listing = CloudGroup("listing", instances=(CloudInstance("i-1"),))
    fields = {"labels": {"eks.amazonaws.com/nodegroup": "web"}, "provider_id": "aws:///a/i-1"}
    assert groups_of(cloud=[tagged, listing], **fields) == ["listing"]
    assert groups_of(cloud=[tagged], **fields) == ["tagged"]


def test_a_gke_pool_is_a_group_in_each_zone_unless_the_user_names_another_label():
    labels = {"cloud.google.com/gke-nodepool": "web", "team": "shop"}
    assert groups_of(labels=labels) == ["web-europe-west1-b"]
    assert groups_of(labels=labels, label="cloud.google.com/gke-nodepool") == ["web-europe-west1-b"]
    assert groups_of(labels=labels, label="team") == ["shop"]

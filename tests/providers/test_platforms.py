"""Each platform's matching, commands and templates from zero, from objects to the answer."""

import json
import textwrap

import pytest

from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.installation import find_installation
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.models import Cluster
from decisions.providers import classify_error
from decisions.providers.azure import Azure
from decisions.providers.base import ErrorClass, GroupRef
from decisions.providers.gce import POOL_LABEL, Gce
from decisions.providers.openshift import OpenShift
from decisions.services.configuration import apply_configuration
from decisions.sources.capture.anonymize import Anonymizer
from decisions.sources.capture.write import write_frame
from decisions.sources.files import read_frames, read_uploads
from decisions.sources.live import frame_from_snapshot, snapshot_of
from tests.builders import autoscaler, declined, explain, flatten, frame, full, manifest, node, objects, pod, status

CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
MIG = "https://www.googleapis.com/compute/v1/projects/p/zones/europe-west1-b/instanceGroups/gke-prod-big-1a2b3c4d-grp"
EKS = "eks-big-12345678-1234-1234-1234-123456789abc"


def verdict(analysis):
    [workload] = analysis.workloads
    return workload


def analysed(one):
    return analyse(one, Memory(), Options())[0]


def capi_cluster(annotations, *more, cluster="edge"):
    own = {"owner-name": "md-0-abcde", "cluster-name": "edge", "cluster-namespace": "fleet"}
    worker = node("w", None, annotations={f"cluster.x-k8s.io/{key}": value for key, value in own.items()})
    annotations = {f"{SIZE}min-size": "0", f"{SIZE}max-size": "5"} | {CAPACITY + k: v for k, v in annotations.items()}
    spec = {"clusterName": cluster, "replicas": 0}
    return [
        full(worker),
        manifest("MachineDeployment", "big", "fleet", annotations=annotations, spec=spec),
        status({"MachineDeployment/fleet/md-0": (1, 1, 1, 3), "MachineDeployment/fleet/big": (0, 0, 0, 5)}),
        *more,
    ]


def openshift_cluster():
    space = "openshift-machine-api"
    worker = node("w", None, annotations={"machine.openshift.io/machine": f"{space}/c-worker-a-x7k2p"})
    limits = {"minReplicas": 1, "maxReplicas": 1, "scaleTargetRef": {"kind": "MachineSet", "name": "c-worker-a"}}
    machine_set = manifest("MachineSet", "c-worker-a", space, spec={"replicas": 1})
    return [
        full(worker),
        machine_set | {"apiVersion": "machine.openshift.io/v1beta1"},
        manifest("MachineAutoscaler", "workers", space, spec=limits),
        pod("web-1"),
    ]


def tainted_at_zero():
    return capi_cluster({"cpu": "16", "memory": "64G", "taints": "big=true:NoSchedule"}, pod("db-1", "12"))


def test_a_declared_label_is_added_to_those_that_the_annotation_has():
    wanted = pod("etl-1", nodeSelector={"workload": "batch"})
    found = verdict(explain(capi_cluster({"cpu": "4", "memory": "16Gi", "labels": "team=data"}, wanted)))
    assert (found.cause, found.certainty) == ("template-missing-label", "possible")
    assert found.fixes[0].command.endswith(f"{CAPACITY}labels=team=data,workload=batch")


def test_another_clusters_machine_deployment_is_no_node_group():
    assert frame(capi_cluster({"cpu": "4", "memory": "16Gi"}, cluster="guest")).cloud.groups == {}


@pytest.mark.parametrize("field", ["failureMessage", "errorMessage"])
def test_a_failed_machine_gives_its_group_the_clouds_error(field):
    labels = {"cluster.x-k8s.io/deployment-name": "big"}
    machine = manifest("Machine", "big-1", "fleet", labels, age=2, status={field: "Quota exceeded for cores"})
    found = verdict(explain(capi_cluster({"cpu": "16", "memory": "64G"}, machine, pod("db-1", "12"))))
    assert found.cause == "cloud-quota"


def test_openshift_patches_the_machine_autoscaler_by_its_own_name():
    found = verdict(explain(openshift_cluster()))
    assert found.cause == "max-size-reached"
    assert "patch machineautoscalers.autoscaling.openshift.io workers " in found.fixes[0].command


@pytest.mark.parametrize(
    ("build", "cause"), [(tainted_at_zero, "untolerated-taint"), (openshift_cluster, "max-size-reached")]
)
def test_machines_survive_a_snapshot_and_an_anonymised_capture(build, cause, tmp_path):
    original = frame(build())
    write_frame(tmp_path, Anonymizer().frame(original))
    for copy in (frame_from_snapshot(snapshot_of(original)), *read_frames([tmp_path])):
        assert verdict(analysed(copy)).cause == cause


GKE_POOLS = {
    "name": "big",
    "config": {"machineType": "n2-standard-16", "taints": [{"key": "big", "value": "true", "effect": "NO_SCHEDULE"}]},
    "instanceGroupUrls": [MIG.replace("instanceGroups", "instanceGroupManagers")],
}
AKS_POOLS = {"name": "big", "vmSize": "Standard_D16s_v5", "nodeTaints": ["big=true:NoSchedule"], "nodeLabels": None}
EKSCTL = """apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: prod

managedNodeGroups:
  # For the databases.
  - name: big
    instanceType: m5.4xlarge
    taints:
      - {key: big, value: true, effect: NoSchedule}
"""
DECLARED = """node_groups:
  - name: big
    capacity: {cpu: 16, memory: 64Gi}
    taints: ["big=true:NoSchedule"]
"""


def with_file(group, text, waiting):
    worker = node("w", provider_id="gce://p/z/w" if group == MIG else "")
    items = flatten([full(worker), status({"general": (1, 1, 1, 3), group: (0, 0, 0, 5)}), waiting])
    listing = json.dumps({"kind": "List", "items": items}).encode()
    return read_uploads([("cluster.json", listing), ("pools", text.encode())])


@pytest.mark.parametrize(
    ("group", "text"),
    [
        (MIG, json.dumps([GKE_POOLS])),
        ("aks-big-123-vmss", json.dumps([AKS_POOLS])),
        *((EKS, EKSCTL), (EKS, DECLARED), (MIG, DECLARED), ("big", DECLARED)),
    ],
    ids=["gcloud", "az", "eksctl", "declared on EKS", "declared on GKE", "declared"],
)
def test_a_file_gives_a_group_at_zero_its_template(group, text):
    read = with_file(group, text, pod("db-1", "12"))
    for copy in (read, frame_from_snapshot(snapshot_of(read))):
        analysis = analysed(copy)
        assert (verdict(analysis).cause, verdict(analysis).certainty) == ("untolerated-taint", "likely")
        assert {found.name for found in analysis.groups} == {"general", group}


@pytest.mark.parametrize(
    ("pool", "label"),
    [
        (AKS_POOLS | {"nodeTaints": None, "enableAutoScaling": False}, "kubernetes.azure.com/agentpool"),
        (GKE_POOLS | {"config": {"machineType": "e2-standard-4"}, "autoscaling": {}}, POOL_LABEL),
    ],
    ids=["az", "gcloud"],
)
def test_a_listing_tells_that_a_pool_does_not_autoscale(pool, label):
    worker = node("gke-prod-big-1a2b3c4d-abcd", None, labels={label: "big"}, provider_id="")
    listing = json.dumps({"kind": "List", "items": flatten([full(worker), pod("web-1")])})
    read = read_uploads([("cluster.json", listing.encode()), ("pools.json", json.dumps([pool]).encode())])
    assert verdict(analysed(read)).cause == "group-not-discovered"


def test_a_listing_beside_an_event_keeps_the_pools_count_and_switch():
    pool = AKS_POOLS | {"count": 2, "enableAutoScaling": False}
    said = "Normal NotTriggerScaleUp 1m cluster-autoscaler pod didn't trigger scale-up: 1 node(s) didn't match "
    said += "Pod's node affinity/selector"
    analysis = analysed(read_uploads([("pools.json", json.dumps([pool]).encode()), ("event.txt", said.encode())]))
    assert [(group.name, group.target) for group in analysis.groups] == [("big", 2)]
    assert [(found.cause, found.subject) for found in analysis.findings] == [("group-not-discovered", "big")]


@pytest.mark.parametrize(
    ("group", "text"),
    [
        (EKS, EKSCTL.replace("m5.4xlarge", "g5.12xlarge")),
        ("aks-big-123-vmss", json.dumps([AKS_POOLS | {"vmSize": "Standard_NC64as_T4_v3"}])),
    ],
    ids=["eksctl", "az"],
)
@pytest.mark.parametrize(("gpus", "cause"), [("4", "untolerated-taint"), ("5", "pod-too-large")])
def test_a_gpu_group_at_zero_has_the_gpus_of_its_instance_type(group, text, gpus, cause):
    tolerations = [{"key": "big", "operator": "Exists"}] if gpus == "5" else []
    waiting = pod("train-1", requests={"nvidia.com/gpu": gpus}, tolerations=tolerations)
    found = verdict(analysed(with_file(group, text, waiting)))
    assert (found.cause, found.certainty, found.nearest_group) == (cause, "likely", group)


def test_the_tool_that_manages_a_machine_deployment_or_machine_autoscaler_is_named():
    flux = {"kustomize.toolkit.fluxcd.io/name": "clusters"}
    limits = {f"{SIZE}min-size": "1", f"{SIZE}max-size": "1"}
    group = manifest("MachineDeployment", "md-0", "fleet", flux, limits, spec={"clusterName": "edge", "replicas": 1})
    openshift = openshift_cluster()
    openshift[2]["metadata"]["labels"] = flux
    for cluster in ([capi_cluster({})[0], group, pod("web-1")], openshift):
        assert "Git source of the Kustomization clusters" in verdict(explain(cluster)).fixes[0].summary


def test_a_machine_deployment_below_its_minimum_is_scaled_only_from_its_present_size():
    [finding] = explain(capi_cluster({})[0], status({"MachineDeployment/fleet/md-0": (1, 1, 3, 5)})).findings
    assert finding.fixes[0].command == (
        "kubectl -n fleet scale machinedeployment.cluster.x-k8s.io md-0 --current-replicas=1 --replicas=3"
    )


@pytest.mark.parametrize(("has_declined", "helps"), [(False, None), (True, False)])
def test_waiting_may_help_until_auto_provisioning_has_declined(has_declined, helps):
    worker = node("gke-prod-nap-e2-1a2b3c4d-abcd", None, labels={POOL_LABEL: "nap-e2"}, provider_id="gce://p/z/w")
    said = [declined("db-1", "1 Insufficient cpu")] if has_declined else []
    groups = status({MIG.replace("big", "nap-e2"): (1, 1, 0, 9)})
    found = verdict(explain(full(worker), groups, pod("db-1", "12"), said))
    assert (found.cause, found.waiting.helps) == ("pod-too-large", helps)


def test_a_self_managed_eksctl_group_hides_its_labels_from_the_autoscaler():
    text = "kind: ClusterConfig\nnodeGroups:\n- {name: big, instanceType: m5.xlarge, labels: {role: etl}}\n"
    read = with_file("eksctl-prod-nodegroup-big-NodeGroup-1A", text, pod("etl-1", nodeSelector={"role": "etl"}))
    assert verdict(analysed(read)).cause == "template-missing-label"


@pytest.mark.parametrize(
    "entry", ["{name: a, taints: [gpu]}", "{name: a, cpus: 4}", "{name: a, capacity: {cpu: lots}}"]
)
def test_a_bad_declaration_is_refused(entry):
    with pytest.raises(InputError, match="a node group cannot be read"):
        with_file("a", f"node_groups:\n  - {entry}\n", pod("web-1"))


def test_a_declaration_in_the_configuration_file_reaches_the_analysis(db, settings, tmp_path):
    path = settings.CONFIG_FILE = tmp_path / "whyscale.yaml"
    path.write_text("clusters:\n  - name: prod\n    context: prod\n" + textwrap.indent(DECLARED, "    "))
    apply_configuration()
    waiting = frame(full(node("w")), status({"general": (1, 1, 1, 3), "big": (0, 0, 0, 5)}), pod("db-1", "12"))
    assert verdict(analyse(waiting, Memory(), Cluster.objects.get().options)[0]).cause == "untolerated-taint"


@pytest.mark.parametrize(
    ("reasons", "is_possible"),
    [("1 Insufficient cpu, 1 node(s) had untolerated taint {spark: true}", False), ("2 Insufficient cpu", True)],
)
def test_a_foreign_taint_settles_a_group_with_no_template(reasons, is_possible):
    groups = status({"general": (1, 1, 1, 3), "spark": (0, 0, 0, 5)})
    found = verdict(explain(full(node("w")), groups, pod("db-1", "12"), declined("db-1", reasons)))
    assert (found.cause, found.certainty == "possible") == ("pod-too-large", is_possible)


def test_a_gke_pool_is_raised_once_to_its_highest_zone():
    zones = [GroupRef(name, labels={POOL_LABEL: "web"}, kube_context="gke_acme_europe-west1_prod") for name in "ab"]
    assert Gce().raise_maxima([(zones[0], 4), (zones[1], 3)]) == (
        "gcloud container node-pools update web --cluster prod --location europe-west1 --project acme "
        "--enable-autoscaling --max-nodes 4"
    )


@pytest.mark.parametrize(
    ("label", "context", "words"),
    [
        ("MC_shop_prod_eastus", "", "prod --resource-group shop"),
        ("MC_rg_shop_prod_eastus", "prod", "prod --resource-group rg_shop"),
        ("MC_rg_shop_prod_eastus", "", "CLUSTER --resource-group RESOURCE_GROUP"),
    ],
)
def test_aks_names_are_filled_in_only_where_they_are_certain(label, context, words):
    [member] = objects(node("w", labels={"kubernetes.azure.com/cluster": label}))
    assert words in Azure().raise_maximum(GroupRef("aks-user-1-vmss", node=member, kube_context=context), 3)


@pytest.mark.parametrize(("rest", "name"), [("cpx31:fsn1:pool1", "pool1"), ("web", "web"), (MIG, MIG)])
def test_a_nodes_flag_keeps_its_form_when_its_maximum_changes(rest, name):
    assert Flags({"nodes": (f"1:2:{rest}",)}).nodes_with_maximum(name, 5) == f"--nodes=1:5:{rest}"


def test_openshift_lists_machine_sets_since_it_has_no_machine_deployments():
    assert OpenShift().describe(GroupRef()) == "kubectl get machinesets.machine.openshift.io -A -o yaml"


def test_a_cluster_limit_on_openshift_is_named_and_set_in_the_cluster_autoscaler_object():
    groups = status({"MachineSet/openshift-machine-api/c-worker-a": (1, 1, 1, 3)})
    worker, *_, waiting = openshift_cluster()
    [fix] = verdict(explain(worker, groups, waiting, declined("web-1", "1 max cluster cpu limit reached"))).fixes
    assert fix.summary.startswith("Raise the autoscaler's --cores-total. An operator writes")
    assert fix.command.endswith(" edit clusterautoscaler/default")


def test_a_gke_pool_at_zero_is_shown_without_the_clusters_name():
    web = GroupRef(MIG.replace("big", "web"), labels={POOL_LABEL: "web"})
    assert Gce.display_name(GroupRef(MIG), [web]) == "big (europe-west1-b)"


def test_hetzners_errors_have_their_classes():
    assert classify_error("server location disabled (resource_unavailable)") is ErrorClass.CAPACITY
    assert classify_error("limit reached (resource_limit_exceeded)") is ErrorClass.QUOTA


@pytest.mark.parametrize("holds_lease", [True, False])
def test_an_autoscaler_with_a_kubeconfig_is_this_clusters_if_its_lease_is_here(holds_lease):
    running, lease = autoscaler("1.35.2", "--cloud-provider=clusterapi", "--kubeconfig=/etc/kubeconfig")
    cluster = frame(node("control-plane"), running, [lease] if holds_lease else []).cluster
    assert bool(find_installation(cluster).pods) == holds_lease

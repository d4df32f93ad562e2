"""Turns the objects of Cluster API and OpenShift into the neutral cloud model, and joins AWS's groups to them."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.cloud import CloudActivity, CloudGroup, CloudState, Declaration, Scalable
from decisions.cluster.declared import parse_taints
from decisions.cluster.machines import Machine, MachineGroup
from decisions.cluster.managers import manager_of
from decisions.cluster.state import ClusterState, kind_of
from decisions.cluster.wire import Resource
from decisions.providers.aws.convert import cloud_state
from decisions.providers.aws.replies import AwsReplies
from decisions.providers.clusterapi import CAPACITY, CLUSTER_NAME, CLUSTER_NAMESPACE, RESOURCE_ANNOTATIONS, SIZE

_OPENSHIFT = "machine.openshift.io/"
_RANCHER_POOL = "rke.cattle.io/rke-machine-pool-name"
# Cluster API copies a Machine's labels to its node only in these domains.
_NODE_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io", "node.cluster.x-k8s.io")


def cloud_of(replies: AwsReplies, cluster: ClusterState) -> CloudState:
    cloud = cloud_state(replies)
    if not cluster.machine_groups:
        return cloud
    by_key = {_key(item): item for item in cluster.machine_groups}
    machines = defaultdict(list)
    for machine in cluster.machines:
        machines[_top_owner(machine, by_key)].append(machine)
    annotations = [node.metadata.annotations for node in cluster.nodes.values()]
    here = {(own.get(CLUSTER_NAMESPACE), own.get(CLUSTER_NAME)) for own in annotations}
    groups, activities = {}, list(cloud.activities)
    for key, item in by_key.items():
        # A management cluster also holds the groups of other clusters.
        is_elsewhere = here and here.isdisjoint((space, item.spec.cluster_name) for space in (item.namespace, None))
        if _top_owner(item, by_key) != key or (is_elsewhere and not item.is_openshift):
            continue
        name = item.spec.template.metadata.labels.get(_RANCHER_POOL, key)
        groups[name] = _group(name, item, machines[key], cluster)
        activities += [_failed_launch(name, machine) for machine in machines[key] if machine.launch_error]
    return replace(cloud, groups={**groups, **cloud.groups}, activities=tuple(activities))


def _key(item: Resource) -> str:
    return f"{kind_of(item)}/{item.namespace}/{item.name}"


def _top_owner(item: Resource, by_key: Mapping[str, MachineGroup]) -> str:
    if deployment := item.labels.get("cluster.x-k8s.io/deployment-name"):
        return f"MachineDeployment/{item.namespace}/{deployment}"
    key = _key(item)
    # A Machine's owner may be a MachineSet, whose owner may be a MachineDeployment.
    for kinds in (("MachineSet", "MachinePool"), ("MachineDeployment",)):
        if owner := next((owner for owner in item.metadata.owner_references if owner.kind in kinds), None):
            key = f"{owner.kind}/{item.namespace}/{owner.name}"
            item = by_key.get(key, item)
    return key


def _group(name: str, item: MachineGroup, machines: list[Machine], cluster: ClusterState) -> CloudGroup:
    annotations, template = item.metadata.annotations, item.spec.template
    size = f"{_OPENSHIFT}cluster-api-autoscaler-node-group-" if item.is_openshift else SIZE
    low, high = (_count(annotations.get(f"{size}{end}-size", "")) for end in ("min", "max"))
    scalable = Scalable(
        node_names=frozenset(filter(None, (machine.status.node_ref.name for machine in machines))),
        topology_cluster=item.spec.cluster_name if "topology.cluster.x-k8s.io/owned" in item.labels else None,
        manager=manager_of(item.metadata),
    )
    for autoscaler in cluster.machine_autoscalers:
        if (autoscaler.namespace, autoscaler.spec.scale_target_ref.name) == (item.namespace, item.name):
            low, high = autoscaler.spec.min_replicas, autoscaler.spec.max_replicas
            scalable = replace(scalable, machine_autoscaler=autoscaler.name, manager=manager_of(autoscaler.metadata))
    labels = {
        key: value for key, value in template.metadata.labels.items() if key.partition("/")[0].endswith(_NODE_DOMAINS)
    }
    labels |= template.spec.metadata.labels
    pairs = (pair.strip().partition("=") for pair in annotations.get(f"{CAPACITY}labels", "").split(","))
    taints = parse_taints(annotations.get(f"{CAPACITY}taints", "").split(","))
    declared = Declaration(
        labels | {key: value for key, equals, value in pairs if equals},
        _resources(annotations),
        tuple(dict.fromkeys((*template.spec.taints, *taints))),
    )
    return CloudGroup(
        name,
        low,
        high,
        item.spec.replicas,
        zones=[template.spec.failure_domain] if template.spec.failure_domain else [],
        autoscaled=low is not None and high is not None,
        labels=labels,
        declared=declared,
        scalable=scalable,
    )


def _resources(annotations: Mapping[str, str]) -> dict[str, str]:
    mebibytes = annotations.get(f"{_OPENSHIFT}memoryMb")
    resources = {
        "cpu": annotations.get(f"{_OPENSHIFT}vCPU"),
        "memory": mebibytes and f"{mebibytes}Mi",
        names.GPU: annotations.get(f"{_OPENSHIFT}GPU"),
    }
    keys = RESOURCE_ANNOTATIONS | {annotations.get(f"{CAPACITY}gpu-type", names.GPU): "gpu-count"}
    for resource, key in keys.items():
        resources[resource] = annotations.get(f"{CAPACITY}{key}") or resources.get(resource)
    return {resource: amount for resource, amount in resources.items() if amount}


def _count(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _failed_launch(group: str, machine: Machine) -> CloudActivity:
    at = machine.metadata.creation_timestamp
    return CloudActivity(group, "launch", "failed", at, machine.name, error=machine.launch_error)

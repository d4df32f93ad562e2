"""Gives a node group or a NodePool another instance type. All its nodes are replaced."""

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NodePool, PoolRequirement
from decisions.cluster.quantity import Resources
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.simulator.daemonsets import runs_on
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.whatif.changes import NewType
from decisions.karpenter.catalogue import Catalogue
from decisions.providers import shape_of
from decisions.scheduler.node_info import allocatable_of, capacity_of

_ARCHITECTURE = "kubernetes.io/arch"
_VISIBLE_MEMORY = 0.96
"""The share of an instance's memory that its kernel reports."""


def template_of_type(template: NodeTemplate, new: NewType, cluster: ClusterState) -> NodeTemplate:
    """Sized by what was given, else by a node of that type, else by the type's name."""
    sample, shape = (
        next((one for one in cluster.nodes.values() if one.instance_type == new.name), None),
        shape_of(new.name),
    )
    resources: Resources = {}
    architecture = None
    if sample:
        resources, architecture = allocatable_of(sample), sample.labels.get(_ARCHITECTURE)
    elif shape:
        has, offers = capacity_of(template.node), allocatable_of(template.node)
        whole = {"cpu": shape.cpus * 1000, "memory": int(shape.gibibytes * 2**30 * _VISIBLE_MEMORY)}
        resources = {key: max(amount - has.get(key, 0) + offers.get(key, 0), 0) for key, amount in whole.items()}
        architecture = shape.architecture
    elif not {"cpu", "memory"} <= new.resources.keys():
        raise InputError(
            f"the size of {new.name} is unknown: give what it offers to pods, as in {new.name},cpu=8,memory=30Gi"
        )
    labels = {names.INSTANCE_TYPE: new.name, names.BETA_INSTANCE_TYPE: new.name}
    no_gpu = {names.GPU: 0} if names.GPU in template.node.status.allocatable else {}
    template = template.with_labels(labels | ({_ARCHITECTURE: architecture} if architecture else {}))
    template = template.with_resources(no_gpu | resources | new.resources)
    return replace(template, pods=tuple(one for one in template.pods if one.is_mirror or runs_on(one, template.node)))


def pool_of_type(pool: NodePool, new: NewType, catalogue: Catalogue) -> NodePool:
    """The type takes the place of every requirement that describes instance types."""
    known = next((one for one in catalogue.types if one.name == new.name), None)
    if known is None or new.resources:
        raise InputError(f"{pool.name} takes the name alone of a type in its catalogue, and {new.name} is not that")
    template = pool.spec.template
    kept = [one for one in template.spec.requirements if one.key not in known.labels]
    spec = replace(template.spec, requirements=(*kept, PoolRequirement(names.INSTANCE_TYPE, "In", (new.name,))))
    return replace(pool, spec=replace(pool.spec, template=replace(template, spec=spec)))

"""Changes to NodePools, node classes and the zones that they reach, made to a KarpenterContext."""

from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NodeClass, NodeClassStatus, NodePool, NodePoolStatus
from decisions.cluster.manifests import Remark, Weight
from decisions.cluster.quantity import Quantity, Resources, format_amount, parse_resources
from decisions.diagnosis.changes.pool_patches import with_spec
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.instance_types import pool_of_type
from decisions.diagnosis.words import listed

_DRIFT = "Karpenter would replace the nodes of {} as drifted. That is left out: they stay as they are."


def change_pools(context: KarpenterContext, changes: Changes, remarks: list[Remark]) -> KarpenterContext:
    pools, classes = dict(context.pools), dict(context.classes)
    for item in changes.manifests.objects:
        if isinstance(item, NodeClass):
            classes[item.kind, item.name] = _applied_class(item, context, remarks)
    context = replace(context, classes=classes)
    for item in changes.manifests.objects:
        if isinstance(item, NodePool):
            pools[item.name] = _applied_pool(item, context, remarks)
    for name, limits in changes.limits.items():
        if name not in pools:
            raise InputError(f"there is no NodePool {name}. There are {listed(sorted(pools), 8) or 'none'}")
        pools[name] = with_spec(pools[name], limits=pools[name].spec.limits | _quantities(limits))
    for name in changes.instance_types.keys() & pools.keys():
        pools[name] = pool_of_type(pools[name], changes.instance_types[name], context.catalogue_of(pools[name]))
    catalogues = context.catalogues.without_zones(changes.lost_zones) if changes.lost_zones else context.catalogues
    return replace(context, pools=pools, catalogues=catalogues)


def _quantities(limits: Resources) -> dict[str, Quantity]:
    """As a person would write them, since verdicts quote them."""
    return {
        name: str(amount // 1000) if name == "cpu" and not amount % 1000 else format_amount(name, amount)
        for name, amount in limits.items()
    }


def _applied_class(node_class: NodeClass, context: KarpenterContext, remarks: list[Remark]) -> NodeClass:
    title = f"{node_class.kind} {node_class.name}"
    remarks.append(Remark(Weight.ASSUMED, f"The subnets, images and role that {title} selects are not looked up."))
    if old := context.classes.get((node_class.kind, node_class.name)):
        if old.spec != node_class.spec:
            remarks.append(Remark(Weight.ASSUMED, _DRIFT.format(title)))
        return replace(node_class, status=old.status)
    subnets = tuple(dict.fromkeys(subnet for one in context.classes.values() for subnet in one.status.subnets))
    remarks.append(Remark(Weight.ASSUMED, f"{title} is new, and is taken to reach the zones of the other classes."))
    return replace(node_class, status=NodeClassStatus(subnets=subnets))


def _applied_pool(pool: NodePool, context: KarpenterContext, remarks: list[Remark]) -> NodePool:
    old, reference = context.pools.get(pool.name), pool.spec.template.spec.node_class_ref
    if not reference.name:
        raise InputError(f"NodePool {pool.name} needs spec.template.spec.nodeClassRef: give the whole manifest")
    try:
        parse_resources(pool.spec.limits)
    except ValueError as error:
        raise InputError(f"the limits of NodePool {pool.name} are malformed: {error}") from error
    if old and old.spec.template != pool.spec.template:
        remarks.append(Remark(Weight.ASSUMED, _DRIFT.format(f"NodePool {pool.name}")))
    if old and old.spec.template.spec.node_class_ref == reference and (old.is_usable or not context.class_of(pool)):
        return replace(pool, status=old.status)
    if context.classes and context.class_of(pool) is None:
        known = listed([f"{kind} {name}" for kind, name in sorted(context.classes)])
        raise InputError(f"NodePool {pool.name} names {reference.kind} {reference.name}, and there is only {known}")
    # A NodePool is ready when its class is.
    node_class = context.class_of(pool)
    return replace(pool, status=NodePoolStatus(node_class.status.conditions if node_class else ()))

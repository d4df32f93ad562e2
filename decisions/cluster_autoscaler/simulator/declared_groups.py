"""Finds the groups that declarations are about, and describes each as a cloud would."""

from collections.abc import Collection, Iterable

from decisions.cluster import names
from decisions.cluster.cloud import CloudGroup, Declaration
from decisions.cluster.declared import DeclaredGroup, parse_taints
from decisions.cluster.nodes import Node
from decisions.providers import label_value_in, short_name
from decisions.providers.base import Provider


def resolve_declared(
    declared: Iterable[DeclaredGroup], known: Collection[str], nodes: Collection[Node], provider: Provider
) -> dict[str, CloudGroup]:
    """By the group's full name. One that matches no known group keeps its own name, and the later of two wins."""
    found = {}
    for entry in declared:
        matches = [name for name in known if entry.name in (name, short_name(name), label_value_in(name))]
        matches = matches or [name for name in known if provider.is_of_pool(name, entry.name)]
        for name in matches or [entry.name]:
            found[name] = _group(name, entry, nodes, provider.zone_in_name(name))
    return found


def _group(name: str, entry: DeclaredGroup, nodes: Collection[Node], named_zone: str | None) -> CloudGroup:
    zones = [named_zone] if named_zone else list(entry.zones)
    # With no zone at all, the template would fail every pod that spreads over zones.
    zones = zones or sorted(filter(None, {node.zone for node in nodes}))
    # AKS lists a pool's zones by number, and its nodes have the location before the number.
    region = next((node.labels[names.REGION] for node in nodes if names.REGION in node.labels), None)
    zones = [f"{region}-{zone}" if region and zone in ("1", "2", "3") else zone for zone in zones]
    twin = next((node for node in nodes if entry.instance_type and node.instance_type == entry.instance_type), None)
    capacity = {
        key: amount for key, amount in (twin.status.capacity if twin else {}).items() if key in ("cpu", "memory")
    }
    labels = {names.INSTANCE_TYPE: entry.instance_type} if entry.instance_type else {}
    if twin:
        labels |= {key: twin.labels[key] for key in ("kubernetes.io/arch",) if key in twin.labels}
    if zones:
        labels[names.ZONE] = zones[0]
    if region:
        labels[names.REGION] = region
    return CloudGroup(
        name,
        entry.min,
        entry.max,
        entry.size,
        zones=zones,
        autoscaled=entry.autoscaled,
        instance_type=entry.instance_type or None,
        instance_types=[entry.instance_type] if entry.instance_type else [],
        capacity=capacity | entry.capacity,
        disk_bytes=entry.disk_gib and entry.disk_gib << 30,
        labels=labels | entry.labels | entry.undeclared_labels,
        taints=parse_taints(entry.undeclared_taints),
        declared=Declaration(labels | entry.labels, taints=parse_taints(entry.taints)),
    )

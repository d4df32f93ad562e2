"""Nodes, capacity and pods by zone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Shape
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster.quantity import Resources
from decisions.cluster.selectors import NodeSelector
from decisions.diagnosis.analysis import WorkloadZones, Zone
from decisions.diagnosis.context import Scene
from decisions.scheduler.filters.claims import claims_of, volume_of
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.node_info import allocatable_of


class Spread(NamedTuple):
    report: WorkloadZones
    shapes: list[Shape]
    """More than one during a rollout, or when its pods have claims of their own."""


class Zones:
    """Empty unless all the nodes and pods were read, since a part would look like an imbalance."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        nodes = scene.cluster.nodes.values() if scene.sees_all_pods else ()
        self._zone_of = {node.name: zone for node in nodes if (zone := node.zone)}
        self._matching: dict[NodeSelector | None, frozenset[str]] = {}
        self._kinds_by_keys: dict[frozenset[str], Iterable[Node]] = {}

    def report(self) -> tuple[Zone, ...]:
        """With the zones that have no node, if a group reaches them or a pod waits for them."""
        if not self._zone_of:
            return ()
        scene, pending = self._scene, Counter[str]()
        for shape, count in Counter(pod.shape for pod in scene.cluster.unbound_pods).items():
            if len(zones := self.open_to(shape)) == 1:
                pending[min(zones)] += count
        totals = {zone: [0] * 5 for zone in sorted({*self._all_zones, *pending})}
        sizes: dict[object, Resources] = {}
        for name, zone in self._zone_of.items():
            node, total = scene.cluster.nodes[name], totals[zone]
            kind = tuple((node.status.allocatable or node.status.capacity).items())
            size = sizes.get(kind) or sizes.setdefault(kind, allocatable_of(node))
            cpu, memory = size.get("cpu", 0), size.get("memory", 0)
            # A node that is still starting may be absent from the snapshot.
            host = scene.world.snapshot.hosts.get(name)
            used = (cpu - host.cpu, memory - host.memory) if host else (0, 0)
            totals[zone] = [old + more for old, more in zip(total, (1, cpu, memory, *used), strict=True)]
        return tuple(
            Zone(
                name=zone,
                nodes=nodes,
                cpu=cpu,
                memory=memory,
                requested_cpu=requested_cpu,
                requested_memory=requested_memory,
                pending_pods=pending[zone],
            )
            for zone, (nodes, cpu, memory, requested_cpu, requested_memory) in totals.items()
        )

    @cached_property
    def spreads(self) -> list[Spread]:
        """Of each workload with several running pods. Skew counts the zones that have a node for it."""
        scene, zone_of = self._scene, self._zone_of
        zone_at = {host: zone_of.get(name) for name, host in scene.world.snapshot.hosts.items()}
        found: dict[tuple[str, str, str], tuple[dict[str, int], list[Shape]]] = {}
        for demand, hosts in scene.world.snapshot.tallies.hosts_of.items() if zone_of else ():
            shape = demand.shape
            if not hosts or shape.owner is None or shape.is_daemon or shape.is_mirror or shape.terminating:
                continue
            counts, shapes = found.setdefault((shape.namespace, *scene.cluster.workload_of(shape)), ({}, []))
            shapes.append(shape)
            for host, count in hosts.items():
                if zone := zone_at[host]:
                    counts[zone] = counts.get(zone, 0) + count
        return [self._spread(key, *found[key]) for key in sorted(found) if sum(found[key][0].values()) > 1]

    def open_to(self, shape: Shape) -> frozenset[str]:
        """The zones that its selector and its volumes allow."""
        own = selector_of(shape.spec)
        zones = self._with_nodes_for(own) if own else None
        for selector in filter(None, (own, *self._volume_selectors(shape))):
            if named := _zones_named(selector):
                zones = zones & named if zones and zones & named else named
        return self._all_zones if zones is None else zones

    def _spread(self, key: tuple[str, str, str], counts: dict[str, int], shapes: list[Shape]) -> Spread:
        pods = dict.fromkeys(self._with_nodes_for(selector_of(shapes[0].spec)), 0) | counts
        report = WorkloadZones(
            namespace=key[0],
            kind=key[1],
            name=key[2],
            pods=dict(sorted(pods.items())),
            skew=max(pods.values()) - min(pods.values()),
            max_skew=min((constraint.max_skew for constraint in zone_spreads(shapes[0])), default=None),
        )
        return Spread(report, shapes)

    def _with_nodes_for(self, selector: NodeSelector | None) -> frozenset[str]:
        if selector not in self._matching:
            self._matching[selector] = frozenset(
                self._zone_of[node.name]
                for node in self._kinds(frozenset(selected_keys(selector)))
                if selector is None or selector.matches(node.name, node.labels)
            )
        return self._matching[selector]

    def _kinds(self, keys: frozenset[str]) -> Iterable[Node]:
        """One node for each set of values of these labels in each zone."""
        if keys not in self._kinds_by_keys:
            nodes = self._scene.cluster.nodes
            self._kinds_by_keys[keys] = {
                (zone, *map(nodes[name].labels.get, keys)): nodes[name] for name, zone in self._zone_of.items()
            }.values()
        return self._kinds_by_keys[keys]

    @cached_property
    def _all_zones(self) -> frozenset[str]:
        groups = (group for group in self._scene.world.groups.values() if group.managed is not False)
        return frozenset(self._zone_of.values()).union(*(group.zones for group in groups))

    def _volume_selectors(self, shape: Shape) -> Iterator[NodeSelector | None]:
        for claim in claims_of(shape, self._scene.cluster):
            if volume := volume_of(claim, self._scene.cluster):
                yield volume.spec.node_affinity.required


def zone_spreads(shape: Shape) -> list[SpreadConstraint]:
    return [constraint for constraint in shape.spec.topology_spread_constraints if constraint.topology_key in ZONE_KEYS]


def selected_keys(selector: NodeSelector | None) -> set[str]:
    terms = selector.node_selector_terms if selector else ()
    return {requirement.key for term in terms for requirement in term.match_expressions}


def _zones_named(selector: NodeSelector) -> frozenset[str]:
    """Empty unless every term names its zones."""
    named = [
        next((item.values for item in term.match_expressions if item.key in ZONE_KEYS and item.operator == "In"), ())
        for term in selector.node_selector_terms
    ]
    return frozenset(zone for zones in named for zone in zones) if all(named) else frozenset()

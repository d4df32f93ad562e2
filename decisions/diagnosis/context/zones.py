"""Nodes, capacity and pods by zone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.nodes import Node
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster.quantity import Resources
from decisions.cluster.selectors import NodeSelector
from decisions.diagnosis.analysis import WorkloadZones, Zone
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.scheduler.filters.claims import claims_of, volume_of
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.node_info import allocatable_of


class WorkloadPlacement(NamedTuple):
    report: WorkloadZones
    pod_templates: list[PodTemplate]
    """More than one during a rollout, or when its pods have claims of their own."""


class Zones:
    """Counts by zone. Empty unless all the nodes and pods were read, since a part would look like an imbalance."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context = context
        nodes = context.cluster.nodes.values() if context.sees_all_pods else ()
        self._zone_of = {node.name: zone for node in nodes if (zone := node.zone)}
        self._matching: dict[NodeSelector | None, frozenset[str]] = {}
        self._chosen: dict[PodTemplate, str | None] = {}
        self._samples_by_keys: dict[frozenset[str], Iterable[Node]] = {}

    def report(self) -> tuple[Zone, ...]:
        """Every zone, also one with no node if a group reaches them or a pod waits for them."""
        if not self._zone_of:
            return ()
        context, pending = self._context, Counter[str]()
        for pod_template, count in Counter(pod.pod_template for pod in context.cluster.unbound_pods).items():
            if len(zones := self.open_to(pod_template)) == 1:
                pending[min(zones)] += count
        totals = {zone: [0] * 5 for zone in sorted({*self._all_zones, *pending})}
        sizes: dict[object, Resources] = {}
        for name, zone in self._zone_of.items():
            node, total = context.cluster.nodes[name], totals[zone]
            kind = tuple((node.status.allocatable or node.status.capacity).items())
            size = sizes.get(kind) or sizes.setdefault(kind, allocatable_of(node))
            cpu, memory = size.get("cpu", 0), size.get("memory", 0)
            # A node that is still starting may be absent from the snapshot.
            node_info = context.simulation.snapshot.node_infos.get(name)
            used = (cpu - node_info.cpu, memory - node_info.memory) if node_info else (0, 0)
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
    def spreads(self) -> list[WorkloadPlacement]:
        """The zones of each workload with several running pods. Skew counts the zones that have a node for it."""
        context, zone_of = self._context, self._zone_of
        zone_at = {node_info: zone_of.get(name) for name, node_info in context.simulation.snapshot.node_infos.items()}
        found: dict[tuple[str, str, str], tuple[dict[str, int], list[PodTemplate]]] = {}
        for pod_info, node_infos in context.simulation.snapshot.topology.nodes_of.items() if zone_of else ():
            pod_template = pod_info.pod_template
            if not (node_infos and pod_info.is_movable and pod_template.owner):
                continue
            counts, pod_templates = found.setdefault(
                (pod_template.namespace, *context.cluster.workload_of(pod_template)), ({}, [])
            )
            pod_templates.append(pod_template)
            for node_info, count in node_infos.items():
                if zone := zone_at[node_info]:
                    counts[zone] = counts.get(zone, 0) + count
        return [self._spread(key, *found[key]) for key in sorted(found) if sum(found[key][0].values()) > 1]

    def open_to(self, pod_template: PodTemplate) -> frozenset[str]:
        """The zones that the pod's selector and volumes allow."""
        own = selector_of(pod_template.spec)
        zones = self._with_nodes_for(own) if own else None
        of_volumes = self._volume_selectors(pod_template) if pod_template.spec.volumes else ()
        for selector in filter(None, (own, *of_volumes)):
            if named := _zones_named(selector):
                zones = zones & named if zones and zones & named else named
        return self._all_zones if zones is None else zones

    def chosen_by(self, pod_template: PodTemplate) -> str | None:
        """The one zone that is open to a pod with a selector. A DaemonSet's pod chooses none."""
        spec = pod_template.spec
        if not (spec.node_selector or spec.affinity.node_affinity.required) or pod_template.is_daemon:
            return None
        if pod_template not in self._chosen:
            zones = self.open_to(pod_template)
            self._chosen[pod_template] = min(zones) if len(zones) == 1 else None
        return self._chosen[pod_template]

    def _spread(
        self, key: tuple[str, str, str], counts: dict[str, int], pod_templates: list[PodTemplate]
    ) -> WorkloadPlacement:
        pods = dict.fromkeys(self._with_nodes_for(selector_of(pod_templates[0].spec)), 0) | counts
        rules = zone_spreads(pod_templates[0])
        report = WorkloadZones(
            namespace=key[0],
            kind=key[1],
            name=key[2],
            pods=dict(sorted(pods.items())),
            skew=max(pods.values()) - min(pods.values()),
            max_skew=min([rule.max_skew for rule in rules]) if rules else None,
        )
        return WorkloadPlacement(report, pod_templates)

    def _with_nodes_for(self, selector: NodeSelector | None) -> frozenset[str]:
        zones = self._matching.get(selector)
        if zones is None:
            zones = self._matching[selector] = frozenset(
                self._zone_of[node.name]
                for node in self._sample_nodes(frozenset(node_selector_keys(selector)))
                if selector is None or selector.matches(node.name, node.labels)
            )
        return zones

    def _sample_nodes(self, keys: frozenset[str]) -> Iterable[Node]:
        """One node for each set of values of these labels in each zone."""
        if keys not in self._samples_by_keys:
            nodes = self._context.cluster.nodes
            self._samples_by_keys[keys] = {
                (zone, *map(nodes[name].labels.get, keys)): nodes[name] for name, zone in self._zone_of.items()
            }.values()
        return self._samples_by_keys[keys]

    @cached_property
    def _all_zones(self) -> frozenset[str]:
        groups = (group for group in self._context.simulation.groups.values() if group.managed is not False)
        return frozenset(self._zone_of.values()).union(*(group.zones for group in groups))

    def _volume_selectors(self, pod_template: PodTemplate) -> Iterator[NodeSelector | None]:
        for claim in claims_of(pod_template, self._context.cluster):
            if volume := volume_of(claim, self._context.cluster):
                yield volume.spec.node_affinity.required


def zone_spreads(pod_template: PodTemplate) -> list[SpreadConstraint]:
    return [
        constraint
        for constraint in pod_template.spec.topology_spread_constraints
        if constraint.topology_key in ZONE_KEYS
    ]


def node_selector_keys(selector: NodeSelector | None) -> set[str]:
    terms = selector.node_selector_terms if selector else ()
    return {requirement.key for term in terms for requirement in term.match_expressions}


@lru_cache(maxsize=1024)
def _zones_named(selector: NodeSelector) -> frozenset[str]:
    """The zones that the selector names. Empty unless every term names its zones."""
    named = [
        next((item.values for item in term.match_expressions if item.key in ZONE_KEYS and item.operator == "In"), ())
        for term in selector.node_selector_terms
    ]
    return frozenset(zone for zones in named for zone in zones) if all(named) else frozenset()

"""Chooses each group's template as the autoscaler does, and predicts its real nodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.nodes import Node, NodeStatus
from decisions.cluster.pods import PodAnnotations, PodTemplate
from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.daemonsets import Daemons
from decisions.cluster_autoscaler.simulator.from_node import NodeCopier
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Change
from decisions.providers.from_zero import template_of

_MOST_VARIANTS = 12
_DISK = "ephemeral-storage"

KUBE_PROXY = PodTemplate(
    "kube-system",
    {"component": "kube-proxy", "tier": "node"},
    PodSpec((Container("kube-proxy (assumed)", resources=ResourceNeeds({"cpu": "100m"})),)),
    annotations=PodAnnotations(mirror=""),
)
"""The autoscaler puts this on every template from zero, on top of any kube-proxy DaemonSet."""


class LastNode(Struct, frozen=True):
    """A group's last sample node, which the autoscaler keeps in memory until it restarts."""

    template: NodeTemplate
    leader_since: datetime | None = None


class GroupTemplates(NamedTuple):
    template: NodeTemplate | None
    """What the autoscaler simulates."""
    variants: tuple[NodeTemplate, ...] = ()
    """Other nodes that it may have copied instead, one of each kind."""
    real: NodeTemplate | None = None
    """What a new node would really be, when that may differ from `template`."""
    real_size_known: bool = True


class TemplateSource:
    def __init__(
        self,
        cluster: ClusterState,
        autoscaler: ObservedAutoscaler,
        now: datetime | None,
        last_nodes: Mapping[str, LastNode],
    ) -> None:
        """`now` is None when the ages of nodes are not known."""
        self._cluster, self._now = cluster, now
        self._behaviour, self._provider = autoscaler.behaviour, autoscaler.provider
        self._daemons = Daemons(cluster, autoscaler.behaviour)
        self.copier = NodeCopier(autoscaler.flags, autoscaler.behaviour, self._daemons)
        lease = autoscaler.installation.lease
        self._leader_since = lease.spec.acquire_time if lease else None
        self._earlier = last_nodes
        self.last_nodes: dict[str, LastNode] = {}

    def for_group(
        self,
        name: str,
        nodes: Sequence[Node],
        ready: Sequence[Node],
        cloud: CloudGroup | None,
        declared: CloudGroup | None = None,
    ) -> GroupTemplates:
        if samples := self.copier.samples(ready, self._now):
            first, *others = (self._from_sample(node, cloud) for node in self._kinds_of(samples))
            self.last_nodes[name] = LastNode(first, self._leader_since)
            return GroupTemplates(first, tuple(others))
        last = self._earlier.get(name)
        if last:
            self.last_nodes[name] = last
            if last.leader_since == self._leader_since:
                return GroupTemplates(replace(last.template, origin="cached"))
        fallbacks = ready or (nodes if Change.UNREADY_SAMPLES in self._behaviour or cloud is None else ())
        seen = last.template if last else None
        if fallbacks:
            seen = self._uncordoned(fallbacks[0])
        node = self._provider.node_from_zero(cloud, self._behaviour.provider) if cloud else None
        if node is None and declared and not fallbacks:
            cloud, node = declared, template_of(declared)
        if cloud and node:
            node = self.copier.sanitised(node)
            template = NodeTemplate(node, (KUBE_PROXY, *self._daemons.wanted_on(node)), "cloud")
            return GroupTemplates(template, real=seen) if seen else self._predicted(template, cloud)
        # The provider has a template that we cannot see; a young node of the group comes nearest to it.
        return GroupTemplates(seen) if fallbacks else GroupTemplates(None, real=seen)

    def _uncordoned(self, node: Node) -> NodeTemplate:
        template = self.copier.copy(replace(node, spec=replace(node.spec, unschedulable=False)))
        # A node this young may not have its DaemonSet pods yet.
        return replace(template, pods=(*template.pods, *self._daemons.wanted_on(template.node, template.pods)))

    def _kinds_of(self, samples: list[Node]) -> list[Node]:
        """One node of each kind, the commonest kind first."""
        shared = Counter(pair for node in samples for pair in node.labels.items())
        keys = Counter(key for node in samples for key in node.labels)
        # A label that every node has with a value of its own, such as an instance id, makes no kind.
        own = {key for key, count in keys.items() if count == len(samples) > 3} - {
            key for (key, _), count in shared.items() if count > 1
        }
        own.add("kubernetes.io/hostname")
        kinds: dict[object, list[Node]] = {}
        for node in sorted(samples, key=lambda node: node.name):
            labels = frozenset(pair for pair in node.labels.items() if pair[0] not in own)
            kind = (
                labels,
                self.copier.kept_taints(node),
                tuple(node.status.allocatable),
                node.status.capacity.get("cpu"),
            )
            kinds.setdefault(kind, []).append(node)
        return [nodes[0] for nodes in sorted(kinds.values(), key=len, reverse=True)[:_MOST_VARIANTS]]

    def _from_sample(self, node: Node, cloud: CloudGroup | None) -> NodeTemplate:
        template = self.copier.copy(node)
        if cloud and Change.LIVE_TEMPLATE_GAINS_RESOURCES in self._behaviour:
            lacking = {
                name: amount for name, amount in cloud.declared.amounts.items() if name not in node.status.capacity
            }
            return template.with_resources(lacking) if lacking else template
        return template

    @cached_property
    def _zone_keys(self) -> list[str]:
        """Those in use here. A CSI driver puts its own on every node, and on its volumes."""
        reaches = filter(None, (volume.spec.node_affinity.required for volume in self._cluster.volumes.values()))
        keys = {
            entry.key for reach in reaches for term in reach.node_selector_terms for entry in term.match_expressions
        }
        return [
            key for key in ZONE_KEYS if key in keys or any(key in node.labels for node in self._cluster.nodes.values())
        ]

    def _predicted(self, template: NodeTemplate, cloud: CloudGroup) -> GroupTemplates:
        """Real nodes have the kubelet's labels and taints, and the size of any live node of the same type."""
        labels, taints = cloud.labels, cloud.taints
        if cloud.zones:
            labels = dict.fromkeys(self._zone_keys, cloud.zones[0]) | self._provider.real_labels(cloud) | labels
        real = template.with_labels(labels)
        real = real.with_taints(dict.fromkeys((*(taint for taint in real.node.spec.taints if taint.repels), *taints)))
        node, type_name = self.copier.sanitised(real.node), cloud.instance_type
        twin = next(
            (live for live in self._cluster.nodes.values() if type_name and live.instance_type == type_name), None
        )
        if twin and twin.status.allocatable:
            sized = {
                name: twin.status.allocatable[name] for name in ("cpu", "memory") if name in twin.status.allocatable
            }
            node = replace(node, status=NodeStatus(node.status.capacity, node.status.allocatable | sized))
        if cloud.disk_bytes and not cloud.has_all_tags and _DISK not in node.status.allocatable:
            disk = {_DISK: str(cloud.usable_disk_bytes)}
            node = replace(node, status=NodeStatus(node.status.capacity, node.status.allocatable | disk))
        real = NodeTemplate(node, tuple(self._daemons.wanted_on(node)), "cloud")
        return GroupTemplates(template, real=real, real_size_known=twin is not None)

"""Builds the WordingContext: the names and commands that sentences about one frame need."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.managers import manager_of
from decisions.cluster.names import UNREACHABLE_TAINT
from decisions.cluster.replicas import Replicas
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.wording_context import AutoscalerCommands, WordingContext
from decisions.providers import short_name
from decisions.providers.base import GroupRef
from decisions.providers.names import display_names


class GroupRefs(Struct, frozen=True):
    cluster: ClusterState
    autoscaler: ObservedAutoscaler
    groups: Mapping[str, NodeGroup]
    kube_context: str

    def named(self, name: str) -> GroupRef:
        group = self.groups.get(name)
        any_node = next(iter(self.cluster.nodes.values()), None)
        if group is None:
            return GroupRef(name, node=any_node, kube_context=self.kube_context)
        return replace(
            group_ref(group),
            is_cloud_name=group.cloud is not None or name in self.autoscaler.named_groups,
            node=group.nodes[0] if group.nodes else any_node,
            scalable=group.cloud.scalable if group.cloud else None,
            declared=group.cloud.declared if group.cloud else None,
            kube_context=self.kube_context,
            discovery_tags=tuple(key for rule in self.autoscaler.flags.discovery_tags for key in rule),
        )

    def display_names(self) -> dict[str, str]:
        """Also by the shorter spelling that some messages use."""
        shown = display_names([self.named(name) for name in self.groups])
        return {short_name(name): text for name, text in shown.items()} | shown


def build_wording(
    partial: PartialCluster, groups: GroupRefs, currency: str, lost_zones: tuple[str, ...]
) -> WordingContext:
    frame, autoscaler = partial.frame, partial.autoscaler
    installation, provider = autoscaler.installation, autoscaler.provider
    commands = replace(
        commands_for(installation, frame.cluster, provider.autoscaler_deployment, provider.autoscaler_namespace),
        status_name=autoscaler.flags.text("status-config-map-name"),
        hidden_log=provider.hidden_log() if installation.hidden else None,
        resource=provider.autoscaler_resource,
    )
    return WordingContext(
        provider,
        autoscaler.flags,
        commands,
        groups.named,
        frame.dated,
        frame.is_partial,
        groups.kube_context,
        display_names=groups.display_names(),
        version=autoscaler.version,
        currency=currency,
        now=frame.at,
        lost_zones=frozenset((*lost_zones, *_unreachable_zones(frame.cluster))),
    )


def commands_for(
    replicas: Replicas, cluster: ClusterState, usual_name: str, usual_namespace: str = "kube-system"
) -> AutoscalerCommands:
    kind, name, namespace = "Deployment", usual_name, replicas.namespace or usual_namespace
    if pod := next(iter(replicas.pods), None):
        kind, name = cluster.workload_of(pod.pod_template, pod.name)
    elif replicas.controller:
        kind, name = replicas.controller.kind, replicas.controller.name
    controller = cluster.controllers.get((kind, namespace, name))
    manager = manager_of(controller.metadata) if controller else None
    return AutoscalerCommands(namespace, f"{kind.lower()}/{name}", pod.name if pod else None, "", None, manager)


def group_ref(group: NodeGroup) -> GroupRef:
    return GroupRef(
        group.name,
        labels=group.template.labels if group.template else {},
        tags=group.cloud.tags if group.cloud else {},
        zones=group.zones,
        min=group.min,
        max=group.max,
        target=group.target,
    )


def _unreachable_zones(cluster: ClusterState) -> list[str]:
    """Zones in which no node answers. One node alone says nothing about its zone."""
    silent: dict[str, list[bool]] = {}
    for node in cluster.nodes.values():
        if zone := node.zone:
            silent.setdefault(zone, []).append(any(taint.key == UNREACHABLE_TAINT for taint in node.spec.taints))
    return [zone for zone, nodes in silent.items() if len(nodes) > 1 and all(nodes)]

"""The scheduler's snapshot as one version of the autoscaler uses it."""

from collections.abc import Iterable
from typing import NewType, cast

import msgspec

from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Behaviour
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.fit import fit_of
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

_MOST_SITUATIONS = 10_000

Situation = NewType("Situation", object)
"""Stands for one kind of pod and all that its filters read of the cluster, when it is tried on a new node."""
Situations = dict[PodTemplate, Situation | None]
"""None where that is too much to compare. They hold until the snapshot is changed."""


class TemplateResults:
    __slots__ = ("failures",)

    def __init__(self) -> None:
        self.failures: dict[Situation | None, list[Failure]] = {}


class AutoscalerSnapshot(Snapshot):
    def __init__(self, cluster: ClusterState, behaviour: Behaviour, cache: RerunCache | None = None) -> None:
        super().__init__(cluster, behaviour.scheduler)
        self.behaviour = behaviour
        self.cache = cache or RerunCache()
        self.cache.next_frame(cluster, behaviour)

    def _new_pod_info(self, pod_template: PodTemplate) -> PodInfo:
        if pod_template.spec.resource_claims:
            return super()._new_pod_info(pod_template)
        pod_info: PodInfo | None = self.cache.pod_infos[pod_template]
        if pod_info is None:
            pod_info = self.cache.pod_infos[pod_template] = super()._new_pod_info(pod_template)
        return pod_info

    def situations(self, pod_templates: Iterable[PodTemplate]) -> Situations:
        pod_infos = {pod_template: self.pod_info(pod_template) for pod_template in pod_templates}
        known, found = self.cache.situations, Situations()
        for pod_template in pod_infos:
            surroundings = fit_of(pod_template, self).surroundings()
            key = pod_template, surroundings
            if surroundings is not None and known[key] is None:
                known[key] = object()
            found[pod_template] = known.get(key)
        return found

    def results_on(self, template: NodeTemplate) -> TemplateResults:
        """Shared by all templates that the filters cannot tell apart."""
        node = template.node
        # New nodes that share a hostname may meet pods that the situations leave out.
        if HOSTNAME not in template.own_keys or any(pod.spec.resource_claims for pod in template.pods):
            return TemplateResults()
        room = node.status.allocatable or node.status.capacity
        devices = self.cluster.devices.on_node(node.name)
        key = msgspec.msgpack.encode(
            (node.labels, node.spec.taints, node.spec.unschedulable, room, devices, template.pods, template.own_keys)
        )
        results: TemplateResults | None = self.cache.templates[key]
        if results is None:
            results = self.cache.templates[key] = TemplateResults()
        return results

    def failures_on(self, template: NodeTemplate, situations: Situations) -> dict[PodTemplate, list[Failure]]:
        """Each pod against one new node of the template, in the whole cluster. Do not change the lists."""
        known = self.results_on(template).failures
        found = dict(zip(situations, map(known.get, situations.values()), strict=True))
        if None in found.values():
            if len(known) > _MOST_SITUATIONS:
                known.clear()
            with self.fork():
                node_info = self.add_copy(self.new_node_info(template.node, template.pods), template.own_keys)
                for pod_template, situation in situations.items():
                    if found[pod_template] is None:
                        found[pod_template] = failures = fit_of(pod_template, self).failures(node_info)
                        if situation is not None:
                            known[situation] = failures
        return cast("dict[PodTemplate, list[Failure]]", found)

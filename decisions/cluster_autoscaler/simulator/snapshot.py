"""The scheduler's snapshot as one version of the autoscaler uses it."""

from collections.abc import Iterable

import msgspec

from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache, Situation
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Behaviour
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.fit import fit_of
from decisions.scheduler.kept_snapshot import KeptSnapshot
from decisions.scheduler.pod_info import PodInfo

Situations = dict[PodTemplate, Situation | None]
"""None where the filters read too much to compare. They hold until the snapshot is changed."""

# A failure may quote the hostname, and must not depend on how many nodes were tried before.
_TRIED_NODE = "new-node"
_encode = msgspec.msgpack.Encoder().encode


class AutoscalerSnapshot(KeptSnapshot):
    def __init__(self, cluster: ClusterState, behaviour: Behaviour, cache: RerunCache | None = None) -> None:
        super().__init__(cluster, behaviour.scheduler)
        self.behaviour = behaviour
        self.cache = cache or RerunCache()
        self._tokens: dict[int, tuple[NodeTemplate, object | None]] = {}
        """By the id of each template of this frame. It holds them, so that no other takes the id."""

    @classmethod
    def for_frame(cls, cluster: ClusterState, behaviour: Behaviour, cache: RerunCache | None) -> "AutoscalerSnapshot":
        """The last frame's, where the cache has kept it. `load` it before use."""
        if cache is None:
            return cls(cluster, behaviour)
        cache.next_frame(cluster, behaviour)
        snapshot = cache.snapshot if isinstance(cache.snapshot, cls) else cls(cluster, behaviour, cache)
        snapshot.cluster, snapshot.behaviour, cache.snapshot = cluster, behaviour, snapshot
        snapshot._tokens = {}
        return snapshot

    def _new_pod_info(self, pod_template: PodTemplate) -> PodInfo:
        known = self.cache.pod_infos
        if pod_template.spec.resource_claims:
            return super()._new_pod_info(pod_template)
        return known.get(pod_template) or known.put(pod_template, super()._new_pod_info(pod_template))

    def situations(self, pod_templates: Iterable[PodTemplate]) -> Situations:
        found: Situations = dict.fromkeys(pod_templates)
        # All of them first, since a new anti-affinity term outdates the Fits that it repels.
        for pod_template in found:
            self.pod_info(pod_template)
        known = self.cache.situations
        for pod_template in found:
            fit = fit_of(pod_template, self)
            if (surroundings := fit.surroundings()) is not None:
                key = fit.pod_info.content, surroundings, self.cache.storage_changes if fit.has_claims else None
                found[pod_template] = known.get(key) or known.put(key, Situation())
        return found

    def token_of(self, template: NodeTemplate) -> object | None:
        """The same for all templates that the filters cannot tell apart. None when nothing may be remembered."""
        if id(template) not in self._tokens:
            self._tokens[id(template)] = template, self._token_by_content(template)
        return self._tokens[id(template)][1]

    def _token_by_content(self, template: NodeTemplate) -> object | None:
        node = template.node
        # New nodes that share a hostname may meet pods that a situation leaves out.
        if HOSTNAME not in template.own_keys or any(pod.spec.resource_claims for pod in template.pods):
            return None
        room = node.status.allocatable or node.status.capacity, self.cluster.devices.on_node(node.name)
        key = _encode((node.labels, node.spec.taints, node.spec.unschedulable, room, template.pods, template.own_keys))
        return self.cache.templates.get(key) or self.cache.templates.put(key, object())

    def failures_on(self, template: NodeTemplate, situations: Situations) -> dict[PodTemplate, list[Failure]]:
        """Each pod against one new node of the template, in the whole cluster. Do not change the lists."""
        token = self.token_of(template)
        found, unknown = {}, []
        for pod_template, situation in situations.items():
            if situation is not None and (failures := situation.failures.get(token)) is not None:
                found[pod_template] = failures
            else:
                found[pod_template] = []
                unknown.append((pod_template, situation))
        if unknown:
            with self.fork():
                node_info = self.new_node_info(template.node, template.pods).copy(_TRIED_NODE, template.own_keys)
                self.add(node_info)
                for pod_template, situation in unknown:
                    failures = found[pod_template] = fit_of(pod_template, self).failures(node_info)
                    if situation is not None and token is not None:
                        situation.failures[token] = failures
        return found

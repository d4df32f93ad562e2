"""Quick checks that a pod would get a node. Only a pod that fails them needs a forecast."""

from collections.abc import Hashable
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster.karpenter import NodePool
from decisions.cluster.pods import PodTemplate
from decisions.cluster.quantity import Resources, parse_resources
from decisions.cluster_autoscaler.simulator.scale_up import can_grow, failures_on
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.karpenter.simulator.nodes import PlannedClaim
from decisions.karpenter.simulator.pods import why_ignored
from decisions.karpenter.simulator.scheduler import Scheduler
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.filters.taint_toleration import untolerated
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo

# These depend on where other pods are, and not on what the node is.
_OF_OTHER_PODS = (
    *(Constraint.SPREAD_SKEW, Constraint.AFFINITY, Constraint.ANTI_AFFINITY, Constraint.EXISTING_ANTI_AFFINITY),
    Constraint.VOLUME_IN_USE,
)


class Room:
    def __init__(self, context: AnalysisContext, karpenter: KarpenterContext | None) -> None:
        self._context, self._karpenter, self._snapshot = context, karpenter, context.simulation.snapshot
        self._eligible: dict[Hashable, list[NodeInfo]] = {}

    def on_a_node(self, template: PodTemplate, apart_from: str = "") -> bool:
        """Whether a node that exists has room for one more such pod."""
        spec, selector = template.spec, selector_of(template.spec)
        if (key := (selector, spec.tolerations)) not in self._eligible:
            self._eligible[key] = [
                one
                for one in self._roomiest
                if not (untolerated(spec, one.node.spec.taints))
                and (selector is None or selector.matches(one.name, one.labels))
            ]
        fit = fit_of(template, self._snapshot)
        return any(fit.passes(one) and one.name != apart_from for one in self._eligible[key])

    def on_a_new_node(self, template: PodTemplate) -> bool:
        """Whether an autoscaler would add a node for one more such pod."""
        if self._karpenter and self._opens_claim(self._scheduler, template):
            return True
        return any(not failures_on(one, [template], self._snapshot)[template] for one in self._growable)

    def unsuited(self, node: NodeTemplate, templates: set[PodTemplate]) -> set[PodTemplate]:
        """Those that such a node would refuse, wherever other pods are."""
        failures = failures_on(node, templates, self._snapshot)
        return {one for one in templates if any(failure.rule not in _OF_OTHER_PODS for failure in failures[one])}

    def suits_a_pool(self, template: PodTemplate) -> bool:
        """Whether a NodePool within its limits has a node for the pod, wherever other pods are."""
        return self._opens_claim(self._blank_scheduler, template)

    def pool_usage(self, name: str) -> Resources:
        return self._scheduler.usage(name)

    def _opens_claim(self, scheduler: Scheduler, template: PodTemplate) -> bool:
        assert self._karpenter
        if why_ignored(template, self._karpenter.cluster, self._karpenter.karpenter.settings):
            return False
        tries = (scheduler.try_pool(needs, pool) for needs in scheduler.attempts(template) for pool in scheduler.pools)
        return any(isinstance(found, PlannedClaim) for found in tries)

    @cached_property
    def _roomiest(self) -> list[NodeInfo]:
        return sorted(self._context.open_nodes, key=lambda one: -one.cpu)

    @cached_property
    def _growable(self) -> list[NodeTemplate]:
        """Of the groups whose template is a copy of a real node."""
        simulation = self._context.simulation
        groups = simulation.groups.values() if self._context.has_cluster_autoscaler else ()
        return [one.template for one in groups if one.template and not one.real and can_grow(one, simulation)]

    @cached_property
    def _scheduler(self) -> Scheduler:
        assert self._karpenter
        return self._karpenter.scheduler(())

    @cached_property
    def _blank_scheduler(self) -> Scheduler:
        context = self._karpenter
        assert context
        pools = {name: pool for name, pool in context.pools.items() if self._is_within_limits(pool)}
        return replace(context, pools=pools).scheduler((), nodes=())

    def _is_within_limits(self, pool: NodePool) -> bool:
        used = self.pool_usage(pool.name)
        return all(used.get(name, 0) <= most for name, most in parse_resources(pool.spec.limits).items())

"""One pod against one NodePool, after some changes to either."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import NodePool
from decisions.cluster.nodes import Taint
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodSpec, Toleration
from decisions.cluster.quantity import Resources, parse_resources
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirements, equalities
from decisions.diagnosis.causes.shared.no_fit import Tested
from decisions.diagnosis.changes.actions import PatchPod, PatchPool, PoolAction
from decisions.diagnosis.changes.pool_patches import copy_of, is_built_in, with_claim_spec
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.karpenter.catalogue import Catalogue, Types
from decisions.karpenter.requirements import RequirementSet
from decisions.karpenter.simulator.nodes import ExistingNode, PoolTemplate, daemonset_pods
from decisions.karpenter.simulator.pods import PREFER_NO_SCHEDULE, PodNeeds, needs_of, without_preferences
from decisions.karpenter.simulator.refusal import Refusal, Test
from decisions.karpenter.simulator.scheduler import Scheduler

_PROVIDER_RESOURCES = ("vpc.amazonaws.com/", "aws.amazon.com/neuron")


class SchedulingState:
    """What the trials of one analysis share: the cluster before or after the re-run's own launches."""

    def __init__(self, context: KarpenterContext, scheduler: Scheduler, nodes: Sequence[ExistingNode]) -> None:
        self.context, self.scheduler, self.nodes = context, scheduler, nodes
        self.daemonsets = daemonset_pods(context.cluster)
        self._templates: dict[tuple[int, int], PoolTemplate] = {}
        self._usage: dict[str, Resources] = {}
        self._needs: dict[PodTemplate, list[PodNeeds]] = {}

    def template_of(self, pool: NodePool, catalogue: Catalogue) -> PoolTemplate:
        if (key := (id(pool), id(catalogue))) not in self._templates:
            self._templates[key] = PoolTemplate(pool, catalogue, self.daemonsets, self.context.karpenter.settings)
        return self._templates[key]

    def usage(self, pool: str) -> Resources:
        if pool not in self._usage:
            self._usage[pool] = self.scheduler.usage(pool)
        return self._usage[pool]

    def has_topology(self, template: PodTemplate) -> bool:
        needs, topology = self.needs(template)[0], self.scheduler.topology
        topology.introduce(needs)
        return bool(topology.groups_of(needs))

    def needs(self, template: PodTemplate) -> list[PodNeeds]:
        """One for each required term. Preferences never keep a pod from a node, so they are left out."""
        if template not in self._needs:
            spec = without_preferences(template.spec)
            spec = replace(spec, tolerations=(*spec.tolerations, PREFER_NO_SCHEDULE))
            terms = (spec.affinity.node_affinity.required or NodeSelector()).node_selector_terms
            specs = [with_terms(spec, terms[at:]) for at in range(len(terms))] or [spec]
            cluster, settings = self.context.cluster, self.context.karpenter.settings
            self._needs[template] = [needs_of(replace(template, spec=one), cluster, settings) for one in specs]
        return self._needs[template]


class PoolTrial(Struct, frozen=True, dict=True):
    state: SchedulingState
    context: KarpenterContext
    """With the changes so far."""
    name: str
    """The NodePool's name."""
    pod_group: PodGroup
    pod_template: PodTemplate

    @property
    def pool(self) -> NodePool:
        return self.context.pools[self.name]

    @cached_property
    def catalogue(self) -> Catalogue:
        return self.context.catalogue_of(self.pool)

    @cached_property
    def template(self) -> PoolTemplate:
        return self.state.template_of(self.pool, self.catalogue)

    @property
    def on(self) -> Tested:
        return Tested((self.name,), self.pod_template.spec)

    @property
    def needs(self) -> PodNeeds:
        return self._nearest_term[0]

    @property
    def answer(self) -> RequirementSet | Refusal:
        """A new node's requirements, before its instance types are tested."""
        return self._nearest_term[1]

    @cached_property
    def knows_types(self) -> bool:
        """Whether the catalogue can show that no type takes the pod. It lacks some resources that Karpenter knows."""
        unknown = self.needs.requests.keys() - self.catalogue.resources
        return self.catalogue.is_whole and not any(name.startswith(_PROVIDER_RESOURCES) for name in unknown)

    @cached_property
    def holding(self) -> Types:
        return self.template.holding(self.needs.requests)

    @property
    def remaining(self) -> Resources:
        limits = parse_resources(self.pool.spec.limits)
        return {name: limit - self.state.usage(self.name).get(name, 0) for name, limit in limits.items()}

    def after(self, action: PatchPod | PoolAction | None) -> "PoolTrial | None":
        if action is None:
            return None
        if isinstance(action, PatchPod):
            return replace(self, pod_template=replace(self.pod_template, spec=action.after))
        changed = replace(self, context=self.context.after(action))
        if isinstance(action, PatchPool):
            return replace(changed.after(action.pod_patch) or changed, name=action.after.name)
        return changed

    def changed(self, pool: NodePool | None, *, apart: bool = False) -> tuple[PatchPool, ...]:
        """The action that gives this NodePool. `apart` makes the change in a copy, as a built-in one always needs."""
        if pool is None or pool == self.pool:
            return ()
        is_copied = (apart and self.name in self.state.context.pools) or is_built_in(self.pool)
        if not is_copied:
            return (PatchPool(self.pool, pool),)
        copy, spec = copy_of(pool, self.pod_group.name), self.pod_template.spec
        taints = copy.spec.template.spec.taints
        if not apart or any(taint.repels for taint in taints) or self.pod_group.definition.custom_owner:
            return (PatchPool(self.pool, copy),)
        # Without a taint, pods that select nothing would land on its spot or arm64 nodes, or on another team's.
        taint = Taint("dedicated", copy.name, "NoSchedule")
        tolerations = (*spec.tolerations, Toleration(taint.key, "Equal", taint.value, taint.effect))
        patch = None if spec.tolerates(taint) else PatchPod(spec, replace(spec, tolerations=tolerations))
        return (PatchPool(self.pool, with_claim_spec(copy, taints=(*taints, taint)), patch),)

    @cached_property
    def _nearest_term(self) -> tuple[PodNeeds, RequirementSet | Refusal]:
        def distance(pair: tuple[PodNeeds, RequirementSet | Refusal]) -> tuple[int, int]:
            needs, answer = pair
            if isinstance(answer, Refusal):
                return len(Test) - answer.test.value, len(answer.keys)
            return -1, not self.catalogue.usable(answer) & self.template.holding(needs.requests)

        try_rules = self.state.scheduler.try_rules
        pairs = [(needs, try_rules(needs, self.template)) for needs in self.state.needs(self.pod_template)]
        return min(pairs, key=distance) if len(pairs) > 1 else pairs[0]


class PoolObstacle(NamedTuple):
    found: Detection
    cost: float
    """How far it puts the NodePool from the pod. An ordinary change counts 1."""
    cleared: PoolTrial | None = None
    """The trial with the first fix made."""


def with_terms(spec: PodSpec, terms: Iterable[NodeSelectorTerm]) -> PodSpec:
    node_affinity = replace(spec.affinity.node_affinity, required=NodeSelector(tuple(terms)))
    return replace(spec, affinity=replace(spec.affinity, node_affinity=node_affinity))


def selected(needs: PodNeeds) -> Requirements:
    """The nodeSelector and the required term, as the pod spells them."""
    spec = needs.template.spec
    terms = (spec.affinity.node_affinity.required or NodeSelector()).node_selector_terms
    return equalities(spec.node_selector) + (terms[0].match_expressions if terms else ())

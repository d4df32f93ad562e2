"""Karpenter's part in a forecast: scheduling runs, whose NodeClaims become nodes, until nothing changes."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.controllers import Controller, ControllerSpec, PodTemplateSpec, TemplateMetadata
from decisions.cluster.instance_types import InstanceType, Offering
from decisions.cluster.karpenter import NODE_POOL, NodeClass, NodePool
from decisions.cluster.manifests import Remark, Weight
from decisions.cluster.nodes import Node, NodeSpec
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.quantity import parse_resources
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster.wire import Metadata
from decisions.cluster_autoscaler.simulator.daemonsets import runs_on
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.disruption.review import disruptions_of
from decisions.diagnosis.detect.karpenter.disruption.savings import only_delays
from decisions.diagnosis.detect.karpenter.faults import Faults
from decisions.diagnosis.detect.karpenter.health import controller_fault, not_synced
from decisions.diagnosis.detect.karpenter.pending.review import PendingPlan, review_pending
from decisions.diagnosis.review.karpenter.workloads import report_workloads
from decisions.diagnosis.whatif.answer import Growth
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.placement import Placement, ScaleUpResult, Shrunk, by_template, narrowed, pod_keys
from decisions.diagnosis.whatif.pool_changes import change_pools
from decisions.diagnosis.whatif.workloads import WorkloadKey
from decisions.diagnosis.words import listed
from decisions.karpenter.disruption_checks import Check, Disruptable, DisruptionBlock
from decisions.karpenter.simulator.disruption import WORK
from decisions.karpenter.simulator.launch import best_offerings, node_of, ready_node
from decisions.karpenter.simulator.nodes import ExistingNode, PlannedClaim, daemonset_pods, existing_nodes
from decisions.karpenter.simulator.pods import is_provisionable
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo

_MOST_FRUITLESS_RUNS = 3
_CONSOLIDATION_WORK = 10 * WORK
_TOPOLOGY_PLUGINS = ("PodTopologySpread", "InterPodAffinity")


class KarpenterBaseline:
    """What holds for every change."""

    def __init__(self, context: KarpenterContext, *, with_faults: bool = True) -> None:
        self.context, self._with_faults = context, with_faults
        self.health = controller_fault(context) if with_faults else None
        self.modelled_as = f"Karpenter {context.karpenter.settings.features.version}"
        # What Karpenter said about pods is no evidence about the changed cluster.
        not_about_pods = [message for message in context.karpenter.messages if not message.pod]
        self.karpenter = replace(context.karpenter, messages=not_about_pods)

    @cached_property
    def review(self) -> PendingPlan:
        return review_pending(self.context, self.health)

    @cached_property
    def workloads(self) -> Sequence[Workload]:
        return report_workloads(self.review)

    @cached_property
    def failing(self) -> set[str]:
        """The NodePools whose launches give no node. A lack of capacity is in the catalogue instead."""
        if not self._with_faults:
            return set()
        faults = self._faults
        if faults.unlaunched or not_synced(self.context):
            return set(self.context.pools)
        found = (one for one in faults.findings() if one.cause is not Cause.CLOUD_CAPACITY)
        return {one.subject for one in found if one.subject not in faults.of_pool}

    @cached_property
    def starting(self) -> list[ExistingNode]:
        """NodeClaims that were launched and can be expected to become ready."""
        return [
            one
            for one in existing_nodes(self.context.cluster)
            if one.claim and not (one.is_initialized or one.is_deleting or one.claim.name in self._faults.of_claim)
        ]

    @cached_property
    def _faults(self) -> Faults:
        return Faults(self.context)


class KarpenterSimulator:
    def __init__(
        self,
        now: KarpenterBaseline,
        shared: AnalysisContext,
        changes: Changes,
        unchanged: Collection[str],
        daemons: Mapping[WorkloadKey, PodTemplate],
    ) -> None:
        self._now, self._lost = now, changes.lost_zones
        self._remarks: list[Remark] = []
        self._context = change_pools(
            replace(now.context, shared=shared, karpenter=now.karpenter), changes, self._remarks
        )
        self._start = shared.cluster
        self._new: list[ClusterObject] = [_daemonset(key, template) for key, template in daemons.items()]
        self._included = 0
        self._best: dict[Hashable, list[tuple[InstanceType, Offering]]] = {}
        self._launched: list[Node] = []
        self._zones = Counter(node.zone or "" for node in shared.cluster.nodes.values())
        stuck = [one for one in now.workloads if one.cause not in EXPECTED_WAITS] if unchanged else []
        if any(isinstance(one, NodePool | NodeClass) for one in changes.manifests.objects):
            stuck = [one for one in stuck if one.cause is Cause.SCHEDULER_DISAGREES]
        fitting = {key for key in unchanged if key not in now.review.plan.refused}
        addressed = (Cause.MAX_SIZE_REACHED,) if changes.limits else ()
        self.held: Sequence[Workload] = narrowed(
            (one for one in stuck if one.cause not in addressed), () if now.health else fitting
        )

    def grow(self, placement: Placement) -> ScaleUpResult:
        # Unlike `run_until_settled`, this binds the pods through kube-scheduler's filters after each run.
        held, runs, fruitless = pod_keys(self.held), 0, 0

        def waiting() -> list[Pod]:
            return [pod for key, pod in placement.waiting.items() if is_provisionable(pod) and key not in held]

        if waiting():
            self._finish_starting(placement)
            placement.schedule(waiting())
        had_work = bool(waiting())
        while (pods := waiting()) and not self._now.health and fruitless < _MOST_FRUITLESS_RUNS:
            # Without the running pods, every node would look empty.
            plan = self._current(placement).scheduler(pods, new_nodes_only=not placement.context.sees_all_pods).run()
            claims = [claim for claim in plan.claims if claim.pool.name not in self._now.failing]
            if not claims:
                break
            _bind([(self._launch(claim), claim.pods) for claim in claims], placement)
            placement.schedule(waiting())
            runs += 1
            fruitless = fruitless + 1 if len(waiting()) == len(pods) else 0
        notes = [Remark(Weight.ASSUMED, note) for note in self._assumptions()] if had_work else []
        return ScaleUpResult(list(self._growth()), runs, [*self._remarks, *notes])

    def shrink(self, placement: Placement) -> Shrunk:
        if self._now.health:
            return Shrunk()
        disruptions = replace(disruptions_of(self._current(placement)), work=_CONSOLIDATION_WORK)
        holds = {one.node.name: disruptions.holds(one) for one in disruptions.candidates}
        free = {name: [hold.check for hold in own] for name, own in holds.items() if all(map(only_delays, own))}
        outcomes = disruptions.would_go(free)
        moves = {name: one for name, one in outcomes.items() if isinstance(one, Disruptable)}
        return Shrunk(
            # Only a forecast with pending pods gives a node to the NodeClaims that are starting, so none counts them.
            [
                *(name for name, move in moves.items() if not move.replacements),
                *(one.name for one in self._now.starting),
            ],
            {name: move.saving for name, move in moves.items() if move.replacements and move.saving},
            sum(isinstance(one, DisruptionBlock) and one.check is Check.NOT_RERUN for one in outcomes.values()),
        )

    def explain(self, pods: Sequence[Pod], placement: Placement) -> Sequence[Workload]:
        own = [pod for pod in pods if is_provisionable(pod)]
        return report_workloads(review_pending(self._current(placement), self._now.health, own)) if own else ()

    def _current(self, placement: Placement) -> KarpenterContext:
        """With the nodes added and the pods bound so far."""
        added = [*self._new, *placement.bound]
        if len(added) != self._included:
            self._included, shared = len(added), self._context.shared
            cluster = ClusterState([*self._start.objects(), *added], self._start.listed)
            shared = replace(
                shared, frame=replace(shared.frame, cluster=cluster), has_unread_pods=not shared.sees_all_pods
            )
            self._context = replace(self._context, shared=shared)
        return self._context

    def _finish_starting(self, placement: Placement) -> None:
        snapshot = self._context.shared.simulation.snapshot
        for one in self._now.starting:
            if one.claim is None or names.zone_of(one.labels) in self._lost:
                continue
            spec = NodeSpec(one.claim.status.provider_id, one.taints)
            node = ready_node(one.name, one.labels, spec, one.capacity, parse_resources(one.claim.status.allocatable))
            residents: list[PodTemplate] = []
            if present := snapshot.node_infos.get(one.name):
                residents = [info.pod_template for info, count in present.residents.items() for _ in range(count)]
                snapshot.remove(present)
            placement.ready.add(self._add(node, [one for one in residents if not one.is_daemon]).name)

    def _launch(self, claim: PlannedClaim) -> NodeInfo:
        key = claim.pool.name, claim.types, claim.requirements
        if key not in self._best:
            self._best[key] = best_offerings(claim)
        instance_type, offering = min(
            self._best[key], key=lambda choice: (self._zones[choice[1].zone], choice[0].name, choice[1].zone)
        )
        self._zones[offering.zone] += 1
        node = node_of(claim, instance_type, offering, f"new-{claim.pool.name}-{len(self._launched)}")
        self._launched.append(node)
        return self._add(node, [])

    def _add(self, node: Node, residents: Sequence[PodTemplate]) -> NodeInfo:
        snapshot = self._context.shared.simulation.snapshot
        daemons = [template for template in self._daemonsets if runs_on(template, node)]
        node_info = snapshot.new_node_info(node, [*residents, *daemons])
        snapshot.add(node_info)
        self._new.append(node)
        return node_info

    @cached_property
    def _daemonsets(self) -> list[PodTemplate]:
        changed = ClusterState(one for one in self._new if isinstance(one, Controller))
        return daemonset_pods(self._start) + daemonset_pods(changed)

    def _growth(self) -> Iterator[Growth]:
        present = Counter(node.labels.get(NODE_POOL) for node in self._start.nodes.values())
        present.update(one.labels.get(NODE_POOL) for one in self._now.starting if not one.is_registered)
        for name in sorted({node.labels[NODE_POOL] for node in self._launched}):
            types = Counter(node.instance_type or "" for node in self._launched if node.labels[NODE_POOL] == name)
            yield Growth(
                name=name,
                display_name=name,
                before=present[name],
                added=types.total(),
                after=present[name] + types.total(),
                instance_types=dict(types.most_common()),
            )

    def _assumptions(self) -> Iterator[str]:
        context = self._context
        catalogues = {name: context.catalogue_of(pool) for name, pool in sorted(context.pools.items())}
        if partial := [name for name, catalogue in catalogues.items() if not catalogue.is_whole]:
            yield (
                f"The catalogue of instance types is partial for {listed(partial)}. Karpenter may buy other types, and "
                "so another number of nodes, and may have a type for a pod that no known type fits."
            )
        if self._launched:
            has_prices = all(catalogues[node.labels[NODE_POOL]].has_prices for node in self._launched)
            which = (
                "cheapest instance type that fits" if has_prices else "smallest type that fits, as no price is known"
            )
            yield f"Each NodeClaim is taken to get the {which}. The cloud may have no capacity, or pick another."
        if self._now.failing:
            yield f"The launches of {listed(sorted(self._now.failing))} fail now, and are taken to keep failing."
        if self._launched and context.shared.has_cluster_autoscaler:
            yield "Karpenter is taken to act first. Cluster Autoscaler may add nodes for the same pods."


def _bind(planned: Sequence[tuple[NodeInfo, Sequence[Pod]]], placement: Placement) -> None:
    """Each pod takes the node that was bought for it, once kube-scheduler's own count of the domains allows it."""
    snapshot = placement.context.simulation.snapshot
    queues = [(node_info, replicas) for node_info, pods in planned for replicas in by_template(pods).values()]
    while queues:
        before = len(placement.waiting)
        for node_info, replicas in queues:
            fit = fit_of(replicas[0].pod_template, snapshot)
            while replicas and not any(one.plugin in _TOPOLOGY_PLUGINS for one in fit.failures(node_info)):
                snapshot.place(fit.pod_info, node_info)
                placement.bind(replicas.pop(0), node_info)
        queues = [queue for queue in queues if queue[1]] if len(placement.waiting) < before else []


def _daemonset(key: WorkloadKey, template: PodTemplate) -> Controller:
    spec = ControllerSpec(template=PodTemplateSpec(TemplateMetadata(template.labels), template.spec))
    return Controller(Metadata(key[2], key[0]), "DaemonSet", spec)

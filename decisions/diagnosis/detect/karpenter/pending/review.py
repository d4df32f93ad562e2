"""Runs Karpenter's scheduler over the pending pods, and gives each a verdict."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.pods import Pod, PodTemplate
from decisions.diagnosis.causes.scale_up_in_progress import ClaimOnItsWay
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.budget import SimulationBudget
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.faults import Faults
from decisions.diagnosis.detect.karpenter.health import no_pools, not_synced
from decisions.diagnosis.detect.karpenter.pending.classify import PendingPods, judge
from decisions.diagnosis.detect.karpenter.pending.counterfactual import PoolFit, paths_for
from decisions.diagnosis.detect.karpenter.pending.limits import LimitSearch
from decisions.diagnosis.detect.karpenter.pending.real_nodes import undeclared_taints
from decisions.diagnosis.detect.karpenter.pending.said import last_word, nominated_claim
from decisions.diagnosis.detect.karpenter.pending.trial import SchedulingState
from decisions.diagnosis.detect.pending_pods import identity_of, pending_pods
from decisions.diagnosis.detection import Detection, behind
from decisions.karpenter.simulator.nodes import ExistingNode, existing_nodes
from decisions.karpenter.simulator.pods import is_provisionable, why_ignored
from decisions.karpenter.simulator.runs import Runs, run_until_settled
from decisions.karpenter.simulator.scheduler import Plan


class JudgedPods(NamedTuple):
    case: PendingPods
    found: Detection
    nearest: PoolFit | None


class PendingPlan(Struct, frozen=True):
    plan: Plan
    """Of the first scheduling run."""
    faults: Faults
    judged: Sequence[JudgedPods] = ()
    findings: tuple[Detection, ...] = ()
    runs: Runs | None = None
    """With the later runs, which may serve pods that the first refuses."""


def review_pending(
    context: KarpenterContext, health: Detection | None = None, pods: Sequence[Pod] | None = None
) -> PendingPlan:
    """Of `pods`, or of all that are pending."""
    pods = [pod for pod in (pending_pods(context.shared) if pods is None else pods) if is_provisionable(pod)]
    faults = Faults(context)
    # A paste's faults are read with its other fragments.
    findings = () if context.shared.frame.is_partial else _findings(context, pods, faults)
    if not pods:
        return PendingPlan(Plan(), faults, (), findings)
    nodes = existing_nodes(context.cluster)
    # Without the running pods, every node would look empty.
    start = partial(context.scheduler, new_nodes_only=not context.shared.sees_all_pods)
    runs = run_until_settled(start, pods, nodes)
    limit_search = LimitSearch([pod for pod in pods if pod.key in runs.last.refused])
    judged = []
    for case, found, nearest in _merged(
        JudgedPods(case, *judge(case, faults, limit_search)) for case in _cases(context, pods, nodes, runs, faults)
    ):
        is_arriving = found.cause is Cause.SCALE_UP_IN_PROGRESS and case.room is not None
        cause = found if health is None or is_arriving else behind(health, found)
        judged.append(JudgedPods(case, cause, nearest))
    return PendingPlan(runs.first, faults, judged, findings, runs)


def _findings(context: KarpenterContext, pods: Sequence[Pod], faults: Faults) -> tuple[Detection, ...]:
    halted = None if faults.unlaunched else not_synced(context)
    return *faults.findings(), *filter(None, (no_pools(context), halted)), *undeclared_taints(context, pods)


def _cases(
    context: KarpenterContext, pods: Sequence[Pod], nodes: Sequence[ExistingNode], runs: Runs, faults: Faults
) -> Iterator[PendingPods]:
    """The largest first, so that they get the verified fixes."""
    before, after = (
        SchedulingState(context, context.scheduler((), nodes), nodes),
        SchedulingState(context, runs.scheduler, runs.nodes),
    )
    planned = {pod.key: claim.pool.name for claim in runs.claims for pod in claim.pods}
    claims = {pod.key: claim for pod in pods if (claim := _awaited_claim(context, pod, runs.first))}

    @cache
    def likeness(template: PodTemplate) -> Hashable:
        needs, ignored = before.needs(template)[0], why_ignored(template, context.cluster, context.karpenter.settings)
        return (
            identity_of(template),
            ignored and ignored[0],
            tuple(needs.requests.items()),
            needs.requirements,
            needs.volumes,
            needs.template.spec.tolerations,
        )

    def place(pod: Pod) -> Hashable:
        if claim := claims.get(pod.key):
            fault = faults.of_claim.get(claim.name)
            return (claim.pool, fault.cause) if fault else "claim"
        return "room" if pod.key in runs.first.on_existing else pod.key in runs.last.refused

    groups = grouped(
        pods,
        lambda pod: (context.cluster.workload_of(pod.pod_template, pod.name), likeness(pod.pod_template), place(pod)),
    )
    budget = SimulationBudget()
    for members in sorted(groups.values(), key=len, reverse=True):
        pod_group, first = PodGroup.of(context.shared, members), members[0].key
        pod_group.budget = budget
        # Pods that get a node are judged without themselves in place, or their own rules would count against them.
        state = after if first in runs.last.refused and first not in claims else before
        yield PendingPods(
            context,
            pod_group,
            paths_for(state, pod_group, faults),
            list({claims[pod.key].name: claims[pod.key] for pod in members if pod.key in claims}.values()),
            None if first in claims else runs.first.on_existing.get(first),
            list(dict.fromkeys(planned[pod.key] for pod in members if pod.key in planned)),
            first in runs.first.refused and first not in runs.last.refused,
        )


def _awaited_claim(context: KarpenterContext, pod: Pod, plan: Plan) -> NodeClaim | None:
    """Most pods of a burst get no Nominated event, so the re-run's place counts too."""
    if (node := plan.on_existing.get(pod.key)) and not node.is_initialized:
        return node.claim
    claim = nominated_claim(context, last_word(context, [pod]))
    return claim if claim and not claim.status.is_true("Initialized") else None


def _merged(judged: Iterable[JudgedPods]) -> list[JudgedPods]:
    """One entry for a workload's pods whose nodes are on the way, and one for those behind the same fault."""
    merged: dict[Hashable, JudgedPods] = {}
    for case, found, nearest in judged:
        is_shared = isinstance(found, ClaimOnItsWay) or (found.subject and found.rerun is None)
        key = (case.pod_group.key, type(found), found.subject) if is_shared else len(merged)
        if key not in merged:
            merged[key] = JudgedPods(case, found, nearest)
            continue
        first, facts, path = merged[key]
        pod_group = PodGroup.of(case.context.shared, first.pod_group.pods + case.pod_group.pods)
        if isinstance(facts, ClaimOnItsWay) and isinstance(found, ClaimOnItsWay):
            facts = replace(facts.merged(found), certainty=facts.certainty.at_most(found.certainty))
        merged[key] = JudgedPods(replace(first, pod_group=pod_group), facts, path)
    return list(merged.values())

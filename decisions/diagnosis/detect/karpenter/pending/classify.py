"""Joins the re-run, the NodeClaims and Karpenter's own words into one cause for some pods."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.times import BEGINNING
from decisions.diagnosis.causes.autoscaler_disagrees import KarpenterDisagrees
from decisions.diagnosis.causes.autoscaler_not_synced import AutoscalerNotSynced
from decisions.diagnosis.causes.cloud_capacity import OfferingsSoldOut
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.pod_unsupported import PodUnsupported
from decisions.diagnosis.causes.scale_up_in_progress import ClaimOnItsWay, Stage
from decisions.diagnosis.causes.scheduler_disagrees import SchedulerDisagrees
from decisions.diagnosis.causes.shared.caveats import MeantForPool
from decisions.diagnosis.causes.template_missing_resource import ResourceNotKnown
from decisions.diagnosis.causes.unknown import KarpenterSaidNothing, UnreadKarpenterError
from decisions.diagnosis.causes.volume_unbound import TIME_TO_PROVISION, VolumeUnbound
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.faults import Faults
from decisions.diagnosis.detect.karpenter.health import no_pools, not_synced
from decisions.diagnosis.detect.karpenter.inferred.refusals import from_messages
from decisions.diagnosis.detect.karpenter.pending.counterfactual import PoolFit, behind_a_size_error
from decisions.diagnosis.detect.karpenter.pending.limits import LimitSearch
from decisions.diagnosis.detect.karpenter.pending.real_nodes import too_small_for
from decisions.diagnosis.detect.karpenter.pending.said import agrees, last_word, refusal_in
from decisions.diagnosis.detect.karpenter.pending.verify import verify
from decisions.diagnosis.detection import Detection
from decisions.karpenter.errors import parse_scheduling_error
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.simulator.nodes import ExistingNode
from decisions.karpenter.simulator.pods import Ignored, why_ignored
from decisions.karpenter.unavailable import pool_in_name

_TIME_TO_ANSWER = timedelta(minutes=2)
_LONG_SILENCE = timedelta(minutes=5)
_SEVERAL_RUNS = timedelta(seconds=30)
_LONGEST_START = timedelta(minutes=15)
_CLAIM_FAULTS = (Cause.NODES_NOT_JOINING, Cause.CLOUD_CAPACITY, Cause.NODE_NOT_INITIALIZED)
_NO_TYPE_LEFT = (Cause.POD_TOO_LARGE, Cause.NO_MATCHING_INSTANCE_TYPE)


class PendingPods(Struct, frozen=True, dict=True):
    """Pods of one workload in the same position."""

    context: KarpenterContext
    pod_group: PodGroup
    paths: Sequence[PoolFit]
    claims: Sequence[NodeClaim] = ()
    """Those that the pods wait for."""
    room: ExistingNode | None = None
    """A started node on which the re-run places the first pod."""
    planned: Sequence[str] = ()
    """The NodePools in which the re-run opens nodes for them."""
    is_deferred: bool = False
    """The re-run's first scheduling run refuses the first pod, and a later one serves it."""

    @cached_property
    def said(self) -> KarpenterMessage | None:
        return last_word(self.context, self.pod_group.pods)

    @property
    def refusal(self) -> KarpenterMessage | None:
        return refusal_in(self.said)

    def has_waited(self, span: timedelta) -> bool:
        return self.context.shared.is_older(self.pod_group.since, span)


def judge(case: PendingPods, faults: Faults, limit_search: LimitSearch) -> tuple[Detection, PoolFit | None]:
    """The cause, and the nearest NodePool."""
    if found := _ignored(case):
        return found, None
    if case.claims:
        return _on_claims(case, faults), next((path for path in case.paths if path.name == case.claims[0].pool), None)
    if case.room and not case.refusal:
        return _has_room(case, case.room), None
    if not case.paths:
        return no_pools(case.context) or _by_words(case), None
    if (
        case.said
        and not case.refusal
        and not case.context.cluster.node_claims
        and "NodeClaim" not in case.context.cluster.listed
        and not faults.refused_launches
        and not faults.not_joining
    ):
        return _by_words(case), None
    if open_paths := [path for path in case.paths if not path.obstacles]:
        path = next((path for path in open_paths if path.name in case.planned), open_paths[0])
        return _can_grow(case, path, faults, limit_search)
    return _blocked(case, case.paths[0], faults, limit_search), case.paths[0]


def _ignored(case: PendingPods) -> Detection | None:
    context, template = case.context, case.pod_group.pod_template
    why, name = why_ignored(template, context.cluster, context.karpenter.settings) or (None, "")
    if why is None or (case.said and not case.refusal):
        return None
    if why is not Ignored.VOLUME:
        return PodUnsupported(certainty=Certainty.CONFIRMED if case.refusal else Certainty.LIKELY, why=why, key=name)
    claim = context.cluster.claims.get((template.namespace, name))
    age = context.shared.age(claim.metadata.creation_timestamp) if claim and context.shared.frame.timed else None
    if claim is None:
        reason = f'persistentvolumeclaim "{name}" not found'
        return VolumeUnbound(certainty=Certainty.CONFIRMED, claim=name, reasons=(reason,), state="missing")
    state = "being deleted" if claim.metadata.deletion_timestamp else claim.status.phase or "Pending"
    found = VolumeUnbound(
        certainty=Certainty.CONFIRMED, claim=name, reasons=(f'persistentvolumeclaim "{name}" is {state}',)
    )
    return (
        replace(found, state="new", certainty=Certainty.POSSIBLE)
        if age is not None and age < TIME_TO_PROVISION
        else found
    )


def _on_claims(case: PendingPods, faults: Faults) -> Detection:
    first = case.claims[0]
    if fault := faults.of_claim.get(first.name):
        return fault
    return too_small_for(case.context, case.pod_group, first.pool) or ClaimOnItsWay(
        certainty=Certainty.CONFIRMED,
        stage=Stage.REQUESTED,
        groups=tuple(dict.fromkeys(claim.pool for claim in case.claims)),
        upcoming=len(case.claims),
        requested_at=first.metadata.creation_timestamp,
    )


def _has_room(case: PendingPods, node: ExistingNode) -> Detection:
    shared = case.context.shared
    ready = node.node.condition("Ready") if node.node else None
    is_settled = ready is not None and shared.is_older(ready.last_transition_time, _LONG_SILENCE)
    if not (is_settled and case.has_waited(_LONG_SILENCE)):
        return ClaimOnItsWay(stage=Stage.HAS_ROOM, nodes=(node.name,))
    is_said = case.said is not None and case.said.text.endswith(f"node/{node.name}")
    return SchedulerDisagrees(
        certainty=Certainty.LIKELY if is_said else Certainty.POSSIBLE,
        node=node.name,
        is_logged=is_said,
        not_modelled=case.pod_group.not_modelled,
    )


def _can_grow(
    case: PendingPods, path: PoolFit, faults: Faults, limit_search: LimitSearch
) -> tuple[Detection, PoolFit | None]:
    context, refusal = case.context, case.refusal
    if not refusal and (found := _halted(case, path, faults)):
        return found, path
    if failed := _failed_launch(case, faults):
        return failed
    created = (claim.metadata.creation_timestamp for claim in faults.claims if claim.pool == path.name)
    is_launching = any(not context.shared.is_older(at, _TIME_TO_ANSWER) for at in created)
    is_modelled = path.start.knows_types and not case.pod_group.not_modelled
    if refusal and not is_modelled and not (is_launching and (case.is_deferred or _only_a_zone_is_open(refusal))):
        return _by_words_or_rerun(case, faults, limit_search)
    if found := faults.not_joining.get(path.name) or too_small_for(context, case.pod_group, path.name):
        return found, path
    if refusal and case.has_waited(_SEVERAL_RUNS) and not is_launching:
        return KarpenterDisagrees(certainty=Certainty.POSSIBLE, groups=(path.name,), error=refusal.text), path
    if not case.said and case.has_waited(_LONG_SILENCE) and not is_launching:
        lasted = context.shared.age(case.pod_group.since)
        silent = KarpenterDisagrees(certainty=Certainty.POSSIBLE, groups=(path.name,), lasted=lasted)
        return silent if path.is_sure else _by_words(case), path
    stage = Stage.DECLINED_EARLIER if refusal else Stage.NEXT_LOOP if path.is_sure else Stage.UNANSWERED
    certainty = Certainty.LIKELY if stage is Stage.NEXT_LOOP else Certainty.POSSIBLE
    return ClaimOnItsWay(certainty=certainty, stage=stage, groups=tuple(case.planned) or (path.name,)), path


def _only_a_zone_is_open(refusal: KarpenterMessage) -> bool:
    """Zonal anti-affinity gets one node in each run, since a planned node may still take any zone."""
    return any(
        part.topology and part.topology.kind == "pod anti-affinity" for part in parse_scheduling_error(refusal.text)
    )


def _halted(case: PendingPods, path: PoolFit, faults: Faults) -> Detection | None:
    """A NodeClaim does not list its pods, so a younger one in their NodePool is taken for theirs."""
    since = case.pod_group.since or BEGINNING
    for claim in faults.unlaunched:
        if claim.pool == path.name and since <= (claim.metadata.creation_timestamp or since):
            return faults.of_claim[claim.name]
    for claim in faults.unlaunched:
        launch = faults.of_claim[claim.name]
        if isinstance(launch, AutoscalerNotSynced):
            return launch
        return AutoscalerNotSynced(
            certainty=launch.certainty, claim=claim.name, launch=launch, evidence=launch.evidence
        )
    return not_synced(case.context)


def _failed_launch(case: PendingPods, faults: Faults) -> tuple[Detection, PoolFit] | None:
    """Karpenter falls back on other offerings, so a failed launch counts only if the pods are still left out."""
    if not (case.refusal or case.has_waited(_TIME_TO_ANSWER)):
        return None
    for path in case.paths:
        fault = faults.refused_launches.get(path.name)
        if (
            fault is None
            or path.obstacles
            or (fault.at and case.pod_group.since and fault.at < case.pod_group.since - _LONG_SILENCE)
        ):
            continue
        if path.is_sure or _was_nominated_in(case, path.name):
            return fault if case.refusal else replace(fault, certainty=Certainty.LIKELY), path
    return None


def _was_nominated_in(case: PendingPods, pool: str) -> bool:
    said = (one for pod in case.pod_group.pods for one in case.context.karpenter.about(pod.key, "Nominated"))
    return any(case.context.pool_of(one.nominated_claim or "") == pool for one in said)


def _blocked(case: PendingPods, path: PoolFit, faults: Faults, limit_search: LimitSearch) -> Detection:
    def completed(found: Detection, own: PoolFit) -> Detection:
        if isinstance(found, PoolLimitReached) and own is path:
            return limit_search.with_higher_limit(found, own.end, is_first=len(own.obstacles) == 1)
        if isinstance(found, OfferingsSoldOut) and (launch := faults.refused_launches.get(own.name)):
            is_capacity = isinstance(launch, OfferingsSoldOut)
            return replace(launch, types=found.types, changes=found.changes) if is_capacity else launch
        return found

    # Somebody set the limit on purpose, so another NodePool's fault is reported first.
    full = [other for other in case.paths if other.is_sure and _only_blocks(other)]
    first, *later = (completed(found, path) for found in path.obstacles)
    others = tuple(completed(other.obstacles[0], other) for other in full if other is not path)
    if first.cause is Cause.MAX_SIZE_REACHED and (faulty := [one for one in others if one.cause is not first.cause]):
        first, others = faulty[0], (first, *(one for one in others if one is not faulty[0]))
    if isinstance(first, ResourceNotKnown):
        first = replace(first, certainty=Certainty.LIKELY) if case.refusal else first
    elif path.is_sure and first.certainty is Certainty.LIKELY and agrees(case.refusal, first.cause):
        first = replace(first, certainty=Certainty.CONFIRMED)
    elif (
        case.said
        and not case.refusal
        and first.cause.section is Section.NO_TEMPLATE
        and not case.context.shared.is_older(case.said.at, _SEVERAL_RUNS)
    ):
        first = replace(first, certainty=Certainty.POSSIBLE)
    # No re-run knows where the cloud has capacity.
    is_modelled = all(one.cause is not Cause.CLOUD_CAPACITY for one in (first, *later))
    return replace(
        first, then=tuple(later), elsewhere=others, rerun=partial(verify, path.start) if is_modelled else None
    )


def _only_blocks(path: PoolFit) -> bool:
    return len(path.obstacles) == 1 and path.obstacles[0].cause.section is not Section.NO_TEMPLATE


def _by_words_or_rerun(
    case: PendingPods, faults: Faults, limit_search: LimitSearch
) -> tuple[Detection, PoolFit | None]:
    """Karpenter's words decide. Where a NodePool's re-run has the same cause, it adds the details and the fixes."""
    said = _by_words(case)
    for path in case.paths:
        if path.obstacles and path.obstacles[0].cause is said.cause:
            found = _blocked(case, path, faults, limit_search)
            return replace(found, certainty=found.certainty.at_most(Certainty.LIKELY)), path
    if said.cause in _NO_TYPE_LEFT and (meant := behind_a_size_error(case.paths)):
        found = _blocked(case, meant, faults, limit_search)
        if meant.is_sure:
            return replace(found, certainty=found.certainty.at_most(Certainty.LIKELY)), meant
        return replace(found.qualified(MeantForPool(), Certainty.POSSIBLE), suspects=(said.cause,)), meant
    return said, next((path for path in case.paths if path.name == said.subject), None)


def _by_words(case: PendingPods) -> Detection:
    if case.refusal:
        return from_messages(case.context, case.pod_group) or UnreadKarpenterError(subject="", error=case.refusal.text)
    if (
        case.said is None
        or case.context.shared.is_older(case.said.at, _LONG_SILENCE)
        or case.has_waited(_LONGEST_START)
    ):
        return KarpenterSaidNothing(suspects=_CLAIM_FAULTS if case.said else ())
    pools = tuple(filter(None, [pool_in_name(case.said.nominated_claim or "", case.context.pools)]))
    return ClaimOnItsWay(certainty=Certainty.POSSIBLE, stage=Stage.EXPECTED, groups=pools, suspects=_CLAIM_FAULTS)

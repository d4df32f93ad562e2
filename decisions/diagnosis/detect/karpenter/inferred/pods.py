"""Why pods wait, from what a paste quotes of Karpenter, when they cannot be re-run."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.scale_up_in_progress import ClaimOnItsWay, Stage
from decisions.diagnosis.causes.shared.caveats import MeantForPool
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.unknown import KarpenterSaidNothing, UnreadKarpenterError
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.inferred.refusals import NOMINATED, REFUSALS, from_refusal
from decisions.diagnosis.detect.unlisted_pods import unlisted_pod_groups
from decisions.diagnosis.detection import Detection
from decisions.karpenter.messages import KarpenterMessage

_OF_A_CLAIM = (
    *(Cause.CLOUD_CAPACITY, Cause.CLOUD_QUOTA, Cause.CLOUD_ERROR, Cause.CLOUD_ACCESS_DENIED),
    *(Cause.NODES_NOT_JOINING, Cause.NODE_NOT_INITIALIZED, Cause.AUTOSCALER_NOT_SYNCED),
)
_LEFT_BY_A_LAUNCH = (Cause.CLOUD_CAPACITY, Cause.CLOUD_QUOTA, Cause.CLOUD_ACCESS_DENIED)
_ROOTS: dict[Cause, tuple[Cause, ...]] = {
    Cause.CLOUD_CAPACITY: _LEFT_BY_A_LAUNCH,
    Cause.NODE_POOL_INVALID: _LEFT_BY_A_LAUNCH,
    Cause.NO_MATCHING_INSTANCE_TYPE: _LEFT_BY_A_LAUNCH,
    Cause.NO_NODE_GROUPS: (Cause.NODE_CLASS_NOT_READY,),
    # Up to 0.36, a NodePool without types gives the error of a full one.
    Cause.MAX_SIZE_REACHED: (Cause.NODE_CLASS_NOT_READY,),
}
_OVER_LIMITS = re.compile(r"(\d{1,6}) out of (\d{1,6}) instance types were excluded because they would breach")
_CLAIMS_TO_SUSPECT = 3

Fallback = Callable[[PodGroup], Detection | None]
"""What the rest of a paste shows of pods that Karpenter does not mention."""


def pasted_pod_groups(context: KarpenterContext) -> list[tuple[PodGroup, list[KarpenterMessage]]]:
    """Each with what Karpenter said of it, oldest first."""
    said = context.karpenter.with_reason(*REFUSALS, NOMINATED)
    by_pod = grouped(said, lambda one: one.pod.rpartition("/")[2])
    unnamed = by_pod.pop("", [])
    groups = unlisted_pod_groups(context.shared, [one.pod for one in said if one.pod.rpartition("/")[2]])
    order = {id(one): place for place, one in enumerate(said)}
    is_over = any(event.reason == "Scheduled" for event in context.shared.partial.events_about([]))
    if unnamed and len(groups) != 1 and all(group.name for group in groups):
        groups += [] if is_over or len(context.cluster.unbound_pods) == 1 else [PodGroup(context.shared)]
    found = []
    for group in groups:
        own = [one for name in group.pod_names for one in by_pod.get(name, ())]
        own += unnamed if len(groups) == 1 or not group.name else []
        found.append((group, sorted(own, key=lambda one: order[id(one)])))
    return found


def pasted_verdict(
    context: KarpenterContext,
    pod_group: PodGroup,
    said: Sequence[KarpenterMessage],
    faults: Sequence[Detection],
    fallback: Fallback,
) -> Detection | None:
    # Some pods of a workload may get a node while the rest are refused.
    latest = {one.pod: one for one in said}.values()
    if refusal := next((one for one in reversed(latest) if one.reason != NOMINATED), None):
        found = from_refusal(context, pod_group, refusal)
        unread = UnreadKarpenterError(subject="", error=refusal.text, evidence=quoted([refusal]))
        return _behind(found, faults, context) if found else unread
    if said:
        return _nominated(context, said, faults)
    found = fallback(pod_group)
    if found or any(one.kind is not Kind.FAILED_SCHEDULING for one in pod_group.said):
        return None if context.shared.has_cluster_autoscaler else found
    return faults[0].qualified(MeantForPool(), Certainty.POSSIBLE) if faults else KarpenterSaidNothing()


def _behind(found: Detection, faults: Sequence[Detection], context: KarpenterContext) -> Detection:
    """A failed launch, a broken class or a near limit removes instance types, and the error then shows only that."""
    for said in reversed(context.karpenter.messages if found.cause is Cause.POD_TOO_LARGE else ()):
        cut = _OVER_LIMITS.match(said.reason)
        if cut and said.pool in ("", found.subject) and int(cut[1]) * 2 > int(cut[2]):
            limit = PoolLimitReached(certainty=Certainty.POSSIBLE, subject=found.subject, suspects=(found.cause,))
            return limit.with_evidence(*quoted([said]), *found.evidence)
    roots = (one for one in faults if one.cause in _ROOTS.get(found.cause, ()))
    root = next((one for one in roots if not found.subject or one.subject in (found.subject, UNNAMED)), None)
    return replace(root, subject=found.subject or root.subject).with_evidence(*found.evidence) if root else found


def _nominated(context: KarpenterContext, said: Sequence[KarpenterMessage], faults: Sequence[Detection]) -> Detection:
    claims = list(dict.fromkeys(claim for one in said if one.pod == said[-1].pod and (claim := one.nominated_claim)))
    pool, evidence = context.pool_of(claims[-1]) if claims else UNNAMED, quoted(said[-1:])
    for fault in faults:
        if fault.cause in _OF_A_CLAIM and (pool == UNNAMED or fault.subject in (pool, UNNAMED, "autoscaler")):
            return fault.with_evidence(*evidence)
    suspects: tuple[Cause, ...] = (Cause.NODES_NOT_JOINING, Cause.CLOUD_CAPACITY, Cause.NODE_NOT_INITIALIZED)
    if len(claims) >= _CLAIMS_TO_SUSPECT:
        suspects = (*suspects, Cause.TEMPLATE_TOO_GENEROUS)
        return KarpenterSaidNothing(claims=len(claims), suspects=suspects, evidence=quoted(said[-_CLAIMS_TO_SUSPECT:]))
    groups = () if pool == UNNAMED else (pool,)
    return ClaimOnItsWay(
        certainty=Certainty.POSSIBLE,
        subject="".join(groups),
        stage=Stage.EXPECTED,
        groups=groups,
        suspects=suspects,
        evidence=evidence,
    )

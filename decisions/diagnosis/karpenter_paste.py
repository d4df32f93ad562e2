"""Adds to Karpenter's review what a paste tells of pods, NodePools and NodeClaims that cannot be re-run."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.analysis import GapDetail, NodeReport, Workload
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.scale_up_in_progress import ClaimOnItsWay, Stage
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.unknown import KarpenterSaidNothing, UnreadKarpenterError
from decisions.diagnosis.caveats import MeantForPool
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.pod_groups import unlisted_pod_groups
from decisions.diagnosis.detect.inferred.pods import judge
from decisions.diagnosis.detect.inferred.workloads import MOST_WORKLOADS
from decisions.diagnosis.detect.karpenter.inferred.conditions import pool_of
from decisions.diagnosis.detect.karpenter.inferred.faults import LAUNCHED, pasted_faults
from decisions.diagnosis.detect.karpenter.inferred.nodes import lasting_starts, pasted_stays
from decisions.diagnosis.detect.karpenter.inferred.refusals import NOMINATED, REFUSALS, from_refusal
from decisions.diagnosis.detect.pending.report import present_unlisted
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.gaps import GapCode
from decisions.diagnosis.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.node_reports import report_node
from decisions.diagnosis.pod_group import PodGroup
from decisions.diagnosis.review import Review
from decisions.diagnosis.wording import finding_of
from decisions.diagnosis.words import counted, shortened
from decisions.karpenter.messages import KarpenterMessage

_CLAIM = re.compile(r"(?:nodeclaim|machine)/([\w.-]+)")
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
_MOST_ERRORS = 5


def with_paste(review: Review, context: KarpenterContext, health: Detection | None) -> Review:
    if not context.shared.frame.is_partial:
        return review
    faults = [*filter(None, [health]), *pasted_faults(context, *lasting_starts(context))]
    nodes = _with_stays(review.nodes, context)
    workloads, unnamed = list(review.workloads), []
    pod_groups = _pod_groups(context)
    for pod_group, said in pod_groups[-MOST_WORKLOADS:]:
        found = _verdict(context, pod_group, said, faults)
        if found and pod_group.name:
            workloads.append(_workload(context, pod_group, found, said))
        elif found:
            unnamed.append(finding_of(found, context.wording_for(pod_group)))
    findings = [*review.findings, *unnamed]
    shown = {(one.cause, subject) for one in (*workloads, *findings) for subject in (one.subject, UNNAMED)}
    findings += [finding_of(one, context.wording) for one in faults if (one.cause, one.subject) not in shown]
    errors = _other_errors(context, {item.text for one in (*workloads, *findings) for item in one.evidence})
    is_answered = workloads or findings or any(node.stays for node in nodes)
    if errors and not (is_answered or context.karpenter.with_reason(*LAUNCHED)):
        last = errors.pop()
        unread = UnreadKarpenterError(error=last.text or last.reason, evidence=quoted([last]))
        findings.append(finding_of(unread, context.wording))
    gaps = (*review.gaps, *_gaps(errors, len(pod_groups)))
    return dataclasses.replace(review, workloads=workloads, findings=findings, nodes=nodes, gaps=gaps)


def _with_stays(nodes: Sequence[NodeReport], context: KarpenterContext) -> list[NodeReport]:
    """Karpenter sends each event for the node and again for its NodeClaim, and only a whole NodeClaim links the two."""
    known = {node.name for node in nodes if node.stays is not Cause.UNKNOWN} | set(context.cluster.node_claims)
    reports = [report_node(stay, context.wording) for stay in pasted_stays(context) if stay.name not in known]
    claims = {said.claim for said in context.karpenter.messages}
    of_nodes = {(one.stays, one.pod) for one in (*nodes, *reports) if one.name not in claims}
    added = [one for one in reports if one.name not in claims or (one.stays, one.pod) not in of_nodes]
    names = {one.name for one in added}
    return [*(node for node in nodes if node.name not in names), *added]


def _pod_groups(context: KarpenterContext) -> list[tuple[PodGroup, list[KarpenterMessage]]]:
    """Each with what Karpenter said of it, oldest first."""
    said = context.karpenter.with_reason(*REFUSALS, NOMINATED)
    by_pod: dict[str, list[KarpenterMessage]] = {}
    for one in said:
        by_pod.setdefault(one.pod.rpartition("/")[2], []).append(one)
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


def _verdict(
    context: KarpenterContext, pod_group: PodGroup, said: Sequence[KarpenterMessage], faults: Sequence[Detection]
) -> Detection | None:
    # Some pods of a workload may get a node while the rest are refused.
    latest = {one.pod: one for one in said}.values()
    if refusal := next((one for one in reversed(latest) if one.reason != NOMINATED), None):
        found = from_refusal(context, pod_group, refusal)
        unread = UnreadKarpenterError(subject="", error=refusal.text, evidence=quoted([refusal]))
        return _behind(found, faults, context) if found else unread
    if said:
        return _nominated(said, faults)
    found = judge(pod_group, context.shared.partial, None)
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


def _nominated(said: Sequence[KarpenterMessage], faults: Sequence[Detection]) -> Detection:
    claims = list(dict.fromkeys(claim for one in said if one.pod == said[-1].pod for claim in _CLAIM.findall(one.text)))
    pool, evidence = pool_of(claims[-1]) if claims else UNNAMED, quoted(said[-1:])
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


def _workload(
    context: KarpenterContext, pod_group: PodGroup, found: Detection, said: Sequence[KarpenterMessage]
) -> Workload:
    workload = present_unlisted(pod_group, found, context.wording_for(pod_group))
    return replace(workload, said=shortened(said[-1].text) if said else None)


def _other_errors(context: KarpenterContext, shown: set[str]) -> list[KarpenterMessage]:
    errors = (one for one in context.karpenter.messages if one.is_error or not one.reason)
    by_text = {quoted([one])[0].text: one for one in errors if one.reason not in REFUSALS}
    return [one for text, one in by_text.items() if text not in shown]


def _gaps(errors: Sequence[KarpenterMessage], workloads: int) -> Iterator[GapDetail]:
    for evidence in quoted(errors[-_MOST_ERRORS:]):
        text = f"No verdict quotes this error in Karpenter's log: {' '.join(evidence.text.split()).rstrip('.')}."
        yield GapDetail(code=GapCode.OTHER_ERROR, text=text)
    if len(errors) > _MOST_ERRORS:
        more = counted(len(errors) - _MOST_ERRORS, "more error")
        yield GapDetail(code=GapCode.OTHER_ERROR, text=f"Karpenter's log has {more}.")
    if workloads > MOST_WORKLOADS:
        text = f"Only the last {MOST_WORKLOADS} workloads were judged; {workloads - MOST_WORKLOADS:,} were left out."
        yield GapDetail(code=GapCode.TOO_MANY_WORKLOADS, text=text)

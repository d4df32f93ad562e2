"""What a paste tells of pods, NodePools and NodeClaims that cannot be re-run."""

from collections.abc import Sequence

from decisions.diagnosis.analysis import GapDetail, NodeReport, Workload
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.unknown import UnreadKarpenterError
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.workloads import MOST_WORKLOADS
from decisions.diagnosis.detect.karpenter.inferred.faults import LAUNCHED, pasted_faults
from decisions.diagnosis.detect.karpenter.inferred.nodes import lasting_starts, pasted_stays
from decisions.diagnosis.detect.karpenter.inferred.pods import pasted_pod_groups, pasted_verdict
from decisions.diagnosis.detect.karpenter.inferred.refusals import REFUSALS
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.review.gaps import error_gaps, too_many_workloads
from decisions.diagnosis.review.nodes import report_node
from decisions.diagnosis.review.reviewer import Review
from decisions.diagnosis.review.workloads import present_unlisted
from decisions.diagnosis.verdict import Verdict
from decisions.diagnosis.wording.verdicts import finding_of
from decisions.diagnosis.words import shortened
from decisions.karpenter.messages import KarpenterMessage


def review_paste(
    context: KarpenterContext, health: Detection | None, verdicts: Sequence[Verdict], nodes: Sequence[NodeReport]
) -> Review:
    """Only what the re-run's `verdicts` and `nodes` leave out."""
    if not context.shared.frame.is_partial:
        return Review()
    faults = [*filter(None, [health]), *pasted_faults(context, *lasting_starts(context))]
    added = _other_stays(nodes, context)
    workloads, findings = [], []
    pod_groups = pasted_pod_groups(context)
    for pod_group, said in pod_groups[-MOST_WORKLOADS:]:
        found = pasted_verdict(context, pod_group, said, faults)
        if found and pod_group.name:
            workloads.append(_workload(context, pod_group, found, said))
        elif found:
            findings.append(finding_of(found, context.wording_for(pod_group)))
    shown = {(one.cause, subject) for one in (*verdicts, *workloads, *findings) for subject in (one.subject, UNNAMED)}
    findings += [finding_of(one, context.wording) for one in faults if (one.cause, one.subject) not in shown]
    errors = _other_errors(context, {item.text for one in (*verdicts, *workloads, *findings) for item in one.evidence})
    is_answered = verdicts or workloads or findings or any(node.stays for node in latest_reports(nodes, added))
    if errors and not (is_answered or context.karpenter.with_reason(*LAUNCHED)):
        last = errors.pop()
        unread = UnreadKarpenterError(error=last.text or last.reason, evidence=quoted([last]))
        findings.append(finding_of(unread, context.wording))
    return Review(workloads=workloads, findings=findings, nodes=added, gaps=_gaps(errors, len(pod_groups)))


def latest_reports(nodes: Sequence[NodeReport], later: Sequence[NodeReport]) -> list[NodeReport]:
    names = {one.name for one in later}
    return [*(node for node in nodes if node.name not in names), *later]


def _other_stays(nodes: Sequence[NodeReport], context: KarpenterContext) -> list[NodeReport]:
    """Karpenter sends each event for the node and again for its NodeClaim, and only a whole NodeClaim links the two."""
    known = {node.name for node in nodes if node.stays is not Cause.UNKNOWN} | set(context.cluster.node_claims)
    reports = [report_node(stay, context.wording) for stay in pasted_stays(context) if stay.name not in known]
    claims = {said.claim for said in context.karpenter.messages}
    of_nodes = {(one.stays, one.pod) for one in (*nodes, *reports) if one.name not in claims}
    return [one for one in reports if one.name not in claims or (one.stays, one.pod) not in of_nodes]


def _workload(
    context: KarpenterContext, pod_group: PodGroup, found: Detection, said: Sequence[KarpenterMessage]
) -> Workload:
    return present_unlisted(
        pod_group, found, context.wording_for(pod_group), shortened(said[-1].text) if said else None
    )


def _other_errors(context: KarpenterContext, shown: set[str]) -> list[KarpenterMessage]:
    errors = (one for one in context.karpenter.messages if one.is_error or not one.reason)
    by_text = {quoted([one])[0].text: one for one in errors if one.reason not in REFUSALS}
    return [one for text, one in by_text.items() if text not in shown]


def _gaps(errors: Sequence[KarpenterMessage], workloads: int) -> list[GapDetail]:
    texts = [" ".join(evidence.text.split()).rstrip(".") for evidence in quoted(errors)]
    unquoted = [f"No verdict quotes this error in Karpenter's log: {text}" for text in texts]
    return [gap.detail() for gap in (*error_gaps(unquoted, "Karpenter's log"), *too_many_workloads(workloads))]

"""What a paste tells of pods, NodePools and NodeClaims beyond what could be re-run."""

from collections.abc import Sequence
from typing import NamedTuple

from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.unknown import UnreadKarpenterError
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.inferred.faults import LAUNCHED, pasted_faults
from decisions.diagnosis.detect.karpenter.inferred.nodes import lasting_starts, pasted_stays
from decisions.diagnosis.detect.karpenter.inferred.pods import Fallback, pasted_pod_groups, pasted_verdict
from decisions.diagnosis.detect.karpenter.inferred.refusals import REFUSALS
from decisions.diagnosis.detect.node_stay import NodeStay
from decisions.diagnosis.detect.unlisted_pods import MOST_WORKLOADS
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.karpenter.messages import KarpenterMessage


class PastedPods(NamedTuple):
    pod_group: PodGroup
    found: Detection
    said: KarpenterMessage | None


class PasteReading(NamedTuple):
    stays: Sequence[NodeStay]
    """With the re-run's."""
    pods: Sequence[PastedPods] = ()
    findings: Sequence[Detection] = ()
    errors: Sequence[KarpenterMessage] = ()
    """Those that no cause quotes."""
    workloads: int = 0
    """With those beyond `MOST_WORKLOADS`."""


def read_paste(
    context: KarpenterContext,
    health: Detection | None,
    known: Sequence[Detection],
    stays: Sequence[NodeStay],
    fallback: Fallback,
) -> PasteReading:
    """`known` and `stays` are what the re-run found."""
    if not context.shared.frame.is_partial:
        return PasteReading(stays)
    faults = [*filter(None, [health]), *pasted_faults(context, *lasting_starts(context))]
    pod_groups, stays = pasted_pod_groups(context), _with_pasted(stays, context)
    pods = [
        PastedPods(pod_group, found, said[-1] if said else None)
        for pod_group, said in pod_groups[-MOST_WORKLOADS:]
        if (found := pasted_verdict(context, pod_group, said, faults, fallback))
    ]
    known = [*known, *(one.found for one in pods)]
    shown = {(one.cause, subject) for one in known for subject in (one.subject, UNNAMED)}
    findings = [one for one in faults if (one.cause, one.subject) not in shown]
    errors = _unquoted_errors(context, [*known, *findings])
    is_answered = known or findings or any(stay.cause for stay in stays)
    if errors and not (is_answered or context.karpenter.with_reason(*LAUNCHED)):
        last = errors.pop()
        findings.append(UnreadKarpenterError(error=last.text or last.reason, evidence=quoted([last])))
    return PasteReading(stays, pods, findings, errors, len(pod_groups))


def _with_pasted(stays: Sequence[NodeStay], context: KarpenterContext) -> list[NodeStay]:
    """Karpenter sends each event for the node and again for its NodeClaim, and only a whole NodeClaim links the two."""
    known = {stay.name for stay in stays if stay.cause is not Cause.UNKNOWN} | set(context.cluster.node_claims)
    pasted = [stay for stay in pasted_stays(context) if stay.name not in known]
    claims = {said.claim for said in context.karpenter.messages}
    of_nodes = {(one.cause, one.pod) for one in (*stays, *pasted) if one.name not in claims}
    added = [one for one in pasted if one.name not in claims or (one.cause, one.pod) not in of_nodes]
    names = {one.name for one in added}
    return [*(stay for stay in stays if stay.name not in names), *added]


def _unquoted_errors(context: KarpenterContext, found: Sequence[Detection]) -> list[KarpenterMessage]:
    shown = {item.text for one in found for item in one.evidence if isinstance(item, Evidence)}
    errors = (one for one in context.karpenter.messages if one.is_error or not one.reason)
    by_text = {quoted([one])[0].text: one for one in errors if one.reason not in REFUSALS}
    return [one for text, one in by_text.items() if text not in shown]

"""What Karpenter last said about some pods."""

from collections.abc import Iterable

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.pods import Pod
from decisions.cluster.times import BEGINNING
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context.pod_messages import EVENT_HOLDS, LINE_HOLDS
from decisions.diagnosis.detect.karpenter.inferred.refusals import NOMINATED, REFUSALS, unnamed_words
from decisions.karpenter.errors import Problem, parse_scheduling_error
from decisions.karpenter.messages import KarpenterMessage

# An event is repeated every five minutes, and a log line in every run.
_HOLDS = {"event": EVENT_HOLDS, "log": LINE_HOLDS}
_IN_ITS_WORDS = {
    Problem.LIMITS: (Cause.MAX_SIZE_REACHED,),
    Problem.TAINTS: (Cause.UNTOLERATED_TAINT,),
    Problem.HOST_PORT: (Cause.HOST_PORT_CONFLICT,),
    Problem.REQUIREMENTS: (Cause.NO_MATCHING_GROUP, Cause.TEMPLATE_MISSING_LABEL, Cause.VOLUME_ZONE),
    Problem.VOLUME_REQUIREMENTS: (Cause.VOLUME_ZONE,),
    Problem.TOPOLOGY: (
        *(Cause.TOPOLOGY_SPREAD_UNMET, Cause.SPREAD_FOREIGN_DOMAIN),
        *(Cause.ANTI_AFFINITY_UNMET, Cause.POD_AFFINITY_UNMET),
    ),
    Problem.MIN_VALUES: (Cause.MIN_VALUES_UNMET,),
    # Limits remove the large types first, so a nearly full NodePool reports a size.
    Problem.TOO_LARGE: (Cause.POD_TOO_LARGE, Cause.DAEMONSET_OVERHEAD, Cause.MAX_SIZE_REACHED),
    Problem.NO_OFFERING: (Cause.VOLUME_ZONE, Cause.SPREAD_FOREIGN_DOMAIN, Cause.NO_MATCHING_INSTANCE_TYPE),
    Problem.NO_MATCHING_TYPE: (Cause.NO_MATCHING_INSTANCE_TYPE,),
}


def last_word(context: KarpenterContext, pods: Iterable[Pod]) -> KarpenterMessage | None:
    """A nomination or a refusal that still describes the present."""
    shared = context.shared
    said = [
        one
        for pod in pods
        for one in context.karpenter.about(pod.key, NOMINATED, *REFUSALS)
        # A StatefulSet's pod reuses the name of the one before it.
        if not (one.at and pod.created and one.at < pod.created)
        and not (shared.frame.timed and shared.is_older(one.at, _HOLDS[one.source]))
    ]
    return max(said or unnamed_words(context), key=lambda one: one.at or BEGINNING, default=None)


def refusal_in(said: KarpenterMessage | None) -> KarpenterMessage | None:
    return said if said and said.reason in REFUSALS else None


def nominated_claim(context: KarpenterContext, said: KarpenterMessage | None) -> NodeClaim | None:
    claim = context.cluster.node_claims.get(said.nominated_claim) if said and said.nominated_claim else None
    return claim if claim and not claim.metadata.deletion_timestamp else None


def agrees(refusal: KarpenterMessage | None, cause: Cause) -> bool:
    """Whether some part of the refusal is what Karpenter says for this cause."""
    parts = parse_scheduling_error(refusal.text) if refusal else ()
    return any(cause in _IN_ITS_WORDS.get(part.problem, ()) for part in parts)

"""The cause that Karpenter's own scheduling error supports, from the part about the nearest NodePool."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.inferred.causes import cause_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened
from decisions.karpenter.errors import PoolError, Problem, listed_values, parse_scheduling_error
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.requirements import label_set, requirement_set

REFUSALS = ("FailedScheduling", "could not schedule pod", "ignoring pod")
NOMINATED = "Nominated"

# A NodePool that fails a late test has passed the earlier ones. Limits come first, and so say nothing of the rest.
_NEAREST_FIRST = (
    *(Problem.UNSUPPORTED, Problem.VOLUME_UNBOUND, Problem.NO_OFFERING, Problem.MIN_VALUES, Problem.TOO_LARGE),
    *(Problem.NO_MATCHING_TYPE, Problem.NO_TYPE, Problem.TOPOLOGY, Problem.VOLUME_REQUIREMENTS),
    *(Problem.LIMITS, Problem.REQUIREMENTS),
    *(Problem.HOST_PORT, Problem.TAINTS, Problem.NO_TYPES_IN_POOL, Problem.NO_POOL, Problem.UNREAD),
)
_EARLY = (Problem.LIMITS, Problem.REQUIREMENTS, Problem.TAINTS)
_COMMON_WORDS = {"true", "false", "kubernetes", "karpenter", "k8s", "aws", "azure", "com", "node", "instance", "type"}


def from_messages(context: KarpenterContext, pod_group: PodGroup) -> Detection | None:
    """None unless Karpenter's last message about the pods is a refusal in words that we know."""
    said = [
        one
        for name in pod_group.pod_names
        for one in context.karpenter.about(f"{pod_group.namespace}/{name}", *REFUSALS, NOMINATED)[-1:]
    ]
    refusal = next((one for one in reversed(said or unnamed_words(context)) if one.reason != NOMINATED), None)
    return from_refusal(context, pod_group, refusal) if refusal else None


def unnamed_words(context: KarpenterContext) -> list[KarpenterMessage]:
    """The last message that names no pod, in a paste that holds one whole pending pod."""
    if not context.shared.frame.is_partial or len(context.cluster.unbound_pods) != 1:
        return []
    return [one for one in context.karpenter.with_reason(*REFUSALS, NOMINATED) if not one.pod.rpartition("/")[2]][-1:]


def from_refusal(context: KarpenterContext, pod_group: PodGroup, said: KarpenterMessage) -> Detection | None:
    parts = parse_scheduling_error(said.text)
    wanted = _wanted_pools(parts, pod_group)
    usable = [part for part in parts if _may_be_meant(part, wanted, context, pod_group)]
    by_name = [part for part in parts if any(one.key == NODE_POOL for one in part.mismatches)]
    ranked = sorted(usable or by_name or parts, key=lambda part: _distance(part, parts))
    causes = [(part, found) for part in ranked if (found := cause_of(part, pod_group))]
    if not causes:
        return None
    (nearest, found), others = causes[0], causes[1:]
    rivals = tuple(other.cause for part, other in others if _is_rival(part, nearest))
    is_unread = nearest.problem in _EARLY and any(part.problem is Problem.UNREAD for part in ranked)
    is_sure_limit = nearest.problem is Problem.LIMITS and (len(parts) == 1 or nearest.pool in wanted)
    certainty = Certainty.LIKELY if is_sure_limit else found.certainty
    if wanted and not usable:
        # Karpenter leaves a NodePool that is not ready out of its error.
        rivals = (*rivals, Cause.NODE_CLASS_NOT_READY)
    own = [Evidence(source=said.source, text=shortened(nearest.text), at=said.at)] if len(parts) > 1 else []
    return replace(
        found,
        certainty=Certainty.POSSIBLE if is_unread or (rivals and nearest.problem in _EARLY) else certainty,
        suspects=(*found.suspects, *rivals),
        evidence=(*own, *quoted([said])),
    )


def _wanted_pools(parts: Sequence[PoolError], pod_group: PodGroup) -> set[str]:
    """Those that the pod selects by name."""
    named = (listed_values(one.wanted) for part in parts for one in part.mismatches if one.key == NODE_POOL)
    return {pool for pools in named for pool in pools} | {pod_group.spec.node_selector.get(NODE_POOL, "")} - {""}


def _may_be_meant(part: PoolError, wanted: set[str], context: KarpenterContext, pod_group: PodGroup) -> bool:
    if (wanted and part.pool and part.pool not in wanted) or any(one.key == NODE_POOL for one in part.mismatches):
        return False
    pool = context.pools.get(part.pool or "")
    if part.problem is not Problem.LIMITS or pool is None or not pod_group.spec.containers:
        return True
    template, spec = pool.spec.template, pod_group.spec
    selected = {key: value for key, value in spec.node_selector.items() if template.metadata.labels.get(key) != value}
    hard = (taint for taint in template.spec.taints if taint.effect != "PreferNoSchedule")
    conflicts = requirement_set(template.spec.requirements).conflicts(label_set(selected), is_planned=True)
    return all(map(spec.tolerates, hard)) and not conflicts


def _distance(part: PoolError, parts: Sequence[PoolError]) -> tuple[float, int]:
    rank: float = _NEAREST_FIRST.index(part.problem)
    if part.taints and _is_dedicated(part, parts):
        rank = _NEAREST_FIRST.index(Problem.LIMITS) - 0.5
    return rank, len(part.taints) + sum(2 if one.offered is None else 1 for one in part.mismatches)


def _is_dedicated(part: PoolError, parts: Sequence[PoolError]) -> bool:
    """Whether the tainted NodePool is named for what the pod asks of the others: a label's key or value."""
    own = " ".join([part.pool or "", *(f"{taint.key} {taint.value}" for taint in part.taints)])
    asked = (f"{one.key} {' '.join(listed_values(one.wanted))}" for other in parts for one in other.mismatches)
    return bool(_words(own) & _words(" ".join(asked)))


def _words(text: str) -> set[str]:
    """Without the domains of label keys."""
    return set(re.findall(r"[a-z0-9]{3,}(?![^\s/]{0,253}/)", text.lower())) - _COMMON_WORDS


def _is_rival(part: PoolError, nearest: PoolError) -> bool:
    """A NodePool that failed before its labels were tested may be the one that the pod is meant for."""
    if part.problem is nearest.problem:
        return False
    if nearest.problem in _EARLY:
        return part.problem is not Problem.REQUIREMENTS or nearest.problem is Problem.LIMITS
    return part.problem is Problem.LIMITS or (part.problem is Problem.TAINTS and "gpu" in "".join(nearest.resources))

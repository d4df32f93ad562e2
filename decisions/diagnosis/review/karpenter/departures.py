"""Words why a node of Karpenter went."""

from datetime import UTC

from decisions.diagnosis.analysis import ScaleDown
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.budgets import Reason
from decisions.karpenter.departures import Departure

_BECAUSE: dict[Reason | None, str] = {
    Reason.EMPTY: ", because it was empty",
    Reason.UNDERUTILIZED: ", because its pods fit on other or cheaper nodes",
    Reason.DRIFTED: ", because it no longer matched its NodePool or node class",
    Reason.EXPIRED: ", because it reached its expireAfter",
    Reason.INTERRUPTED: ", because the cloud gave notice of an interruption",
}


def report_departure(gone: Departure, context: WordingContext) -> ScaleDown:
    summary = f"Karpenter chose {gone.node} for removal{_BECAUSE.get(gone.reason, '')}."
    if gone.reason is None and gone.has_vanished:
        summary = f"The node {gone.node} is gone, and nothing shows why."
    elif gone.reason is None:
        summary = f"The node {gone.node} was deleted, and nothing shows that Karpenter chose it."
    return ScaleDown(
        id=f"{gone.at.astimezone(UTC):%Y%m%dT%H%M%SZ}-{gone.node}" if context.is_dated else gone.node,
        at=context.time(gone.at),
        node=gone.node,
        group=gone.pool or None,
        summary=summary,
        reason=gone.reason and gone.reason.value,
    )

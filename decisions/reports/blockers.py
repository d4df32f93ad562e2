"""Why nodes were not removed during an incident."""

from collections import defaultdict
from urllib.parse import urlencode

from decisions import links
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.words import counted
from decisions.models import NodeStay
from decisions.queries.capacity import STAYS_AS_MEANT
from decisions.reports.figures import Explanation
from decisions.reports.window import Window


def scale_down_blockers(window: Window) -> list[Explanation]:
    """One for each reason why an underused node stayed, the most idle CPU time first."""
    stays = window.cluster.node_stays.overlapping(window.since, window.until).select_related("node__group")
    by_cause = defaultdict(list)
    for stay in stays.exclude(cause=None).exclude(cause=Cause.UTILIZATION_HIGH).rewound(window.until).order_by("pk"):
        by_cause[Cause(str(stay.cause))].append(stay)

    def waste(stay: NodeStay) -> float:
        return (stay.idle_cpu or 0) * window.seen(stay.start, stay.end)

    ranked = sorted(by_cause.items(), key=lambda item: -sum(map(waste, item[1])))
    return [_explanation(window, cause, rows, max(rows, key=waste)) for cause, rows in ranked]


def _explanation(window: Window, cause: Cause, stays: list[NodeStay], worst: NodeStay) -> Explanation:
    nodes = len({stay.node_id for stay in stays})
    is_karpenters = window.cluster.terms.only_pools or (worst.node.group and worst.node.group.is_pool)
    ends = [stay.end for stay in stays if stay.end]
    query = urlencode({"cause": cause, "at": links.instant(max(worst.start, window.since))}, safe=":")
    return Explanation(
        cause=cause,
        certainty=Certainty(worst.certainty or Certainty.POSSIBLE),
        subject=counted(nodes, "node"),
        needs_action=cause not in STAYS_AS_MEANT,
        summary=f"{worst.node.name}: {worst.summary}",
        nodes=nodes,
        autoscaler="karpenter" if is_karpenters else "cluster-autoscaler",
        start=min(stay.start for stay in stays),
        end=max(ends) if len(ends) == len(stays) else None,
        evidence=(),
        fixes=(Fix(summary=worst.fix),) if worst.fix else (),
        page=f"{links.cluster(window.cluster.name, 'nodes')}?{query}",
    )

"""Why each of Karpenter's nodes stays or went."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.cost_figures import Freed
from decisions.diagnosis.detect.karpenter.disruption.events import nominated_nodes
from decisions.diagnosis.detect.karpenter.disruption.findings import disruption_findings
from decisions.diagnosis.detect.karpenter.disruption.savings import without_holders
from decisions.diagnosis.detect.karpenter.disruption.stays import NodeStays
from decisions.diagnosis.detect.karpenter.disruption.unready import without_types
from decisions.diagnosis.detect.node_stay import NodeStay
from decisions.diagnosis.detection import Detection
from decisions.karpenter.departures import Departure, DepartureHistory, find_departures
from decisions.karpenter.simulator.disruption import Disruptions


class DisruptionReview(Struct, frozen=True):
    stays: list[NodeStay]
    departures: Sequence[Departure]
    findings: list[Detection]
    history: DepartureHistory
    removable_since: dict[str, datetime]
    freed: list[Freed]
    unchecked: int


def disruptions_of(context: KarpenterContext) -> Disruptions:
    return Disruptions(
        context.cluster,
        context.pools,
        context.catalogue_of,
        context.karpenter.settings,
        context.karpenter.now,
        nominated=nominated_nodes(context),
        without_types={name for name in context.pools if without_types(name, context)},
        sees_all_pods=context.shared.sees_all_pods,
    )


def review_disruption(context: KarpenterContext, health: Detection | None) -> DisruptionReview:
    shared, disruptions = context.shared, disruptions_of(context)
    sees_all_nodes = "Node" in context.cluster.listed and not shared.frame.is_partial
    history = shared.memory.karpenter.departures
    departures, history = find_departures(context.karpenter, disruptions, history, sees_all_nodes=sees_all_nodes)
    stays = NodeStays(context, disruptions, health)
    nodes = stays.review()
    return DisruptionReview(
        nodes,
        departures,
        list(disruption_findings(context, disruptions, departures)),
        history,
        stays.removable_since,
        *without_holders(context, disruptions, nodes),
    )

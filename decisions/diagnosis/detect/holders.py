"""What the savings of both autoscalers share."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum

from decisions.cluster.pods import Pod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.cost_figures import Hold


def workload_holder(cause: Cause, pod: Pod, by: Enum, context: AnalysisContext) -> Hold:
    kind, name = context.cluster.workload_of(pod.pod_template, pod.name)
    return Hold(cause, kind, f"{pod.namespace}/{name}", by)


def in_order_of_worth(held: Mapping[str, frozenset[Hold]], context: AnalysisContext) -> list[str]:
    """The order in which nodes get the free room: the fewest holders first, then those whose holders keep the most."""
    prices = {name: context.purchase_of(context.cluster.nodes[name].labels)[1] for name in held}
    nodes, first = Counter(held.values()), dict[frozenset[Hold], int]()
    worth = dict.fromkeys(nodes, 0.0)
    for name, holders in held.items():
        worth[holders] += price.hourly if (price := prices[name]) else 0
        first.setdefault(holders, len(first))
    return sorted(held, key=lambda name: (len(own := held[name]), -worth[own], -nodes[own], first[own]))

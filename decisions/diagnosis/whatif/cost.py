"""The nodes that are left once scale-down has ended too, and what a change does to their cost."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.names import instance_type_of
from decisions.cluster.prices import SOURCE_NAMES, offering_name
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.cost_figures import monthly
from decisions.diagnosis.whatif.answer import CostChange, Resize
from decisions.diagnosis.whatif.placement import Placement, Shrunk
from decisions.diagnosis.whatif.workloads import Workloads
from decisions.diagnosis.words import counted, listed, money
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo


class Machine(NamedTuple):
    """A node, as far as its cost goes."""

    group: str
    offering: str
    hourly: float | None
    source: str | None
    is_assumed_on_demand: bool
    is_replacement: bool


class Fleet(NamedTuple):
    machines: Counter[Machine]
    unchecked: int


def fleet_after(node_infos: Iterable[NodeInfo], shrunk: Sequence[Shrunk], now: AnalysisContext) -> Fleet:
    gone = {name for part in shrunk for name in part.gone}
    replaced = {name: saving for part in shrunk for name, saving in part.replaced.items()}
    machines = Counter(_machine(one, replaced, now) for one in node_infos if one.name not in gone)
    return Fleet(machines, sum(part.unchecked for part in shrunk))


def _machine(node_info: NodeInfo, replaced: Mapping[str, float | None], now: AnalysisContext) -> Machine:
    group = node_info.labels.get(NODE_POOL) or node_info.group or ""
    capacity_type, price = now.purchase_of(node_info.labels, group)
    hourly, source = (price.hourly, price.source) if price else (None, None)
    name = offering_name(instance_type_of(node_info.labels), capacity_type)
    if node_info.name not in replaced:
        return Machine(group, name, hourly, source, capacity_type is None, False)
    saving = replaced[node_info.name] if now.prices.is_karpenters(source) else None
    hourly = None if hourly is None or saving is None else hourly - saving
    return Machine(group, f"what replaces {name}", hourly, source, False, True)


def return_to_their_nodes(placement: Placement, before: Workloads) -> None:
    """Restarted pods go back where they fit. First fit would empty nodes that kube-scheduler's spreading keeps."""
    cluster, snapshot = placement.context.cluster, placement.context.simulation.snapshot
    is_open, left = {one.name: one for one in placement.open_nodes()}, dict[tuple[str, ...], list[str]]()
    for pod in placement.candidates():
        key = pod.namespace, *cluster.workload_of(pod.pod_template, pod.name)
        if key not in left:
            left[key] = [
                old.node_name
                for old in before.pods.get(key, ())
                if cluster.pods.get((old.namespace, old.name)) is not old
            ]
        if left[key] and not pod.created and (node_info := is_open.get(left[key].pop())):
            fit = fit_of(pod.pod_template, snapshot)
            if fit.passes(node_info):
                snapshot.place(fit.pod_info, node_info)
                placement.bind(pod, node_info)


def cost_change(without: Fleet, with_change: Fleet, now: AnalysisContext) -> CostChange:
    added, removed = with_change.machines - without.machines, without.machines - with_change.machines
    differing = added + removed
    unpriced = Counter({one: count for one, count in differing.items() if one.hourly is None})
    hourly = [(one.hourly or 0) * (added[one] - removed[one]) for one in differing]
    # A total that left out the new nodes, or the old ones, would have the wrong sign.
    change = None if unpriced or not now.prices.instance_types else monthly([0, *hourly])
    nodes = added.total() - removed.total()
    size = f"{counted(abs(nodes), 'node')} {'more' if nodes > 0 else 'fewer'}" if nodes else "as many nodes"
    sentences = [
        f"Once scale-down has ended, the cluster would have {size} {'than' if nodes else 'as'} without the change."
    ]
    sources = sorted({one.source for one in differing if one.source})
    if change:
        amount = f"{money(abs(change), now.prices.currency)} a month"
        where = listed([SOURCE_NAMES[source] for source in sources])
        sentences.append(
            f"That {f'costs {amount} more' if change > 0 else f'saves {amount}'}, by the prices of {where}."
        )
        if any(one.is_assumed_on_demand for one in differing):
            sentences.append("Nodes with no spot label are taken to be on-demand.")
    elif unpriced:
        sentences.append(f"The cost is unknown: {listed(sorted({one.offering for one in unpriced}))} has no price.")
    if unchecked := max(without.unchecked, with_change.unchecked):
        sentences.append(f"The re-runs are bounded, and left {counted(unchecked, 'node')} unchecked.")
    return CostChange(
        summary=" ".join(sentences),
        nodes=nodes,
        monthly=change,
        currency=None if change is None else now.prices.currency,
        sources=tuple(sources),
        unpriced_nodes=unpriced.total(),
        groups=tuple(_resize(name, without, with_change, now) for name in sorted({one.group for one in differing})),
    )


def _resize(group: str, without: Fleet, with_change: Fleet, now: AnalysisContext) -> Resize:
    before, after = (
        [one for one in fleet.machines.elements() if one.group == group] for fleet in (without, with_change)
    )
    return Resize(
        name=group,
        display_name=now.wording.name(group) if group in now.simulation.groups else group,
        without_change=len(before),
        with_change=len(after),
        replaced=max(sum(one.is_replacement for one in after) - sum(one.is_replacement for one in before), 0),
    )

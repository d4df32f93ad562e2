"""Gives each node its price, and totals the nodes that the re-runs freed by what holds them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.prices import SOURCE_NAMES, offering_name
from decisions.diagnosis.analysis import NodeReport
from decisions.diagnosis.causes import home_of
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.cost.stranded import stranded_capacity
from decisions.diagnosis.cost_figures import Cost, Freed, Hold, Holder, Saving, monthly
from decisions.diagnosis.words import counted, listed

_EXAMPLES, _UNPRICED_TYPES = 3, 10


def with_price(report: NodeReport, context: AnalysisContext) -> NodeReport:
    if (node := context.cluster.nodes.get(report.name)) is None:
        return report
    capacity_type, price = context.purchase_of(node.labels, report.group)
    if price is None:
        return replace(report, capacity_type=capacity_type) if capacity_type else report
    return replace(report, capacity_type=capacity_type, hourly=price.hourly, price_source=price.source)


def report_cost(context: AnalysisContext, nodes: Sequence[NodeReport], freed: Iterable[Freed], unchecked: int) -> Cost:
    by_name = {node.name: node for node in nodes}
    by_holders: dict[frozenset[Hold], list[Freed]] = {}
    for one in freed:
        # Where the autoscaler gives another reason than the re-run, its word counts.
        if by_name[one.node].stays in {holder.cause for holder in one.holders}:
            by_holders.setdefault(one.holders, []).append(one)
    savings = (_saving(own, by_name, context) for own in by_holders.values())
    priced = [node for node in nodes if node.hourly is not None]
    unpriced = {(node.instance_type, node.capacity_type) for node in nodes if node.hourly is None and priced}
    cost = Cost(
        currency=context.prices.currency if priced else None,
        monthly=monthly([node.hourly for node in priced]),
        sources=dict(sorted(Counter(node.price_source or "" for node in priced).items())),
        unpriced_nodes=len(nodes) - len(priced),
        unpriced=tuple(sorted({offering_name(*one) for one in unpriced})[:_UNPRICED_TYPES]),
        assumed_on_demand=sum(node.capacity_type is None for node in priced),
        unchecked_nodes=unchecked,
        savings=tuple(sorted(savings, key=lambda saving: saving.rank)),
        stranded=stranded_capacity(nodes, context),
    )
    return replace(cost, notes=tuple(_notes(cost))) if nodes else cost


def _saving(freed: Sequence[Freed], nodes: Mapping[str, NodeReport], context: AnalysisContext) -> Saving:
    holders = sorted(map(_worded, freed[0].holders), key=lambda holder: (holder.kind, holder.name, holder.setting))
    reports = sorted((nodes[one.node] for one in freed), key=lambda node: node.name)
    gone = [nodes[one.node] for one in freed if not one.is_replaced]
    hourly = [node.hourly for node in gone]
    hourly += [
        one.hourly if context.prices.is_karpenters(nodes[one.node].price_source) else None
        for one in freed
        if one.is_replaced
    ]
    owners = grouped(holders, lambda holder: (holder.kind, holder.name)).values()
    who = listed([_title(own, context) for own in owners])
    summary = (
        f"{who[0].upper()}{who[1:]} {'together hold' if len(owners) > 1 else 'holds'} {counted(len(freed), 'node')}"
    )
    if replaced := len(freed) - len(gone):
        which = f"of which {replaced:,}" if gone else "which"
        summary += f", {which} could be replaced by {'cheaper nodes' if replaced > 1 else 'a cheaper node'}"
    return Saving(
        holders=tuple(holders),
        summary=f"{summary}.",
        nodes=len(freed),
        replaced=replaced,
        cpu=sum(node.cpu or 0 for node in gone),
        memory=sum(node.memory or 0 for node in gone),
        monthly=monthly(hourly),
        unpriced_nodes=hourly.count(None),
        examples=tuple(node.name for node in reports[:_EXAMPLES]),
        fix=None if holders[1:] else reports[0].fix,
    )


def _worded(hold: Hold) -> Holder:
    return Holder(cause=hold.cause, kind=hold.kind, name=hold.name, setting=home_of(hold.cause).setting_names[hold.by])


def _title(holders: Sequence[Holder], context: AnalysisContext) -> str:
    """Of one owner, with each of its settings."""
    holder, settings = holders[0], "; ".join(one.setting for one in holders if one.setting)
    owner = f"{holder.kind} {holder.name}"
    if holder.kind in ("NodeGroup", "Autoscaler"):
        owner = f"the group {context.wording.name(holder.name)}" if holder.kind == "NodeGroup" else holder.name
    return f"{owner} ({settings})" if settings else owner


def _notes(cost: Cost) -> Iterator[str]:
    if cost.sources:
        sources = [f"{SOURCE_NAMES[source]} ({counted(count, 'node')})" for source, count in cost.sources.items()]
        yield f"Prices are from {listed(sources)}."
    else:
        yield "No node has a price. List `prices` in the configuration file or, on AWS, set WHYSCALE_AWS_PRICES."
    if cost.sources and cost.unpriced_nodes:
        yield f"Costs leave out {counted(cost.unpriced_nodes, 'node')} with no price: {listed(list(cost.unpriced))}."
    if cost.assumed_on_demand:
        yield f"The on-demand price is assumed for {counted(cost.assumed_on_demand, 'node')} with no spot label."
    if cost.unchecked_nodes:
        yield f"The re-runs are bounded, and left {counted(cost.unchecked_nodes, 'held node')} unchecked."

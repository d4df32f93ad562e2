"""Savings and stranded capacity as text."""

from collections.abc import Iterator

from dashboard.cli.terminal import rest_line, wrapped
from decisions.diagnosis.cost_figures import Cost, Saving
from decisions.diagnosis.words import counted, money

_SAVINGS, _STRANDED = 5, 3


def describe_cost(cost: Cost) -> Iterator[str]:
    if not (cost.savings or cost.stranded or cost.unchecked_nodes):
        return
    for saving in cost.savings[:_SAVINGS]:
        yield from wrapped(f"{_worth(saving, cost.currency)}: {saving.summary}", "- ")
    for one in cost.stranded[:_STRANDED]:
        worth = f" That would save about {money(one.monthly, cost.currency)} a month." if one.monthly else ""
        yield from wrapped(f"Stranded in {one.display_name}: {one.summary}{worth}", "- ")
    yield from rest_line(len(cost.savings[_SAVINGS:]) + len(cost.stranded[_STRANDED:]))
    total = "" if cost.monthly is None else f"The nodes cost {money(cost.monthly, cost.currency)} a month. "
    yield from wrapped(total + " ".join(cost.notes))


def _worth(saving: Saving, currency: str | None) -> str:
    if saving.monthly is None:
        return f"{saving.cpu / 1000:,.1f} CPUs, price unknown" if saving.cpu else "Price unknown"
    left_out = f", and {counted(saving.unpriced_nodes, 'node')} with no price" if saving.unpriced_nodes else ""
    return f"{money(saving.monthly, currency)} a month{left_out}"

"""What the nodes cost, and what could be saved."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import convert
from msgspec.structs import replace

from decisions.diagnosis.cost_figures import Cost, Saving, Stranded
from decisions.models import Cluster, CostLine


def cost_at(cluster: Cluster, moment: datetime | None = None) -> Cost | None:
    """None where nothing was recorded. A `moment` of None is now."""
    lines = list(cluster.cost_lines.at(moment))
    totals, savings, stranded = ([line.figures for line in lines if line.kind == kind] for kind in CostLine.Kind)
    if not totals:
        return None
    return replace(
        convert(totals[0], Cost),
        savings=tuple(sorted(convert(savings, list[Saving]), key=lambda one: one.rank)),
        stranded=tuple(sorted(convert(stranded, list[Stranded]), key=lambda one: one.rank)),
    )


def recorded_currency(clusters: Iterable[Cluster], since: datetime, until: datetime) -> str | None:
    totals = CostLine.objects.overlapping(since, until).filter(cluster__in=clusters, kind=CostLine.Kind.TOTAL)
    return totals.exclude(key="").order_by("-start").values_list("key", flat=True).first()

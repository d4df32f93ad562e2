"""What the configuration file has declared for reports."""

from django.db.models import QuerySet

from decisions.cluster.prices import PriceList
from decisions.models import Price, ReportSchedule


def all_schedules() -> QuerySet[ReportSchedule]:
    return ReportSchedule.objects.all()


def price_count() -> int:
    return Price.objects.count()


def declared_prices() -> PriceList | None:
    rows = list(Price.objects.values_list("instance_type", "hourly", "spot", "currency"))
    if not rows:
        return None
    return PriceList(
        currency=rows[0][3],
        hourly={name: hourly for name, hourly, _, _ in rows if hourly is not None},
        spot={name: spot for name, _, spot, _ in rows if spot is not None},
    )

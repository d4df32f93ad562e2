"""What the configuration file has declared for reports."""

from django.db.models import QuerySet

from decisions.models import Price, ReportSchedule


def all_schedules() -> QuerySet[ReportSchedule]:
    return ReportSchedule.objects.all()


def price_count() -> int:
    return Price.objects.count()

"""Stores the file's prices and schedules, and sends each schedule's summary once for each period."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from msgspec.structs import asdict

from decisions import links
from decisions.alerts.outbox import notice_channel, queue_notice
from decisions.cluster.errors import InputError
from decisions.cluster.prices import PriceList
from decisions.models import Channel, Price, ReportSchedule
from decisions.queries.base import Span
from decisions.queries.clusters import cluster_named
from decisions.reports.period import period_report
from decisions.reports.prices import PriceTable
from decisions.reports.schedules import ScheduleSpec, last_period
from decisions.reports.words import between
from decisions.services.channels import is_managed_in_dashboard

log = logging.getLogger(__name__)
_SETTLING = timedelta(minutes=5)
"""A delay, so that the collections around midnight are stored first."""


def declare_prices(prices: PriceList) -> None:
    prices.check()
    Price.objects.all().delete()
    Price.objects.bulk_create(
        Price(instance_type=name, hourly=prices.hourly.get(name), spot=prices.spot.get(name), currency=prices.currency)
        for name in prices.hourly | prices.spot
    )


def declare_schedules(specs: Sequence[ScheduleSpec]) -> None:
    """A new schedule first sends when its current period ends."""
    for name, uses in Counter(spec.name for spec in specs).items():
        if uses > 1:
            raise InputError(f"Report {name} is declared {uses} times.")
    for spec in specs:
        spec.check()
        try:
            notice_channel(spec.channel)
        except InputError as error:
            was_accepted = ReportSchedule.objects.filter(name=spec.name, channel=spec.channel).exists()
            was_never_usable = not was_accepted and Channel.objects.filter(name=spec.channel).exists()
            if was_never_usable or not is_managed_in_dashboard(spec.channel, was_accepted=was_accepted):
                raise InputError(f"Report {spec.name}: {error}") from None
            log.warning("Report %s cannot be sent. %s", spec.name, error)
        new = asdict(spec) | {"sent_until": timezone.now()}
        ReportSchedule.objects.update_or_create(name=spec.name, defaults=asdict(spec), create_defaults=new)
    ReportSchedule.objects.exclude(name__in=[spec.name for spec in specs]).delete()


def send_due_reports() -> None:
    """After a long stop, only the latest period is sent. One that cannot be sent stays due."""
    for schedule in ReportSchedule.objects.all():
        period = last_period(schedule.every, schedule.timezone, timezone.now() - _SETTLING)
        if period.end <= schedule.sent_until:
            continue
        try:
            _send(schedule, period)
        except InputError as error:
            if str(error) != schedule.last_error:
                log.error("The report %s was not sent. %s", schedule.name, error)
                ReportSchedule.objects.filter(pk=schedule.pk).update(last_error=str(error))


def _send(schedule: ReportSchedule, period: Span) -> None:
    notice_channel(schedule.channel)
    cluster = cluster_named(schedule.cluster) if schedule.cluster else None
    if schedule.cluster and cluster is None:
        raise InputError(f"There is no cluster named {schedule.cluster!r}.")
    report = period_report(cluster, *period, PriceTable.stored())
    with transaction.atomic():
        unsent = ReportSchedule.objects.filter(pk=schedule.pk, sent_until__lt=period.end)
        if unsent.update(sent_until=period.end, last_error=""):
            link = links.period_report(schedule.cluster, *period)
            queue_notice(schedule.channel, f"{report.title}, {between(*period)}", report.summary, link)

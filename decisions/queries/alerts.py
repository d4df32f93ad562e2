"""Reads alerts, channels, deliveries and silences."""

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from decisions.models import Alert, Channel, Cluster, Delivery, Silence
from decisions.models.text import storable
from decisions.queries.base import is_stale
from decisions.queries.clusters import last_listed


def alerts() -> QuerySet[Alert]:
    """Without those that cleared before they fired, which are kept only in case they come straight back."""
    rows = Alert.objects.exclude(state=Alert.State.PENDING, clear_since__isnull=False)
    return rows.select_related("cluster").defer("members")


def open_alerts() -> QuerySet[Alert]:
    """Firing before pending, pages before tickets, and then the newest."""
    return alerts().filter(resolved_at=None).order_by("state", "silenced", "severity", "-pk")


def resolved_alerts() -> QuerySet[Alert]:
    return alerts().filter(resolved_at__isnull=False).order_by("-resolved_at", "-pk")


def unseen_clusters() -> list[Cluster]:
    """Watched clusters that are failing, stale or without their pods and nodes, and so cannot raise alerts."""
    return [
        cluster
        for cluster, listed_at in last_listed().items()
        if cluster.failing_since or is_stale(cluster) or listed_at != cluster.observed_at
    ]


def alert_with_id(uid: str) -> Alert | None:
    return Alert.objects.select_related("cluster").filter(uid=storable(uid)).first()


def channels(with_removed: bool = False) -> QuerySet[Channel]:
    """Each with `waiting`, its count of deliveries in the outbox."""
    waiting = Delivery.objects.filter(channel=OuterRef("pk"), state=Delivery.State.WAITING)
    counted = waiting.values("channel").annotate(count=Count("pk")).values("count")
    return (Channel.with_removed if with_removed else Channel.objects).annotate(waiting=Coalesce(Subquery(counted), 0))


def channels_to_show() -> QuerySet[Channel]:
    """A removed channel is shown while it still has something to send."""
    return channels(with_removed=True).filter(Q(removed_at=None) | Q(waiting__gt=0))


def channel_named(name: str) -> Channel | None:
    return channels(with_removed=True).filter(name=storable(name)).first()


def deliveries() -> QuerySet[Delivery]:
    rows = Delivery.objects.select_related("channel", "alert").defer("message", "alert__detail", "alert__members")
    return rows.order_by("-pk")


def silences(active: bool | None = None) -> QuerySet[Silence]:
    rows = Silence.objects.select_related("alert").order_by("-until", "-pk")
    if active is None:
        return rows
    return rows.filter(until__gt=timezone.now()) if active else rows.filter(until__lte=timezone.now())

"""Empties the outbox. One sender at a time holds a channel, which keeps its order and its pace.

A delivery is marked only after the receiver has answered, so a sender that dies costs a repeat and never a loss.
"""

import logging
import secrets
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone
from msgspec.structs import replace

from decisions.alerts.attempt import DeliveryFailure, attempt, backoff
from decisions.alerts.message import AlertMessage, decode, decode_alert
from decisions.alerts.post import Request
from decisions.alerts.routing import data_of
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.transports.base import Destination, RepeatingTransport
from decisions.models import Channel, Delivery, Route

log = logging.getLogger(__name__)
REPEAT_EVERY, REPEAT_RESOLVED_FOR = timedelta(minutes=1), timedelta(minutes=5)
_TURN_SECONDS = 30
_ROUND, _ROUND_SECONDS = 50, 1
_REPEAT_BATCH = 250
_WAITING = Delivery.objects.filter(state=Delivery.State.WAITING)


def _lease_term() -> timedelta:
    """Longer than any one attempt, which is at most two requests."""
    return timedelta(seconds=2 * settings.ALERT_TIMEOUT + 3)


def _due(now: datetime) -> QuerySet[Delivery]:
    """The first waiting delivery of each thread, if its time has come."""
    # A subquery for each row is one index lookup. As a join, PostgreSQL compares every pair after a burst.
    thread = _WAITING.filter(channel=OuterRef("channel"), thread=OuterRef("thread")).order_by("pk")
    return _WAITING.filter(pk=Subquery(thread.values("pk")[:1]), due_at__lte=now)


def _open_at(now: datetime) -> Q:
    return Q(disabled=False) & (Q(paused_until=None) | Q(paused_until__lte=now))


def claim_channels(now: datetime) -> Iterator[tuple[int, str]]:
    """Leases each channel that has something to send. The id and the lease go to `send_due`."""
    free = Channel.with_removed.filter(_open_at(now), Q(lease_until=None) | Q(lease_until__lte=now))
    has_work = Exists(_due(now).filter(channel=OuterRef("pk"))) | Q(repeat_at__lte=now)
    for pk in list(free.filter(has_work).values_list("pk", flat=True)):
        lease = secrets.token_hex(16)
        if free.filter(pk=pk).update(lease=lease, lease_until=now + _lease_term()):
            yield pk, lease


def release_channels() -> None:
    """Releases the leases of a process that is known to have ended, without waiting for them to expire."""
    Channel.with_removed.exclude(lease="").update(lease="", lease_until=None)


def send_due(channel_id: int, lease: str) -> None:
    """Sends one batch, so that a long backlog does not keep the thread from other channels."""
    ours = Channel.with_removed.filter(pk=channel_id, lease=lease)
    turn_ends = time.monotonic() + _TURN_SECONDS
    while time.monotonic() < turn_ends and _renew(ours) and (channel := ours.first()):
        now = timezone.now()
        if channel.repeat_at and channel.repeat_at <= now:
            _repeat(channel, ours)
        elif deliveries := _next_round(channel, now):
            _deliver_round(channel, deliveries, ours)
        else:
            break
    ours.update(lease="", lease_until=None)


def _renew(ours: QuerySet[Channel]) -> bool:
    now = timezone.now()
    return bool(ours.filter(_open_at(now)).update(lease_until=now + _lease_term()))


def _next_round(channel: Channel, now: datetime) -> list[Delivery]:
    """A test comes before all else. No two of these are of one thread."""
    tests = _WAITING.filter(channel=channel, event="test")
    return list(tests.order_by("pk")[:1] or _due(now).filter(channel=channel).order_by("pk")[:_ROUND])


def _deliver_round(channel: Channel, deliveries: list[Delivery], ours: QuerySet[Channel]) -> None:
    """It ends soon, and at any failure, so that the lease is renewed and the channel read afresh."""
    round_ends = time.monotonic() + _ROUND_SECONDS
    for delivery in deliveries:
        was_sent = _deliver(channel, delivery, ours)
        time.sleep(TRANSPORTS[channel.kind].pause)
        if not was_sent or time.monotonic() > round_ends:
            return


def _deliver(channel: Channel, delivery: Delivery, ours: QuerySet[Channel]) -> bool:
    def build(destination: Destination) -> list[Request]:
        message = decode(delivery.event, delivery.message)
        return TRANSPORTS[channel.kind].requests(message, destination, delivery.uid, timezone.now())

    failure = attempt(channel, build)
    now, attempts = timezone.now(), delivery.attempts + 1
    if failure is None:
        result: dict[str, object] = {"state": Delivery.State.SENT}
    elif failure.permanent or delivery.event == "test":
        result = {"state": Delivery.State.FAILED, "last_error": failure.error}
    else:
        result = {"due_at": now + (failure.retry_after or backoff(attempts)), "last_error": failure.error}
    with transaction.atomic():
        if is_ours := _note(channel, failure, ours, is_retry=delivery.attempts > 0):
            _WAITING.filter(pk=delivery.pk).update(attempts=attempts, attempted_at=now, **result)
        if isinstance(TRANSPORTS[channel.kind], RepeatingTransport):
            ours.filter(repeat_at=None).update(repeat_at=now + REPEAT_EVERY)
    return is_ours and failure is None


def _note(channel: Channel, failure: DeliveryFailure | None, ours: QuerySet[Channel], is_retry: bool = False) -> bool:
    """False if the lease has gone, or the result is of a URL that has since been replaced."""
    now, same = timezone.now(), ours.filter(sealed=channel.sealed)
    if failure is None:
        if channel.failures:
            log.info("Channel %s works again.", channel, extra={"channel": channel.name})
            channel.failures = 0
        return bool(same.update(failures=0, last_sent_at=now))
    if failure.error != channel.last_error or not channel.failures:
        log.warning("Cannot send to channel %s: %s", channel, failure.error, extra={"channel": channel.name})
    # Pause a receiver that is down. One message that keeps failing does not delay the others.
    rest = backoff(min(channel.failures, 3) if is_retry else channel.failures) / 5
    pause = failure.retry_after or (rest if channel.failures and not failure.permanent else timedelta(0))
    columns = {"last_error": failure.error, "last_error_at": now, "paused_until": now + pause}
    return bool(same.update(failures=F("failures") + 1, disabled=failure.gone, **columns))


def _repeat(channel: Channel, ours: QuerySet[Channel]) -> None:
    """Skip an alert that has a delivery waiting, so that the receiver gets its messages in order."""
    transport, now = TRANSPORTS[channel.kind], timezone.now()
    recent = Q(alert__resolved_at=None) | Q(alert__resolved_at__gte=now - REPEAT_RESOLVED_FOR)
    on_its_way = _WAITING.filter(channel=channel, thread=OuterRef("alert__uid"))
    messages = [_latest(route) for route in channel.routes.filter(recent, ~Exists(on_its_way)).select_related("alert")]
    ours.update(repeat_at=now + REPEAT_EVERY if messages else None)
    for start in range(0, len(messages), _REPEAT_BATCH):
        if isinstance(transport, RepeatingTransport) and _renew(ours):
            failure = attempt(channel, partial(transport.repeat, messages[start : start + _REPEAT_BATCH], now=now))
            _note(channel, failure, ours)


def _latest(route: Route) -> AlertMessage:
    """The message with current counts and wording, unless that would reveal a change that is not yet sent."""
    told, current = decode_alert(route.message), data_of(route.alert)
    same = all(
        getattr(told.data, name) == getattr(current, name) for name in ("severity", "rule", "cause", "namespace")
    )
    return replace(told, data=current) if same and not told.data.resolved_at else told

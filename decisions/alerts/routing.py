"""Compares each alert with what its channels were last sent, and queues the difference."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import F
from msgspec.structs import asdict, replace

from decisions.alerts.message import AlertData, AlertMessage, Previous, decode_alert
from decisions.alerts.outbox import delivery_of
from decisions.alerts.rules import Rule
from decisions.models import Alert, Channel, Delivery, Route
from decisions.models.alerts import Severity
from decisions.models.text import to_json

# The shortest time between updates about a changing cause. A ticket that becomes a page is sent at once.
BETWEEN_UPDATES = timedelta(minutes=5)
_BATCH = 200


def reached(rule: Rule, severity: Severity, channels: Collection[Channel]) -> list[Channel]:
    """The channels for a rule's alerts. If all that the rule names are gone, the default ones are used."""
    named = [channel for channel in channels if channel.name in rule.channels]
    chosen = named or [channel for channel in channels if channel.takes != Channel.Takes.NAMED]
    return [channel for channel in chosen if severity == "page" or channel.takes != Channel.Takes.PAGES]


class Router:
    """Save the alerts, whose `sequence` it raises, and then call `commit`."""

    def __init__(self, alerts: Sequence[Alert], now: datetime) -> None:
        self._now = now
        self._channels = {channel.pk: channel for channel in Channel.with_removed.all()}
        self._in_use = [channel for channel in self._channels.values() if channel.removed_at is None]
        self._routes: dict[str, dict[int, Route]] = defaultdict(dict)
        self._deliveries: list[Delivery] = []
        self._new: list[Route] = []
        self._changed: list[Route] = []
        uids = {alert.pk: alert.uid for alert in alerts}
        ids = list(uids)
        for start in range(0, len(ids), _BATCH):
            for route in Route.objects.filter(alert__in=ids[start : start + _BATCH]):
                self._routes[uids[route.alert_id]][route.channel_id] = route

    def channels_for(self, rule: Rule, severity: Severity) -> set[int]:
        return {channel.pk for channel in reached(rule, severity, self._in_use)}

    def has_paged(self, alert: Alert) -> bool:
        return any(decode_alert(route.message).data.severity == "page" for route in self._routes[alert.uid].values())

    def notify(self, alert: Alert, channels: Iterable[int]) -> None:
        """Queues what has changed. A channel that was sent an alert gets all its updates, whatever the rules say."""
        routes, data, queued = self._routes[alert.uid], data_of(alert), len(self._deliveries)
        for pk, route in routes.items():
            sent = decode_alert(route.message).data
            changed = route.key != alert.key or data.cause not in (None, sent.cause)
            may_update = route.updated_at is None or self._now - route.updated_at >= BETWEEN_UPDATES
            if sent.severity != data.severity or (changed and may_update):
                before = Previous(severity=sent.severity, rule=sent.rule, cause=sent.cause, namespace=sent.namespace)
                message = AlertMessage(type="alert.updated", timestamp=self._now, data=replace(data, previous=before))
                self._queue(alert, pk, message)
        for pk in sorted(set(channels) - routes.keys()):
            self._queue(alert, pk, AlertMessage(type="alert.fired", timestamp=self._now, data=data))
        if len(self._deliveries) > queued:
            alert.sequence += 1

    def resolve(self, alert: Alert, note: str, *, is_known: bool) -> None:
        """Queues the resolution, even under a silence: otherwise the receiver would keep the alert open."""
        alert.state, alert.resolved_at, alert.note = Alert.State.RESOLVED, self._now, note
        alert.outcome = "cleared" if is_known else "unknown"
        alert.sequence += 1
        for pk, route in self._routes[alert.uid].items():
            self._queue(alert, pk, _resolution(route, alert.sequence, note, alert.outcome, self._now))

    def _queue(self, alert: Alert, channel: int, message: AlertMessage) -> None:
        self._deliveries.append(delivery_of(message, self._channels[channel], alert))
        if route := self._routes[alert.uid].get(channel):
            route.key, route.message, route.updated_at = alert.key, to_json(message), self._now
            self._changed.append(route)
        else:
            self._new.append(Route(alert=alert, channel_id=channel, key=alert.key, message=to_json(message)))

    def commit(self) -> None:
        Route.objects.bulk_create(self._new, batch_size=_BATCH)
        for route in self._changed:
            route.save(update_fields=["key", "message", "updated_at"])
        # Where a receiver takes one message a second, pages must not wait behind tickets.
        self._deliveries.sort(key=lambda delivery: delivery.alert is not None and delivery.alert.severity != "page")
        Delivery.objects.bulk_create(self._deliveries, batch_size=_BATCH)


def _resolution(route: Route, sequence: int, note: str, outcome: str, now: datetime) -> AlertMessage:
    sent = replace(decode_alert(route.message).data, previous=None, sequence=sequence)
    data = replace(sent, resolved_at=max(now, sent.fired_at), resolution=note, outcome=outcome)
    return AlertMessage(type="alert.resolved", timestamp=now, data=data)


def close_incidents(channel: Channel, now: datetime) -> int:
    """Queues a resolution of each open alert for this channel alone, and returns how many. The alerts stay open."""
    note = "This channel was removed from Whyscale, and gets nothing more about this alert."
    routes = channel.routes.filter(alert__resolved_at=None)
    Alert.objects.filter(pk__in=routes.values("alert")).update(sequence=F("sequence") + 1)
    deliveries = [
        delivery_of(_resolution(route, route.alert.sequence, note, "unknown", now), channel, route.alert)
        for route in routes.select_related("alert")
    ]
    Delivery.objects.bulk_create(deliveries, batch_size=_BATCH)
    routes.delete()
    return len(deliveries)


def data_of(alert: Alert) -> AlertData:
    """The data of the alert's next message."""
    content = alert.content
    return AlertData(
        **asdict(content),
        id=alert.uid,
        sequence=alert.sequence + 1,
        fired_at=alert.fired_at or alert.started_at,
        namespace=content.workloads[0].namespace if alert.key.startswith("workload/") else None,
    )

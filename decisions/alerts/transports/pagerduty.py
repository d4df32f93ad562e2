"""PagerDuty's Events API v2. The secret is the integration's routing key."""

from datetime import datetime
from typing import Any

import msgspec

from decisions.alerts.message import AlertMessage, Message, Notice
from decisions.alerts.post import Request
from decisions.alerts.transports.base import Destination, Transport
from decisions.alerts.transports.readable import headline, readable_message
from decisions.cluster.errors import InputError

_SEVERITY = {"page": "critical", "ticket": "warning"}


class PagerDuty(Transport):
    label = "PagerDuty"
    takes_by_default = "pages"
    default_url = "https://events.pagerduty.com/v2/enqueue"
    pause = 0.5

    def requests(self, message: Message, destination: Destination, delivery_id: str, now: datetime) -> list[Request]:
        events = _test(message, delivery_id) if isinstance(message, Notice) else _events(message)
        url = destination.url or self.default_url
        return [Request(url, msgspec.json.encode({"routing_key": destination.secret} | event)) for event in events]

    def check_secret(self, secret: str) -> None:
        if not (len(secret) == 32 and secret.isalnum()):
            raise InputError("A PagerDuty channel's secret is the 32-character key of an Events API v2 integration.")


def _resolve(key: str) -> dict[str, Any]:
    return {"event_action": "resolve", "dedup_key": key}


def _test(notice: Notice, key: str) -> list[dict[str, Any]]:
    payload = {"summary": notice.data.title, "source": "whyscale", "severity": "info"}
    return [{"event_action": "trigger", "dedup_key": key, "payload": payload}, _resolve(key)]


def _events(message: AlertMessage) -> list[dict[str, Any]]:
    """A second trigger on one key notifies nobody, so a ticket that becomes a page is a new incident."""
    alert, readable = message.data, readable_message(message)
    key = f"{alert.id}-{alert.severity}"
    if alert.resolved_at:
        return [_resolve(key)]
    payload = {
        "summary": f"{headline(alert)}. {alert.summary}"[:1024],
        "source": alert.cluster,
        "severity": _SEVERITY[alert.severity],
        "timestamp": alert.fired_at,
        "component": alert.subject,
        "group": alert.namespace,
        "class": alert.cause,
        "custom_details": {"explanation": readable.as_text(), "rule": alert.rule},
    }
    trigger = {
        "event_action": "trigger",
        "dedup_key": key,
        "payload": {name: value for name, value in payload.items() if value},
        "client": "Whyscale",
        "links": [{"href": alert.url, "text": readable.link}] if "://" in alert.url else [],
    }
    escalated = alert.previous and alert.previous.severity != alert.severity
    return [trigger, _resolve(f"{alert.id}-ticket")] if escalated else [trigger]

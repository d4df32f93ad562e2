"""Prometheus Alertmanager. Labels are an alert's identity there, so the cause, which may change, is an annotation."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import msgspec

from decisions.alerts.message import AlertData, AlertMessage, Message, Notice, Previous
from decisions.alerts.post import Request
from decisions.alerts.transports.base import Destination, RepeatingTransport
from decisions.alerts.transports.readable import headline, readable_message

PATH = "/api/v2/alerts"
_SEVERITY = {"page": "critical", "ticket": "warning"}
# Far longer than the minute between repeats, so that a restart of Whyscale resolves nothing.
_LIFE = timedelta(hours=1)
_TEST_LIFE = timedelta(minutes=2)


class Alertmanager(RepeatingTransport):
    label = "Alertmanager"

    def requests(self, message: Message, destination: Destination, delivery_id: str, now: datetime) -> list[Request]:
        if isinstance(message, Notice):
            annotations = {"summary": message.data.title, "description": readable_message(message).as_text()}
            labels = {"alertname": "WhyscaleTest", "severity": "info"}
            return [_request([{"labels": labels, "annotations": annotations, "endsAt": now + _TEST_LIFE}], destination)]
        alert, current = message.data, _alert(message, now)
        former = current | {"labels": _labels(alert, alert.previous or alert), "endsAt": message.timestamp}
        return [_request([current] if former["labels"] == current["labels"] else [former, current], destination)]

    def repeat(self, messages: Sequence[AlertMessage], destination: Destination, now: datetime) -> list[Request]:
        return [_request([_alert(message, now) for message in messages], destination)]

    def check_secret(self, secret: str) -> None:
        """Any bearer token, or none."""


def _labels(alert: AlertData, version: AlertData | Previous) -> dict[str, str]:
    labels = {
        "alertname": "Whyscale" + version.rule.title().replace("-", ""),
        "cluster": alert.cluster,
        "severity": _SEVERITY[version.severity],
        "namespace": version.namespace,
        "whyscale_id": alert.id,
    }
    return {name: value for name, value in labels.items() if value}


def _alert(message: AlertMessage, now: datetime) -> dict[str, Any]:
    alert = message.data
    annotations = {"summary": headline(alert), "description": readable_message(message).as_text(), "cause": alert.cause}
    return {
        "labels": _labels(alert, alert),
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": alert.fired_at,
        "endsAt": alert.resolved_at or now + _LIFE,
    } | ({"generatorURL": alert.url} if "://" in alert.url else {})


def _request(alerts: list[dict[str, Any]], destination: Destination) -> Request:
    parts = urlsplit(destination.url)
    url = parts._replace(path=parts.path.rstrip("/").removesuffix(PATH) + PATH).geturl()
    headers = {"Authorization": f"Bearer {destination.secret}"} if destination.secret else {}
    return Request(url, msgspec.json.encode(alerts), headers)

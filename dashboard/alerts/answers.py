"""What the alerts' API answers. No struct here has a channel's URL."""

from datetime import datetime
from typing import Literal

from msgspec.structs import asdict

from dashboard.api.base import copy
from decisions.alerts.rules import Rule, RuleInForce
from decisions.alerts.warnings import rule_warning
from decisions.diagnosis.verdict import Record
from decisions.models import Alert, Channel, Delivery, Silence
from decisions.models.alerts import Content


class AlertAnswer(Content, frozen=True, kw_only=True):
    id: str
    state: str
    """pending, firing or resolved."""
    silenced: bool
    silenced_by: list[int]
    """The ids of the silences that cover all of it, or a part."""
    note: str | None
    """Why it is still open though no rule matches it, or how it ended."""
    started_at: datetime
    fired_at: datetime | None
    resolved_at: datetime | None
    outcome: str | None
    """Once resolved: cleared, or unknown if it was closed though it may still hold."""


def alert_answer(alert: Alert) -> AlertAnswer:
    content = asdict(alert.content)
    return copy(AlertAnswer, alert, **content, id=alert.uid, note=alert.note or None, outcome=alert.outcome or None)


class RuleAnswer(Rule, frozen=True, kw_only=True):
    origin: str
    """default, dashboard or file."""
    read_only: bool
    warning: str | None
    """Set when it sends to no channel, or names one that is gone."""


def rule_answer(found: RuleInForce, channels: list[Channel]) -> RuleAnswer:
    warning = rule_warning(found.rule, channels)
    return RuleAnswer(**asdict(found.rule), origin=found.origin.value, read_only=found.read_only, warning=warning)


class RuleAnswers(Record, frozen=True, kw_only=True):
    results: list[RuleAnswer]


class ChannelAnswer(Record, frozen=True, kw_only=True):
    name: str
    kind: str
    takes: str
    origin: str
    """dashboard, file or environment."""
    read_only: bool
    state: Literal["disabled", "failing", "working", "untried"]
    waiting: int
    """Deliveries in the outbox."""
    last_sent_at: datetime | None
    last_error_at: datetime | None
    last_error: str | None


class NewChannelAnswer(ChannelAnswer, frozen=True, kw_only=True):
    secret: str | None
    """The signing secret, if Whyscale made it. It is not shown again."""


def channel_answer(channel: Channel) -> ChannelAnswer:
    return copy(ChannelAnswer, channel, last_error=channel.last_error or None)


class DeliveryAnswer(Record, frozen=True, kw_only=True):
    id: str
    """A webhook gets it as `webhook-id`."""
    channel: str
    alert: str | None
    event: str
    title: str
    state: str
    """waiting, sent or failed."""
    created_at: datetime
    attempts: int
    attempted_at: datetime | None
    last_error: str | None


class QueuedTestAnswer(DeliveryAnswer, frozen=True, kw_only=True):
    warning: str | None
    """Set when alerts have no link to the dashboard."""


def delivery_answer(delivery: Delivery) -> DeliveryAnswer:
    return copy(
        DeliveryAnswer,
        delivery,
        id=delivery.uid,
        channel=delivery.channel.name,
        alert=delivery.alert.uid if delivery.alert else None,
        state=str(delivery.state),
        last_error=delivery.last_error or None,
    )


class SilenceAnswer(Record, frozen=True, kw_only=True):
    id: int
    alert: str | None
    cluster: str
    namespace: str
    group: str
    cause: str
    rule: str
    reason: str
    created_by: str
    created_at: datetime
    until: datetime


class NewSilenceAnswer(SilenceAnswer, frozen=True, kw_only=True):
    warning: str | None
    """Set when it matches no open alert."""


def silence_answer(silence: Silence) -> SilenceAnswer:
    return copy(SilenceAnswer, silence, alert=silence.alert.uid if silence.alert else None)

"""Puts messages in the outbox. Call these inside the transaction that stores what the message tells."""

import uuid
from collections.abc import Sequence

from django.utils import timezone

from decisions.alerts.message import Message, Notice, NoticeData, absolute, clip, weight
from decisions.alerts.transports import TRANSPORTS
from decisions.cluster.errors import InputError
from decisions.models import Alert, Channel, Delivery
from decisions.models.text import storable, to_json

_LINE_WEIGHT, _NOTICE_WEIGHT, _NOTICE_LINES = 1000, 8000, 40


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def delivery_of(message: Message, channel: Channel, alert: Alert | None = None) -> Delivery:
    """Builds a delivery without saving it."""
    uid = new_id("msg")
    return Delivery(
        uid=uid,
        channel=channel,
        alert=alert,
        thread=alert.uid if alert else uid,
        event=message.type,
        title=message.data.title,
        message=to_json(message),
        created_at=message.timestamp,
        due_at=message.timestamp,
    )


def notice_channel(name: str) -> Channel:
    """Raises InputError unless it is a channel that takes notices."""
    channel = Channel.objects.filter(name=storable(name)).first()
    if channel is None:
        raise InputError(f"There is no channel named {name[:100]!r}.")
    if not TRANSPORTS[channel.kind].takes_notices:
        raise InputError(f"The channel {name!r} takes alerts only. Name a webhook, Slack or Teams channel.")
    return channel


def queue_notice(channel_name: str, title: str, lines: Sequence[str], link: str = "") -> Delivery:
    """Queues plain text, such as a report's summary. `link` is a page's path or a URL. What is too long is cut."""
    kept: list[str] = []
    room = _NOTICE_WEIGHT
    for line in filter(None, (clip(line, _LINE_WEIGHT) for line in lines)):
        if (room := room - weight(line)) < 0 or len(kept) == _NOTICE_LINES:
            kept.append("…")
            break
        kept.append(line)
    data = NoticeData(title=clip(title, 300), lines=tuple(kept), url=absolute(link) or None)
    delivery = delivery_of(Notice(type="notice", timestamp=timezone.now(), data=data), notice_channel(channel_name))
    delivery.save()
    return delivery

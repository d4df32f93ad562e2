"""A Microsoft Teams workflow. A TextRun, unlike a TextBlock, is not read as Markdown."""

from datetime import datetime
from typing import Any

import msgspec

from decisions.alerts.message import Message
from decisions.alerts.post import Request
from decisions.alerts.transports.base import Destination, Transport
from decisions.alerts.transports.readable import readable_message

_COLOUR = {"page": "Attention", "ticket": "Warning", "resolved": "Good", "notice": "Default"}


def _run(text: str, **style: object) -> dict[str, Any]:
    return {"type": "TextRun", "text": text, **style}


def _block(*runs: dict[str, Any]) -> dict[str, Any]:
    return {"type": "RichTextBlock", "inlines": runs}


class Teams(Transport):
    label = "Microsoft Teams"
    takes_notices = True
    pause = 0.25

    def requests(self, message: Message, destination: Destination, delivery_id: str, now: datetime) -> list[Request]:
        readable = readable_message(message)
        blocks = [_block(_run(readable.title, weight="Bolder", size="Medium", color=_COLOUR[readable.tone]))]
        for paragraph in readable.paragraphs:
            label = [_run(f"{paragraph.label} ", weight="Bolder")] if paragraph.label else []
            blocks.append(_block(*label, _run(paragraph.text)))
            if paragraph.code:
                blocks.append(_block(_run(paragraph.code, fontType="Monospace")))
        if readable.footer:
            blocks.append(_block(_run(readable.footer, isSubtle=True, size="Small")))
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "msteams": {"width": "Full"},
            "body": blocks,
            "actions": [{"type": "Action.OpenUrl", "title": readable.link, "url": readable.url}]
            if "://" in readable.url
            else [],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return [Request(destination.url, msgspec.json.encode({"type": "message", "attachments": [attachment]}))]

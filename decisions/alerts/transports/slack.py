"""A Slack incoming webhook. Rich text is never parsed, so text from a cluster cannot mention or link."""

import html
from datetime import datetime
from typing import Any

import msgspec

from decisions.alerts.message import Message
from decisions.alerts.post import Request
from decisions.alerts.transports.base import Destination, Transport
from decisions.alerts.transports.readable import readable_message

_EMOJI = {"page": "rotating_light", "ticket": "warning", "resolved": "white_check_mark", "notice": "information_source"}


def _text(text: str, **style: bool) -> dict[str, Any]:
    return {"type": "text", "text": text} | ({"style": style} if style else {})


def _with_code(text: str) -> list[dict[str, Any]]:
    """Our sentences mark code with backticks."""
    parts = text.split("`") if text.count("`") in (2, 4, 6) and text.strip("`") else [text or " "]
    return [_text(part, code=True) if place % 2 else _text(part) for place, part in enumerate(parts) if part]


def _line(*elements: dict[str, Any], kind: str = "section") -> dict[str, Any]:
    return {"type": f"rich_text_{kind}", "elements": elements}


class Slack(Transport):
    label = "Slack"
    takes_notices = True
    pause = 1.0
    gone = (404, 410)

    def requests(self, message: Message, destination: Destination, delivery_id: str, now: datetime) -> list[Request]:
        readable = readable_message(message)
        blocks = [[_line({"type": "emoji", "name": _EMOJI[readable.tone]}, _text(f" {readable.title}", bold=True))]]
        for paragraph in readable.paragraphs:
            label = [_text(f"{paragraph.label} ", bold=True)] if paragraph.label else []
            code = [_line(_text(paragraph.code), kind="preformatted")] if paragraph.code else []
            blocks.append([_line(*label, *_with_code(paragraph.text)), *code])
        last = [{"type": "link", "url": readable.url, "text": readable.link}] if "://" in readable.url else []
        if readable.footer:
            last.append(_text(f"{' · ' if last else ''}{readable.footer}"))
        if last:
            blocks.append([_line(*last)])
        body = {
            "text": html.escape(readable.title, quote=False),  # What a notification shows.
            "mrkdwn": False,
            "unfurl_links": False,
            "blocks": [{"type": "rich_text", "elements": lines} for lines in blocks],
        }
        return [Request(destination.url, msgspec.json.encode(body))]

"""Any HTTP receiver. The body is the message, signed as Standard Webhooks says."""

import hmac
import secrets
from base64 import b64decode, b64encode
from datetime import datetime

import msgspec

from decisions.alerts.message import Message
from decisions.alerts.post import Request
from decisions.alerts.transports.base import Destination, Transport
from decisions.cluster.errors import InputError


def new_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"


def _keys(secret: str) -> list[bytes]:
    """Several, separated by spaces, while one replaces another."""
    return [b64decode(word.removeprefix("whsec_").rstrip("=") + "==") for word in secret.split()]


class Webhook(Transport):
    label = "Webhook"
    takes_notices = True

    def requests(self, message: Message, destination: Destination, delivery_id: str, now: datetime) -> list[Request]:
        body, timestamp = msgspec.json.encode(message), str(int(now.timestamp()))
        headers = {"webhook-id": delivery_id, "webhook-timestamp": timestamp}
        signed = f"{delivery_id}.{timestamp}.".encode() + body
        signatures = [
            f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in _keys(destination.secret)
        ]
        if signatures:
            headers["webhook-signature"] = " ".join(signatures)
        return [Request(destination.url, body, headers)]

    def check_secret(self, secret: str) -> None:
        try:
            usable = all(len(key) >= 24 for key in _keys(secret))
        except ValueError:
            usable = False
        if not usable or not all(c.isalnum() or c in "+/= " for c in secret.replace("whsec_", "")):
            raise InputError(
                "A webhook's secret is whsec_ and at least 24 bytes in base64. "
                'Make one with `echo "whsec_$(openssl rand -base64 32)"`.'
            )

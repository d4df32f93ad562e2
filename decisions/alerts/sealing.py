"""Encrypts a channel's URL and secret, so that a copy of the database does not hold them."""

from base64 import urlsafe_b64encode

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from decisions.alerts.transports.base import Destination


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("alert channels", "key", algorithm="sha256").digest()))


def seal(destination: Destination) -> str:
    return _cipher().encrypt(msgspec.json.encode(destination)).decode()


def unseal(sealed: str) -> Destination | None:
    """None once the secret key has changed."""
    try:
        return msgspec.json.decode(_cipher().decrypt(sealed), type=Destination)
    except InvalidToken:
        return None

"""Makes text from a cluster storable on every database."""

import base64
import hashlib
import json
import zlib

import msgspec

NAME_LENGTH = 400
"""In bytes. Longer than any real name, and short enough for several in one PostgreSQL index."""


def storable(text: str, limit: int | None = None) -> str:
    """Without NUL or lone surrogates. Use it on search terms too. Names that are cut to `limit` stay distinct."""
    data = text.replace("\0", "\ufffd").encode(errors="replace")
    if limit is None or len(data) <= limit:
        return data.decode()
    return f"{data[: limit - 13].decode(errors='ignore')}~{hashlib.sha256(data).hexdigest()[:12]}"


def compressed(document: str) -> str:
    """A JSON object for a text column, which `expanded` gives back. Base 64 never starts with a brace."""
    return base64.b64encode(zlib.compress(document.encode())).decode()


def expanded(stored: str) -> str:
    return stored if stored.startswith("{") else zlib.decompress(base64.b64decode(stored)).decode()


def to_json(value: object) -> str:
    """For a text column, since PostgreSQL's JSON type refuses an escaped NUL."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return storable(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))

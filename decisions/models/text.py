"""Makes text from a cluster storable on every database."""

import hashlib
import json

import msgspec

NAME_LENGTH = 400
"""In bytes. Longer than any real name, and short enough for several in one PostgreSQL index."""


def storable(text: str, limit: int | None = None) -> str:
    """Without NUL or lone surrogates. Use it on search terms too. Names that are cut to `limit` stay distinct."""
    data = text.replace("\0", "\ufffd").encode(errors="replace")
    if limit is None or len(data) <= limit:
        return data.decode()
    return f"{data[: limit - 13].decode(errors='ignore')}~{hashlib.sha256(data).hexdigest()[:12]}"


def to_json(value: object) -> str:
    """For a text column, since PostgreSQL's JSON type refuses an escaped NUL."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return storable(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))

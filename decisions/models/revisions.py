"""The values that a row had before it was changed in place, packed into one column of that row.

They are compressed in blocks, so that adding or finding one revision unpacks one block however old the row is.
"""

import zlib
from datetime import datetime
from typing import Any

from msgspec import msgpack

Values = dict[str, Any]
_BLOCK = 120


def with_revision(packed: bytes, replaced_at: datetime, values: Values) -> bytes:
    """Adds the values that held until `replaced_at`."""
    blocks = msgpack.decode(packed) if packed else []
    revisions = _unpack(blocks[-1][1]) if blocks else []
    if 0 < len(revisions) < _BLOCK:
        blocks.pop()
    else:
        revisions = []
    revisions.append((replaced_at, values))
    return msgpack.encode([*blocks, (replaced_at, zlib.compress(msgpack.encode(revisions)))])


def values_at(packed: bytes | memoryview, moment: datetime) -> Values:
    """Empty if the row has not changed since that moment."""
    for last_replaced_at, block in msgpack.decode(packed) if packed else []:
        if last_replaced_at > moment:
            return next(values for replaced_at, values in _unpack(block) if replaced_at > moment)
    return {}


def _unpack(block: bytes) -> list[tuple[datetime, Values]]:
    revisions: list[tuple[datetime, Values]] = msgpack.decode(zlib.decompress(block))
    return revisions

"""What earlier frames taught. It is stored between collections, so every field has a default."""

from msgspec import Struct


class Memory(Struct, frozen=True, kw_only=True):
    pass

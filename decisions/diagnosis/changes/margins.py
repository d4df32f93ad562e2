"""How far a fix stays from the number that is just enough."""

from math import ceil

from decisions.cluster.quantity import is_bytes

LARGEST_CUT = 0.25
"""A deeper cut in a request is a last resort."""
_SPARE_ROOM = 0.05
_SPARE_LIMIT = 0.1


def is_divisible(resource: str) -> bool:
    """Whether a pod may work with a little less. Not so for devices and huge pages."""
    return resource in ("cpu", "memory", "ephemeral-storage")


def request_within(resource: str, free: int) -> int:
    """A round request that still fits when a DaemonSet grows a little."""
    if not is_divisible(resource):
        return free
    amount = int(free * (1 - _SPARE_ROOM))
    steps = (2**26, 2**20) if is_bytes(resource) else (50, 10)
    step = next((step for step in steps if amount >= 20 * step), 1)
    return amount - amount % step


def limit_above(needed: int, node: float = 1) -> int:
    """A maximum with room for at least one more node, which counts for `node`."""
    return needed + ceil(max(needed * _SPARE_LIMIT, node))

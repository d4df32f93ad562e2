"""Makes Python's garbage collector run less."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """For work that makes many objects and no cycles, which the collector would only scan again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def collect_rarely() -> None:
    """For a command that holds one cluster until it ends. Collecting would free little, during the work or at exit."""
    gc.set_threshold(4_000_000)
    atexit.register(gc.freeze)

"""Keeping Python's garbage collector from repeatedly walking the compiler's trees."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 1_000_000


@contextmanager
def rarely_collecting() -> Iterator[None]:
    """Nearly all that the compiler makes lives on, so a search for cycles is waste."""
    usual = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)

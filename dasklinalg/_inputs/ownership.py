"""The objects from which an array has its memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

#: For an object that makes a new base whenever it is asked for one.
_MOST_LINKS = 1000


def lenders(array: Any) -> Iterator[Any]:
    """The array, what it is a view of, and so on. One of Cython's arrays is its own base."""
    seen: dict[int, Any] = {}
    while array is not None and id(array) not in seen and len(seen) < _MOST_LINKS:
        yield seen.setdefault(id(array), array)
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)

"""Which block a callback is running in. That sets the random numbers of the blocks apart."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

#: Each run of a block has a list of its own.
_origin: ContextVar[list[int]] = ContextVar("origin")
running_origin = _origin.get


@contextlib.contextmanager
def running_block(origin: tuple[int, ...]) -> Iterator[None]:
    token = _origin.set(list(origin))
    try:
        yield
    finally:
        _origin.reset(token)

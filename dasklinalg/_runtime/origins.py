"""Which block a callback is running in. That sets the random numbers of the blocks apart."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from dasklinalg._common.contexts import setting

#: Each run of a block has a list of its own.
_origin: ContextVar[list[int]] = ContextVar("origin")
running_origin = _origin.get


def running_block(origin: tuple[int, ...]) -> setting[Any]:
    return setting(_origin, list(origin))

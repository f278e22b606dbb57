"""Lanes that a kernel cannot finish. The whole graph is replayed for them as array code."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from dasklinalg._jit.tracing import Cell
from dasklinalg._lowering.lanes.numbers import Mask

#: The info code of such a lane. It never leaves a back end.
UNFINISHED = -2

_unfinished: ContextVar[Cell[Mask]] = ContextVar("unfinished")


def hand_over(mask: Mask) -> None:
    _unfinished.get().value |= mask


@contextlib.contextmanager
def collecting_unfinished() -> Iterator[Cell[Mask]]:
    cell = Cell(Mask.none())
    token = _unfinished.set(cell)
    try:
        yield cell
    finally:
        _unfinished.reset(token)

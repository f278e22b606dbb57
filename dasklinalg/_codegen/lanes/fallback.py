"""Lanes that a kernel cannot finish. The whole graph is replayed for them as array code."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from dasklinalg._codegen.lanes.numbers import Mask, Real, lanes
from dasklinalg._codegen.llvm.builder import Cell

#: The info code of such a lane. It never leaves a back end.
UNFINISHED = -2

_unfinished: ContextVar[Cell[Mask]] = ContextVar("unfinished")


def fall_back(mask: Mask) -> None:
    _unfinished.get().value |= mask


def is_out_of_range(magnitude: Real, smallest: float | None = None) -> Mask:
    """Whether it is neither zero nor between ``smallest`` and its reciprocal.

    Elimination is not scaled, which would flush the small entries of a badly scaled matrix. It is
    safe as long as its input and its pivots keep clear of the ends of the range.
    """
    smallest = smallest or lanes().safe_minimum
    return (magnitude > 1 / smallest) | (magnitude < smallest) & (magnitude > 0)


@contextlib.contextmanager
def collecting_unfinished() -> Iterator[Cell[Mask]]:
    cell = Cell(Mask.none())
    token = _unfinished.set(cell)
    try:
        yield cell
    finally:
        _unfinished.reset(token)

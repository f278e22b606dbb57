"""Lanes that a kernel cannot finish. The whole graph is replayed for them as array code."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Iterator
from contextvars import ContextVar

from dasklinalg._codegen.lanes.numbers import Mask, Real, lanes
from dasklinalg._codegen.llvm.builder import Cell
from dasklinalg._common.contexts import setting

#: The info code of such a lane. It never leaves a back end.
UNFINISHED = -2

#: A cell for the pack, and one for each loop and branch that is being written, the innermost last.
_unfinished: ContextVar[tuple[Cell[Mask], ...]] = ContextVar("unfinished", default=())


def fall_back(mask: Mask) -> None:
    _unfinished.get()[-1].value |= mask


def fallen_back() -> Mask:
    """The lanes that have so far, of those that are here."""
    return functools.reduce(operator.or_, (cell.value for cell in _unfinished.get()))


def unfinished_cells() -> tuple[Cell[Mask], ...]:
    return _unfinished.get()


def is_out_of_range(magnitude: Real, smallest: float | None = None) -> Mask:
    """Whether it is neither zero nor between ``smallest`` and its reciprocal.

    Elimination is not scaled, which would flush the small entries of a badly scaled matrix. It is
    safe as long as its input and its pivots keep clear of the ends of the range.
    """
    smallest = smallest or lanes().safe_minimum
    return (magnitude > 1 / smallest) | (magnitude < smallest) & (magnitude > 0)


@contextlib.contextmanager
def collecting_unfinished() -> Iterator[Cell[Mask]]:
    with setting(_unfinished, (*_unfinished.get(), Cell(Mask.none()))) as cells:
        yield cells[-1]

"""Gaussian elimination within a band, and the substitutions that go with it.

A step changes only a small window of the matrix. That window slides down the diagonal, so for a
narrow band it stays in registers. The factors are ``L @ D @ U``, where L and U have unit diagonals.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dasklinalg._codegen.lanes.algorithms.norms import fold
from dasklinalg._codegen.lanes.algorithms.pivoting import row_of_largest, swap_rows
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Mask, Number, Real
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Size,
    at_run_time,
    backwards,
    larger,
    repeat,
    smaller,
    span,
    when,
)

#: Is shown each row of the matrix, within the band.
Measure = Callable[[LaneArray], Real]


class Step(NamedTuple):
    """What the elimination of one column does to a right side."""

    row: Size
    #: How far below it the row lies that it is swapped with, or None without pivoting.
    swap: Real | None
    #: The column of L, below the diagonal.
    multipliers: LaneArray
    reciprocal: Number


class Pivot(NamedTuple):
    step: Step
    value: Number
    #: What the `Measure` gave for its row.
    scale: Real
    #: The row of U, right of the diagonal. It has zeros beyond the last column.
    upper: LaneArray


def as_matrix(ab: LaneArray, above: Size) -> LaneArray:
    """The matrix ``a[i, j] = ab[above + i - j, j]``, which is valid only within its band."""
    down, across = ab.strides
    return ab.restrided(above * down, (ab.columns, ab.columns), (down, across - down))


def _load_row(a: LaneArray, i: Size, first: Size, out: LaneArray, is_inside: bool) -> None:
    """From column ``first`` on, with zeros outside the matrix."""
    for k in span(out.size):
        out[k] = 0
        for _ in when(is_inside or (i < a.rows) & (first + k < a.rows)):
            out[k] = a[i, first + k]


def lu(a: LaneArray, below: Size, above: Size, measure: Measure) -> Iterator[Pivot]:
    """With partial pivoting. At a step, the band has been read up to its column."""
    width = below + above + 1
    window, scales = a.new(below + 1, width), a.new_real(below + 1, 1)
    multipliers, upper = a.new(below + 1)[1:], a.new(width)[1:]

    def enter(place: Size, i: Size, first: Size, is_inside: bool = False) -> None:
        _load_row(a, i, first, row := window[place, : place + above + 1], is_inside)
        scales[place, 0] = measure(row)

    def eliminate(j: Size, swap: Real | None, reach: Size) -> Pivot:
        """The pivot's row has zeros beyond its ``reach``."""
        pivot, scale = window[0, 0], scales[0, 0]
        reciprocal = 1.0 / pivot
        upper[:] = window[0, 1:]
        for i in span(below):
            multipliers[i] = multiplier = window[i + 1, 0] * reciprocal
            for k in span(reach):
                window[i, k] = window[i + 1, k + 1] - multiplier * upper[k]
            window[i, reach : width - 1] = window[i + 1, reach + 1 :]
            window[i, width - 1], scales[i, 0] = 0, scales[i + 1, 0]
        upper[:reach].scale(reciprocal)
        enter(below, j + below + 1, j + 1, is_inside=swap is None)
        return Pivot(Step(j, swap, multipliers, reciprocal), pivot, scale, upper)

    def needs_swap() -> Flag:
        size = window[0, 0].abs1()
        return fold(operator.or_, Mask.none(), (x.abs1() > size for x in window[1:, 0])).any()

    window[:] = 0
    for i in span(below + 1):
        enter(i, i, 0)
    # Until the first swap, which a dominant diagonal never needs, U is no wider than the band.
    # This loop also stops short of the matrix's end, so it need not look out for that.
    done = Cell(at_run_time(0))
    for _ in repeat(lambda: (done.value < a.rows - width) & ~needs_swap()):
        yield eliminate(done.value, None, above)
        done.value += 1
    for j in span(done.value, a.rows):
        swap = row_of_largest(window[:, 0], 0)
        swap_rows(window, 0, swap)
        swap_rows(scales, 0, swap)
        yield eliminate(j, swap, width - 1)


def ldl(a: LaneArray, below: Size, measure: Measure) -> Iterator[Pivot]:
    """The same without pivoting, for the Hermitian matrix that a lower band stands for."""
    window, scales = a.new(below + 1, below + 1), a.new_real(below + 1)
    column, multipliers = a.new(below + 1)[1:], a.new(below + 1)[1:]

    def enter(place: Size, i: Size, first: Size, is_inside: bool = False) -> None:
        _load_row(a, i, first, row := window[place, : place + 1], is_inside)
        row[place] = row[place].real
        scales[place] = measure(row)

    def eliminate(j: Size, is_inside: bool) -> Pivot:
        pivot, scale = window[0, 0].real, scales[0]
        reciprocal = 1.0 / pivot
        column[:] = window[1:, 0]
        for i in span(below):
            multipliers[i] = multiplier = column[i] * reciprocal
            for k in span(i + 1):
                window[i, k] = window[i + 1, k + 1] - multiplier * column[k].conj()
            scales[i] = scales[i + 1]
        enter(below, j + below + 1, j + 1, is_inside)
        return Pivot(Step(j, None, multipliers, reciprocal), pivot, scale, multipliers.conj())

    for i in span(below + 1):
        enter(i, i, 0)
    inside = larger(at_run_time(a.rows) - below - 1, 0)
    yield from (eliminate(j, True) for j in span(inside))
    yield from (eliminate(j, False) for j in span(inside, a.rows))


class Forward:
    """``b = inv(L @ D) @ b``, one step of the elimination at a time."""

    def __init__(self, b: LaneArray, below: Size) -> None:
        self._b, self._window, self._top = b, b.new(below + 1, b.columns), b.new(b.columns)
        self._below = below
        for i in span(below + 1):
            self._enter(i, i)

    def _enter(self, place: Size, i: Size) -> None:
        # What stands in for the rows beyond the last has multipliers of zero, and is never used.
        self._window[place] = self._b[smaller(i, self._b.rows - 1)]

    def take(self, step: Step) -> None:
        window, top, below = self._window, self._top, self._below
        if step.swap is not None:
            for _ in when((step.swap > 0).any()):
                swap_rows(window, 0, step.swap)
        top[:] = window[0]
        for i in span(below):
            for c in span(top.size):
                window[i, c] = window[i + 1, c] - step.multipliers[i] * top[c]
        self._enter(below, step.row + below + 1)
        for c in span(top.size):
            self._b[step.row, c] = top[c] * step.reciprocal


def backward(upper: LaneArray, b: LaneArray) -> None:
    """``b = inv(U) @ b``, where ``upper[j]`` is row ``j`` of U, right of the diagonal."""
    if isinstance(upper.columns, int) and not upper.columns:
        return
    # Each row waits for the one before, which should not have to go through memory.
    latest = b.new(b.columns)
    latest[:] = 0
    for j in backwards(at_run_time(b.rows)):
        for c in span(b.columns):
            x = Cell(b[j, c])
            for k in span(upper.columns - 1, 0, -1):
                x.value -= upper[j, k] * b[smaller(j + k + 1, b.rows - 1), c]
            b[j, c] = latest[c] = x.value - upper[j, 0] * latest[c]

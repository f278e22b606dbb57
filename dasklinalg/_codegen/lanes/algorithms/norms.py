"""Extremes, the scaling by them, and sums whose error does not grow with their length."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Number,
    Real,
    lanes,
    larger_magnitude,
    normalizer,
    real,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, Size, smaller, span, when

#: When terms are alike their rounding errors are too, and reach about one eps per ten terms.
_LONGEST_PLAIN_SUM = 32
_RUN = 16


def fold(
    combine: Callable[[Number, Number], Number], start: Number, terms: Iterable[Number]
) -> Number:
    result = Cell(start)
    for term in terms:
        result.value = combine(result.value, term)
    return result.value


def largest_part(x: LaneArray) -> Real:
    """The largest real or imaginary part in magnitude; NaN if there is one."""
    if len(x.shape) == 2:
        # A maximum for each row keeps the chains of dependent instructions short.
        return fold(larger_magnitude, real(0), (largest_part(x[i]) for i in span(x.rows)))
    return fold(larger_magnitude, real(0), x)


def squaring_exponent() -> int:
    """The squares of the 2**16 entries that a kernel takes can be this large, and be summed. So can
    those of the 2**20 in a tall least-squares problem, which needs no further room."""
    return int(lanes().limits.maxexp) // 2 - 13


def scale_for_squaring(a: LaneArray, largest: Real) -> Real:
    """Scale ``a`` by a power of two, which is returned, so that norms need no further care.

    It becomes as large as it can be without its sum of squares overflowing. That leaves the most
    room below, where squares underflow.
    """
    factor = normalizer(largest, squaring_exponent())
    a.scale(factor)
    return factor


def summing(
    length: Size,
    sums: Sequence[Cell[Number]],
    terms: Callable[[Size, Size], Iterator[Size]] = span,
) -> Iterator[Size]:
    """Like ``span(length)``, for a loop that adds one term to each of ``sums`` per iteration.

    A long sum goes in runs, which are added up by Kahan's compensated summation: what one run
    loses to rounding is where the next one starts. ``terms`` is the loop over one run.
    """
    for _ in when(length <= _LONGEST_PLAIN_SUM):
        yield from terms(0, length)
    for _ in when(length > _LONGEST_PLAIN_SUM):
        totals = [Cell(run.value) for run in sums]
        for run in sums:
            run.value = Complex(0) if isinstance(run.value, Complex) else real(0)
        for start in span(0, length, _RUN):
            yield from terms(start, smaller(start + _RUN, length))
            for so_far, run in zip(totals, sums, strict=True):
                rounded = so_far.value + run.value
                lost = so_far.value - rounded + run.value
                # A sum that overflows stays infinite, where its compensation would make it NaN.
                so_far.value, run.value = rounded, where(rounded.abs1() < math.inf, lost, 0)
        for so_far, run in zip(totals, sums, strict=True):
            run.value += so_far.value


def sum_of_squares(x: LaneArray) -> Real:
    result = Cell(real(0))
    for i in summing(x.rows, [result]):
        square = x[i].abs2()
        result.value += square
    return result.value

"""Extremes and scaling."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Number,
    Real,
    lanes,
    larger_magnitude,
    normalizer,
    real,
)
from dasklinalg._codegen.llvm.builder import Cell, span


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
    """The squares of the 2**16 entries that a kernel takes can be this large, and be summed."""
    return int(lanes().limits.maxexp) // 2 - 13


def scale_for_squaring(a: LaneArray, largest: Real) -> Real:
    """Scale ``a`` by a power of two, which is returned, so that norms need no further care.

    It becomes as large as it can be without its sum of squares overflowing. That leaves the most
    room below, where squares underflow.
    """
    factor = normalizer(largest, squaring_exponent())
    a.scale(factor)
    return factor

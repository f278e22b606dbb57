"""Powers of two that undo the units of a matrix's rows, so that those do not choose its pivots.

The columns need none: their units change neither a pivot's row nor a rounding.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dasklinalg._codegen.lanes.algorithms.norms import largest_part
from dasklinalg._codegen.lanes.arrays import LaneArray, tiles
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Number,
    Real,
    bits_of,
    exponent_of,
    from_bits,
    lanes,
    power_of_two,
    real,
    splat,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, Size, builder, span


def rough_reciprocal(size: Real) -> Real:
    """Within 6 %, as the bits of a float are nearly its logarithm. That of zero is finite."""
    limits = lanes().limits
    bias = int((2 * (limits.maxexp - 1) - 0.1) * 2**limits.nmant)
    return from_bits(builder().sub(splat(lanes().integers, bias), bits_of(size)))


def fold_rows(a: LaneArray, step: Callable[[Real, Number, Size], Real], out: LaneArray) -> None:
    """From zero, by ``step(result, entry, column)``. A few rows at a time hide its latency."""
    for rows in tiles(a.rows):
        results = [(i, Cell(real(0))) for i in rows]
        for j in span(a.columns):
            for i, result in results:
                result.value = step(result.value, a[i, j], j)
        for i, result in results:
            out[i] = result.value


def has_tiny(sizes: Iterable[Real], whole: Real, order: Size) -> Mask:
    """Whether one in a line of a matrix is tiny beside the whole line, but not zero.

    Then other units may fit the matrix as well, in which the pivots that ours choose lose all
    digits. One random matrix in ten thousand has such an entry, whatever its order.
    """
    least, found = (
        whole * rough_reciprocal(real(order * order * order)) * 2.0**-13,
        Cell(Mask.none()),
    )
    for size in sizes:
        found.value |= (size < least) & (size > 0)
    return found.value


def _is_no_covariance(a: LaneArray, sizes: LaneArray, roots: LaneArray) -> Mask:
    """By what shows without another visit to every entry."""
    bound, differs = largest_part(roots) * 2, Cell(Mask.none())
    for i in span(a.rows):
        differs.value |= sizes[i] > roots[i] * bound
    for i in span(1, a.rows):
        differs.value |= (a[i, i - 1] - a[i - 1, i].conj()).abs1() > a[i, i - 1].abs1() * 0.125
    return differs.value


def row_scales(a: LaneArray, sizes: LaneArray) -> tuple[LaneArray, Mask]:
    """What raises each row to the heaviest, given the largest part in each, and where it is unsure.

    That part tells more of one entry than of the row where the columns have units too. So it is
    only the start of a step of Sinkhorn's iteration, which brings the sums of the columns and then
    those of the rows to 1. A covariance starts from its standard deviations.
    """
    rows, columns = a.new_real(a.rows), a.new_real(a.columns)
    for i in span(a.rows):
        rows[i] = sqrt(a[i, i].abs1())
    is_general = _is_no_covariance(a, sizes, rows)
    for i in span(a.rows):
        rows[i] = rough_reciprocal(where(is_general, sizes[i], rows[i]))
    fold_rows(a.T, lambda total, x, i: x.abs1() * rows[i] + total, columns)
    for j in span(a.columns):
        columns[j] = rough_reciprocal(columns[j])
    fold_rows(a, lambda total, x, j: x.abs1() * columns[j] + total, rows)
    heaviest, is_unsure = exponent_of(largest_part(rows)), Cell(Mask.none())
    for i in span(a.rows):
        weighed = (a[i, j].abs1() * columns[j] for j in span(a.columns))
        is_unsure.value |= has_tiny(weighed, rows[i], a.rows)
    for i in span(a.rows):
        rows[i] = power_of_two(heaviest - exponent_of(rows[i]))
    return rows, is_unsure.value

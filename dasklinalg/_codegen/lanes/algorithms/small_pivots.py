"""Which pivots leave a matrix to the second pass.

Every pack holds them against its largest entry. Mixed units make that a false alarm, so a pack that
raises it takes a second look, at each pivot as a share of what it was made of.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from dasklinalg._codegen.lanes.algorithms.elimination import solve_triangular
from dasklinalg._codegen.lanes.algorithms.equilibration import has_tiny, rough_reciprocal
from dasklinalg._codegen.lanes.algorithms.norms import fold, largest_part
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.functions.real import rint
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    lanes,
    larger_magnitude,
    maximum,
    minimum,
    real,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, Size, span

#: The rows of factors count as even within this ratio, which leaves room for growth.
_EVEN_FACTORS = 16


def widest_units() -> float:
    """Between rows or columns further apart, a quotient of entries may leave the range."""
    return float(lanes().limits.tiny) ** 0.5


def _least(sizes: Iterable[Real], largest: Real) -> tuple[Real, Real]:
    """The least, and that weighed by the next least."""
    least, next_least = Cell(largest), Cell(largest)
    for size in sizes:
        next_least.value = minimum(next_least.value, maximum(least.value, size))
        least.value = minimum(least.value, size)
    return least.value, least.value * (next_least.value / largest)


def has_small_pivot(pivots: LaneArray, largest: Real, share: Real, is_joined: bool) -> Mask:
    return _least((pivot.abs1() for pivot in pivots), largest)[is_joined] < largest * share


def is_small_in_column(
    factors: LaneArray, share: Real, is_joined: bool, estimates: bool = False
) -> Mask:
    """The second look for even rows, which no unit of a column changes.

    If it ``estimates`` the condition number too, it also sees what many mild pivots add up to.
    """
    n, columns, hides_units = factors.rows, factors.new_real(factors.rows), Cell(Mask.none())
    for k in span(n):
        columns[k] = largest_part(factors[: k + 1, k])
        if is_joined:
            hides_units.value |= has_tiny((x.abs1() for x in factors[:k, k]), columns[k], n)
    shares = (factors[k, k].abs1() * rough_reciprocal(columns[k]) for k in span(n))
    is_small = hides_units.value | ~(_least(shares, real(1))[is_joined] >= share)
    return is_small | (estimates and _is_ill(factors, None, columns, share))


def is_small_in_factors(factors: LaneArray, steps: Size, share: Real, is_joined: bool) -> Mask:
    """The second look for the factors of a matrix whose rows may have any units.

    Uneven rows choose the pivots, so that entries grow and cancel again, and a column says little.
    There each pivot is held against the products that were taken from it. What that cannot show,
    an estimate of the condition number does, with rows and columns scaled.
    """
    upper, rows, weights, columns = (factors.new_real(steps) for _ in range(4))
    for k in span(steps):
        upper[k] = largest_part(factors[k, k:])
        rows[k] = fold(maximum, upper[k], (factors[k, j].abs1() * upper[j] for j in span(k)))
    heaviest = largest_part(rows)
    lightest = fold(minimum, heaviest, rows)
    # The rows of a sparse matrix fill in, so its factors no longer tell their sizes.
    border = (minimum(factors[0, k].abs1(), factors[k, 0].abs1()) for k in span(steps))
    is_uneven = (lightest * _EVEN_FACTORS < heaviest) & (fold(minimum, heaviest, border) > 0)

    def share_of(k: Size) -> Real:
        weights[k] = where(is_uneven, rough_reciprocal(rows[k]), 1)
        pivot = factors[k, k].abs1()
        terms, column = Cell(pivot), Cell(pivot * weights[k])
        for j in span(k):
            entry = factors[j, k].abs1()
            terms.value = maximum(entry * factors[k, j].abs1(), terms.value)
            column.value = maximum(entry * weights[j], column.value)
        columns[k] = column.value
        return pivot * rough_reciprocal(where(is_uneven, terms.value, column.value))

    least, joined = _least(map(share_of, span(steps)), real(1))
    is_small = (where(is_uneven, least, joined) if is_joined else least) < share
    is_ill = _is_ill(factors[:steps, :steps], rows, columns, share)
    return is_small | (is_uneven & is_ill) | (lightest < heaviest * widest_units())


def _is_ill(factors: LaneArray, rows: LaneArray | None, columns: LaneArray, share: Real) -> Mask:
    """By the size of the solution for one right side without a pattern, in these units."""
    n, x = columns.size, factors.new(columns.size, 1)
    for k in span(n):
        digits = sqrt(real(k) + math.pi) * 1000
        x[k, 0] = (digits - rint(digits)) * (1 if rows is None else rows[k])
    solve_triangular(factors, x, lower=True, unit_diagonal=True)
    solve_triangular(factors, x, lower=False)
    size = fold(larger_magnitude, real(0), (x[k, 0] * columns[k] for k in span(n)))
    return ~(size * share < real(n) * 0.5)

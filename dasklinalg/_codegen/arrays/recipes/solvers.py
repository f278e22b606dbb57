"""Square linear systems and the inverse."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from dasklinalg._codegen.arrays.arithmetic import diagonal, identity_like, larger_part
from dasklinalg._codegen.arrays.recipes.lu import Factors, factorize, report_zero_pivot, upper_shift
from dasklinalg._codegen.arrays.scaling import (
    Balance,
    balance,
    column_shift,
    is_extreme,
    is_tiny,
    negated,
    scale_down,
    scale_up,
    transposed,
)
from dasklinalg._codegen.arrays.slab import Screened, Slab
from dasklinalg._codegen.doubts import small_given_pivot
from dasklinalg._common.devices import Array


def solve_balanced(
    shifts: Balance, trans: int, b: Screened, solve_shifted: Callable[[Array, int], Array]
) -> Array:
    """Solve through the balanced matrix, with each extreme right side shifted as well."""
    rows, columns, chosen = shifts.transposed() if trans else shifts
    extreme = is_extreme(b.largest) if chosen is None else is_extreme(b.largest) | chosen
    sides = column_shift(b.values, extreme, rows) if b.values.size and extreme.any() else None
    solution = solve_shifted(scale_down(b.values, rows, sides), trans)
    return scale_up(solution, sides, negated(transposed(columns)))


def _solve_factored(slab: Slab, factors: Factors, trans: int) -> None:
    solve_shifted = functools.partial(slab.library.lu_solve, factors.lu, factors.swaps)
    slab.store(solve_balanced(factors.balance, trans, slab.read_sides("b"), solve_shifted))


def _read_for_substitution(slab: Slab, lower: bool, unit_diagonal: bool) -> Screened:
    """A copy of the triangle takes longer than the solve, so an ordinary operand serves as is."""
    if not unit_diagonal:
        whole = slab.measure(slab.operands["a"])
        pivots = larger_part(diagonal(whole.values))
        if not (is_extreme(whole.largest).any() or is_tiny(pivots).any()):
            return whole
    triangle = slab.read_triangle("a", lower, "none" if unit_diagonal else "whole")
    if unit_diagonal:
        triangle.values[...] += identity_like(triangle.values)
    return triangle


def _doubt_given_pivots(slab: Slab, factor: Screened, lower: bool, share: float) -> None:
    sizes = larger_part(diagonal(factor.values))
    if (sizes < (factor.largest * share)[:, None]).any():
        parts = larger_part(slab.triangle(factor.values, lower))
        slab.doubt((sizes < parts.max(axis=2 if lower else 1) * share).any(axis=1))


def inv(slab: Slab) -> None:
    lu, swaps, shifts = factorize(slab, slab.read("a"))
    rows, columns, _ = shifts.transposed()
    slab.store(scale_down(slab.library.lu_invert(lu, swaps), rows, columns))


def solve(slab: Slab) -> None:
    _solve_factored(slab, slab.once("factors", ["a"], lambda: factorize(slab, slab.read("a"))), 0)


def lu_solve(slab: Slab) -> None:
    def prepare() -> tuple[Array, Balance]:
        factors = slab.read("lu")
        lu, pivots = factors.values, diagonal(factors.values)
        report_zero_pivot(slab, pivots)
        if ratio := small_given_pivot(slab.problem):
            _doubt_given_pivots(slab, factors, False, lu.shape[1] * ratio)
        chosen = is_extreme(larger_part(pivots)).any(axis=1)
        if not chosen.any():
            return lu, Balance()
        shifts = Balance(None, column_shift(slab.triangle(lu, lower=False), chosen), chosen)
        return scale_down(lu, upper_shift(slab, lu, shifts.columns)), shifts

    lu, shifts = slab.once("factors", ["lu"], prepare)
    _solve_factored(slab, Factors(lu, slab.operands["piv"], shifts), slab.options["trans"])


def substitute(slab: Slab) -> None:
    lower, (first, *others) = slab.options["lower"], slab.options["passes"]

    def prepare() -> tuple[Array, Balance]:
        """BLAS multiplies by reciprocals of the diagonal, so an extreme one must be balanced."""
        triangle = _read_for_substitution(slab, lower, slab.options["unit_diagonal"])
        a, pivots = triangle.values, diagonal(triangle.values)
        report_zero_pivot(slab, pivots)
        if ratio := small_given_pivot(slab.problem):
            _doubt_given_pivots(slab, triangle, lower, math.sqrt(a.shape[1] * ratio))
        shifts = balance(a, triangle.largest, pivots, rows=False)
        return scale_down(a, shifts.columns), shifts

    a, shifts = slab.once("triangle", ["a"], prepare)

    def solve_shifted(b: Array, trans: int) -> Array:
        return slab.library.solve_triangular(a, b, lower, trans)

    x = solve_balanced(shifts, first, slab.read_sides("b"), solve_shifted)
    for trans in others:
        x = solve_balanced(shifts, trans, slab.measure(x), solve_shifted)
    slab.store(x)

"""Cholesky and LU factorization, and the solvers and determinants that use them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dasklinalg._codegen.doubts import evens_rows, joins_pivots, small_given_pivot, small_pivot
from dasklinalg._codegen.lanes.algorithms import elimination
from dasklinalg._codegen.lanes.algorithms.equilibration import fold_rows, row_scales
from dasklinalg._codegen.lanes.algorithms.norms import fold, largest_part
from dasklinalg._codegen.lanes.algorithms.pivoting import permute
from dasklinalg._codegen.lanes.algorithms.products import clear_below_diagonal
from dasklinalg._codegen.lanes.algorithms.small_pivots import (
    has_small_pivot,
    is_small_in_column,
    is_small_in_factors,
    widest_units,
)
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.entries import Watcher
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Number,
    Real,
    exponent_of,
    lanes,
    larger_magnitude,
    maximum,
    minimum,
    power_of_two,
    real,
    sqrt,
    where,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, Size, span, when


def check_pivots(
    pack: Pack, factors: LaneArray, count: Size, smallest: float | None = None
) -> None:
    low, pivots = smallest or lanes().safe_minimum, factors.diagonal(count)
    least, most = Cell(real(1)), Cell(real(1))
    for pivot in pivots:
        least.value = minimum(pivot.abs1(), least.value)
        most.value = maximum(pivot.abs1(), most.value)
    for _ in when(((least.value < low) | (most.value > 1 / low)).any()):
        for k in span(count):
            pack.report(pivots[k].abs1() == 0, k + 1)
            pack.require_range(pivots[k].abs1(), smallest)


def factor_cholesky(pack: Pack, a: LaneArray, smallest: float | None = None) -> None:
    pack.require_range(pack.screen_lower(a, diagonal="real"), smallest)
    diagonal = a.diagonal(a.rows).copy() if small_pivot(pack.problem) else a
    check_cholesky(pack, elimination.cholesky(a), diagonal, smallest)


def check_cholesky(
    pack: Pack, pivots: LaneArray, diagonal: LaneArray, smallest: float | None = None
) -> None:
    """``diagonal`` is that of the matrix, which only a first pass reads."""
    for k in span(pivots.rows):
        if ratio := small_pivot(pack.problem):
            pack.doubt(abs(pivots[k]) < diagonal[k].real * (real(pivots.rows) * ratio))
        pack.report(~(pivots[k] > 0), k + 1)
        pack.require_range(pivots[k], smallest)


class Factors(NamedTuple):
    lu: LaneArray
    swaps: LaneArray
    #: What the rows were multiplied by. It is set only if any lane `is_scaled`.
    scales: LaneArray | None
    is_scaled: Cell[Mask]

    def scales_if_any(self) -> Iterator[tuple[Size, Real]]:
        if self.scales is None:
            return
        for _ in when(self.is_scaled.value.any()):
            yield from ((i, self.scales[i]) for i in span(self.lu.rows))


def _factor_as_given(pack: Pack, pivoting: bool = True) -> tuple[LaneArray, LaneArray]:
    """The packed factors and the swaps of the operand ``a``."""
    a, largest = pack.read("a")
    steps = pack.sizes["k"]
    pack.require_range(largest)
    swaps = elimination.lu(a, steps, pivoting)
    if ratio := small_pivot(pack.problem):
        rule = real(steps) * ratio, joins_pivots(pack.problem)
        is_suspect = has_small_pivot(a.diagonal(steps), largest, *rule)
        for _ in when(is_suspect.any()):
            pack.doubt(is_suspect & is_small_in_factors(a, steps, *rule))
    check_pivots(pack, a, steps)
    return a, swaps


def _screen_and_even(pack: Pack, a: LaneArray, scales: LaneArray, share: Real) -> tuple[Real, Mask]:
    """Scale uneven rows. Returns the largest part as it was given, and the lanes with such rows."""
    fold_rows(a, lambda size, x, _: larger_magnitude(size, x), scales)
    largest = pack.screened(largest_part(scales))
    # Two rows of this size would use up all but a sixteenth of the margin of their pivots.
    is_uneven = fold(minimum, largest, scales) < largest * sqrt(share * 16)
    for _ in when(is_uneven.any()):
        found, is_unsure = row_scales(a, scales)
        pack.doubt(is_uneven & is_unsure)
        for i in span(a.rows):
            scales[i] = scale = where(is_uneven, found[i], 1)
            a[i].scale(scale)
    return largest, is_uneven


def _factor(pack: Pack, *watchers: Watcher, smallest: float | None = None) -> Factors:
    """For a square ``a`` whose factors the caller never sees, so that its rows may be scaled."""
    n, ratio, evens = pack.sizes["n"], small_pivot(pack.problem), evens_rows(pack.problem)
    share, is_joined = real(n) * ratio, joins_pivots(pack.problem)
    if evens:
        a = pack.load("a", *watchers)
        largest, is_scaled = _screen_and_even(pack, a, scales := a.new_real(n), share)
    else:
        a, largest = pack.read("a", *watchers)
        scales, is_scaled = None, Mask.none()
    pack.require_range(largest, smallest)
    swaps = elimination.lu(a, n)
    if ratio:
        is_suspect = is_scaled | has_small_pivot(a.diagonal(n), largest, share, is_joined)
        for _ in when(is_suspect.any()):
            if evens:
                is_too_wide = has_small_pivot(a.diagonal(n), largest, real(widest_units()), False)
                # So few pivots cannot hide a singular matrix, and a determinant does not ask.
                estimates = pack.problem.order > 4 and not pack.problem.allows_singular
                is_suspect &= is_too_wide | is_small_in_column(a, share, is_joined, estimates)
            pack.doubt(is_suspect)
    check_pivots(pack, a, n, smallest)
    return Factors(a, swaps, scales, Cell(is_scaled))


def cholesky(pack: Pack) -> None:
    a = pack.load("a")
    lower = a.T if pack.options["upper"] else a
    factor_cholesky(pack, lower)
    clear_below_diagonal(lower.T)
    pack.write(a)


def lu_factor(pack: Pack) -> None:
    pack.write(*_factor_as_given(pack, pivoting=pack.options["pivot"]))


def _write_unpacked(pack: Pack, factors: LaneArray, swaps: LaneArray, any_order: bool) -> None:
    m, k = factors.rows, swaps.size
    lower, upper = factors.new(m, k), factors.new(k, factors.columns)
    lower[:], upper[:] = factors[:, :k], factors[:k]
    clear_below_diagonal(lower.T).diagonal(k)[:] = 1
    clear_below_diagonal(upper)
    if pack.options["permute_l"]:
        permute(lower, swaps, undo=True, any_order=any_order)
        pack.write(lower, upper)
        return
    rows = factors.new_real(m, 1)
    for i in span(m):
        rows[i, 0] = i
    permute(rows, swaps, undo=True, any_order=any_order)
    if pack.options["p_indices"]:
        pack.write(rows[:, 0], lower, upper)
        return
    permutation = factors.new_real(m, m)
    for i, j in permutation.indices():
        permutation[i, j] = where(rows[i, 0] == j, 1, 0)
    pack.write(permutation, lower, upper)


def lu(pack: Pack) -> None:
    _write_unpacked(pack, *_factor_as_given(pack), any_order=False)


def lu_unpack(pack: Pack) -> None:
    factors, _ = pack.read("lu")
    _write_unpacked(pack, factors, pack.load("piv"), any_order=True)


def solve(pack: Pack) -> None:
    for _ in pack.if_new("a"):
        factors = _factor(pack)
        lu = pack.compacted("a", factors.lu)
    b = pack.read_sides("b")
    for i, scale in factors.scales_if_any():
        b[i].scale(scale)
        for entry in b[i]:
            pack.fall_back(entry.abs1() > 1 / lanes().safe_minimum)
    elimination.lu_solve(lu, factors.swaps, b)
    pack.write(b)


def inv(pack: Pack) -> None:
    factors = _factor(pack)
    inverse = elimination.invert(factors.lu, factors.swaps, factors.lu.new(*factors.lu.shape))
    for j, scale in factors.scales_if_any():
        inverse[:, j].scale(scale)
    pack.write(inverse)


def lu_solve(pack: Pack) -> None:
    for _ in pack.if_new("lu"):
        factors, largest = pack.read("lu")
        pack.require_range(largest)
        factors = pack.compacted("lu", factors)
        check_pivots(pack, factors, factors.rows)
        if ratio := small_given_pivot(pack.problem):
            n = factors.rows
            rule = real(n) * ratio, False
            is_suspect = has_small_pivot(factors.diagonal(n), largest, *rule)
            for _ in when(is_suspect.any()):
                pack.doubt(is_suspect & is_small_in_factors(factors, n, *rule))
    b = pack.read_sides("b")
    elimination.lu_solve(factors, pack.load("piv"), b, pack.options["trans"], any_order=True)
    pack.write(b)


def substitute(pack: Pack) -> None:
    is_lower, unit_diagonal = pack.options["lower"], pack.options["unit_diagonal"]
    for _ in pack.if_new("a"):
        t = pack.view("a")
        largest = pack.screen_lower(t if is_lower else t.T, "unread" if unit_diagonal else "read")
        pack.require_range(largest)
        if not unit_diagonal:
            check_pivots(pack, t, t.rows)
        if ratio := small_given_pivot(pack.problem):
            rule = sqrt(real(t.rows) * ratio), False
            is_suspect = has_small_pivot(t.diagonal(t.rows), largest, *rule)
            for _ in when(is_suspect.any()):
                pack.doubt(is_suspect & is_small_in_column(t.T if is_lower else t, *rule))
    b = pack.read_sides("b")
    for trans in pack.options["passes"]:
        triangle = (t, t.T, t.H)[trans]
        elimination.solve_triangular(triangle, b, is_lower == (trans == 0), unit_diagonal)
    pack.write(b)


def determinant(pack: Pack, factor: Callable[..., Factors] = _factor) -> tuple[Number, Real]:
    """As mantissa and exponent, so that the running product neither overflows nor underflows."""
    # Within this range, a multiplier that underflows is too small to matter to any pivot.
    smallest = math.sqrt(lanes().safe_minimum)
    has_tiny_entry = Cell(Mask.none())

    def watch(scalar: Real) -> None:
        has_tiny_entry.value |= (abs(scalar) < smallest) & (scalar != 0)

    factors = factor(pack, watch, smallest=smallest)
    a, swaps = factors.lu, factors.swaps
    # A pivot may also have underflowed all the way to zero.
    pack.fall_back(has_tiny_entry.value & (pack.code > 0))

    mantissa, exponent = Cell(a.number(1)), Cell(real(0))
    for k in span(a.rows):
        product = mantissa.value * where(swaps[k] == k, a[k, k], -a[k, k])
        excess = exponent_of(product.abs1())
        mantissa.value = product * power_of_two(-excess)
        exponent.value += excess
    for _, scale in factors.scales_if_any():
        exponent.value -= exponent_of(scale)
    return where(pack.code > 0, 0, mantissa.value), exponent.value

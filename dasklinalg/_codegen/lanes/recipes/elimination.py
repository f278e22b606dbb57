"""Cholesky and LU factorization, and the solvers and determinants that use them."""

from __future__ import annotations

import math

from dasklinalg._codegen.doubts import joins_pivots, small_given_pivot, small_pivot
from dasklinalg._codegen.lanes.algorithms import elimination
from dasklinalg._codegen.lanes.algorithms.norms import largest_part
from dasklinalg._codegen.lanes.algorithms.pivoting import permute
from dasklinalg._codegen.lanes.algorithms.products import clear_below_diagonal
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.entries import Watcher
from dasklinalg._codegen.lanes.functions.real import log
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Number,
    Real,
    exponent_of,
    lanes,
    ldexp,
    maximum,
    minimum,
    power_of_two,
    real,
    sqrt,
    where,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.llvm.builder import Cell, Size, span, when


def _check_pivots(
    pack: Pack, factors: LaneArray, count: Size, smallest: float | None = None
) -> None:
    for k in span(count):
        magnitude = factors[k, k].abs1()
        pack.report(magnitude == 0, k + 1)
        pack.require_range(magnitude, smallest)


def _doubt_given_pivots(pack: Pack, upper: LaneArray, largest: Real, share: Real) -> None:
    limit, is_small = largest * share, Cell(Mask.none())
    for k in span(upper.rows):
        is_small.value |= upper[k, k].abs1() < limit
    for _ in when(is_small.value.any()):
        for k in span(1, upper.rows):
            pack.doubt(upper[k, k].abs1() < largest_part(upper[:k, k]) * share)


def factor_cholesky(pack: Pack, a: LaneArray, smallest: float | None = None) -> None:
    pack.require_range(pack.screen_lower(a, diagonal="real"), smallest)
    ratio = small_pivot(pack.problem)
    diagonal = a.diagonal(a.rows).copy() if ratio else a
    pivots = elimination.cholesky(a)
    for k in span(a.rows):
        if ratio:
            pack.doubt(abs(pivots[k]) < diagonal[k].real * (real(a.rows) * ratio))
        pack.report(~(pivots[k] > 0), k + 1)
        pack.require_range(pivots[k], smallest)


def _least_pivot(pivots: LaneArray, largest: Real, is_joined: bool) -> Real:
    least, next_least = Cell(largest), Cell(largest)
    for pivot in pivots:
        size = pivot.abs1()
        next_least.value = minimum(next_least.value, maximum(least.value, size))
        least.value = minimum(least.value, size)
    return least.value * (next_least.value / largest) if is_joined else least.value


def _factor_lu(
    pack: Pack, *watchers: Watcher, pivoting: bool = True, smallest: float | None = None
) -> tuple[LaneArray, LaneArray]:
    """The packed factors and the swaps of the operand ``a``."""
    a, largest = pack.read("a", *watchers)
    steps = pack.sizes.get("k", a.rows)
    pack.require_range(largest, smallest)
    swaps = elimination.lu(a, steps, pivoting)
    if ratio := small_pivot(pack.problem):
        least = _least_pivot(a.diagonal(steps), largest, joins_pivots(pack.problem))
        pack.doubt(least < largest * (real(steps) * ratio))
    _check_pivots(pack, a, steps, smallest)
    return a, swaps


def cholesky(pack: Pack) -> None:
    a = pack.load("a")
    lower = a.T if pack.options["upper"] else a
    factor_cholesky(pack, lower)
    clear_below_diagonal(lower.T)
    pack.write(a)


def lu_factor(pack: Pack) -> None:
    pack.write(*_factor_lu(pack, pivoting=pack.options["pivot"]))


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
    _write_unpacked(pack, *_factor_lu(pack), any_order=False)


def lu_unpack(pack: Pack) -> None:
    factors, _ = pack.read("lu")
    _write_unpacked(pack, factors, pack.load("piv"), any_order=True)


def solve(pack: Pack) -> None:
    for _ in pack.if_new("a"):
        factors, swaps = _factor_lu(pack)
        factors = pack.compacted("a", factors)
    b = pack.read_sides("b")
    elimination.lu_solve(factors, swaps, b)
    pack.write(b)


def inv(pack: Pack) -> None:
    factors, swaps = _factor_lu(pack)
    pack.write(elimination.invert(factors, swaps, factors.new(*factors.shape)))


def lu_solve(pack: Pack) -> None:
    for _ in pack.if_new("lu"):
        factors, largest = pack.read("lu")
        pack.require_range(largest)
        factors = pack.compacted("lu", factors)
        _check_pivots(pack, factors, factors.rows)
        if ratio := small_given_pivot(pack.problem):
            _doubt_given_pivots(pack, factors, largest, real(factors.rows) * ratio)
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
            _check_pivots(pack, t, t.rows)
        if ratio := small_given_pivot(pack.problem):
            _doubt_given_pivots(pack, t.T if is_lower else t, largest, sqrt(real(t.rows) * ratio))
    b = pack.read_sides("b")
    for trans in pack.options["passes"]:
        triangle = (t, t.T, t.H)[trans]
        elimination.solve_triangular(triangle, b, is_lower == (trans == 0), unit_diagonal)
    pack.write(b)


def _determinant(pack: Pack) -> tuple[Number, Real]:
    """As mantissa and exponent, so that the running product neither overflows nor underflows."""
    # Within this range, a multiplier that underflows is too small to matter to any pivot.
    smallest = math.sqrt(lanes().safe_minimum)
    has_tiny_entry = Cell(Mask.none())

    def watch(scalar: Real) -> None:
        has_tiny_entry.value |= (abs(scalar) < smallest) & (scalar != 0)

    a, swaps = _factor_lu(pack, watch, smallest=smallest)
    # A pivot may also have underflowed all the way to zero.
    pack.fall_back(has_tiny_entry.value & (pack.code > 0))

    mantissa, exponent = Cell(a.number(1)), Cell(real(0))
    for k in span(a.rows):
        product = mantissa.value * where(swaps[k] == k, a[k, k], -a[k, k])
        excess = exponent_of(product.abs1())
        mantissa.value = product * power_of_two(-excess)
        exponent.value += excess
    return where(pack.code > 0, 0, mantissa.value), exponent.value


def det(pack: Pack) -> None:
    pack.write(ldexp(*_determinant(pack)))


def slogdet(pack: Pack) -> None:
    mantissa, exponent = _determinant(pack)
    magnitude = abs(mantissa)
    sign = where(magnitude > 0, mantissa / magnitude, 0)
    pack.write(sign, log(magnitude) + exponent * math.log(2))

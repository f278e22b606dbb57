"""Small determinants, inverses and solutions: by closed forms where as accurate, else by LU."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from dasklinalg._codegen.doubts import large_condition, small_determinant
from dasklinalg._codegen.lanes.algorithms.cofactors import Matrix, Minors, total
from dasklinalg._codegen.lanes.algorithms.pivoting import row_of_largest, swap_rows
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.functions.real import log
from dasklinalg._codegen.lanes.functions.table import converted
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Number,
    Real,
    bits_of,
    exponent_of,
    from_bits,
    lanes,
    ldexp,
    power_of_two,
    real,
    rounded,
    using,
    where,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes import elimination
from dasklinalg._codegen.llvm.builder import Cell, builder, span, when

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
#: The products of minors in 4 x 4 can cancel twice as many digits as the condition number costs.
_SHARE_IN_4_BY_4 = 2.0**-8
#: What leaves a result from widened entries all the digits of single precision.
_SHARE_IF_WIDENED = 2.0**-29


def _has_closed_form(pack: Pack) -> bool:
    is_small = 2 <= pack.problem.order <= 4
    return is_small and pack.problem.dtype.kind == "f" and lanes().target.has_fma


def _entries(a: LaneArray) -> Matrix:
    return [list(a[i]) for i in span(a.rows)]


def _widened(line: Sequence[Real]) -> list[Real]:
    return [converted(x, _SINGLE, _DOUBLE) for x in line]


def _leave_to_second_pass(pack: Pack, is_open: Mask, largest: Real) -> None:
    """All but matrices of zeros, which are common, and whose first pivot is zero."""
    pack.doubt(is_open & (largest > 0))
    pack.report(is_open, 1)


def _determinant(pack: Pack, joined: Callable[[Number, Real], Number]) -> tuple[Number, Real]:
    """As a mantissa, which is first ``joined`` with any exponent, and that exponent."""
    is_single, share = pack.problem.is_single, small_determinant(pack.problem)
    if not _has_closed_form(pack) or (is_single and not pack.problem.is_first_pass):
        found, power = elimination.determinant(pack)
        return joined(found, power), power
    is_4_by_4 = pack.problem.order == 4
    minors = Minors(_entries(pack.load("a")))
    value, least = minors.determinant(_SHARE_IN_4_BY_4 if is_4_by_4 else share)
    mantissa, exponent, is_sure = Cell(value), Cell(real(0)), Cell(abs(value) > least)
    if is_4_by_4 and not is_single:
        is_ill = ~is_sure.value & (abs(value) > least * (share / _SHARE_IN_4_BY_4))
        for _ in when(is_ill.any()):
            found, is_clear = _determinant_after_a_step(pack.load("a").copy(), share)
            mantissa.value = where(is_ill, found, value)
            is_sure.value |= is_ill & is_clear
    for _ in when((~is_sure.value).any()):
        a, largest = pack.read("a")
        is_open = ~is_sure.value & (largest < math.inf)
        for _ in pack.only_for(is_open):
            if is_single:
                found, power, is_clear = _widened_determinant(_entries(a))
                _leave_to_second_pass(pack, ~is_clear, largest)
            else:
                found, power = elimination.determinant(pack)
            mantissa.value = where(is_open, joined(found, power), mantissa.value)
            exponent.value = where(is_open, power, 0)
    return mantissa.value, exponent.value


def _determinant_after_a_step(a: LaneArray, share: float) -> tuple[Real, Mask]:
    """One step of elimination leaves 3 x 3, whose closed form suits any condition number."""
    row = row_of_largest(a[:, 0], 0)
    swap_rows(a, 0, row)
    (pivot, *top), *others = _entries(a)
    rest = [[x - first / pivot * y for x, y in zip(xs, top, strict=True)] for first, *xs in others]
    value, least = Minors(rest).determinant(share)
    # Within these bounds, nothing that underflows in the step can matter.
    squares = total(x * x for line in ([pivot], top, *rest) for x in line)
    is_sure = (squares < 2.0**300) & (abs(value) > least + 2.0**-500) & (abs(pivot) > 2.0**-500)
    return rounded(value * where(row == 0, pivot, -pivot)), is_sure


def _widened_determinant(a: Matrix) -> tuple[Real, Real, Mask]:
    with using(lanes().holding(_DOUBLE)):
        value, least = Minors(list(map(_widened, a)), True).determinant(_SHARE_IF_WIDENED)
        exponent, is_sure = exponent_of(abs(value)), abs(value) > least
        mantissa = value * power_of_two(-exponent)
    return converted(mantissa, _DOUBLE, _SINGLE), converted(exponent, _DOUBLE, _SINGLE), is_sure


def det(pack: Pack) -> None:
    pack.write(_determinant(pack, ldexp)[0])


def slogdet(pack: Pack) -> None:
    pack.write(*sign_and_logarithm(*_determinant(pack, lambda mantissa, _: mantissa)))


def sign_and_logarithm(mantissa: Number, exponent: Real) -> tuple[Number, Real]:
    magnitude = abs(mantissa)
    return where(magnitude > 0, mantissa / magnitude, 0), log(magnitude) + exponent * math.log(2)


def _flipped_exponent(size: Real) -> Real:
    """The power of two that brings a normal size to between 2 and 4. It is 0 for Inf and NaN."""
    return from_bits(builder().and_(builder().not_(bits_of(size)), bits_of(real(math.inf))))


def inv(pack: Pack) -> None:
    """The adjugate over the determinant, with rows that are scaled so that both stay in range.

    In 4 x 4 the cofactors themselves can cancel, and making up for that costs more than LU.
    """
    problem, n = pack.problem, pack.problem.order
    if not (_has_closed_form(pack) and problem.is_first_pass and n < 4):
        return elimination.inv(pack)
    given, share = pack.load("a"), small_determinant(problem)
    sizes = [total(map(abs, row)) + lanes().safe_minimum for row in _entries(given)]
    scales = list(map(_flipped_exponent, sizes))
    a = [[rounded(x * scales[i]) for x in given[i]] for i in range(n)]
    minors = Minors(a)
    value, least = minors.determinant(share)
    inverse = minors.inverse(value, scales)
    # Its terms cannot exceed the product of the rows' sums.
    is_plain = abs(value) > 4**n * share
    for _ in when((~is_plain).any()):
        # With the columns scaled too, this bounds the condition number that the second pass finds.
        columns = [total(map(abs, line)) + lanes().safe_minimum for line in zip(*a, strict=True)]
        norms = [total(abs(x) * w for x, w in zip(line, sizes, strict=True)) for line in inverse]
        condition = total(x * y for x, y in zip(columns, norms, strict=True)) * 0.5
        is_open = ~(is_plain | ((abs(value) > least) & (condition < large_condition(problem))))
        for _ in when(is_open.any()):
            _leave_to_second_pass(pack, is_open, pack.read("a")[1])
    out = given.new(n, n)
    for i, j in np.ndindex(n, n):
        out[i, j] = inverse[i][j]
    # The determinant has made all of it NaN for a matrix that is missing or of zeros.
    pack.write(out, fills=False)


def solve(pack: Pack) -> None:
    """Cramer's rule for 2 x 2 in single precision. Widened, its products are exact and in range."""
    problem = pack.problem
    if not (problem.order == 2 and problem.dtype == _SINGLE and problem.is_first_pass):
        return elimination.solve(pack)
    (a, largest), b = pack.read("a"), pack.read_sides("b")
    (p, q), (r, s) = map(_widened, _entries(a))
    with using(lanes().holding(_DOUBLE)):
        value = p * s - q * r
        # Once rows and columns are scaled, the condition number is about four times this ratio.
        reciprocal, is_sure = 1.0 / value, abs(q * r) * 4 < abs(value) * large_condition(problem)
    for j in span(b.columns):
        u, v = _widened(list(b[:, j]))
        with using(lanes().holding(_DOUBLE)):
            x = (u * s - q * v) * reciprocal, (p * v - u * r) * reciprocal
        b[0, j], b[1, j] = (converted(entry, _DOUBLE, _SINGLE) for entry in x)
    _leave_to_second_pass(pack, ~is_sure, largest)
    pack.write(b)

"""Weighted least squares with gaps: the rows that count, the rank, and the scales."""

from __future__ import annotations

import math

from dasklinalg._backends import cutoffs
from dasklinalg._backends.jit.tracing import Cell, Size, span, when
from dasklinalg._backends.simd.algorithms.minimum_norm import Design, column_norms
from dasklinalg._backends.simd.algorithms.norms import fold, largest_part, scale_for_squaring
from dasklinalg._backends.simd.algorithms.sums import sum_of_squares, total
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import (
    Mask,
    Real,
    exponent_of,
    from_bits,
    is_nan,
    ldexp,
    maximum,
    minimum,
    normalizer,
    real,
    sqrt,
    where,
)
from dasklinalg._backends.simd.pack import Pack
from dasklinalg._errors import NEEDS_DOUBLE


def _omit_rows_with_nan(a: Array, b: Array, weights: Array) -> None:
    for i in span(a.rows):
        has_nan = is_nan(weights[i])
        for row in (a[i], b[i]):
            has_nan = fold(Mask.__or__, has_nan, map(is_nan, row))
        weights[i] = where(has_nan, 0, weights[i])
        for row in (a[i], b[i]):
            for j in span(row.size):
                row[j] = where(has_nan, 0, row[j])


def _take_roots(pack: Pack, weights: Array) -> Real:
    """Turn weights into factors for the rows, scaled to below 2, and return that scale."""
    scale = normalizer(sqrt(pack.screen(weights)))
    for i in span(weights.size):
        pack.report(weights[i] < 0, i + 1)
        weights[i] = sqrt(abs(weights[i])) * scale
    return scale


def _weigh(pack: Pack, x: Array, factors: Array) -> Real:
    """Screen ``x``, weigh its rows, and return its largest part."""
    largest = pack.screen(x)
    if "weights" not in pack.given:
        return largest
    pack.require_range(largest)
    for i in span(x.rows):
        x[i].scale(factors[i])
    largest = largest_part(x)
    pack.require_range(largest)
    return largest


def _rounding_of_columns(a: Array, scale: Real, factors: Array) -> Array:
    """By how much single precision leaves each column in doubt."""
    norms = column_norms(a)
    largest = fold(maximum, real(0), norms)
    loudest_noise = sqrt(sum_of_squares(factors)) * cutoffs.LOUDEST_NOISE * scale
    for j in span(norms.size):
        is_noise = (norms[j] < loudest_noise) & (norms[j] <= largest * cutoffs.SINGLE_EPS)
        norms[j] = where(is_noise, largest, norms[j]) * cutoffs.ROUNDING
    return norms


def _defer_unless_clear(pack: Pack, design: Design, row_count: Real) -> None:
    s = design.values
    is_clear = Cell(s[s.size - 1] * cutoffs.SAFE_CONDITION > s[0])
    may_be_clear = ~is_clear.value & (row_count >= s.size)
    for _ in () if pack.is_wide else when(may_be_clear.any()):
        norms = design.column_norms()
        has_noise = fold(minimum, s[0], norms) <= s[0] * cutoffs.SINGLE_EPS
        is_safe = design.scaled_condition(norms) < cutoffs.SAFE_CONDITION
        is_clear.value |= may_be_clear & ~has_noise & is_safe
    pack.report(~is_clear.value & (row_count > 0), NEEDS_DOUBLE)


def _factorize(pack: Pack, a: Array, scale: Real, factors: Array, row_count: Real) -> Design:
    m, n, k = (pack.sizes[axis] for axis in "mnk")
    rule = pack.options["cutoff"]
    rounding = _rounding_of_columns(a, scale, factors) if rule == "single" else None
    design = Design(a, k, pack.is_wide)
    s, rcond = design.values, from_bits(pack.parameter)
    for i in span(k):
        s[i] = where(row_count > i, s[i], 0)
    if rule != "given":
        rcond *= maximum(row_count, real(n)) / maximum(real(m), real(n))

    def counts(i: Size) -> Mask:
        return (s[i] > rcond * s[0]) & (s[i] > 0)

    def keeps(i: Size, direction: Array) -> Mask:
        if rounding is None:
            return counts(i)
        doubts = ((direction[j] * rounding[j]).abs2() for j in span(n))
        return counts(i) & (s[i].abs2() > fold(Real.__add__, real(0), doubts))

    if cutoffs.defers_to_double(pack.problem):
        _defer_unless_clear(pack, design, row_count)
    else:
        may_drop = ~counts(k - 1)
        if rounding is not None:
            may_drop |= s[k - 1] <= s[0] * cutoffs.ROUNDING
        design.truncate(may_drop, keeps, wanted=(row_count > 0) & ~pack.non_finite)
    pack.leave_to_lapack(design.unfinished.value)
    return design


def lstsq(pack: Pack) -> None:
    omit, is_weighted = pack.options["omit"], "weights" in pack.given
    # With rows omitted, the matrix that is factorized depends on b as well.
    for _ in pack.if_new(*(name for name in pack.given if omit or name != "b")):
        a = pack.load("a")
        factors = pack.load("weights") if is_weighted else a.new_real(a.rows)
        if not is_weighted:
            factors[:] = 1
        if omit:
            _omit_rows_with_nan(a, gappy_b := pack.load("b"), factors)
        row_count = Cell(total(factors, lambda weight: where(weight > 0, 1, 0)))
        weight_exponent = Cell(exponent_of(_take_roots(pack, factors)) if is_weighted else real(0))
        scale = scale_for_squaring(a, _weigh(pack, a, factors))
        a_exponent = Cell(exponent_of(scale))
        design = _factorize(pack, a, scale, factors, row_count.value)
    b = gappy_b.copy() if omit else pack.load("b")
    b_exponent = exponent_of(scale_for_squaring(b, _weigh(pack, b, factors)))

    x, residuals = design.solve(b)
    # Under a tiny rcond, the products of a substitution can overflow before the solution does.
    is_wanted = (pack.code == 0) & (row_count.value > 0)
    pack.leave_to_lapack(is_wanted & ~(largest_part(x) < math.inf))
    values = design.values.copy()
    for result, exponent in (
        (x, a_exponent.value - b_exponent),
        (residuals, (b_exponent + weight_exponent.value) * -2.0),
        (values, -(a_exponent.value + weight_exponent.value)),
    ):
        for index in result.indices():
            result[index] = ldexp(result[index], exponent)
    has_no_rows = (row_count.value == 0) & (pack.code == 0) & ~pack.non_finite
    pack.mark_non_finite(has_no_rows)
    pack.write(x, residuals, design.rank.value, values, failed_count=where(has_no_rows, 0, -1))

"""Minimum-norm least squares and the pseudoinverse, both from the SVD."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import Cell, span
from dasklinalg._backends.simd.algorithms.norms import (
    fold,
    largest_part,
    scale_for_squaring,
    sum_of_squares,
    total,
)
from dasklinalg._backends.simd.algorithms.products import multiply
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import (
    Mask,
    Real,
    exponent_of,
    from_bits,
    is_nan,
    ldexp,
    normalizer,
    real,
    sqrt,
    where,
)
from dasklinalg._backends.simd.pack import Pack
from dasklinalg._backends.simd.programs.orthogonal import decompose, read_and_decompose


def read_tolerance(pack: Pack, name: str) -> Real:
    tolerance: Real = pack.load(name)[()]
    pack.mark_non_finite(is_nan(tolerance))
    return tolerance


def pinv(pack: Pack) -> None:
    svd = read_and_decompose(pack, vectors=True)
    m, n, k = (pack.sizes[axis] for axis in "mnk")
    s, new = svd.values, svd.left.reflectors.vectors.new
    cutoff = read_tolerance(pack, "rtol") * s[0]
    for j in span(k):
        svd.right.rotated[j].scale(where((s[j] > cutoff) & (s[j] > 0), 1.0 / s[j], 0))
    # The inverse is conj(right) @ inv(S) @ left.H, so its conjugate needs no conjugates.
    inverse = new(n, m)
    conjugate = inverse.conj()
    multiply(svd.right.rotated.T, svd.left.form(new(m, k)).T, out=conjugate[:k])
    conjugate[k:] = 0
    svd.right.reflectors.apply(conjugate)
    inverse.scale(svd.scale)
    pack.write(inverse)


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


def lstsq(pack: Pack) -> None:
    m, n, k, r = (pack.sizes[axis] for axis in "mnkr")
    omit, is_weighted = pack.options["omit"], "weights" in pack.given
    # With rows omitted, the matrix that is factorized depends on b as well.
    for _ in pack.if_new(*(name for name in pack.given if omit or name != "b")):
        a = pack.load("a")
        factors = pack.load("weights") if is_weighted else a.new_real(m)
        if not is_weighted:
            factors[:] = 1
        if omit:
            _omit_rows_with_nan(a, gappy_b := pack.load("b"), factors)
        row_count = Cell(total(where(weight > 0, 1, 0) for weight in factors))
        weight_exponent = Cell(exponent_of(_take_roots(pack, factors)) if is_weighted else real(0))
        svd = decompose(pack, a, _weigh(pack, a, factors), vectors=True)
        a_exponent = Cell(exponent_of(svd.scale))
    b = gappy_b.copy() if omit else pack.load("b")
    b_exponent = exponent_of(scale_for_squaring(b, _weigh(pack, b, factors)))

    svd.left.reflectors.apply_adjoint(b)
    coefficients = multiply(svd.left.rotated, b[:k], out=b.new(k, r))
    residuals = b.new_real(r)
    for j in span(r):
        residuals[j] = sum_of_squares(b[k:, j])
    s, rank = svd.values, Cell(real(0))
    for i in span(k):
        counts = (s[i] > from_bits(pack.parameter) * s[0]) & (s[i] > 0) & (row_count.value > i)
        rank.value += where(counts, 1, 0)
        for j in span(r):
            residuals[j] += where(counts, 0, coefficients[i, j].abs2())
            coefficients[i, j] = where(counts, coefficients[i, j] / s[i], 0)
    x = b.new(n, r)
    multiply(svd.right.rotated.T, coefficients, out=x[:k])
    x[k:] = 0
    svd.right.reflectors.apply(x.conj())

    values = s.copy()
    for result, exponent in (
        (x, a_exponent.value - b_exponent),
        (residuals, (b_exponent + weight_exponent.value) * -2.0),
        (values, -(a_exponent.value + weight_exponent.value)),
    ):
        for index in result.indices():
            result[index] = ldexp(result[index], exponent)
    has_no_rows = (row_count.value == 0) & (pack.code == 0) & ~pack.non_finite
    pack.mark_non_finite(has_no_rows)
    pack.write(x, residuals, rank.value, values, failed_count=where(has_no_rows, 0, -1))

"""Entries at the ends of the floating-point range, which other back ends may hand to this one."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy.running import run

DTYPES = ["float32", "float64", "complex64", "complex128"]
WIDE = np.diag([1e200, 1e-200])


def value_of(function, *operands, **keywords):
    *outputs, info = run(function, *map(np.asarray, operands), **keywords)
    assert not np.any(info)
    return outputs[0] if len(outputs) == 1 else outputs


def whole_numbers(dtype, *shape, seed=0):
    """Small enough to stay exact at any scale, subnormal ones included."""
    real, imag = np.random.default_rng(seed).integers(-8, 9, (2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def shifted(a, exponent):
    shift = np.broadcast_to(exponent, a.shape).astype(np.int32)
    result = np.ldexp(a.real, shift).astype(a.dtype)
    if a.dtype.kind == "c":
        result.imag = np.ldexp(a.imag, shift)
    return result


@pytest.fixture(params=DTYPES)
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(params=["subnormal", "near overflow"])
def exponent(request, dtype):
    limits = np.finfo(dtype)
    return limits.minexp - 16 if request.param == "subnormal" else limits.maxexp - 4


def assert_close(actual, expected):
    tolerance = 2000 * np.finfo(actual.dtype).eps
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[1e200, 1e200], [1e-200, 2e-200]], 1),
        ([[1e200, 1e-200], [1e200, 2e-200]], 1),
        ([[1e70, 1e70], [1e-270, 2e-270]], 1e-200),
        ([[1, 1e200, 0], [0, 1e-200, 1e200], [0, 0, 1]], 1e-200),
        ([[1, 1, 0], [1e-200, 2e-200, 1e200], [0, 0, 1]], 1e-200),
        ([[1e308, 1e308, 0], [-1e308, 1e308, 0], [0, 0, 1e-308]], np.inf),
        (
            [[1e308, 1e308, 0], [-1e308, 1e308, 0], [0, 0, 2.0**-1030]],
            2.0**-1029 * 1e308 * 1e308,
        ),
    ],
)
def test_det_has_only_the_range_of_its_result(matrix, expected):
    assert_allclose(value_of(dl.det, matrix), expected, rtol=1e-14)


def test_slogdet_of_a_matrix_with_wildly_scaled_rows_and_columns(dtype):
    a, reach = whole_numbers(dtype, 40, 5, 5) + 20 * np.eye(5, dtype=dtype), np.finfo(dtype).maxexp
    rows, columns = np.random.default_rng(1).integers(-reach // 2 + 4, reach // 2 - 4, (2, 40, 5))
    sign, logarithm = value_of(dl.slogdet, shifted(a, rows[:, :, None] + columns[:, None, :]))
    with np.errstate(all="ignore"):  # On Arm, NumPy warns of flags that its own LAPACK raises.
        expected = np.linalg.slogdet(a)
    assert_close(sign, expected.sign)
    assert_close(logarithm, expected.logabsdet + np.log(2) * (rows + columns).sum(axis=1))


def test_det_of_many_pivots_keeps_its_mantissa():
    pivots = np.tile(np.float32([1.0001, 0.5001, 2.0001]), 70)
    assert_allclose(value_of(dl.det, np.diag(pivots)), pivots.prod(dtype=float), rtol=1e-5)


def test_small_entries_survive_beside_huge_ones():
    inverse = np.diag([1e-200, 1e200])
    assert_allclose(value_of(dl.inv, WIDE), inverse, rtol=1e-15)
    assert_allclose(value_of(dl.solve, WIDE, np.eye(2)), inverse, rtol=1e-15)
    assert_allclose(value_of(dl.solve_triangular, WIDE, np.eye(2)), inverse, rtol=1e-15)
    assert_allclose(value_of(dl.cholesky, WIDE), np.sqrt(WIDE), rtol=1e-15)
    assert_allclose(value_of(dl.svdvals, WIDE), [1e200, 1e-200], rtol=1e-15)
    assert_allclose(value_of(dl.eigvalsh, WIDE), [1e-200, 1e200], rtol=1e-15)
    assert_allclose(value_of(dl.eigvalsh, WIDE, b=2 * WIDE), [0.5, 0.5], rtol=1e-15)
    triangular = np.array([[1, 1e200], [0, 1e-200]])
    assert_array_equal(value_of(dl.lu_factor, triangular)[0], triangular)
    assert_array_equal(value_of(dl.qr, triangular, mode="r"), triangular)


def test_a_subnormal_pivot_in_an_ordinary_matrix():
    tiny = 2.0**-1040
    lu, swaps = value_of(dl.lu_factor, [[1, 1, 0], [0, tiny, 1], [0, 2 * tiny, 4]])
    assert_array_equal(lu, [[1, 1, 0], [0, 2 * tiny, 4], [0, 0.5, -1]])
    assert_array_equal(swaps, [0, 2, 2])


def test_a_common_scale_does_not_change_a_solution(dtype, exponent):
    a, b = whole_numbers(dtype, 4, 4), whole_numbers(dtype, 4, 2, seed=1)
    np.fill_diagonal(a, 15)
    extreme = shifted(a, exponent), shifted(b, exponent)
    assert_close(value_of(dl.solve, *extreme), np.linalg.solve(a, b))
    assert_close(value_of(dl.lstsq, *extreme)[0], np.linalg.solve(a, b))
    for trans in range(3):
        expected = scipy.linalg.solve_triangular(a, b, trans)
        assert_close(value_of(dl.solve_triangular, *extreme, trans=trans), expected)
        factors = np.triu(extreme[0]), np.arange(4, dtype=np.int32)
        assert_close(run(dl.lu_solve, factors, extreme[1], trans)[0], expected)


def test_scale_does_not_change_what_has_no_unit(dtype, exponent):
    a = whole_numbers(dtype, 4, 4)
    extreme = shifted(a, exponent)
    for function, place in [(dl.svd, 0), (dl.qr, 0), (dl.eigh, 1), (dl.slogdet, 0), (dl.lu, 1)]:
        assert_close(value_of(function, extreme)[place], value_of(function, a)[place])
    for p in (2, 1, "fro", "nuc"):
        assert_close(value_of(dl.cond, extreme, p=p), np.linalg.cond(a, p))
    assert value_of(dl.matrix_rank, extreme) == 4


def test_cholesky_of_a_subnormal_matrix(dtype):
    half = np.finfo(dtype).minexp // 2 - 8
    root = whole_numbers(dtype, 4, 6)
    a = root @ root.conj().T
    factor = value_of(dl.cholesky, shifted(a, 2 * half))
    assert_close(shifted(factor, -half), np.linalg.cholesky(a))


def test_an_indefinite_matrix_that_overflows_is_reported():
    a = np.array([[1e-70, 0, 1e300], [0, 1, 0], [1e300, 0, 1]])
    assert run(dl.cholesky, a)[-1] == 3


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_norms_and_residuals_do_not_square_out_of_range(scale):
    assert_allclose(value_of(dl.matrix_norm, [[3 * scale, 4 * scale]]), 5 * scale, rtol=1e-15)
    a, b, weights = [[scale], [scale]], [scale, 3 * scale], np.full(2, 1 / scale)
    x, residuals, _, s = value_of(dl.lstsq, a, b, weights=weights)
    assert_allclose([x[0], residuals.item(), s[0]], [2, 2 * scale, (2 * scale) ** 0.5], rtol=1e-14)

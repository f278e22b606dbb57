"""Choices that a small residual leaves open: pivots, signs and default cut-offs."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.running import run

COUNT = 37

for_shapes = pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((4, 3), "float32"),
        ((9, 9), "complex64"),
        ((33, 12), "float64"),
        ((10, 21), "complex128"),
    ],
    ids=str,
)


def _draw(family, shape, dtype):
    source = matrices.Source(np.random.default_rng(0), COUNT, *shape, np.dtype(dtype))
    return family(source).astype(dtype)


def _has_near_tie(packed):
    """Whether a row came within a thousandth of a pivot, in LAPACK's measure |re| + |im|."""
    pivots = np.diagonal(packed)
    others = np.tril(packed[:, : len(pivots)], -1) * pivots
    return (
        abs(others.real) + abs(others.imag) > 0.999 * (abs(pivots.real) + abs(pivots.imag))
    ).any()


@for_shapes
def test_pivots_are_scipys(backend, shape, dtype):
    a = _draw(matrices.gaussian, shape, dtype)
    _, piv, _ = run(dl.lu_factor, a, backend=backend)
    packed, expected = map(np.array, zip(*map(scipy.linalg.lu_factor, a), strict=True))
    clear = ~np.array([_has_near_tie(factors) for factors in packed])
    assert clear.sum() > COUNT // 2
    assert_array_equal(piv[clear], expected[clear])


@for_shapes
def test_qr_has_lapacks_signs(backend, shape, dtype):
    a = _draw(matrices.dense, shape, dtype)
    # A column with nothing to eliminate gets no reflector, and so keeps its sign.
    a[::3] = np.triu(_draw(matrices.gaussian, shape, dtype)[::3])
    *factors, _ = run(dl.qr, a, backend=backend)
    for got, wanted in zip(factors, np.linalg.qr(a), strict=True):
        assert_allclose(got, wanted, atol=np.finfo(dtype).eps ** 0.5)


@pytest.mark.parametrize(("first", "leader"), [(-0.995, 0), (-0.985, 1)])
def test_the_first_entry_within_one_percent_leads(backend, first, leader):
    vector = np.array([first, 1]) / np.hypot(first, 1)
    a = np.eye(2) + np.outer(vector, vector)
    expected = vector * np.sign(vector[leader])
    assert_allclose(run(dl.svd, a, backend=backend)[0][:, 0], expected)
    assert_allclose(run(dl.eigh, a, backend=backend)[1][:, 1], expected)


def _around_the_default_cutoff(shape, dtype):
    """Diagonal matrices whose last value is just below, then just above, eps * max(m, n)."""
    a = np.stack([np.eye(*shape, dtype=dtype)] * 2)
    k = min(shape)
    a[:, k - 1, k - 1] = np.array([0.9, 1.1]) * np.finfo(dtype).eps * max(shape)
    return 8 * a, [k - 1, k]


@pytest.mark.slow
@for_shapes
def test_the_default_cutoff(backend, shape, dtype):
    a, ranks = _around_the_default_cutoff(shape, dtype)
    assert_array_equal(run(dl.matrix_rank, a, backend=backend)[0], ranks)
    # As in NumPy and SciPy, a fit in single precision keeps a column that is merely this small.
    fitted = ranks[1] if np.finfo(dtype).bits == 32 else ranks
    assert_array_equal(run(dl.lstsq, a, np.ones(shape[0], dtype), backend=backend)[2], fitted)
    a[:, ranks[0], ranks[0]] = 8 * 0.9e-15, 8 * 1.1e-15
    assert_allclose(run(dl.pinv, a, backend=backend)[0], np.linalg.pinv(a), rtol=1e-5, atol=1e-6)


@for_shapes
def test_rounding_errors_do_not_raise_the_rank(backend, shape, dtype):
    m, n = shape
    left = _draw(matrices.small_integers, (m, 2), dtype)
    right = _draw(matrices.small_integers, (n, 2), dtype).mT
    a = left @ right
    rank, _ = run(dl.matrix_rank, a, backend=backend)
    assert_array_equal(rank, np.linalg.matrix_rank(a, tol=1e-3))


def test_a_value_equal_to_the_tolerance_is_not_counted(backend):
    tolerances = np.array([0, 0.99, 1, 2, 4, np.inf])
    rank, info = run(dl.matrix_rank, np.diag([1.0, 4, 2]), tolerances, backend=backend)
    assert_array_equal(rank, [3, 3, 2, 1, 0, 0])
    assert not info.any()

"""Tall and wide matrices whose terms are all alike, so that rounding errors do not cancel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from tests.linalg.accuracy.running import run

TENTH = float(np.float32(0.1))
EPS = float(np.finfo("float32").eps)
SHAPES = [(65_536, 1), (1, 65_536), (64, 1024), (16_384, 4)]


def _rtol(backend):
    """The vendors' BLAS add in a few long runs. One accumulator would be off by 4,000 eps."""
    return (8 if backend == "simd" else 400) * EPS


def _constant(shape):
    return np.full(shape, TENTH, "float32")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", ["fro", 2, 1, np.inf])
def test_norms(backend, shape, order):
    terms = {1: shape[0], np.inf: shape[1]}.get(order, np.sqrt(np.prod(shape)))
    value, _ = run(dl.matrix_norm, _constant(shape), ord=order, backend=backend)
    assert_allclose(value, TENTH * terms, rtol=_rtol(backend))


@pytest.mark.parametrize("shape", [(65_536, 1), (16_384, 4)])
@pytest.mark.parametrize("function", ["qr", "svd"])
def test_orthogonality(backend, shape, function):
    options = {"full_matrices": False} if function == "svd" else {}
    q = run(getattr(dl, function), _constant(shape), backend=backend, **options)[0].astype(float)
    assert_allclose(q.T @ q, np.eye(shape[1]), atol=2 * _rtol(backend))


def test_matmul(backend):
    a = _constant((2, 32_768))
    assert_allclose(run(dl.matmul, a, a.T, backend=backend)[0], 32_768 * TENTH**2, _rtol(backend))


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_pinv(backend, shape):
    inverse, _ = run(dl.pinv, _constant(shape), backend=backend)
    expected = np.full(shape[::-1], 1 / (TENTH * 65_536))
    assert np.linalg.norm(inverse - expected) < 40 * _rtol(backend) * np.linalg.norm(expected)
    assert_allclose(inverse.sum(dtype=float) * TENTH, 1, rtol=_rtol(backend))


def test_a_mean_and_its_residuals(backend):
    b = np.tile(np.float32([0.1, 0.3]), 32_768)
    x, residuals, *_ = run(dl.lstsq, np.ones((65_536, 1), "float32"), b, backend=backend)
    assert_allclose(x, b.mean(dtype=float), rtol=_rtol(backend))
    assert_allclose(residuals, b.var(dtype=float) * 65_536, rtol=_rtol(backend))


def test_a_sum_that_overflows_is_infinite(backend):
    a = np.full((100, 1), 1e37, "float32")
    assert run(dl.matrix_norm, a, ord=1, backend=backend)[0] == np.inf

"""`expm` beside SciPy's on hard matrices, and the edges of the other matrix functions."""

import functools

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy.ratios import double, norm
from tests.linalg.accuracy.running import run


def hard_exponents(rng, n):
    """One matrix of each kind."""
    normal = rng.normal(size=(n, n))
    q, rates = np.linalg.qr(rng.normal(size=(n, n))).Q, rng.permutation(np.geomspace(0.1, 1e4, n))
    units = rng.permutation(np.geomspace(1e-6, 1e6, n))
    flows = rng.random((n, n)) * rates[:, None]
    jordan = np.eye(n, k=1) - 2 * np.eye(n)
    return {
        "tiny": normal * 1e-9,
        "moderate": normal,
        "large": normal * 8,
        "decaying": normal - 40 * np.eye(n),
        "rotation": (normal - normal.T) * 30,
        "Jordan block": jordan,
        "defective": q @ jordan @ q.T,
        "nilpotent": np.triu(normal, 1) * 1e3,
        "dense nilpotent": q @ np.triu(normal, 1) @ q.T * 5,
        "stiff": q * -rates @ q.T,
        "stiff triangle": np.tril(normal, -1) * 10 - np.diag(rates + 30),
        "Markov": flows - np.diag(flows.sum(1)),
        "badly scaled": units[:, None] * normal / units,
        "large corner": np.diag(normal[0]) + np.eye(n, k=n - 1) * 1e9,
    }


@functools.cache
def _hard_stack(n, dtype, seed=0):
    kinds = hard_exponents(np.random.default_rng(seed), n)
    a = np.stack(list(kinds.values()))
    if np.dtype(dtype).kind == "c":
        a = a * np.exp(0.01j)
    a = a.astype(dtype)
    with mpmath.workdps(60):
        exact = [mpmath.expm(mpmath.matrix(matrix.tolist())).tolist() for matrix in a]
    return list(kinds), a, np.array(exact, double(a).dtype)


@pytest.mark.parametrize(("n", "dtype"), [(2, "f8"), (3, "c16"), (4, "f4"), (7, "f8"), (9, "c8")])
def test_expm_is_within_ten_times_scipys_error(backend, n, dtype):
    kinds, a, exact = _hard_stack(n, dtype)
    found, info = run(dl.expm, a, backend=backend)
    assert not info.any()
    allowed = 10 * (norm(scipy.linalg.expm(a) - exact) + np.finfo(dtype).eps * norm(exact))
    assert [kinds[i] for i in np.flatnonzero(~(norm(found - exact) <= allowed))] == []


def test_expm_of_a_chain_of_equal_rates(backend):
    found, _ = run(dl.expm, np.diag([-1.0, -1, -1, 0]) + np.eye(4, k=1), backend=backend)
    assert_allclose(found[0], np.array([1, 1, 0.5, np.e - 2.5]) / np.e, rtol=1e-14)


def test_expm_at_the_ends_of_the_range(backend):
    a = np.array(
        [[[0, 0], [0, 0]], [[0, 1e300], [0, 0]], [[-1e300, 1], [1, -1e300]], [[1, 0], [0, -1e300]]]
    )
    found, info = run(dl.expm, a, backend=backend)
    assert not info.any()
    assert_allclose(found, [np.eye(2), np.eye(2) + a[1], 0 * a[2], np.diag([np.e, 0])], rtol=1e-15)


def _low_rank(dtype, count=50):
    x = np.random.default_rng(0).normal(size=(count, 5, 3)).astype(dtype)
    return x @ x.mT


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_eigenvalues_that_are_rounding_errors_count_as_zero(backend, dtype):
    a = _low_rank(dtype)
    root, info = run(dl.sqrtmh, a, backend=backend)
    assert not info.any()
    assert_allclose(root @ root, a, atol=500 * np.finfo(dtype).eps)
    assert (run(dl.logmh, a, backend=backend)[1] == 1).all()
    power, info = run(dl.powmh, a[:, None], np.array([-0.5, 0, 0.1]), backend=backend)
    assert info.tolist() == [[1, 0, 0]] * len(a)
    assert_allclose(power[:, 1], [np.eye(5)] * len(a), atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("function", [dl.sqrtmh, dl.logmh, functools.partial(dl.powmh, t=2)])
def test_a_negative_eigenvalue_fails(backend, function):
    a = np.array([np.eye(2), np.diag([1, -1e-12]), -np.eye(2), [[0, 1], [1, 0]]])
    assert run(function, a, backend=backend)[1].tolist() == [0, 1, 1, 1]
    with pytest.raises(dl.BatchError, match=r"index \(1,\): the matrix is not positive"):
        function(a, backend=backend).compute()


def test_tiny_and_huge_eigenvalues_that_are_no_rounding_errors(cpu_backend):
    a = np.array([np.diag([1, 1e-40]), np.eye(2) * 5e-324, [[1.5e308, 1e308], [1e308, 1.5e308]]])
    logarithm, info = run(dl.logmh, a, backend=cpu_backend)
    assert not info.any()
    expected = np.log(1e-40), 2 * np.log(5e-324), np.log(1.25) + 2 * np.log(1e308)
    assert_allclose(np.linalg.trace(logarithm), expected, rtol=1e-14)
    assert_array_equal(run(dl.sqrtmh, np.zeros((2, 2)), backend=cpu_backend)[0], 0)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("shape", [(5, 7), (7, 5)])
def test_polar_is_scipys(backend, shape, side):
    a = np.random.default_rng(0).normal(size=shape)
    *found, _ = run(dl.polar, a, side, backend=backend)
    for ours, theirs in zip(found, scipy.linalg.polar(a, side), strict=True):
        assert_allclose(ours, theirs, atol=1e-13)

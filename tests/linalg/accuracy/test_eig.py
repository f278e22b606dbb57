"""The form of general eigenvalues, and the matrices on which simple iterations stall."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy.running import run
from tests.linalg.accuracy.soak import counting_matrices

SIZES = [2, 3, 4, 9, 16]


def _normal(n, count=37):
    return np.random.default_rng(n).normal(size=(count, n, n))


@pytest.mark.parametrize("n", SIZES)
def test_a_real_matrix_has_exact_pairs_and_exactly_real_values(backend, n):
    a = _normal(n)
    a[::2] *= np.random.default_rng(0).random(a[::2].shape) < 0.4
    values, vectors, _ = run(dl.eig, a, backend=backend)
    for w in values, run(dl.eigvals, a, backend=backend)[0]:
        assert_array_equal(w[:, 1:][w.imag[:, :-1] > 0], w[w.imag > 0].conj())
        assert_array_equal(w[:, :-1][w.imag[:, 1:] < 0], w[w.imag < 0].conj())
        assert_array_equal(
            (w.imag == 0).sum(1)[1::2], (np.linalg.eigvals(a[1::2]).imag == 0).sum(1)
        )
    assert_array_equal(vectors.mT[values.imag > 0], vectors.mT[values.imag < 0].conj())
    assert not vectors.mT[values.imag == 0].imag.any()


@pytest.mark.parametrize("triangle", [np.triu, np.tril])
@pytest.mark.parametrize("n", SIZES)
def test_a_triangular_matrix_keeps_the_order_of_its_diagonal(backend, n, triangle):
    a = triangle(_normal(n))
    a[::2] *= np.random.default_rng(0).random(a[::2].shape) < 0.6
    values, vectors, _ = run(dl.eig, a, backend=backend)
    assert_array_equal(values, np.linalg.diagonal(a))
    assert_array_equal(run(dl.eigvals, a, backend=backend)[0], values)
    assert_allclose(a @ vectors, vectors * values[:, None], atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f8", "c8"])
@pytest.mark.parametrize("n", SIZES)
def test_cyclic_shifts_and_jordan_blocks_converge(backend, n, dtype):
    shift, jordan = np.roll(np.eye(n), 1, axis=0), np.eye(n) + np.eye(n, k=1)
    q = np.linalg.qr(_normal(n)[0]).Q
    a = np.array([shift, shift.T, jordan, jordan - np.eye(n), q @ jordan @ q.T], dtype)
    values, vectors, info = run(dl.eig, a, backend=backend)
    tolerance = 30 * n * np.finfo(dtype).eps
    assert not info.any()
    assert_allclose(a @ vectors, vectors * values[:, None], atol=tolerance)
    assert_allclose(values[:2] ** n, 1, atol=tolerance)
    with counting_matrices() as counts:
        run(dl.eigvals, a, backend=backend)
    assert not counts["handed_over"]


@pytest.mark.parametrize("n", SIZES)
def test_balancing_makes_units_harmless(backend, n):
    a = _normal(n)
    units = 10 ** np.random.default_rng(0).uniform(-8, 8, (len(a), n, 1))
    values, _ = run(dl.eigvals, units * a / units.mT, backend=backend)
    assert_allclose(np.sort(abs(values)), np.sort(abs(np.linalg.eigvals(a))), atol=1e-12)


def test_balancing_finds_a_permuted_triangle(backend):
    order = np.random.default_rng(0).permutation(9)
    a = np.triu(np.ones((9, 9)))[order][:, order]
    assert_array_equal(run(dl.eigvals, a, backend=backend)[0], 1)

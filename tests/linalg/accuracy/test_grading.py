"""Matrices whose rows and columns differ widely in size, and whose small values matter."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from tests.linalg.accuracy import references
from tests.linalg.accuracy.running import assert_same, run


def _covariances(deviations, dtype="float32", count=301):
    samples = np.random.default_rng(0).standard_normal((count, 20, len(deviations))) * deviations
    return (samples.mT @ samples / 20).astype(dtype)


@pytest.mark.parametrize("triangle", "LU")
@pytest.mark.parametrize("deviations", list(itertools.permutations([0.01, 1, 100])))
def test_a_covariance_keeps_its_small_eigenvalues_in_every_order(backend, deviations, triangle):
    a = _covariances(deviations)
    expected = references.definite_eigenvalues(a.astype(float))
    values, _ = run(dl.eigvalsh, a, UPLO=triangle, backend=backend)
    errors = abs(values / expected - 1).max(-1)
    assert errors.max() < 0.02
    assert np.median(errors) < 2e-6


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("triangle", "LU")
def test_eigenvectors_whiten_a_covariance_of_mixed_units(backend, triangle, dtype):
    a = _covariances([1, 100, 0.01, 10, 0.1], dtype)
    if dtype == "complex64":
        phases = np.exp(1j * np.arange(5)).astype(dtype)
        a = a * phases[:, None] * phases.conj()
    values, vectors, _ = run(dl.eigh, a, UPLO=triangle, backend=backend)
    whitening = vectors.astype(complex) / np.sqrt(values)[:, None]
    errors = abs(whitening.conj().mT @ a @ whitening - np.eye(5)).max((1, 2))
    assert errors.max() < 0.05
    assert np.median(errors) < 1e-4


@pytest.mark.parametrize(("dtype", "step"), [("float64", 1e-15), ("float32", 1e-6)])
@pytest.mark.parametrize("powers", list(itertools.permutations(range(3))))
def test_the_singular_values_of_a_bidiagonal_multiply_to_its_determinant(
    cpu_backend, powers, dtype, step
):
    entries = np.random.default_rng(0).uniform(0.5, 1, (37, 3, 3))
    a = (np.triu(np.tril(entries, 1)) * step ** np.array(powers)[:, None]).astype(dtype)
    expected = np.diagonal(a, 0, 1, 2).astype(float).prod(-1)
    for s in run(dl.svdvals, a, backend=cpu_backend)[0], run(dl.svd, a, backend=cpu_backend)[1]:
        assert_allclose(s.astype(float).prod(-1), expected, rtol=30 * np.finfo(dtype).eps)


def test_a_rising_bidiagonal(backend):
    a = np.array([[1e-30, 1e-30, 0], [0, 1e-15, 1e-15], [0, 0, 1]])
    assert_allclose(run(dl.svdvals, a, backend=backend)[0].prod(), 1e-45, rtol=1e-14)


@pytest.mark.parametrize("n", [3, 7])
def test_the_kernels_keep_small_singular_values_whichever_lines_are_small(n):
    rng = np.random.default_rng(0)
    units = rng.permuted(np.geomspace(1e-4, 1e4, n) * np.ones((101, 1)), axis=1)
    a = ((np.eye(n) + 0.1 * rng.standard_normal((101, n, n))) * units[:, None]).astype("float32")
    expected = references.singular_values(a.astype(float))
    for graded in a, a.mT:
        assert_allclose(run(dl.svdvals, graded, backend="simd")[0], expected, rtol=1e-4)


@pytest.mark.parametrize("function", [dl.eigh, dl.svd])
def test_graded_and_ordinary_matrices_do_not_affect_each_other(backend, function):
    graded, ordinary = _covariances([1, 0.01, 100, 3, 2], count=37), _covariances([1] * 5, count=37)
    is_graded = np.arange(37) % 3 == 0
    mixed = run(function, np.where(is_graded[:, None, None], graded, ordinary), backend=backend)
    for alone, where in (graded, is_graded), (ordinary, ~is_graded):
        expected = run(function, alone, backend=backend)
        assert_same([x[where] for x in mixed], [x[where] for x in expected], backend)

"""Singular matrices as people type them are reported, and nearly singular ones are solved."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg._jit.llvm import host
from tests.accuracy.running import assert_same, run

TYPED = {
    "proportional rows": [[2, 4], [3, 6]],
    "one to nine": np.arange(1, 10).reshape(3, 3),
    "tenths": np.arange(1, 10).reshape(3, 3) / 10,
    "millionths": [[2e-6, 4e-6], [3e-6, 6e-6]],
    "magic square": [[16, 2, 3, 13], [5, 11, 10, 8], [9, 7, 6, 12], [4, 14, 15, 1]],
    "complex constant": np.full((3, 3), 1 + 3j),
}


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("case", TYPED)
def test_a_typed_matrix_is_singular_to_every_function(backend, case, precision):
    a = np.array(TYPED[case])
    a = a.astype(np.promote_types(precision, "F") if a.dtype.kind == "c" else precision)
    inverse, code = run(dl.inv, a, backend=backend)
    assert code > 0
    assert np.isnan(inverse).all()
    assert run(dl.solve, a, a[0], backend=backend)[1] == code
    assert run(dl.det, a, backend=backend) == (0, code)
    factors, _, info = run(dl.lu_factor, a, backend=backend)
    assert (factors[code - 1, code - 1], info) == (0, code)


def _singular_integers(n, is_complex, count=1001):
    """One row, or else one column, is a combination of the others."""
    rng = np.random.default_rng(n)
    a = rng.integers(-9, 10, (count, n, n)) + 1j * rng.integers(-9, 10, (count, n, n))
    a = a if is_complex else a.real
    a[:, -1:] = rng.integers(-2, 3, (count, 1, n - 1)) @ a[:, :-1]
    a = np.take_along_axis(a, rng.random((count, n, 1)).argsort(1), 1)
    return np.concatenate([a, a.mT])


def _share_in_numpy(a):
    return (np.linalg.slogdet(a).sign == 0).mean()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_integers_and_decimals_are_reported_as_often_as_in_numpy(backend, n, dtype):
    integers = _singular_integers(n, np.dtype(dtype).kind == "c", count=151)
    for a in integers, integers / 100, integers * 0.1, integers * 2.0**-20:
        share = (run(dl.inv, a.astype(dtype), backend=backend)[1] > 0).mean()
        assert share >= max(0.97 * _share_in_numpy(a), 0.75)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [2, 3, 7])
def test_repeated_lines_are_reported_as_often_as_in_numpy(cpu_backend, n, dtype):
    """NumPy works in double precision, and LAPACK's single one finds somewhat fewer."""
    rng = np.random.default_rng(n)
    a = rng.standard_normal((2001, n, 2 * n)).view(complex)
    a = (a if dtype == "complex128" else a.real).astype(dtype)
    a[:, 0] = a[:, -1]
    for repeating in a, a.mT:
        share = (run(dl.inv, repeating, backend=cpu_backend)[1] > 0).mean()
        assert share >= (0.97 if cpu_backend == "simd" else 0.6) * _share_in_numpy(repeating)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_matrix_one_rounding_from_singular_is_solved(backend, dtype):
    eps = float(np.finfo(dtype).eps)
    a = np.array([[1, 1], [1, 1 + eps]], dtype)
    for scale in 1, 2.0**-20, 2.0**20:
        x, info = run(dl.solve, a * scale, np.array([0, scale], dtype), backend=backend)
        assert info == 0
        assert_allclose(x, [-1 / eps, 1 / eps], rtol=1e-6)


@pytest.mark.parametrize(
    "a",
    [
        [[1000, 999], [999, 998]],
        [[10_000, 10_000], [0, 0.001]],
        [[1000, 1, 0, 0], [0, 1000, 1, 0], [0, 0, 1000, 1], [1, 0, 0, 0]],
    ],
)
def test_a_typed_matrix_with_a_tiny_but_true_pivot_is_regular(backend, a):
    value, info = run(dl.det, np.array(a, "float32"), backend=backend)
    assert info == 0
    assert_allclose(value, np.linalg.det(a), rtol=0.15)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2, 3, 8])
def test_inverse_iteration_finds_an_eigenvector(backend, n, dtype):
    """LAPACK meets an exact zero in up to a third of these, as it rounds each product."""
    rng = np.random.default_rng(0)
    a = rng.standard_normal((301, n, n))
    values, vectors = np.linalg.eigh(a + a.mT)
    shifted = (a + a.mT - values[:, -1, None, None] * np.eye(n)).astype(dtype)
    x, info = run(dl.solve, shifted, np.ones(n, dtype), backend=backend)
    solved = info == 0
    fuses_products = backend == "simd" and host().vector_bytes > 16
    assert solved.mean() > (0.98 if fuses_products else 0.5)
    cosines = (x * vectors[:, :, -1]).sum(-1) / np.linalg.norm(x.astype(float), axis=-1)
    assert_allclose(abs(cosines[solved]), 1, atol=1e-4)


def test_a_typed_matrix_does_not_affect_a_nearly_singular_neighbour(backend):
    a = np.random.default_rng(0).standard_normal((37, 3, 2))
    a = a @ a.mT
    alone = run(dl.lu_factor, a, backend=backend)
    a[5] = TYPED["one to nine"]
    mixed = run(dl.lu_factor, a, backend=backend)
    assert_array_equal(mixed[2][5], 3)
    assert_same(*([np.delete(x, 5, 0) for x in both] for both in (mixed, alone)), backend)

"""The gradient of the SVD against finite differences, and where there is none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.running import assert_filled, run

COUNT, PLACE = 5, 3
STEP = 1e-6

for_dtypes = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def _source(shape, dtype):
    return matrices.Source(np.random.default_rng(0), COUNT, *shape, np.dtype(dtype))


def _cotangents(source, u, s, vh):
    """Arbitrary ones, but for the columns and rows that only full factors have."""
    du, dvh = (matrices.gaussian(source.shaped(*x.shape[1:])) for x in (u, vh))
    du[..., source.k :] = dvh[:, source.k :] = 0
    return {"dU": du, "dS": source.rng.standard_normal(s.shape), "dVh": dvh}


def _assert_matches_finite_differences(backend, shape, dtype, full_matrices, given):
    def factors(a):
        return run(dl.svd, a, full_matrices=full_matrices, backend=backend)[:3]

    source = _source(shape, dtype)
    a = matrices.separated(source)
    cotangents = _cotangents(source, *factors(a))
    gradient, info = run(
        dl.svd_vjp, *factors(a), backend=backend, **{name: cotangents[name] for name in given}
    )
    assert not info.any()

    def inner(x, y):
        """Re<x, y> for each direction and matrix."""
        return (x.conj() * y).real.reshape(*y.shape[:2], -1).sum(-1)

    directions = np.stack([matrices.gaussian(source) for _ in range(3)])
    ahead, behind = factors(a + STEP * directions), factors(a - STEP * directions)
    slope = sum(
        inner(cotangents[name], after - before) / (2 * STEP)
        for name, after, before in zip(cotangents, ahead, behind, strict=True)
        if name in given
    )
    assert_allclose(inner(gradient, directions), slope, atol=1e-6 * np.abs(slope).max())


@for_dtypes
@pytest.mark.parametrize("full_matrices", [False, True], ids=["thin", "full"])
@pytest.mark.parametrize("shape", [(9, 9), (12, 5), (4, 11), (9, 1)], ids=str)
def test_finite_differences(backend, shape, dtype, full_matrices):
    _assert_matches_finite_differences(backend, shape, dtype, full_matrices, ["dU", "dS", "dVh"])


@pytest.mark.parametrize("given", ["dU", "dS", "dVh"])
@pytest.mark.parametrize("shape", [(12, 5), (4, 11)], ids=str)
def test_finite_differences_of_one_cotangent(backend, shape, given):
    _assert_matches_finite_differences(backend, shape, "complex128", False, [given])


def _with_spectrum(shape, dtype, spectrum, full_matrices=False):
    """Factors in which one matrix has this spectrum, and cotangents that are zero for it."""
    source = _source(shape, dtype)
    u, s, vh, _ = run(dl.svd, matrices.separated(source), full_matrices, backend="lapack")
    s[PLACE] = spectrum
    cotangents = _cotangents(source, u, s, vh)
    cotangents["dU"][PLACE] = cotangents["dVh"][PLACE] = 0
    return (u, s, vh), cotangents


def _assert_code(backend, factors, cotangents, code):
    gradient, info = run(dl.svd_vjp, *factors, backend=backend, **cotangents)
    assert_array_equal(info, np.where(np.arange(COUNT) == PLACE, code, 0))
    assert np.isfinite(gradient[info == 0]).all()
    assert_filled([gradient], info != 0)


@for_dtypes
@pytest.mark.parametrize("spectrum", [[2, 1, 1], [1, 1, 1], [1, 0, 0], [0, 0, 0]], ids=str)
def test_values_alone_have_a_gradient_at_any_spectrum(backend, dtype, spectrum):
    (u, s, vh), cotangents = _with_spectrum((9, 3), dtype, spectrum)
    ds = cotangents["dS"]
    expected = u * ds[:, None, :] @ vh
    assert_allclose(run(dl.svd_vjp, u, s, vh, dS=ds, backend=backend)[0], expected, atol=1e-14)
    gradient, _ = run(dl.svd_vjp, u, s, vh, backend=backend, **cotangents)
    assert_allclose(gradient[PLACE], expected[PLACE], atol=1e-14)


ALMOST_ONE = 1 - 2 * np.finfo(float).eps

#: shape, full factors, spectrum, the cotangent and the pair that it touches, expected info
UNDEFINED = {
    "repeated value in dU": ((9, 3), False, [2, 1, 1], "dU", 1, 2),
    "repeated value in dVh": ((9, 3), False, [2, 1, 1], "dVh", 2, 3),
    "equal within rounding": ((9, 3), False, [1, ALMOST_ONE, 0.5], "dU", 0, 1),
    "repeated elsewhere": ((9, 3), False, [2, 1, 1], "dU", 0, 0),
    "close but distinct": ((9, 3), False, [2, 1 + 1e-10, 1], "dU", 1, 0),
    "zero value, tall": ((9, 3), False, [2, 1, 0], "dU", 2, 3),
    "zero value, wide": ((3, 9), False, [2, 1, 0], "dVh", 2, 3),
    "zero value elsewhere": ((9, 3), False, [2, 1, 0], "dU", 1, 0),
    "extra column of U": ((9, 3), True, [3, 2, 1], "dU", 5, 6),
    "extra row of Vh": ((3, 9), True, [3, 2, 1], "dVh", 8, 9),
}


@for_dtypes
@pytest.mark.parametrize("case", UNDEFINED)
def test_info_names_a_vector_that_is_not_unique(backend, dtype, case):
    shape, full_matrices, spectrum, name, pair, code = UNDEFINED[case]
    factors, cotangents = _with_spectrum(shape, dtype, spectrum, full_matrices)
    vectors = cotangents[name] if name == "dU" else cotangents[name].mT
    vectors[PLACE, :, pair] = 1
    _assert_code(backend, factors, cotangents, code)


@pytest.mark.parametrize(("dtype", "code"), [("float64", 0), ("complex128", 9)])
def test_a_zero_value_of_a_square_matrix_frees_only_a_complex_phase(backend, dtype, code):
    factors, cotangents = _with_spectrum((9, 9), dtype, np.arange(9)[::-1])
    cotangents["dVh"][PLACE, 8] = 1
    _assert_code(backend, factors, cotangents, code)

"""Hard cases of the band and Toeplitz solvers, held against SciPy."""

import functools

import numpy as np
import pytest
import scipy.linalg
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager
from dasklinalg._runtime.backends.lapack import bands
from tests.linalg.accuracy.trials.banded import stored

tridiagonal = functools.partial(eager.solve_banded, (1, 1), vector=True)
hermitian = functools.partial(eager.solveh_banded, vector=True)
toeplitz = functools.partial(eager.solve_toeplitz, vector=True)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def diffusion(count, n, leak=1.0):
    """Without a leak at its end, a column is singular, though no pivot need come out as zero."""
    rates = np.random.default_rng(0).uniform(0.5, 2, (count, n + 1))
    rates[:, 0], rates[:, -1] = 0, leak
    return np.stack([-rates[:, :-1], rates[:, :-1] + rates[:, 1:], -rates[:, 1:]], axis=1)


def by_scipy(l_and_u, ab, b):
    return np.stack([scipy.linalg.solve_banded(l_and_u, *x) for x in zip(ab, b, strict=True)])


@pytest.mark.parametrize("diagonal", [0, 1e-18])
def test_a_band_that_needs_pivoting(backend, diagonal):
    ab, b = normal(9, 3, 20), normal(9, 20, seed=1)
    ab[:, 1] = diagonal
    assert_allclose(tridiagonal(ab, b, backend=backend), by_scipy((1, 1), ab, b), rtol=1e-10)


@pytest.mark.parametrize(("below", "above", "n"), [(12, 9, 40), (0, 14, 11), (150, 3, 200)])
def test_wide_bands(below, above, n):
    ab, b = normal(5, below + above + 1, n), normal(5, n, 10, seed=1)
    ab[:, above] += 9
    found = eager.solve_banded((below, above), ab, b)
    assert_allclose(found, by_scipy((below, above), ab, b), atol=1e-9)


def test_a_long_band(backend):
    ab, b = normal(2, 3, 100_000) + np.array([[0], [12], [0]]), normal(2, 100_000, seed=1)
    assert_allclose(tridiagonal(ab, b, backend=backend), by_scipy((1, 1), ab, b), atol=1e-14)


def test_the_code_is_the_place_of_the_breakdown(backend):
    ab, b = diffusion(5, 20), normal(20)
    ab[1, :, 0] = ab[2, :, 11] = ab[4, :, 19] = 0
    x, info = tridiagonal(ab, b, return_info=True, backend=backend)
    assert_array_equal(info, [0, 1, 12, 0, 20])
    assert_array_equal(np.isnan(x).all(axis=1), info > 0)
    ab[3, 1, 15] = -1
    info = hermitian(ab[:, :2], b, return_info=True, backend=backend).info
    assert_array_equal(info, [0, 1, 12, 16, 20])
    with pytest.raises(dl.BatchError, match=r"not positive definite \(leading minor 1\)"):
        hermitian(ab[:, :2], b, backend=backend)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("solve", [tridiagonal, hermitian], ids=["general", "Hermitian"])
def test_a_matrix_that_is_singular_to_working_precision_fails(backend, solve, dtype):
    ab = diffusion(24, 20, leak=np.arange(24) % 2).astype(dtype)[:, : 2 + (solve is tridiagonal)]
    b = np.ones(20, dtype)
    info = solve(ab, b, return_info=True, backend=backend).info
    assert_array_equal(info > 0, np.arange(24) % 2 == 0)
    assert 21 in info
    if dtype == "float64":
        assert 21 not in solve(ab, b, rcond=0, return_info=True, backend=backend).info


@pytest.mark.parametrize("axis", [1, 2])
def test_units_make_no_matrix_singular(backend, axis):
    a = normal(9, 20, 20) + 9 * np.eye(20)
    units = 10.0 ** np.random.default_rng(1).uniform(-12, 12, (9, 20))
    ab, b = stored(a * np.expand_dims(units, axis), 1, 1), normal(9, 20) * units ** (axis - 1)
    x = tridiagonal(ab, b, backend=backend) * units ** (2 - axis)
    assert_allclose(x, tridiagonal(stored(a, 1, 1), normal(9, 20), backend=backend), atol=1e-9)


def test_a_shared_band_is_factorized_once(monkeypatch):
    call, factorized = bands.call, []

    def counting(routine, dtype, *arguments):
        factorized.extend(arguments[4] if routine == "gbtrf" else [])
        call(routine, dtype, *arguments)

    monkeypatch.setattr(bands, "call", counting)
    tridiagonal(diffusion(1, 1000)[0], normal(900, 1000), backend="lapack")
    assert len(factorized) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.solve_banded((1, 2), np.ones((3, 4)), np.ones(4)), r"l \+ u \+ 1"),
        (lambda: dl.solve_banded((-1, 3), np.ones((3, 4)), np.ones(4)), "must not be negative"),
        (lambda: dl.solve_banded((1, 1), np.ones((3, 4)), np.ones((2, 4))), "vector=True"),
        (lambda: dl.solveh_banded(np.ones(4), np.ones(4)), r"expected ab \(..., u \+ 1, n\)"),
        (lambda: dl.solveh_banded(np.ones((1, 4)), np.ones(4), rcond=1e-3), "rcond must be one of"),
        (lambda: dl.solve_toeplitz((np.ones(4), np.ones(3)), np.ones(4)), "r does not fit"),
        (lambda: dl.solve_toeplitz((1.0, 2.0, 3.0), np.ones(3)), r"the pair \(c, r\)"),
    ],
)
def test_arguments_that_do_not_fit(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("shape", [(0,), (0, 2), (4, 0)])
def test_empty_systems(shape):
    b, ab = np.ones(shape, "float32"), np.ones((3, shape[0]), "float32")
    solutions = dl.solve_banded((1, 1), ab, b), dl.solveh_banded(ab, b), dl.solve_toeplitz(ab[0], b)
    for x in solutions:
        assert_array_equal(x.compute(), b, strict=True)


def test_a_small_leading_minor_is_repaired_or_fails(backend):
    c, r, b = normal(3, 4, 12)
    c[:, 0] = 1, 1e-9, 1e-30, 0
    x, info = toeplitz((c, r), b, return_info=True, backend=backend)
    assert_array_equal(info, [0, 0, 13, 1])
    for i in range(2):
        assert_allclose(x[i], np.linalg.solve(scipy.linalg.toeplitz(c[i], r[i]), b[i]), atol=1e-12)


def test_a_toeplitz_solution_that_succeeds_has_a_small_residual(cpu_backend):
    c, r = normal(2, 4000, 3) * 10.0 ** np.random.default_rng(1).uniform(-25, 25, (2, 4000, 3))
    a = np.stack(list(map(scipy.linalg.toeplitz, c, r)))
    b = a @ normal(4000, 3, 1, seed=2)
    x, info = eager.solve_toeplitz((c, r), b, return_info=True, backend=cpu_backend)
    errors = abs(b - a @ x).sum((1, 2)) / abs(a).sum((1, 2)) / abs(x).sum((1, 2))
    assert 0.2 < (info == 0).mean() < 0.9 and errors[info == 0].max() < 4e-15


def test_a_singular_toeplitz_matrix_fails(backend):
    # The autocorrelation of a sinusoid has rank 2.
    c = np.cos(np.outer(np.linspace(0.1, 3, 30), np.arange(3)))
    assert (toeplitz(c, normal(3), return_info=True, backend=backend).info >= 3).all()
    with pytest.raises(dl.BatchError, match="leading minor 2 is singular"):
        toeplitz([2.0, 2.0, 1.0], normal(3), backend=backend)


def smoothed(y):
    y = y[np.isfinite(y)]
    ab = np.zeros((3, len(y)))
    ab[0, 1:], ab[1], ab[2, :-1] = -1, 3 + y, -0.5
    factor = scipy.linalg.cholesky_banded(ab[:2])
    solutions = (
        scipy.linalg.solve_banded((1, 1), ab, y),
        scipy.linalg.solveh_banded(ab[1:], y, lower=True),
        scipy.linalg.cho_solve_banded((factor, False), y),
        scipy.linalg.solve_toeplitz(ab[1] * 0.5 ** np.arange(len(y)), y),
    )
    return np.array([x @ y for x in solutions])


def test_series_with_gaps(backend):
    y = normal(12, 20) / 4
    y[normal(12, 20, seed=1) > 0.5] = y[0] = y[1, 2:] = np.nan
    y[1, :2], y[2, 0] = 1, -9
    vectorized = eager.vectorize(smoothed, signature="(n)->(4)")
    found, info = vectorized(y, return_info=True, backend=backend)
    assert_array_equal(info, np.arange(12) == 2)
    assert_allclose(found[info == 0], list(map(smoothed, y[info == 0])), rtol=1e-12)
    in_python = vectorized(y, return_info=True, backend="python")
    assert_array_equal(in_python.info, info)
    assert_allclose(in_python.result, found, rtol=1e-12)


def test_the_derivative_of_a_banded_factor_is_refused():
    def slope(ab):
        return dl.jacobian(lambda x: scipy.linalg.cholesky_banded(x).sum())(ab)

    with pytest.raises(TypeError, match="The derivative of cholesky_banded"):
        eager.vectorize(slope, signature="(m,n)->(m,n)")(diffusion(2, 5)[:, :2])


def test_dimensions_in_xarray():
    depth = {"depth": np.arange(20) * 5.0}
    ab = xr.DataArray(diffusion(4, 20), depth, ("site", "band", "depth")).T
    b = xr.DataArray(normal(20, 2), depth, ("depth", "tracer"))
    x = dlx.solve_banded((1, 1), ab, b, dims=("band", "depth"), rhs_dim="tracer")
    assert x.dims == ("site", "depth", "tracer") and x.depth.equals(b.depth)
    assert_allclose(x, eager.solve_banded((1, 1), ab.T.values, b.values))
    same = dlx.solveh_banded(ab[:, :2], b, dims=("band", "depth"))
    assert same.dims == ("site", "tracer", "depth")
    assert_allclose(same.transpose(*x.dims), x)
    c = ab.isel(band=1)
    for given, plain in [(c, c.T.values), ((c, -c), (c.T.values, -c.T.values))]:
        x = dlx.solve_toeplitz(given, b, dims="depth", rhs_dim="tracer")
        assert x.dims == ("site", "depth", "tracer")
        assert_allclose(x, eager.solve_toeplitz(plain, b.values))
    with pytest.raises(ValueError, match="one dimension"):
        dlx.solve_toeplitz(c, b, dims=("site", "depth"))

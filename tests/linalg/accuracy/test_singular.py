"""A matrix fails if it is singular to working precision, and not if it is only badly scaled."""

import numpy as np
import pytest
import scipy.linalg
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager
from dasklinalg._codegen.llvm.cpu import host
from tests.linalg.accuracy.running import assert_same, run

SIZES = [2, 3, 4, 12, 64]
SINGULAR = {
    "thirds and sevenths": [[1 / 3, 2 / 3], [1 / 7, 2 / 7]],
    "one to nine": np.arange(1, 10).reshape(3, 3),
    "tenths": np.arange(1, 10).reshape(3, 3) / 10,
    "magic square": [[16, 2, 3, 13], [5, 11, 10, 8], [9, 7, 6, 12], [4, 14, 15, 1]],
    "a factor of collinear columns": [[1, 1, 1], [0, 1e-17, 1], [0, 0, 1]],
}


def normal(*shape, dtype=float):
    values = np.random.default_rng(shape).standard_normal((*shape, 2))
    return (values @ [1, 1j] if np.dtype(dtype).kind == "c" else values[..., 0]).astype(dtype)


def count_for(n):
    return 100 if n > 12 else 400


def codes(a, backend, **options):
    """Those of inv, and those of solve."""
    inverse, of_inv = run(dl.inv, a, backend=backend, **options)
    x, of_solve = run(dl.solve, a, np.ones(a.shape[-1], a.dtype), backend=backend, **options)
    assert_array_equal(np.isnan(inverse).all(axis=(-2, -1)), of_inv > 0)
    assert_array_equal(np.isnan(x).all(axis=-1), of_solve > 0)
    return np.stack([of_inv, of_solve])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", SINGULAR)
def test_a_singular_matrix_fails(backend, case, dtype):
    a = np.array(SINGULAR[case], dtype)
    assert (codes(a, backend) > 0).all()
    assert run(dl.matrix_power, a, -2, backend=backend)[1] > 0


def test_it_fails_in_every_form_of_call_and_the_error_names_the_way_round(backend):
    a = np.array([np.eye(2), [[1, 1], [1, 1 + 2.0**-52]]])
    solve = dl.vectorize(lambda a: np.linalg.solve(a, a[0]), signature="(n,n)->(n)")
    for call in (
        lambda: dl.inv(a, backend=backend).compute(),
        lambda: eager.inv(a, backend=backend),
        lambda: solve(a, backend=backend).compute(),
        lambda: dlx.inv(xr.DataArray(a, dims=list("tij")), dims=("i", "j"), backend=backend).values,
    ):
        with pytest.raises(dl.BatchError, match=r"\(1,\).*working precision.*rcond=0"):
            call()
    for rcond in 0, np.zeros(2):
        x, info = run(dl.solve, a, np.array([0.0, 1]), rcond=rcond, backend=backend)
        assert_array_equal(info, 0)
        assert_allclose(x[1], [-(2.0**52), 2.0**52])


def test_a_zero_pivot_keeps_its_code_whatever_rcond_is(backend):
    for options in {}, {"rcond": 0}:
        assert_array_equal(codes(np.array([[1.0, 2], [2, 4]]), backend, **options), 2)


def rank_deficient(n, dtype):
    count = count_for(n)
    twice, samples = normal(count, n, n, dtype=dtype), normal(count, 200, n - 1, dtype=dtype)
    twice[..., -1] = 2 * twice[..., 0]
    samples = samples @ normal(count, n - 1, n, dtype=dtype)
    return {
        "a column twice another": twice,
        "a product": normal(count, n, n - 1, dtype=dtype) @ normal(count, n - 1, n, dtype=dtype),
        "half the rank": normal(count, n, n // 2, dtype=dtype)
        @ normal(count, n // 2, n, dtype=dtype),
        "a covariance": samples.conj().mT @ samples,
    }


@pytest.mark.parametrize(
    ("n", "dtype"), [*((n, "float64") for n in SIZES), (3, "float32"), (12, "complex128")]
)
def test_nearly_all_computed_rank_deficient_matrices_fail(backend, n, dtype):
    for family, a in rank_deficient(n, dtype).items():
        assert (codes(a, backend) > 0).mean(axis=1).min() >= 0.99, family


def factors_and_solvers(a, backend):
    """For those of the matrices that have such factors."""
    lu, piv, _ = run(dl.lu_factor, a, backend=backend)
    yield (lu, piv), dl.lu_solve
    if np.allclose(a, a.conj().mT, 1e-5, 0):
        lower, info = run(dl.cholesky, a, backend=backend)
        junk = np.triu(np.full_like(a[0], np.nan), 1)
        yield (lower[info == 0] + junk, True), dl.cho_solve
        yield (lower[info == 0].conj().mT.copy(), False), dl.cho_solve


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "dtype"), [(4, "float64"), (40, "float64"), (4, "float32"), (3, "complex128")]
)
def test_so_do_their_factors_unless_rcond_is_zero(backend, n, dtype):
    b = np.ones(n, dtype)
    for family, a in rank_deficient(n, dtype).items():
        for factors, solver in factors_and_solvers(a, backend):
            x, info = run(solver, factors, b, backend=backend)
            assert (info == 0).sum() <= 0.01 * len(a), family
            assert_array_equal(np.isnan(x).all(axis=-1), info > 0)
            has_zero = (factors[0].diagonal(axis1=1, axis2=2) == 0).any(axis=1)
            assert_array_equal(run(solver, factors, b, rcond=0, backend=backend)[1] > 0, has_zero)


@pytest.mark.slow
@pytest.mark.parametrize("n", [4, 40])
def test_the_factors_of_a_badly_scaled_or_conditioned_matrix_do_not_fail(backend, n):
    q = np.linalg.qr(normal(20, n, n)).Q
    scales = 10 ** np.random.default_rng(n).uniform(-50, 50, (20, n, 1))
    for least, units in (1e-12, np.ones_like(scales)), (0.1, scales):
        plain = q * np.geomspace(1, least, n) @ q.mT
        plain = plain + plain.mT
        for factors, solver in factors_and_solvers(units * plain * units.mT, backend):
            x, info = run(solver, factors, units, backend=backend)
            assert not info.any()
            if solver is dl.cho_solve or least < 0.1:
                assert_allclose(plain @ (units * x), 1, atol=1e-13 / least)


def test_rcond_of_factors_is_that_of_the_matrix(backend):
    a = np.diag([1, 1e-6]) + np.zeros((3, 1, 1))
    for factors, solver in factors_and_solvers(a, backend):
        x, info = run(solver, factors, np.ones(2), rcond=[1e-7, 1e-5, np.nan], backend=backend)
        assert info.tolist() == [0, 3, -1]
        assert_allclose(x[0], [1, 1e6])


@pytest.mark.parametrize(
    "solve",
    [
        lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
        lambda a, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), b),
        lambda a, b: scipy.linalg.solve(a, b, assume_a="pos"),
    ],
    ids=["lu_solve", "cho_solve", "pos"],
)
def test_singular_covariances_fail_under_scipys_names(backend, solve):
    a = rank_deficient(4, "float64")["a covariance"]
    a[0] += np.eye(4)
    x, info = eager.vectorize(solve, signature="(n,n),(n)->(n)")(
        a, np.ones(4), backend=backend, return_info=True
    )
    assert (info[1:] > 0).all()
    assert_allclose(a[0] @ x[0], 1)


def test_a_labelled_rcond_for_factors():
    factor = xr.DataArray(np.diag([1, 1e-3]), dims=("i", "j"))
    b, rcond = xr.DataArray(np.ones(2), dims="i"), xr.DataArray([1e-7, 1e-5], dims="limit")
    found = dlx.cho_solve((factor, True), b, dims=("i", "j"), rcond=rcond, return_info=True)
    assert found.info.dims == ("limit",) and found.info.values.tolist() == [0, 3]


def test_a_matrix_in_single_precision_is_no_better_known_beside_a_double_right_side(backend):
    a = rank_deficient(3, "float32")["a product"]
    x, info = run(dl.solve, a, np.ones(3), backend=backend)
    assert x.dtype == float
    assert (info > 0).mean() >= 0.99


@pytest.mark.parametrize("n", SIZES)
def test_no_condition_number_up_to_1e12_fails(backend, n):
    u, v = np.linalg.qr(normal(2, count_for(n), n, n)).Q
    for values in np.logspace(0, -12, n), np.r_[np.ones(n - 1), 1e-12], np.r_[1, [1e-12] * (n - 1)]:
        assert not codes(u * values @ v, backend).any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2, 3])
def test_the_worst_condition_number_of_lapacks_tests_does_not_fail(backend, n, dtype):
    u, v = np.linalg.qr(normal(2, 2000, n, n)).Q
    a = u * np.linspace(1, 10 * float(np.finfo(dtype).eps), n) @ v
    assert not codes(a.astype(dtype), backend).any()


@pytest.mark.parametrize("pattern", ["dense", "tridiagonal", "triangular"])
@pytest.mark.parametrize("n", SIZES)
def test_scaled_rows_columns_or_variables_do_not_fail_and_cost_no_digits(backend, n, pattern):
    count, gaps = count_for(n) // 4, np.arange(n) - np.arange(n)[:, None]
    is_filled = {"dense": True, "tridiagonal": abs(gaps) < 2, "triangular": gaps >= 0}[pattern]
    plain = np.eye(n) + is_filled * (gaps != 0) * np.tanh(normal(count, n, n)) / (2 * n**0.5)
    scales = 10 ** np.random.default_rng(n).uniform(-100, 100, (count, n, 1))
    shuffled, symmetric, ones = plain[:, ::-1], plain + plain.mT, np.ones((n, 1))
    for w, rows, columns in (
        (shuffled, scales, ones),
        (shuffled, ones, scales),
        (symmetric, scales**0.5, scales**0.5),
    ):
        inverse, info = run(dl.inv, rows * w * columns.mT, backend=backend)
        assert not info.any()
        assert_allclose(columns * inverse * rows.mT, np.linalg.inv(w), atol=1e-12)
        x, info = run(dl.solve, rows * w * columns.mT, rows * ones, backend=backend)
        assert not info.any()
        assert_allclose(columns * x, np.linalg.solve(w, ones), atol=1e-12)


def test_scaling_that_would_make_a_zero_pivot(backend):
    a = np.array([[1, 1e20, 1e20], [1, 1, 0], [1, 0, 1]])
    assert_allclose(run(dl.solve, a, np.array([2e20, 2, 2]), backend=backend)[0], 1)
    sizes = np.array([1e-300, 1, 1e300])
    assert_allclose(run(dl.solve, np.diag(sizes), np.ones(3), backend=backend)[0], 1 / sizes)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2, 3])
def test_inverse_iteration_finds_an_eigenvector(backend, n, dtype):
    """LAPACK meets an exact zero in up to a third of these, as it rounds each product."""
    a = normal(301, n, n)
    values, vectors = np.linalg.eigh(a + a.mT)
    shifted = (a + a.mT - values[:, -1, None, None] * np.eye(n)).astype(dtype)
    x, info = run(dl.solve, shifted, np.ones(n, dtype), rcond=0, backend=backend)
    solved = info == 0
    fuses_products = backend == "simd" and host().vector_bytes > 16
    assert solved.mean() > (0.98 if fuses_products else 0.5)
    cosines = (x * vectors[:, :, -1]).sum(-1) / np.linalg.norm(x.astype(float), axis=-1)
    assert_allclose(abs(cosines[solved]), 1, atol=1e-4)


def test_the_second_pass_leaves_the_neighbours_alone(backend):
    a = normal(37, 3, 3)
    alone = run(dl.inv, a, backend=backend)
    a[5], a[6] = SINGULAR["tenths"], a[6] * [1e-30, 1, 1e30]
    mixed = run(dl.inv, a, backend=backend)
    assert (mixed[1][5] > 0, mixed[1][6]) == (True, 0)
    assert_same(*([np.delete(x, [5, 6], 0) for x in both] for both in (mixed, alone)), backend)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [3, 12])
def test_covariances_of_channels_without_their_mean_are_not_definite(backend, n, dtype):
    channels = normal(500, n, 200, dtype=dtype) * np.arange(1, n + 1, dtype=dtype)[:, None]
    channels -= channels.mean(axis=1, keepdims=True)
    a = channels @ channels.mT / 200
    assert (run(dl.logmh, a, backend=backend)[1] > 0).all()
    assert (run(dl.powmh, a, -0.5, backend=backend)[1] > 0).all()
    assert (run(dl.eigvalsh, np.eye(n, dtype=dtype), b=a, backend=backend)[1] > 0).mean() >= 0.99
    root, info = run(dl.sqrtmh, a, backend=backend)
    assert not info.any()
    assert_allclose(root.sum(axis=-1), 0, atol=500 * n * np.finfo(dtype).eps)
    shrunk = a + 1000 * n * np.finfo(dtype).eps * a.max() * np.eye(n, dtype=dtype)
    assert not run(dl.logmh, shrunk, backend=backend)[1].any()
    assert not run(dl.eigvalsh, a, b=shrunk, backend=backend)[1].any()

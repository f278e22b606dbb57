"""Which directions least squares keeps: those that the data determine, whatever their units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.linalg.accuracy.running import assert_same, run


def _line(t):
    return np.stack([np.ones(len(t)), t], -1)


def _fit(backend, a, b, dtype="float32", **options):
    x, residuals, rank, s, info = run(
        dl.lstsq, a.astype(dtype), b.astype(dtype), backend=backend, **options
    )
    assert not info.any()
    assert x.dtype == dtype
    return x, residuals, rank, s


YEARS = np.arange(1990.0, 2020)
FULL_RANK = {
    "calendar years": (_line(YEARS), [-390, 0.2]),
    "3,000 steps": (_line(np.arange(3000.0)), [15, 0.02]),
    "seconds": (_line(1.6e9 + 86400 * np.arange(365.0)), [-150, 1e-7]),
    "a parabola over years": (np.vander(YEARS, 3), [0.015625, -62.5, 62500]),
    "metres beside micrometres": (_line(1e-6 * np.cos(np.arange(40.0))), [2, 3e6]),
}


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("case", FULL_RANK)
def test_single_precision_keeps_every_term(backend, case, dtype):
    a, coefficients = FULL_RANK[case]
    b = (a @ coefficients).astype("float32")
    x, _, rank, _ = _fit(backend, a, b, dtype)
    assert rank == len(coefficients)
    assert_allclose(x, np.linalg.lstsq(a.astype("float32"), b)[0], rtol=2e-4)
    assert_allclose(x, coefficients, rtol=1e-3)


def test_a_year_of_hourly_pressures(backend):
    hours = np.arange(8760.0)
    b = (101325 + 0.5 * hours + np.random.default_rng(0).standard_normal(8760)).astype("float32")
    x, residuals, _, _ = _fit(backend, _line(hours), b)
    expected, (expected_residuals,), _, _ = np.linalg.lstsq(_line(hours), b)
    assert_allclose(x, expected, rtol=5e-6, atol=2e-5)
    assert_allclose(residuals, expected_residuals, rtol=5e-3)


def _dependent_designs(m):
    k, rng = np.arange(m), np.random.default_rng(m)
    ones, t, u = np.ones(m), *rng.standard_normal((2, m))
    return {
        "duplicate": ([ones, t, t], 2),
        "dummies": ([ones, k % 3 == 0, k % 3 == 1, k % 3 == 2], 3),
        "rounded sum": ([t, u, t + u], 2),
        "rounding noise": ([ones, t, np.sin(np.pi * k)], 2),
        "zeros": ([0 * t, t], 1),
    }


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("m", [12, 300, 15_000])
@pytest.mark.parametrize("case", _dependent_designs(3))
def test_dependent_columns_get_the_minimum_norm(backend, case, m, dtype):
    columns, expected_rank = _dependent_designs(m)[case]
    a = np.stack(columns, -1).astype(float)
    b = a @ np.arange(1.0, len(columns) + 1) + np.random.default_rng(0).normal(0, 0.1, m)
    x, _, rank, _ = _fit(backend, a, b, dtype)
    assert rank == expected_rank
    assert_allclose(x, np.linalg.lstsq(a, b, 1e-9)[0], atol=1000 * np.finfo(dtype).eps)


def test_a_duplicate_beside_an_offset_costs_only_the_duplicate(backend):
    a = _line(YEARS)[:, [0, 1, 1]]
    x, _, rank, _ = _fit(backend, a, 0.25 * YEARS - 390)
    assert rank == 2
    assert_allclose(x, [-390, 0.125, 0.125], rtol=1e-4)


@pytest.mark.slow
def test_a_given_cutoff_is_taken_at_its_word(backend):
    _, _, rank, _ = _fit(backend, _line(YEARS), YEARS, rcond=1e-5)
    assert rank == 1


def test_a_doubtful_design_leaves_its_neighbours_alone(backend):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((37, 30, 2)), rng.standard_normal((37, 30, 1))
    clean = _fit(backend, a, b)
    a[5, :, 1] = a[5, :, 0]
    mixed = _fit(backend, a, b)
    assert mixed[2][5] == 1
    assert_same(*([np.delete(x, 5, 0) for x in both] for both in (mixed, clean)), backend)


@pytest.mark.parametrize(("dtype", "spread"), [("float32", 1e-4), ("float64", 1e-13)])
def test_omitted_rows_do_not_raise_the_cutoff(backend, dtype, spread):
    rng = np.random.default_rng(0)
    a, b = _line(1 + spread * rng.standard_normal(20_000)), np.full(20_000, np.nan)
    kept = rng.choice(20_000, 20, replace=False)
    b[kept] = a[kept, 1] - 1
    x, _, rank, _ = _fit(backend, a, b, dtype, nan_policy="omit")
    alone, _, rank_alone, _ = _fit(backend, a[kept], b[kept], dtype)
    assert rank == rank_alone == 2
    assert_allclose(x, alone, rtol=0.02)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_singular_values_beyond_the_rows_kept_are_zero(backend, dtype):
    a, b = np.random.default_rng(0).standard_normal((54, 4)), np.full(54, np.nan)
    b[[7, 30]] = 1, 2
    x, _, rank, s = _fit(backend, a, b, dtype, nan_policy="omit")
    assert rank == 2
    assert_array_equal(s[2:], 0)
    assert_allclose(x, np.linalg.lstsq(a[[7, 30]], [1, 2])[0], atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("misfit", [1e2, 1e4, 1e6])
def test_a_polynomial_with_large_residuals_has_lapacks_digits(backend, misfit):
    """Sixth differences vanish on a quintic, so this misfit leaves its coefficients at 1."""
    a = np.vander(np.arange(21.0), 6, increasing=True)
    b = a.sum(1) + misfit * np.diff(np.eye(21), 6).sum(1) * 10
    x, _, _, _ = _fit(backend, a, b, "float64", rcond=0)
    assert abs(x - 1).max() < 10 * abs(np.linalg.lstsq(a, b, 0)[0] - 1).max()


def test_a_polynomial_of_degree_ten_far_from_the_origin(backend):
    """Its condition number is about 1e15, but only 1e10 once the columns are scaled."""
    a = np.vander(np.arange(-70.0, -24) / 8, 11, increasing=True)
    coefficients = 2.0 ** (-3 * np.arange(11))
    x, _, rank, _ = _fit(backend, a, a @ coefficients, "float64", rcond=0)
    assert rank == 11
    assert_allclose(x, coefficients, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e40, 1e-46])
def test_weights_may_have_more_range_than_the_data(backend, scale):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((30, 3)), rng.standard_normal((5, 30))
    weights = rng.uniform(0.5, 2, (5, 30))
    expected, _, _, s = _fit(backend, a, b, weights=weights, vector=True)
    weights[3] *= scale
    x, _, rank, scaled_s = _fit(backend, a, b, weights=weights, vector=True)
    assert_array_equal(rank, 3)
    assert_allclose(x, expected, atol=1e-6)
    assert_allclose(scaled_s[3], s[3].astype(float) * scale**0.5, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rcond", [None, 1e-3])
def test_a_fit_whose_singular_values_go_unused_keeps_the_same_directions(backend, dtype, rcond):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(60, 12, 3)), rng.normal(size=(60, 12))
    a[..., 2] = a[..., 0] + np.logspace(0, -18, 60)[:, None] * a[..., 2]
    b[0, 2:] = b[1] = np.nan
    a, b, options = a.astype(dtype), b.astype(dtype), {"rcond": rcond, "nan_policy": "omit"}
    fit = dl.vectorize(
        lambda a, b: dl.lstsq(a, b, **options)[:3], signature="(m,n),(m)->(n),(1),()"
    )
    *expected, _, info = run(dl.lstsq, a, b, vector=True, backend=backend, **options)
    assert set(expected[2]) == {0, 2, 3}
    x, residuals, rank, codes = run(fit, a, b, backend=backend)
    assert_same([rank, codes], [expected[2], info], backend)
    assert_allclose(x, expected[0], rtol=1e-4)
    assert_allclose(residuals, expected[1], rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("spread", [1, 1e-3, 1e-6])
def test_selected_rows_keep_the_directions_that_numpy_keeps(spread, backend):
    """The determinant, the inverse and the singular values each decide some of these."""

    def fit(a, b):
        is_used = np.isfinite(b)
        return np.linalg.lstsq(a[is_used], b[is_used], rcond=1e-8)[0]

    rng = np.random.default_rng(3)
    a, b = rng.normal(size=(9, 12, 4)), rng.normal(size=(9, 12))
    a[..., 1:] = a[..., :1] + spread * a[..., 1:]
    a[::3, :, 3] = a[::3, :, 2] + 1e-12 * a[::3, :, 1]
    is_gap = rng.random(b.shape) < 0.2
    a[is_gap], b[is_gap] = np.inf, np.nan
    found = dl.eager.vectorize(fit, signature="(m,n),(m)->(n)")(a, b, backend=backend)
    assert_allclose(found, list(map(fit, a, b)), rtol=0, atol=1e-7 / spread)

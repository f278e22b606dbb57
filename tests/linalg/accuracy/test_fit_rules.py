"""What must not change a fit: how a row is left out, the level of the data, a column's units."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.linalg.accuracy.running import run

T = np.arange(30.0)
LINE = np.stack([np.ones(30), T], axis=1)
WAVE = np.stack([np.ones(30), T / 30, np.cos(T)], axis=1)
NOISE = np.random.default_rng(0).standard_normal((40, 30))
for_both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


def regress(a, b, **options):
    return eager.regress(a, b, on_error="nan", **options)


def lstsq(a, b, **options):
    return eager.lstsq(a, b, vector=True, **options)


def assert_same_fit(found, expected, dtype):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, *[np.finfo(dtype).eps ** 0.6] * 2)


@pytest.mark.slow
@for_both_precisions
@pytest.mark.parametrize("fit", [regress, lstsq])
def test_a_zero_weight_a_nan_and_a_removed_row_give_the_same_fit(backend, fit, dtype):
    rng = np.random.default_rng(1)
    kept = np.sort(rng.random((40, 30)).argsort(axis=1)[:, :11])
    is_kept = (kept[:, :, None] == np.arange(30)).any(axis=1)
    a, b, weights = (x.astype(dtype) for x in (WAVE, 3 + NOISE, rng.uniform(0.5, 2, (40, 30))))
    own_b, own_weights = (np.take_along_axis(x, kept, 1) for x in (b, weights))
    options = {"nan_policy": "omit", "backend": backend}
    removed = fit(a[kept], own_b, weights=own_weights, **options)
    by_nan = fit(a, np.where(is_kept, b, np.nan), weights=weights, **options)
    assert_same_fit(by_nan, removed, dtype)
    junk = np.resize(np.array([-999, 9.97e36, np.inf, np.nan], dtype), b.shape)
    for options["nan_policy"] in "omit", "propagate":
        by_weight = fit(a, np.where(is_kept, b, junk), weights=weights * is_kept, **options)
        assert_same_fit(by_weight, removed, dtype)


def test_a_mask_of_weights_finds_no_trend_in_noise(backend):
    noise = np.random.default_rng(0).standard_normal((1000, 30))
    fit = regress(LINE, noise, weights=T % 5 == 0, backend=backend)
    assert_array_equal(fit.nobs, 6)
    assert 0.03 < (fit.pvalues[:, 1] < 0.05).mean() < 0.07
    assert_allclose(fit.pvalues[0], sm.OLS(noise[0, ::5], LINE[::5]).fit().pvalues)


def test_rows_of_weight_zero_do_not_count_towards_min_count(backend):
    params, *_, nobs, info = run(
        dl.regress, LINE, NOISE[0], weights=T < 3, min_count=10, backend=backend
    )
    assert (nobs, info) == (3, -1)
    assert np.isnan(params).all()


SECONDS = 1.7e9 + 86400 * T
WITH_A_CONSTANT = {
    "a line": (LINE, [1, 0]),
    "seconds, with twos last": (np.stack([SECONDS, np.full(30, 2)], axis=1), [0, 0.5]),
    "dummies": (np.stack([T % 2, 1 - T % 2, T + 1990], axis=1), [1, 1, 0]),
}


@pytest.mark.slow
@pytest.mark.parametrize("design", WITH_A_CONSTANT)
@pytest.mark.parametrize(("dtype", "level"), [("float32", -5e6), ("float64", 6.6e13)])
def test_a_constant_added_to_the_data_changes_only_the_intercept(backend, design, dtype, level):
    a, shares = (np.array(x, dtype) for x in WITH_A_CONSTANT[design])
    b = np.where(NOISE < -1.2, np.nan, np.round(T / 3 + 4 * NOISE[::-1])).astype(dtype)
    low, high = (regress(a, x, backend=backend) for x in (b, b + level))
    tolerance, is_slope = {"float32": 1e-3, "float64": 1e-9}[dtype], shares == 0
    assert_allclose(high.params, low.params + level * shares, rtol=tolerance)
    assert_allclose(high.tvalues[:, is_slope], low.tvalues[:, is_slope], rtol=tolerance)
    assert_allclose(high.bse, low.bse, rtol=tolerance)
    assert_allclose(high.rsquared, low.rsquared, rtol=tolerance)
    fit = lstsq(a, b + level, nan_policy="omit", backend=backend)
    assert_allclose(fit.x, high.params, rtol=tolerance)


@pytest.mark.parametrize("design", WITH_A_CONSTANT)
def test_a_flat_series_has_no_slope_and_no_statistics(backend, design):
    a, shares = WITH_A_CONSTANT[design]
    masked = {"b": np.where(T < 20, 6.6e13, -999), "weights": T < 20}
    for data in {"b": np.full(30, 6.6e13)}, masked:
        fit = regress(a, **data, backend=backend)
        assert_allclose(fit.params, 6.6e13 * np.array(shares), rtol=1e-14, atol=0)
        assert np.isnan([*fit.tvalues, *fit.pvalues, fit.rsquared]).all()


@for_both_precisions
def test_rounding_makes_no_term_of_an_exact_fit_significant(backend, dtype):
    slopes = np.r_[2, np.random.default_rng(0).uniform(0.1, 10, 100)]
    fit = regress(LINE.astype(dtype), (slopes[:, None] * T).astype(dtype), backend=backend)
    assert_allclose(fit.pvalues, [[1, 0]] * len(slopes), atol=1e-30)


@for_both_precisions
@pytest.mark.parametrize("column", range(3))
def test_scaling_a_column_changes_only_its_coefficient(backend, column, dtype):
    units = np.ones((40, 1, 3))
    units[:, 0, column] = 2.0 ** np.linspace(-40, 40, 40).round()
    a, b, plain = (WAVE * units).astype(dtype), NOISE.astype(dtype), WAVE.astype(dtype)
    expected = regress(plain, b, backend=backend)
    fit = regress(a, b, backend=backend)
    assert_same_fit(
        fit._replace(params=fit.params * units[:, 0], bse=fit.bse * units[:, 0]), expected, dtype
    )
    by_pinv = (eager.pinv(a, backend=backend) @ b[..., None])[..., 0]
    assert_same_fit([lstsq(a, b, backend=backend).x * units[:, 0]], [expected.params], dtype)
    assert_allclose(by_pinv * units[:, 0], expected.params, atol=2 * np.finfo(dtype).eps ** 0.5)


@pytest.mark.slow
def test_a_predictor_in_tiny_units(backend):
    a = np.stack([np.ones(30), 1e-8 * (1 + np.cos(T))], axis=1).astype("f4")
    b = a @ np.float32([2, 1e8])
    assert_allclose(lstsq(a, b, backend=backend).x, [2, 1e8], rtol=1e-5)
    # Nor does it go down with a dependence among the other columns.
    fit = lstsq(np.c_[a, T / 30, 1 - T / 30].astype("f4"), b, backend=backend)
    assert fit.rank == 3
    assert_allclose([fit.x[1], fit.x[0] + fit.x[2], fit.x[0] + fit.x[3]], [1e8, 2, 2], rtol=1e-4)


@pytest.mark.slow
def test_pinv_keeps_what_numpy_keeps(backend):
    years = (LINE + np.array([0, 1990])).astype("f4")
    assert_allclose(eager.pinv(years, backend=backend) @ (5 + 0.2 * T), [-393, 0.2], rtol=1e-4)
    tall = np.random.default_rng(0).standard_normal((2000, 3)) * [1, 1e-13, 1]
    covariance = (np.eye(3) + 0.3) * [1e-3, 1, 1e3] * [[1e-3], [1], [1e3]]
    for a, hermitian in (years.T, False), (tall, False), (covariance.astype("f4"), True):
        found = eager.pinv(a, hermitian=hermitian, backend=backend)
        largest = abs(found).max(axis=int(len(a) > 2), keepdims=True)
        assert_allclose(found / largest, np.linalg.pinv(a) / largest, atol=2e-3)


@for_both_precisions
@pytest.mark.parametrize("shape", [(2, 2), (3, 4), (12, 12), (2000, 3)])
def test_pinv_still_drops_what_rounding_has_made(backend, shape, dtype):
    rng, rank = np.random.default_rng(0), min(shape) - 1
    left = np.linalg.qr(rng.standard_normal((30, shape[0], rank))).Q
    right = np.linalg.qr(rng.standard_normal((30, shape[1], rank))).Q.mT
    found = eager.pinv((left @ right).astype(dtype), backend=backend)
    assert_allclose(found, (left @ right).mT, atol=200 * np.finfo(dtype).eps)

"""Ranks, Kendall's test, Theil and Sen's slope and quantiles, on what the tables do not reach."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dasklinalg as dl
from dasklinalg import eager


def compare(function, *operands, backend="lapack", rtol=1e-11):
    """For a function of vectors that gives a vector."""
    signature = ",".join(f"(n{i})" for i in range(len(operands))) + "->(k)"
    found = eager.vectorize(function, signature=signature)(*operands, backend=backend)
    with warnings.catch_warnings(action="ignore"):
        expected = [function(*items) for items in zip(*operands, strict=True)]
    assert_allclose(found, expected, rtol, 1e-300)


def gappy_series(length, count=12):
    """From noise to a trend without an inversion, with ties and gaps in some."""
    rng = np.random.default_rng(length)
    t = np.tile(np.arange(length, dtype=float), (count, 1))
    y = rng.normal(size=t.shape) + t * np.linspace(-9, 9, count)[:, None] / length
    y[0], y[1], y[2] = t[0] ** 2, -t[1], 3
    y[1, [4, 5]] = y[1, [5, 4]]
    y[3:6], t[5:7] = np.round(y[3:6]), rng.integers(length // 3, size=(2, length))
    y[7:][rng.random(y[7:].shape) < np.linspace(0.1, 1, count - 7)[:, None]] = np.nan
    return t, y


def trend(t, y):
    ok = np.isfinite(y)
    tau, p = stats.kendalltau(t[ok], y[ok])
    line = stats.theilslopes(y[ok], t[ok], 0.9)
    return np.array([tau, p, *line, stats.spearmanr(t[ok], y[ok]).statistic])


def test_the_trend_of_series_with_gaps(backend):
    compare(trend, *gappy_series(40), backend=backend)


@pytest.mark.parametrize("length", [33, 34, 165, 1100])
def test_the_trend_on_both_sides_of_each_change_of_method(length):
    compare(trend, *gappy_series(length, 9))


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_exact_p_values_far_into_both_tails(alternative):
    def p_value(y):
        found = stats.kendalltau(np.arange(80), y, method="exact", alternative=alternative)
        return np.array([found.pvalue])

    slopes = np.append(-np.logspace(-3, 1, 8), np.logspace(-3, 1, 8))[:, None]
    compare(p_value, np.random.default_rng(0).normal(size=(16, 80)) + slopes * np.arange(80))


def test_kendalls_test_of_long_series():
    rng = np.random.default_rng(0)
    x, y = rng.integers(3000, size=(2, 2, 20_000))
    compare(lambda x, y: np.array(stats.kendalltau(x, x // 50 + y)), x, y, backend="simd")


def test_ranks_tell_large_integers_apart():
    x = np.iinfo(np.int64).max - np.array([[0, 1, 0, 7, 2], [3, 0, 0, 0, 7]])
    compare(lambda x: stats.rankdata(x[x % 8 != 0], "max")[[0, 1, 2, 3]], x)


def test_the_derivative_of_the_slope_is_that_of_its_pair():
    y = np.array([[0.0, 1, 5]])
    slope = dl.jacobian(lambda y: stats.theilslopes(y).slope)
    assert_allclose(eager.vectorize(slope, signature="(n)->(n)")(y), [[-0.5, 0, 0.5]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "method", ["inverted_cdf", "averaged_inverted_cdf", "closest_observation", "lower", "nearest"]
)
def test_a_method_jumps_where_numpys_does(method, dtype):
    """In a kernel too, where a product that is fused with a sum would move a jump."""
    shares = (np.arange(41) / 40).astype(dtype)

    def quantiles(x):
        return np.quantile(x[x > 0], shares, method=method)

    x = np.triu(np.ones((21, 21))) * np.arange(1.0, 22) ** 2
    backend = "simd" if dtype is np.float64 and "averaged" in method else "lapack"
    found = eager.vectorize(quantiles, signature="(n)->(k)")(x, backend=backend)
    assert_array_equal(found, [quantiles(row) for row in x])


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_the_gaps_of_a_masked_operand_are_omitted(backend):
    def statistics(t, y):
        slopes = stats.theilslopes(y, t).slope, stats.mstats.theilslopes(y, t).low_slope
        return np.array([*slopes, stats.kendalltau(t, y).pvalue, stats.skew(y, nan_policy="raise")])

    t, y = gappy_series(20)
    compare(statistics, t[6:10], np.ma.masked_invalid(y[6:10]), backend=backend)


@pytest.mark.parametrize("function", [stats.kendalltau, stats.theilslopes, stats.spearmanr])
@pytest.mark.parametrize("part", [lambda x: x[:5], lambda x: x[x < 5]])
def test_samples_of_two_lengths_are_an_error(function, part):
    mismatched = eager.vectorize(lambda x: function(x, part(x))[0], signature="(n)->()")
    with pytest.raises((ValueError, dl.BatchError), match="differ"):
        mismatched(np.arange(9.0)[None], backend="lapack")

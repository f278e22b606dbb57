"""Jobs that mix several families of SciPy, on series with gaps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, linalg, signal, stats

from dasklinalg import eager
from tests.library.test_trends import compare


def series(count=6, length=30):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, length)).cumsum(1)
    x[rng.random(x.shape) < np.linspace(0, 0.5, count)[:, None]] = np.nan
    return x


def yule_walker(x):
    x = x[np.isfinite(x)] - np.nanmean(x)
    n = len(x)
    r = np.correlate(x, x, "full")[n - 1 : n + 3] / n
    phi = linalg.solve_toeplitz(r[:3], r[1:4])
    return np.r_[phi, signal.lfilter(np.r_[1, -phi], 1, x).var()]


def test_a_slice_with_fixed_ends_gives_a_selection_a_shape(backend):
    compare(yule_walker, series(), backend=backend, rtol=1e-9)


def test_an_item_that_is_too_short_for_its_slice_fails_alone():
    least = eager.vectorize(lambda x: np.sort(x[x > 0])[:2], signature="(n)->(m)")
    found, info = least([[3.0, 1, 2], [0, 5, 0]], backend="lapack", return_info=True)
    assert_allclose(found, [[1, 2], [np.nan, np.nan]])
    assert info[0] == 0 < info[1]


def test_a_short_slice_may_be_reshaped_and_written_to():
    def job(x):
        tail = x[x.argmax() :]
        middle = tail[1:3]
        middle += 1
        return np.array([x.sum(), x[x.argmax() // 2 * 2 :][:4].reshape(-1, 2).max(1).sum()])

    compare(job, np.eye(10) * 9 + np.linspace(0, 1, 10))


def test_the_zeros_behind_a_filter_carry_no_nan():
    def smooth(x, order):
        return signal.lfilter(np.ones_like(x)[:3][:order], 1, x)

    x, function = np.r_[np.nan, np.ones(5)], eager.vectorize(smooth, signature="(n),()->(n)")
    found, info = function(x, [3, 1], backend="lapack", return_info=True)
    assert_allclose(found[0], smooth(x, 3))
    assert info[1] > 0


def test_scipys_python_takes_masked_operands():
    def job(x):
        t, ok = np.arange(len(x)), np.isfinite(x)
        welch = stats.ttest_ind(x[:15], x[15:], equal_var=False, nan_policy="omit")
        filled = interpolate.interp1d(t[ok], x[ok], "cubic", bounds_error=False)(t)
        return np.array([welch.pvalue, stats.pearsonr(t[ok], x[ok]).pvalue, np.nansum(filled)])

    x = series()
    found = eager.vectorize(job, signature="(n)->(m)")(np.ma.masked_invalid(x), backend="lapack")
    assert_allclose(found, list(map(job, x)), rtol=1e-9)


def test_a_density_of_what_is_not_missing(backend):
    def densities(x):
        kept = x[np.isfinite(x)]
        joint = stats.gaussian_kde([kept[1:], kept[:-1]], 0.5, abs(kept[1:]))
        return np.append(stats.gaussian_kde(kept)([kept[0], 0, 9]), joint([[0, 1], [1, 1]]))

    compare(densities, series(), backend=backend, rtol=1e-9)


def test_a_flat_series_does_not_stop_the_fits_of_gumbel():
    fit = eager.vectorize(lambda x: np.array(stats.gumbel_r.fit(x)), signature="(n)->(m)")
    found = fit([[1.0, 2, 4, 9], [3, 3, 3, 3]], backend="lapack")
    assert_allclose(found[0], stats.gumbel_r.fit([1.0, 2, 4, 9]))
    assert not np.isfinite(found[1, 0])


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_signed_ranks_are_exact_where_scipys_are(alternative):
    def signed(x):
        return np.array(stats.wilcoxon(x, alternative=alternative, nan_policy="omit"))

    counts = np.array([1, 2, 5, 13, 14, 30, 50, 51, 4, 7, 14, 50, 50])
    x = np.random.default_rng(0).normal(0.4, size=(len(counts), 52))
    x[8:12], x[12] = x[8:12].round(), abs(x[12])
    x[np.arange(52) >= counts[:, None]] = np.nan
    compare(signed, x, backend="auto" if alternative == "less" else "lapack", rtol=1e-10)

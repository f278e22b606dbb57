"""SciPy's statistics and tests of samples, on what the tables do not reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import dasklinalg as dl
from dasklinalg import eager
from tests.library.test_trends import compare


def test_samples_with_gaps_far_into_the_tails(backend):
    def tests(x, y):
        ok = np.isfinite(y)
        welch = stats.ttest_ind(x, y, equal_var=False, nan_policy="omit")
        r, p = stats.pearsonr(x[ok], y[ok])
        u = stats.mannwhitneyu(x, y[ok]).pvalue
        return np.array([*welch, welch.df, r, p, u, stats.skew(y, nan_policy="omit")])

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 12, 40))
    y += np.logspace(-1, 3, 12)[::-1, None] * (x + 3)
    y[:, 3:][rng.random((12, 37)) < np.linspace(0, 1, 12)[:, None]] = np.nan
    compare(tests, x, y, backend=backend, rtol=1e-8)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_the_exact_distribution_of_u(alternative):
    def p_value(x, y):
        return np.array(stats.mannwhitneyu(x[x > -9], y, alternative=alternative))

    rng = np.random.default_rng(1)
    x = rng.normal(size=(30, 10)) + rng.uniform(-4, 4, (30, 1))
    x[np.arange(10) > np.arange(30)[:, None] % 10] = -99
    compare(p_value, x, rng.normal(size=(30, 300)), rtol=1e-10)


def test_a_flat_series_has_no_shape(cpu_backend):
    x = np.random.default_rng(0).random((50, 1)) * np.ones(90)
    shape = eager.vectorize(lambda x: (stats.skew(x), stats.kurtosis(x)), signature="(n)->(),()")
    assert np.isnan(shape(x, backend=cpu_backend)).all()


def test_many_lines_are_a_loop():
    def skews(x):
        return stats.skew(x.reshape(200, 15), nan_policy="omit")

    x = np.random.default_rng(0).normal(size=(1, 3000))
    x[x > 2] = np.nan
    compare(skews, x, rtol=1e-8)


def test_derivatives_agree_with_differences():
    def summaries(x):
        kept = x[x > -1]
        r, p = stats.pearsonr(kept, kept**3 - kept)
        return np.array([stats.kurtosis(kept), r, p, stats.ttest_1samp(kept, 0).pvalue])

    x, step = np.random.default_rng(0).normal(size=9), 1e-6
    expected = [(summaries(x + h) - summaries(x - h)) / (2 * step) for h in step * np.eye(9)]
    found = eager.vectorize(dl.jacobian(summaries), signature="(n)->(k,n)")(x, backend="lapack")
    assert_allclose(found, np.transpose(expected), 1e-5, 1e-8)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: stats.mannwhitneyu(x, -x, method="exact")[1], "method='exact'"),
        (lambda x: stats.spearmanr(x.reshape(-1, 3), nan_policy="omit")[1][0, 1], "nan_policy"),
        (lambda x: stats.kendalltau(x, x[x > 0], method="exact")[1], "method='exact'"),
        (lambda x: stats.pearsonr(x, -x, method=stats.PermutationMethod(9))[1], "pearsonr"),
    ],
)
def test_what_is_lacking_is_refused(function, name):
    def of_selection(x):
        return function(x[x > 0] if "exact" in name else x)

    with pytest.raises(TypeError, match=name):
        eager.vectorize(of_selection, signature="(n)->()")(np.ones((2, 300)), backend="lapack")

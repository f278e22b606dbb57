"""The distributions of `scipy.stats` and their fits, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dasklinalg as dl
from dasklinalg import eager

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = {
    **{"norm": [], "lognorm": [0.7], "t": [2.5], "chi2": [3], "f": [4, 9], "gamma": [1.9]},
    **{"weibull_min": [1.8], "genextreme": [-0.2]},
}
POINTS = np.array([np.nan, -np.inf, -30, -1, 0, 1e-200, 1e-3, 0.3, 0.5, 1, 2, 7.5, 300, np.inf])
METHODS = "pdf", "logpdf", "cdf", "sf", "ppf", "isf"


def parameters_of(name):
    """Ordinary ones, and each in turn at a value that is special or invalid."""
    usual = np.array([*SHAPES[name], 0, 1])
    changes = [(i, x) for i in range(len(usual)) for x in (-1, 0, 1, 2, np.nan)]
    return np.array([usual, *(np.where(np.arange(len(usual)) == i, x, usual) for i, x in changes)])


@pytest.mark.parametrize("name", SHAPES)
def test_every_method_in_and_outside_the_support(name):
    def methods(parameters):
        frozen = getattr(stats, name)(*parameters)
        return np.array([getattr(frozen, method)(POINTS) for method in METHODS])

    parameters = parameters_of(name)
    found = eager.vectorize(methods, signature="(k)->(6,n)")(parameters, backend="lapack")
    expected = np.array(list(map(methods, parameters)))
    assert_allclose(found[:, 1], expected[:, 1], 1e-11, 1e-14)
    assert_allclose(np.delete(found, 1, 1), np.delete(expected, 1, 1), 1e-11, 1e-300)


def test_one_that_is_frozen_outside(backend):
    rain, wind = stats.gamma(2.5, scale=3), stats.genextreme(c=0.1, loc=1)

    def function(x):
        index = stats.norm.ppf(rain.cdf(x[x > 0])).sum()
        return index + wind.logpdf(x).sum() + rain.mean() * rain.isf(1 / (2 + x[0] ** 2))

    x = np.random.default_rng(0).normal(3, 2, (9, 12))
    found = eager.vectorize(function, signature="(n)->()")(x, backend=backend)
    assert_allclose(found, list(map(function, x)), 1e-12)


def test_two_paths_freeze_one_family_in_different_words():
    def function(x):
        frozen = stats.gamma(x[0] ** 2) if x[1] > 0 else stats.gamma(a=2, scale=-x[1])
        return frozen.cdf(x)

    x = np.random.default_rng(0).normal(size=(8, 3))
    found = eager.vectorize(function, signature="(n)->(n)")(x, backend="lapack")
    assert_allclose(found, list(map(function, x)), 1e-12)


@pytest.mark.parametrize("c", [-0.2, 0])
def test_the_slopes_of_a_likelihood(c):
    def likelihood(p):
        return stats.genextreme.logpdf([0.1, 2, 3], *p).sum() + stats.t.ppf(0.9, p[2])

    p = np.array([c, 1, 2])
    differences = [(likelihood(p + h) - likelihood(p - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    run = eager.vectorize(lambda p: dl.jacobian(likelihood)(p), signature="(k)->(k)")
    assert_allclose(run(p, backend="lapack"), differences, 1e-6)


def samples(name):
    """Two from the distribution, and then some that it does not suit."""
    rng, n = np.random.default_rng(3), 30
    own = getattr(stats, name)(*SHAPES[name], scale=3).rvs((2, n), rng)
    return np.array([*own, rng.random(n), 20 - rng.gamma(2, 1, n), rng.gamma(0.5, 1e3, n)])


FITS = [
    *((name, (), {}) for name in SHAPES if name not in ("t", "chi2")),
    ("gamma", (), {"fa": 2, "floc": 0}),
    ("lognorm", (), {"fs": 0.5}),
    ("t", (5,), {"loc": 1, "fscale": 2}),
]


@pytest.mark.parametrize(("name", "guesses", "options"), FITS, ids=str)
def test_a_fit_is_at_least_as_likely_as_scipys(name, guesses, options):
    family, x = getattr(stats, name), samples(name)

    def fit(x):
        return np.array(family.fit(x[np.isfinite(x)], *guesses, **options))

    x[:, 4] = np.nan
    found = eager.vectorize(fit, signature="(n)->(k)")(x, backend="simd")
    for series, ours in zip(x, found, strict=True):
        kept = series[np.isfinite(series)]
        assert family.nnlf(ours, kept) <= family.nnlf(fit(series), kept) + 1e-7


def test_an_item_without_a_fit_fails_alone(backend):
    def shapes(x):
        return np.array([stats.gamma.fit(x, floc=0)[0], stats.lognorm.fit(x, floc=0)[0]])

    x = samples("gamma")
    x[1, 3], x[3, 0] = -1, np.nan
    run = eager.vectorize(shapes, signature="(n)->(2)")
    found, info = run(x, backend=backend, return_info=True)
    assert_array_equal(np.sign(info), [0, 1, 0, -1, 0])
    assert_allclose(found[::2], list(map(shapes, x[::2])), 1e-9)
    assert np.isnan(found[1::2]).all()


def test_calm_days_do_not_spoil_a_weibull_fit(backend):
    def fit(x):
        return np.array(stats.weibull_min.fit(x, floc=0))

    x = samples("weibull_min")[:2]
    x[1, 5] = 0
    found = eager.vectorize(fit, signature="(n)->(3)")(x, backend=backend)
    assert_allclose(found, list(map(fit, x)), 1e-3)


class Ramp(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


RAMP = Ramp(a=0, b=1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: stats.t.fit(x, method="MM")[0], "method='MM'"),
        (lambda x: stats.t.fit(x, optimizer="powell")[0], "option optimizer"),
        (lambda x: stats.foldnorm.ppf(x[0], 1), "foldnorm"),
        (lambda x: stats.invgauss.ppf(x[0], 1), "invgauss"),
        (lambda x: RAMP.pdf(x[0]), "class Ramp"),
        (lambda x: stats.norm(x[0]).rvs(), "rvs"),
        (lambda x: dl.jacobian(lambda y: stats.t.fit(y)[0])(x)[0], "derivative of what"),
    ],
)
def test_what_is_out_of_reach_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        eager.vectorize(function, signature="(n)->()")(samples("t"), backend="lapack")

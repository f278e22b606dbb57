"""A series of equal numbers has that number as its mean, and no spread, whatever its length."""

import numpy as np
import pytest
import scipy.optimize
import scipy.signal
import scipy.stats

from dasklinalg import eager
from tests.vectorize.oracle import draw


def flat(length, dtype="f8"):
    return np.repeat(100 * draw((40, 1), dtype), length, 1)


def spreads(x):
    gappy = np.where(np.arange(len(x)) == 0, np.nan, x)
    return np.array([x.std(), np.nanvar(gappy), gappy[np.isfinite(gappy)].std(ddof=1)])


def other_spreads(x):
    both = np.stack([x, 3 * x])
    return abs(
        np.hstack([
            *(x.mean() - x[0], np.average(x) - x[0], both.var(1), both.T.std(0)),
            *(np.cov(both).ravel(), np.nanstd(both, 1), x.std(where=np.arange(len(x)) > 0)),
            np.tile(x, (3, 1)).std(),
            np.ptp(np.append(scipy.signal.detrend(x, type="constant"), 0)),
        ])
    )  # fmt: skip


@pytest.mark.parametrize(("length", "dtype"), [(8, "f8"), (365, "f4")])
def test_on_every_back_end(length, dtype, backend):
    found = eager.vectorize(spreads, signature="(n)->(k)")(flat(length, dtype), backend=backend)
    np.testing.assert_array_equal(found, 0)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("function", [spreads, other_spreads])
def test_at_every_length(function, dtype):
    vectorized = eager.vectorize(function, signature="(n)->(k)")
    for length in 3, 5, 6, 7, 12, 33, 100, 5001:
        np.testing.assert_array_equal(vectorized(flat(length, dtype), backend="lapack"), 0)


def test_what_divides_by_the_spread_is_undefined():
    def scores(x):
        return np.append(scipy.stats.zscore(x), np.corrcoef(x, np.arange(len(x)))[0, 1])

    found = eager.vectorize(scores, signature="(n)->(k)")(flat(7), backend="lapack")
    assert np.isnan(found).all()


def test_a_series_that_differs_in_its_last_bit_has_a_spread(cpu_backend):
    x = flat(8)
    x[:, 3] = np.nextafter(x[:, 3], 0)
    assert eager.vectorize(spreads, signature="(n)->(k)")(x, backend=cpu_backend).all()


def test_the_derivative_of_a_mean_does_not_notice():
    t = np.arange(7.0)

    def model(t, slope, level):
        return (slope * t + level).mean() + 0.01 * level * t

    fit = eager.vectorize(
        lambda y: scipy.optimize.curve_fit(model, t, y, [0, 0.1])[0], signature="(n)->(2)"
    )
    np.testing.assert_allclose(fit(model(t, 2, 0.1), backend="lapack"), [2, 0.1], 1e-6)

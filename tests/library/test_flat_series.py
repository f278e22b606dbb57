"""A series of equal numbers has no spread, whatever its length."""

import numpy as np
import pytest
import scipy.stats

from dasklinalg import eager
from tests.frontend.oracle import draw


def flat(length, dtype="f8"):
    return np.repeat(100 * draw((40, 1), dtype), length, 1)


def spreads(x):
    gappy = np.where(np.arange(len(x)) == 0, np.nan, x)
    return np.array([x.std(), np.nanvar(gappy), gappy[np.isfinite(gappy)].std(ddof=1)])


def other_spreads(x):
    both = np.stack([x, 3 * x])
    return abs(
        np.hstack([
            *(both.var(1), both.T.std(0)),
            *(np.cov(both).ravel(), np.nanstd(both, 1), x.std(where=np.arange(len(x)) > 0)),
            np.tile(x, (3, 1)).std(),
            np.cov(x[np.arange(len(x)) > np.isnan(x).sum()]),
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


@pytest.mark.parametrize("length", [8, 16, 32])
def test_the_mean_is_exact_where_numpys_is(length, cpu_backend):
    x = flat(length)
    mean = eager.vectorize(np.mean, signature="(n)->()")(x, backend=cpu_backend)
    np.testing.assert_array_equal(mean, x[:, 0])


def test_a_fill_value_has_no_spread_although_its_sum_overflows():
    fill = np.full(365, 9.96921e36, np.float32)
    assert eager.vectorize(np.std, signature="(n)->()")(fill, backend="lapack") == 0


def test_a_first_entry_that_lies_far_out_costs_no_digits(cpu_backend):
    x = draw((9, 1000), "f4")
    x[:, 0] = 1e6
    found = eager.vectorize(np.var, signature="(n)->()")(x, backend=cpu_backend)
    np.testing.assert_allclose(found, x.var(1, float), 4 * np.finfo("f4").eps)

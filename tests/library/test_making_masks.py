"""Masked arrays that a function makes itself give NumPy's answer, or are refused."""

import numpy as np
import pytest
from numpy import ma
from numpy.testing import assert_array_equal

from dasklinalg import eager
from tests.frontend.oracle import assert_as_numpy, draw

SERIES = draw((6, 8), float)
GAPPY = SERIES.copy()
GAPPY[1, 2], GAPPY[2, :3], GAPPY[3, 5] = np.nan, np.nan, np.inf


def statistics(x):
    m = ma.masked_invalid(x)
    scores = (m - m.mean()) / m.std(ddof=1)
    logarithms = np.log(m * m + 1)
    return (
        *(m.sum(), np.max(m), m.argmin(), m.count(), ma.median(m), (m**2).mean(), m[2:].var()),
        *(scores.filled(-9.0), logarithms.compressed().sum(), ma.getmaskarray(np.sqrt(m))),
        m.mean() if m.count() > 6 else 0.0,
        np.array([m.min(), m.prod()]),
    )


def constructors(x):
    made = [
        *(ma.masked_less(x, 0), ma.masked_less_equal(x, x[0]), ma.masked_greater(x, value=0.5)),
        *(ma.masked_greater_equal(x, x[1]), ma.masked_equal(x, x[2]), ma.masked_not_equal(x, x[0])),
        *(ma.masked_where(x > 0, np.arange(8.0)), ma.masked_array(x, x < 0), ma.asarray(x)),
        *(ma.array(x, mask=x > 0), ma.masked_less(ma.masked_invalid(x), 0)),
    ]
    # The same choice, made without np.ma, has no mask.
    return *(m.filled(7.0) for m in made), np.where(x < 0, np.nan, x).sum()


@pytest.mark.parametrize("function", [statistics, constructors])
def test_as_in_numpy(function, cpu_backend):
    assert_as_numpy(function, GAPPY, backend=cpu_backend)


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_what_is_returned_masked_is_nan(backend):
    def centered(x):
        m = ma.masked_greater(x, 0)
        return m - m.mean(), m.mean(), m.count()

    x = np.array([[-1.0, 2, -3], [1, 2, 3]])
    found = eager.vectorize(centered, signature="(n)->(n),(),()")(x, backend=backend)
    assert_array_equal(found[0], [[1, np.nan, -1], [np.nan] * 3])
    assert_array_equal(found[1:], [[-2, np.nan], [2, 0]])


def test_an_item_is_missing_if_it_computes_with_a_masked_number():
    def peak(x):
        return np.where(x[0] < 99, ma.masked_greater(x, 0).max(), 1)

    x = np.array([[-1.0, 2], [1, 2]])
    found, info = eager.vectorize(peak, signature="(n)->()")(x, backend="lapack", return_info=True)
    assert_array_equal(found, [-1, np.nan])
    assert_array_equal(info, [0, -1])


def test_an_item_fails_where_numpy_might_mask_a_nan():
    function = eager.vectorize(lambda x: (ma.masked_less(x, -9) / 2).count(), signature="(n)->()")
    info = function(GAPPY, backend="lapack", return_info=True)[1]
    assert_array_equal(info > 0, ~np.isfinite(GAPPY).all(1))


def written(x):
    x = x.copy()
    x[:] = ma.masked_less(x, 0)
    return x


def shared(x):
    m = ma.array(x := x.copy(), mask=x < 0)
    x[0] = 1
    return m.sum()


def merged(x):
    return (ma.masked_less(x, 0) if x[0] > 0 else x).sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.asarray(ma.masked_less(x, 0)),
        lambda x: np.median(ma.masked_less(x, 0)),
        lambda x: np.where(x > 0, ma.masked_less(x, 1), 0),
        lambda x: x @ ma.masked_less(x, 0),
        lambda x: x[ma.masked_less(x, 0) > 1],
        lambda x: ma.masked_less(x, 0).data,
        lambda x: ma.masked_less(x, 0).mask,
        lambda x: ma.masked_less(x.astype("f4"), 0),
        lambda x: ma.array(x, fill_value=0),
        written,
        shared,
        merged,
    ],
)
def test_what_could_see_under_the_mask_is_refused(function):
    with pytest.raises(TypeError, match="cannot be used"):
        eager.vectorize(lambda x: function(x).size, signature="(n)->()")(SERIES, backend="lapack")

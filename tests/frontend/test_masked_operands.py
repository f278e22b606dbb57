"""An operand that is a masked array gives the answer of one, on every back end."""

import warnings

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.one_answer import NAN, answers, assert_answers, on_lapack_and_python

X = np.ma.masked_equal([[1, 2, 99, 36], [99, 0, 4, 5], [7, 3, 2, 1], [99, 8, 99, 99]], 99) * 1.0
NOTHING = np.ma.masked_all((1, 4))
WITH_NAN = np.array([1, NAN, 3, 4])


def by_masked_arrays(function, x):
    with warnings.catch_warnings(action="ignore"):
        return [np.ma.filled(np.ma.array(function(row.copy()), float), NAN) for row in x]


def after_a_branch(x):
    y = x - 1 if x[1] > 1 else 2 * x
    return y.max()


def in_a_loop(x):
    while x.max() > 3:
        x = x / 2
    return x.mean()


def after_a_write(x):
    x -= x.mean()
    x[0] = 5
    x[3] = np.ma.masked
    return x.sum()


def counting_changes(x):
    last, changes = 0.0, 0
    while changes < 3 and last != 2:
        last, changes = x[changes], changes + 1
    return changes


def by_entries(x):
    total = 0.0
    for value in x:
        if value:
            total += value
    return total


FUNCTIONS = [
    lambda x: 1 if x.max() > 30 else 0,
    *(lambda x: x.min(), lambda x: x.sum(), lambda x: x.prod(), lambda x: np.mean(x)),
    *(lambda x: x.std(), lambda x: x.var(ddof=1), lambda x: np.ma.ptp(x)),
    *(lambda x: np.ma.median(x), lambda x: np.average(x), lambda x: np.ma.mean(x)),
    *(lambda x: x.cumsum()[-1], lambda x: np.diff(x).max(), lambda x: np.sort(x)[:2].mean()),
    *(lambda x: ((x - x.mean()) ** 2).sum(), lambda x: np.log(x).mean(), lambda x: (1 / x).max()),
    *(lambda x: x.reshape(2, 2).mean(0).max(), lambda x: x[: x.argmax() + 1].mean()),
    *(lambda x: x.astype("f4").max(), lambda x: np.clip(x, 2, 9).sum(), lambda x: abs(-x).min()),
    *(lambda x: ((x > 2) + 1).sum(), lambda x: (x > 0).all(), lambda x: (x != 3).mean()),
    *(lambda x: np.ma.is_masked(x), lambda x: np.ma.is_masked(x[0]), lambda x: x.count()),
    *(lambda x: x.mask.sum(), lambda x: x[~x.mask].sum(), lambda x: np.ma.count_masked(x)),
    *(lambda x: x.compressed()[0], lambda x: x.filled(-1).sum(), lambda x: x.filled(NAN).sum()),
    *(lambda x: np.ma.getmaskarray(x + 1).argmax(), lambda x: np.ma.isMaskedArray(x)),
    *(lambda x: sum(x), lambda x: np.array([x[0], x[1]]).sum(), lambda x: (x + WITH_NAN).sum()),
    *(lambda x: all(x > 0), lambda x: x.round(-1).max(), lambda x: np.polyval([1, 2], x).max()),
    *(lambda x: int(bool(x[0] > 2)) + 1 > 0, lambda x: float(x[0]) * WITH_NAN[0] != 3),
    *(after_a_branch, in_a_loop, after_a_write, counting_changes, by_entries),
]


@on_lapack_and_python
@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_answer_is_that_of_a_masked_array(function, route):
    assert_answers(function, X, route, by_masked_arrays(function, X))


@pytest.mark.parametrize(
    "name",
    [
        *("all", "any", "argmax", "argmin", "compressed", "count", "cumprod", "cumsum", "getmask"),
        *("max", "min", "prod", "std", "sum", "var"),
    ],
)
def test_the_functions_of_numpy_ma(name):
    def function(x):
        return np.ma.filled(1.0 * np.ravel(getattr(np.ma, name)(x))[:2], 0.5).sum()

    assert_answers(function, X, "lapack", by_masked_arrays(function, X))


def test_in_a_kernel(backend):
    def several(x):
        return np.array([1 if x.max() > 30 else 0, x.std(), x.count(), in_a_loop(x)])

    lazy = dl.vectorize(several, signature="(n)->(k)")
    found = lazy(da.from_array(X.astype("i2"), (3, 4), asarray=False), backend=backend)
    assert_allclose(found.compute(), by_masked_arrays(several, X))


@on_lapack_and_python
def test_without_any_entry(route):
    assert_answers(lambda x: x.sum(), NOTHING, route, [NAN])
    assert_answers(lambda x: x.std(), NOTHING, route, [NAN])
    assert_answers(lambda x: x.argmax(), NOTHING, route, [-1], [-1])
    assert_answers(lambda x: x.max() > 30, NOTHING, route, [False], [-1])
    assert_answers(lambda x: np.asarray(x, int)[0], NOTHING, route, [-1], [-1])


@on_lapack_and_python
def test_nan_in_another_operand_is_no_gap(route):
    both = eager.vectorize(
        lambda x, y: (y.mean(), (y > 0).all(), x[1] * y[1] != 3), signature="(n),(n)->(),(),()"
    )
    assert_array_equal(both(X[0], WITH_NAN, backend=route), [NAN, False, True])


@on_lapack_and_python
def test_gaps_are_still_found_as_nan(route):
    assert_answers(lambda x: np.isnan(x).sum(), X, route, [1, 1, 0, 3])
    assert_answers(lambda x: x[np.isfinite(x)].size, X, route, [3, 3, 4, 1])
    assert_answers(lambda x: np.median(x), X, route, [2, 4, 2.5, 8])
    assert_answers(lambda x: np.linalg.norm(x) * 0, X, route, [NAN, NAN, 0, NAN])


@on_lapack_and_python
def test_an_inner_function_gets_the_mask(route):
    inner = dl.vectorize(np.mean, signature="(n)->()")
    assert_answers(lambda x: inner(x), X, route, X.mean(1))


def test_the_plain_loop_has_all_of_numpy_ma():
    def rare(x):
        is_first_masked = isinstance(x, np.ma.MaskedArray) and x[0] is np.ma.masked
        return x.anom()[1] + np.ma.masked_less(x, 3).count() + is_first_masked

    assert_answers(rare, X, "python", by_masked_arrays(rare, X))
    with pytest.raises(TypeError, match='backend="python"'):
        answers(lambda x: x.anom()[1], X, "lapack")

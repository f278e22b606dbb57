"""Data that meet a closed-over object of pandas, xarray or `numpy.ma` follow its rules."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tests.frontend.one_answer import NAN, answers, assert_answers, on_lapack_and_python

X = np.array([[1.0, 5, 2, 7], [4, NAN, 0, 3], [-3, 2, 8, 1]])
VALUES = np.array([0.5, 1, NAN, 2])
MONTHS = [1, 2, 3, 4]
OBJECTS = {
    "series": pd.Series(VALUES),
    "months": pd.Series(VALUES, MONTHS),
    "names": pd.Series(VALUES, list("abcd")),
    "data array": xr.DataArray(VALUES, {"month": MONTHS}),
    "masked": np.ma.masked_invalid(VALUES),
}
SERIES, BY_MONTH, BY_NAME, DATA_ARRAY, MASKED = OBJECTS.values()
TABLE = xr.DataArray(VALUES.reshape(2, 2), dims=("a", "b"))
FRAME = pd.DataFrame(VALUES.reshape(2, 2), columns=["u", "v"])


def assert_as_plain_loop(function, route="lapack", stack=X):
    with warnings.catch_warnings(action="ignore"):
        expected = [
            float(np.ma.filled(np.asanyarray(function(x.copy())) * 1.0, NAN)) for x in stack
        ]
    assert_answers(function, stack, route, expected)


def after_a_branch(x, mean):
    y = x - mean if x[0] > 0 else np.add(mean, x)
    return y.std()


def in_a_loop(x, mean):
    y = x - mean
    while abs(y).max() > 1:
        y = y / 2
    y[y > 0.5] = 0
    y *= 2
    return y.var()


def in_place(x, mean):
    x[2:] = (x - mean)[2:]
    if mean is MASKED:
        return x[3]
    x -= mean
    return x.std()


FUNCTIONS = [
    lambda x, mean: (mean - x).std(),
    *(lambda x, mean: (x - mean).std(), lambda x, mean: np.std(x - mean)),
    *(lambda x, mean: (x - mean).var(ddof=0), lambda x, mean: np.subtract(mean, x).mean()),
    *(lambda x, mean: ((x - mean) ** 2).sum(), lambda x, mean: np.max(x * mean)),
    *(lambda x, mean: np.exp(x - mean).min(), lambda x, mean: (x + mean).cumsum().sum()),
    *(lambda x, mean: (x[0] * mean - mean).prod(), lambda x, mean: (x > mean).sum()),
    *(lambda x, mean: (x - mean)[1:].std(), lambda x, mean: (y := x - mean)[y > -9].std()),
    *(lambda x, mean: np.clip(x - mean, 0, 3).mean(), lambda x, mean: sum(x - mean)),
    *(after_a_branch, in_a_loop, in_place),
]


@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_reductions_are_those_of_the_object(function, name):
    mean = OBJECTS[name]
    # Where paths have met, each NaN of a masked array counts as a gap.
    has_paths = name == "masked" and function in (after_a_branch, in_a_loop)
    assert_as_plain_loop(lambda x: function(x, mean), stack=X[::2] if has_paths else X)


def test_in_a_kernel(backend):
    assert_as_plain_loop(
        lambda x: sum(after_a_branch(x, y) for y in OBJECTS.values()), backend, X[::2]
    )


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x: (x - SERIES)[1], lambda x: (x - BY_NAME)["b"], lambda x: (x - SERIES).argmax()),
        *(lambda x: (x - BY_MONTH).loc[2], lambda x: (x - BY_MONTH).iloc[-1]),
        *(lambda x: (x - BY_NAME).loc["b":"d"].median(), lambda x: (x - DATA_ARRAY).sel(month=4)),
        *(lambda x: (x - DATA_ARRAY)[3], lambda x: (x - DATA_ARRAY).mean("month")),
        *(lambda x: (x - SERIES).values.sum(), lambda x: (x - SERIES).to_numpy()[:2].std()),
        *(lambda x: np.asarray(x - SERIES).max(), lambda x: np.median(x - SERIES)),
        *(lambda x: (x - SERIES).sum(skipna=False), lambda x: np.nanstd(x - BY_MONTH)),
        lambda x: np.interp(x[0], BY_MONTH.index, BY_MONTH),
        lambda x: (x.reshape(2, 2) - TABLE).mean(dim="a").std(),
        lambda x: (x.reshape(2, 2) - TABLE).T[0].sum(),
        lambda x: (x.reshape(2, 2) - FRAME)["v"].std(),
        lambda x: (MASKED - x).std(),
        lambda x: np.ma.is_masked(MASKED[int(x[2]) % 4]),
    ],
)
def test_keys_are_labels_and_the_values_are_plain(function):
    assert_as_plain_loop(function)


@on_lapack_and_python
@pytest.mark.parametrize("name", OBJECTS)
def test_the_result_can_be_returned(name, route):
    mean = OBJECTS[name]
    assert_allclose(answers(lambda x: x - mean, X, route, "(n)").result, X - VALUES)


def on_one_path(x):
    return (x - SERIES if x[0] > 0 else x).std()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x - BY_MONTH + BY_MONTH[::-1]).max(),
        lambda x: (x - SERIES + BY_MONTH).max(),
        lambda x: ((y := x - SERIES)[1:] - y[:-1]).max(),
        lambda x: (x.reshape(2, 2) - TABLE + TABLE.T).max(),
        lambda x: (x.reshape(2, 2) - FRAME).mean().max(),
        lambda x: (x - BY_MONTH)[1],
        lambda x: (x - SERIES).rolling(2).mean().max(),
        on_one_path,
    ],
)
def test_the_rest_is_refused(function):
    with pytest.raises(TypeError, match=r"(?s)to_numpy.*test_closed_over_objects"):
        answers(function, X, "lapack")
    assert_as_plain_loop(function, "python")

"""Selections, gaps and labels mean the same to a ufunc without steps as to any other."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from dasklinalg import eager
from tests.frontend.oracle import assert_as_numpy, draw

#: They raise for a negative number.
ROOT = np.frompyfunc(math.sqrt, 1, 1)
SMOOTHING = np.frompyfunc(lambda level, x: 0.5 * level + math.sqrt(x), 2, 1)
WITHOUT_NEGATIVE_NUMBERS = {
    "selection": lambda x: ROOT(x[x > 0]).astype(float).sum(),
    "where": lambda x: ROOT(x, out=np.zeros_like(x), where=x > 0, casting="unsafe"),
    "accumulate": lambda x: SMOOTHING.accumulate(x[x > 0], dtype=object).astype(float).sum(),
    "reduce": lambda x: SMOOTHING.reduce(x[x > 0], initial=1.0),
    "rows": lambda x: SMOOTHING.accumulate(np.outer(x, [1, 2])[x > 0], 1).astype(float).sum(),
}


@pytest.mark.parametrize("case", WITHOUT_NEGATIVE_NUMBERS)
def test_it_sees_only_the_entries_that_count(case, cpu_backend):
    assert_as_numpy(WITHOUT_NEGATIVE_NUMBERS[case], draw((19, 5), "d"), backend=cpu_backend)


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_each_output_keeps_the_gaps(backend):
    def totals(x):
        fraction, whole = np.modf(x)
        return fraction.sum() - whole.mean() + special.airy(x[1:])[2].max()

    x = np.ma.array(4 * draw((6, 5), "d"), mask=np.arange(30).reshape(6, 5) % 4 == 0)
    found = eager.vectorize(totals, signature="(n)->()")(x, backend=backend)
    assert_allclose(found, [totals(row) for row in x])


def test_each_output_keeps_the_labels():
    weights = pytest.importorskip("pandas").Series([1.5, np.nan, 2.5], ["a", "b", "c"])

    def picked(x):
        return special.jv(weights, x).sum() + np.modf(weights * x)[0]["c"]

    assert_as_numpy(picked, draw((6, 3), "d") ** 2, backend="lapack")


def test_reduce_is_one_callback_however_long_its_axis():
    counts = 6 * np.arange(1, 60_001).reshape(2, -1)
    divisor = eager.vectorize(lambda k: np.gcd.reduce(k), signature="(n)->()")
    assert_array_equal(divisor(counts, backend="lapack"), [6, 6])

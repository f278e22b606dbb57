"""Array code works in memory that is free, and never in any that is still needed."""

import tracemalloc

import numpy as np
import pytest
import scipy.special

from dasklinalg import eager
from tests.frontend.oracle import assert_as_numpy, draw


def with_values_that_live_on(x, y):
    doubled, viewed, summed = 2 * x, x + y, x - y
    part = viewed[::-1]
    return doubled, np.exp(doubled), np.sin(viewed) + part, summed * summed + summed.sum()


def with_a_loop(x, y):
    scaled, total = y / 3, x + 1
    for _ in range(40):
        total = np.cos(total) + scaled
    return total, scaled.astype(np.float32), np.concatenate([total, y]).cumsum()


@pytest.mark.parametrize("function", [with_values_that_live_on, with_a_loop])
def test_no_value_is_overwritten_before_its_last_use(function):
    x, y = draw((2, 3, 50), "f8")
    given = x.copy(), y.copy()
    assert_as_numpy(function, x, y, backend="lapack", roundings=1e5)
    np.testing.assert_array_equal([x, y], given)


def test_what_all_items_share_lasts_through_slabs_of_one_item():
    x, y = draw((4, 2**20), "f8"), draw(2**20, "f8", 1)
    ours = eager.vectorize(lambda x, y: ((2 * y + x) * x).max(), signature="(n),(n)->()")
    np.testing.assert_array_equal(ours(x, y, backend="lapack"), ((2 * y + x) * x).max(1))


@pytest.mark.parametrize("function", [np.negative, np.cumsum, scipy.special.j0])
def test_a_last_step_works_in_its_destination(function):
    x = draw((2, 2**19), "f8")
    ours = eager.vectorize(lambda x: function(x), signature="(n)->(n)")
    ours(x[:, :9], backend="lapack")
    tracemalloc.start()
    try:
        ours(x, backend="lapack")
        assert tracemalloc.get_traced_memory()[1] < 1.25 * x.nbytes
    finally:
        tracemalloc.stop()

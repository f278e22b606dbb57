"""Many quantiles of long lines take no longer to compile than the cost model allows."""

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._ir import costs
from dasklinalg._runtime.backends.simd.objections import expense
from dasklinalg._runtime.backends.simd.workspace import lane_bytes
from tests.frontend.oracle import assert_as_numpy, draw
from tests.runtime.test_executable import prepared

LENGTH = 900


def graph_of(function):
    return prepared(dl.vectorize(function, signature="(n)->(m)"), (8, LENGTH)).program.graph


def quantiles(x):
    shifted = [np.nanmedian(x + i) for i in iter(range(4))]
    selected = [np.median(x[x > -i]) for i in iter(range(4))]
    return np.array([*shifted, *selected, np.nanmedian(x)])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_equal_selections_share_one_subroutine(dtype):
    assert [kind for kind, *_ in costs.subroutines(graph_of(quantiles))] == ["ranked"]
    x = draw((11, LENGTH), dtype)
    x[1, ::3], x[2] = np.nan, x[2].round()
    assert_as_numpy(quantiles, x, backend="simd")


def test_a_subroutine_does_not_hide_the_workspace():
    assert lane_bytes(graph_of(quantiles), frozenset()) > 8 * LENGTH


@pytest.mark.parametrize(("shortening", "is_refused"), [(0, False), (1, True)])
def test_only_selections_of_different_lengths_take_too_long_to_compile(shortening, is_refused):
    graph = graph_of(
        lambda x: np.array([np.median(x[shortening * i :] + i) for i in iter(range(60))])
    )
    assert bool(expense(graph)) == is_refused

"""Where CuPy's array code is not NumPy's, a function still means what it means in NumPy."""

import itertools
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg import eager
from tests.runtime.cuda.emulation.memory import InvalidCall

SPECIAL = [0, 0.1, 0.3, 0.7, 1, 2, 3, 360, 1e-9, 1e17, np.inf]


def test_the_emulation_divides_and_assigns_as_cupy_does(gpu):
    cupy = sys.modules["cupy"]
    one, places = cupy.ones(2), cupy.asarray(np.array([1, 1]))
    assert (one // 0.1).get()[0] == cupy.floor_divide(one, 0.1).get()[0] == 10
    assert (one % 0.1).get()[0] == cupy.remainder(one, 0.1).get()[0] == 0
    with pytest.raises(InvalidCall, match="undefined"):
        one[places] = cupy.arange(2.0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floor_division_and_remainder_of_floats(backend, dtype):
    values = np.array([*SPECIAL, *(-float(x) for x in SPECIAL), np.nan], dtype)
    rng = np.random.default_rng(0)
    steps = rng.uniform(-3, 3, 200).astype(dtype)
    near_multiples = np.stack([steps * rng.integers(-99, 99, 200).astype(dtype), steps], 1)
    x, y = np.concatenate([list(itertools.product(values, repeat=2)), near_multiples]).T
    divide = eager.vectorize(lambda x, y: (x // y, x % y), signature="(n),(n)->(n),(n)")
    with np.errstate(all="ignore"):
        expected = np.divmod(x, y)
    for ours, theirs in zip(divide(x[:, None], y[:, None], backend=backend), expected, strict=True):
        assert_array_equal(ours[:, 0], theirs, strict=True)
        assert_array_equal(*(np.signbit(z[~np.isnan(theirs)]) for z in (ours[:, 0], theirs)))


def scattered(v, i):
    line, grid, rows, fixed = np.zeros(4), np.zeros((4, 2)), np.zeros((4, 2)), np.zeros(2)
    line[i] = v
    grid[i, i[::-1] % 2] = v
    if v[0] > 0:
        rows[i] = v[:, None] * [1, 2]
    fixed[[0, 1, 0, 0, 1, 0]] = v
    line[i[::-1] - 4] += v
    return np.concatenate([line, grid.ravel(), rows.ravel(), fixed])


def test_the_last_of_repeated_indices_is_kept(backend):
    rng = np.random.default_rng(0)
    v, i = rng.normal(size=(20, 6)), rng.integers(0, 4, (20, 6))
    function = eager.vectorize(scattered, signature="(n),(n)->(m)")
    assert_array_equal(function(v, i, backend=backend), list(map(scattered, v, i)))
    assert_array_equal(function(v, i[0], backend=backend), [scattered(x, i[0]) for x in v])

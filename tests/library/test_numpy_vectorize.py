"""What ``np.vectorize`` has made, called in a vectorized function."""

import math

import numpy as np
import pytest
from scipy import special

from dasklinalg import eager
from tests.frontend.oracle import assert_as_numpy, draw


@np.vectorize
def folded(x, limit=1.0):
    while abs(x) > limit:
        x /= 2
    return x if x > 0 else x * x


def with_a_closure(x):
    @np.vectorize(otypes=[float])
    def above(level):
        return (x > level).mean()

    return above([0, 0.5]) + np.vectorize(lambda k: x[0] ** k)(np.arange(2))


def with_a_handler(x):
    try:
        return np.vectorize(math.sqrt)(x[:2])
    except ValueError:
        return np.zeros(2)


CASES = {
    "branches and loops": lambda x: folded(4 * x),
    "broadcasting": lambda x: folded(x[:, None], limit=abs(x[:2])),
    "a number": lambda x: folded(x[0]),
    "a list": lambda x: folded([x[0], 3.0]),
    "otypes": lambda x: np.vectorize(lambda a: a if a > 0 else 0, otypes="d")(x),
    "a cast": lambda x: np.vectorize(lambda a: 9 * a, otypes=[int])(x),
    "truth values": lambda x: np.vectorize(lambda a: a > 0)(x),
    "two results": lambda x: np.vectorize(lambda a: (math.floor(a), a % 1))(x),
    "excluded": lambda x: np.vectorize(np.polyval, excluded=[0])(x[:3], x),
    "a selection": lambda x: np.vectorize(math.log, otypes=[float])(x[x > 0]).sum(),
    "the first of a selection": lambda x: np.vectorize(math.log)(x[x >= x.max()] ** 2).sum(),
    "a ufunc": lambda x: np.vectorize(special.j0)(x),
    "a ufunc of a selection": lambda x: np.vectorize(np.modf, "dd")(x[x > 0])[0].sum(),
    "a closure": with_a_closure,
    "a handler": with_a_handler,
}


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("case", CASES)
def test_it_means_what_it_means_in_numpy(case, dtype):
    x = draw((11, 5), dtype)
    assert_as_numpy(CASES[case], x, backend="lapack", eps=np.finfo(dtype).eps)


def test_many_entries_are_a_loop(backend):
    assert_as_numpy(lambda x: folded(4 * x), draw((3, 300), "d"), backend=backend)


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        (np.vectorize(lambda a: a if a > 0 else 0), "Give np.vectorize its otypes"),
        (np.vectorize(np.sort, signature="(n)->(n)"), "with a signature"),
    ],
)
def test_what_is_out_of_reach_is_refused(inner, message):
    with pytest.raises(TypeError, match=message):
        eager.vectorize(lambda x: inner(x), signature="(n)->(n)")(draw((3, 5), "d"))


def test_a_change_of_its_function_is_seen():
    factors = [2.0]
    scaled = np.vectorize(lambda a: a * factors[0])
    function = eager.vectorize(lambda x: scaled(x), signature="(n)->(n)")
    for factors[0] in 2.0, 3.0:
        assert function(np.ones((1, 2)), backend="lapack").tolist() == [factors * 2]

"""However a kernel fuses, stores or interleaves a formula, its numbers are the same."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.simd import tuning
from tests.frontend.oracle import assert_as_numpy, draw
from tests.runtime.test_executable import prepared


def long_functions(x):
    return np.exp(x) + np.log(x) * np.arctan2(x, 0.5)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((2,), "f8"), ((6,), "f4"), ((27,), "f8"), ((11, 3), "f4"), ((2, 4), "f8")]
)
def test_entries_that_are_taken_together_have_the_bits_of_single_ones(shape, dtype):
    x = draw((37, *shape), dtype)
    x.flat[::7] = np.resize([0, np.finfo(dtype).smallest_subnormal, np.inf, np.nan], x.size)[::7]
    core = f"({','.join('mn'[: len(shape)])})"
    together = eager.vectorize(long_functions, signature=f"{core}->{core}")(x, backend="simd")
    singly = eager.vectorize(long_functions, signature="()->()")(x, backend="simd")
    assert_array_equal(together, singly)


def test_an_item_falls_back_whichever_of_its_entries_is_extreme():
    x = draw((40, 16), "f8")
    x[np.arange(0, 32, 2), np.arange(16)] = 1e300
    assert_as_numpy(lambda x: np.sin(x), x, backend="simd")


@pytest.mark.parametrize("length", [8, 16, 50])
def test_a_sum_has_one_order_whether_its_terms_are_shared_or_not(length):
    @eager.vectorize(signature="(n),(n)->(),(),(k)")
    def sums(x, t):
        terms = x * (np.hypot(t, 3.0) / 7)
        rows = np.hypot(t, 5.0) * x[:5, None]
        return terms.sum(), (x * np.hypot(t, 4.0)) @ x, rows.sum(axis=1)

    x, t = draw((21, length), "f8"), draw(length, "f8", seed=1)
    shared, own = (sums(x, times, backend="simd") for times in (t, np.tile(t, (len(x), 1))))
    for found, expected in zip(shared, own, strict=True):
        assert_array_equal(found, expected)


def test_a_short_reduction_is_taken_before_its_terms_are_overwritten():
    def function(points):
        moved = points + 1
        lengths, nearest = (moved**2).sum(axis=1), moved.argmin(axis=1)
        moved[3] = 0
        return np.sqrt(lengths) + nearest + moved[:, 0]

    assert_as_numpy(function, draw((9, 30, 3), "f8"), backend="simd")


def test_a_recurrence_takes_two_registers_for_a_number_and_a_loop_over_arrays_one():
    def recurrence(x):
        level = 0.0
        for value in x:
            level = 0.9 * level + value
        return level

    def over_arrays(x):
        level = 0.0
        for _ in x:
            level = np.tanh(x - level).mean()
        return level

    functions = (dl.vectorize(f, signature="(n)->()") for f in (recurrence, over_arrays))
    counts = [tuning.lane_count(prepared(f, (8, 200)).program.graph) for f in functions]
    assert [8 * count // tuning.host().vector_bytes for count in counts] == [2, 1]

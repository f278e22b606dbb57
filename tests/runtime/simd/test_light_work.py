"""A long item with little work is not interleaved, and has the same bits in any layout."""

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.simd.kernel import Kernel
from dasklinalg._runtime.backends.simd.light_work import is_read_in_place
from tests.frontend.oracle import draw
from tests.runtime.test_executable import prepared


def looked_up(x):
    return np.interp(x[0], x, x)


def way_of(function, length):
    executable = prepared(dl.vectorize(function, signature="(n)->()"), (8, length))
    if executable.choice.backend != "simd":
        return "array code"
    return "one lane" if is_read_in_place(executable.program.graph, frozenset()) else "pack"


@pytest.mark.parametrize(
    ("function", "ways"),
    [
        (np.argmax, ["pack", "array code", "array code"]),
        (np.nansum, ["pack", "pack", "one lane"]),
        (looked_up, ["pack", "one lane", "one lane"]),
        (lambda x: np.exp(x).sum(), ["pack", "pack", "pack"]),
    ],
)
def test_the_way_follows_from_the_work_for_each_entry(function, ways):
    # For longer items it would matter how wide the processor's vectors are.
    assert [way_of(function, length) for length in (100, 20_000, 100_000)] == ways


def test_one_lane_on_a_stack_has_the_bits_of_a_pack_on_a_cube():
    x = draw((70, 2000), "f8")
    ours = eager.vectorize(lambda x: (x[:20] * x[-20:]).sum(), signature="(n)->()")
    assert way_of(ours.__wrapped__, 2000) == "one lane"
    np.testing.assert_array_equal(ours(x), ours(np.asfortranarray(x)))


def entropy(x):
    shares = np.exp(x - x.max())
    shares /= shares.sum()
    return -(shares * np.log(shares)).sum() + np.median(np.sin(x))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_block_of_one_long_item_has_no_idle_lanes_and_the_same_bits(dtype, monkeypatch):
    x = np.random.default_rng(0).normal(size=(17, 9001)).astype(dtype)
    run, lanes, call = eager.vectorize(entropy, signature="(n)->()"), [], Kernel._call

    def noting(self, code, *arguments):
        lanes.append(code.lane_count)
        return call(self, code, *arguments)

    monkeypatch.setattr(Kernel, "_call", noting)
    together, alone = run(x, backend="simd"), run(x[5:6], backend="simd")
    assert lanes[0] > lanes[-1] == 1
    assert together[5] == alone[0] == pytest.approx(entropy(x[5]), 1e-5 if dtype == "f4" else 1e-13)

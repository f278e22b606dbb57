"""Lanes that have finished take other items, and no item can tell."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._codegen.lanes.divergence import refills_of
from dasklinalg._codegen.lanes.numbers import Format, using
from dasklinalg._frontend.tracers.expansion import expanded
from dasklinalg._runtime.backends.simd import callbacks, tuning
from tests.frontend.programs import by_plain_loop, traced_programs

COUNT = 1003


def shrunk(x):
    while x[0] > 1:
        x = 0.9 * x + 0.01 * np.sin(x)
    return x


def with_values_that_wait(x):
    """A formula, a view, narrow and complex numbers, and a factor are all made before the loop."""
    formula, view, is_small = x[0] * x + 1, x[::-2], x < 3
    narrow, rank, wave = x.astype(np.float32), x.astype(np.int8), np.exp(1j * x)
    values, vectors = np.linalg.eigh(np.outer(x[:3], x[:3]) + np.diag([1.0, 2.0, 3.0]))
    end = shrunk(x)
    return (
        end
        + formula
        + view.sum()
        + is_small * narrow
        + rank
        + wave.imag
        + values[0] * vectors[0, 0] ** 2
    )


def one_after_another(x):
    return shrunk(x) + shrunk(x[::-1])


def nested(x):
    total = np.zeros(12)
    for attempt in range(50):
        total += shrunk(x / (attempt + 1)) * attempt
        if attempt > x[1]:
            break
    return total


def in_a_rare_branch(x):
    return shrunk(100 * x) if x[1] > 10 else -x


def only_a_branch(x):
    return np.sin(x) ** np.tanh(x) + np.cos(x) ** 2 if x[1] > 5 else -x


def with_a_history(x):
    history = []
    for _ in range(60):
        x = 0.9 * x + 0.01 * np.sin(x)
        history.append(x[0])
        if x[0] < 1:
            break
    return x + history[len(history) // 2] + len(history)


def failing_or_falling_back(x):
    """The sine of a huge angle is left to array code, before the loop or in it."""
    start = np.sin(x * (1e12 if x[2] > 12 else 1))
    while x[0] > 1:
        if x[3] > 30:
            raise ValueError("too large")
        x = 0.9 * x + 0 * np.sin(x * (1e12 if 2 < x[0] < 2.02 else 1))
    return x + start


def counted_inside(x):
    """The inner loop has no mask, as it is equally long for all items at one outer iteration."""
    for outer in range(200):
        for _ in range(outer):
            x = 0.98 * x + 0.001 * np.sin(x)
        if x[0] < 1:
            break
    return x


def counted_outside(x):
    for _ in range(100):
        x = 3 * shrunk(x)
    return x


def searching(x):
    for i in range(len(x)):
        if x[i] > 10:
            break
    return x + i


REFILLING = [
    shrunk,
    with_values_that_wait,
    one_after_another,
    nested,
    in_a_rare_branch,
    only_a_branch,
    with_a_history,
    failing_or_falling_back,
]


@pytest.fixture
def uneven():
    x = np.random.default_rng(0).lognormal(0.5, 1.3, (COUNT, 12))
    x[::97, 0] = np.nan
    return x


def run(function, x):
    """The outputs, the codes, and the loops and branches that refill."""
    with traced_programs() as programs:
        found = eager.vectorize(function, signature="(n)->(n)")(
            x, backend="simd", on_error="nan", return_info=True
        )
    with using(Format(np.dtype(float), 4, tuning.target())):
        return *found, refills_of(expanded(programs[-1]).graph, ())


@pytest.mark.falls_back
@pytest.mark.parametrize("function", [*REFILLING, counted_inside, counted_outside])
def test_an_item_gets_its_own_bits_whichever_lanes_it_passes_through(function, uneven):
    found, codes, refills = run(function, uneven)
    assert bool(refills) == (function in REFILLING)
    plain = by_plain_loop(function, [uneven[:150]])
    for item, code, expected in zip(found, codes, plain, strict=False):
        assert (code != 0) == isinstance(expected, Exception)
        assert_allclose(item, np.nan if code else expected, 1e-6, 1e-12)
    # So few items never begin a reserve.
    call = eager.vectorize(function, signature="(n)->(n)")
    for start in range(0, COUNT, 15):
        few = slice(start, start + 15)
        alone = call(uneven[few], backend="simd", on_error="nan", return_info=True)
        assert_array_equal(found[few], alone[0])
        assert_array_equal(codes[few], alone[1])


def test_a_loop_whose_counter_is_an_index_keeps_its_lanes_in_step(uneven):
    assert run(searching, np.tile(uneven, 10))[2] == {}


def test_the_lanes_are_nearly_always_busy(monkeypatch):
    def relaxed(x):
        iterations = 0
        while x > 1:
            x, iterations = x - 1 + 0 * scipy.special.j0(x), iterations + 1
        return iterations

    lanes, answer = [], callbacks.run_for_active

    def counting(callback, function, is_active, *rest):
        lanes.append(is_active.copy())
        answer(callback, function, is_active, *rest)

    monkeypatch.setattr(callbacks, "run_for_active", counting)
    x = np.where(np.random.default_rng(0).random(20_000) < 0.02, 200.5, 3.5)
    iterations = eager.vectorize(relaxed, signature="()->()")(x, backend="simd")
    assert_array_equal(iterations, x // 1)
    # If they waited for the slowest, a fourteenth of them would be.
    assert iterations.sum() > 0.7 * sum(map(len, lanes))

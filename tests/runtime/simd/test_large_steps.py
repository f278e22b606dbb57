"""A matrix that is too large for the lanes goes to LAPACK, and the loops stay compiled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._runtime.backends import simd
from dasklinalg._runtime.backends.simd import tuning
from dasklinalg._runtime.backends.simd.large_steps import for_lanes
from tests.frontend.programs import traced_programs

N = 130


def inverse_iteration(a, x):
    for _ in range(int(abs(x[0]) * 3) + 1):
        x = np.linalg.solve(a, x)
        x = x / abs(x).max()
    return x


def squared_if_small(a, x):
    while x.sum() < 50:
        x = abs(x) * 2
        if x[0] < 1:
            a = a @ a / N
    return a[0] + x


def solved_then_filtered(a, x):
    x, level = np.linalg.solve(a, x), 0.0
    for value in x:
        level = 0.9 * level + value
    return x * level


@pytest.fixture
def operands():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(7, N, N)) / N + np.eye(N)
    a[2] = 0
    return a, rng.normal(size=(7, N))


@pytest.mark.parametrize("function", [inverse_iteration, squared_if_small, solved_then_filtered])
def test_it_gives_the_results_and_codes_of_array_code(function, operands):
    run = eager.vectorize(function, signature="(n,n),(n)->(n)")
    found, info = run(*operands, return_info=True, backend="simd")
    expected, codes = run(*operands, return_info=True, backend="lapack")
    assert_allclose(found, expected, 1e-11, 1e-13)
    assert_array_equal(info, codes)
    assert np.isfinite(found[[0, 1, 3]]).all()


def test_auto_takes_the_kernel_unless_all_items_share_the_matrix(operands):
    with traced_programs() as programs:
        eager.vectorize(solved_then_filtered, signature="(n,n),(n)->(n)")(*operands, on_error="nan")
    (program,) = programs
    assert [x.role for x in for_lanes(program).graph.callbacks] == ["library"]
    assert simd.objection(program, 100, frozenset()) is None
    assert "all items share" in simd.objection(program, 100, frozenset([0])).text


def test_auto_takes_array_code_for_a_loop_that_is_little_but_the_large_step(operands):
    with traced_programs() as programs:
        eager.vectorize(squared_if_small, signature="(n,n),(n)->(n)")(*operands)
    assert "LAPACK is faster" in simd.objection(programs[0], 100, frozenset()).text


def by_power_iteration(a, x):
    for _ in range(100):
        y = a.T @ (a @ x)
        y = (y @ a.T) @ a
        y /= np.linalg.norm(y)
        if abs(y - x).max() < 1e-5:
            break
        x = y
    return x


@pytest.mark.parametrize(
    ("shape", "dtype", "is_alone"),
    [((131, 140), float, False), ((257, 272), float, True), ((700, 203), np.float32, True)],
)
def test_a_loop_of_products_with_vectors_stays_in_the_kernel(shape, dtype, is_alone):
    rng = np.random.default_rng(0)
    a, x = rng.random((5, *shape)).astype(dtype), rng.random((5, shape[1])).astype(dtype)
    a[3, -1, -1] = np.nan
    run = eager.vectorize(by_power_iteration, signature="(m,n),(n)->(n)")
    with traced_programs() as programs:
        found = run(a, x)
    expected = list(map(by_power_iteration, a, x))
    assert_allclose(found, expected, 100 * np.finfo(dtype).eps)
    assert_allclose(run(a, x, backend="lapack"), expected, 100 * np.finfo(dtype).eps)
    assert_array_equal(run(np.asfortranarray(a[1:3]), x[1:3]), found[1:3])
    assert simd.objection(programs[0], 5, frozenset()) is None
    assert (tuning.lane_count(programs[0].graph) == 1) == is_alone

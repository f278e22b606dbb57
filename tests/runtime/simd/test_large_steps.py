"""A matrix that is too large for the lanes goes to LAPACK, and the loops stay compiled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._runtime.backends import simd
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

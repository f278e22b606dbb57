"""Nested loops share a budget, so that a fill value fails its item and does not hang the job."""

import itertools

import numpy as np
import pytest
from scipy.optimize import brentq

from dasklinalg import BatchError, eager


def cube(v):
    total = 0.0
    for i in range(int(v)):
        for j in range(int(v)):
            for k in range(int(v)):
                total += i + j * k
    return total


def _caught(v):
    try:
        return cube(v)
    except Exception:
        return -1.0


def _row(v):
    return sum(1.0 * k for k in range(int(v)))


def _through_calls(v):
    total = 0.0
    for _ in range(int(v)):
        total += sum(_row(v) for _ in range(int(v)))
    return total


def _by_while(v):
    total, i = 0.0, 0
    while (i := i + 1) <= v:
        for j in itertools.count():
            if j == v:
                break
            k = 0
            while (k := k + 1) <= v:
                total += 1
    return total


def _triangular(v):
    total = 0.0
    for i in range(int(v)):
        for j in range(i):
            for k in range(j):
                total += k
    return total


def _check(function, values, backend, **options):
    """Only the last value is too much."""
    vectorized = eager.vectorize(function, signature="()->()", **options)
    found, info = vectorized(np.array(values, float), return_info=True, backend=backend)
    np.testing.assert_array_equal(found, [*map(function, values[:-1]), np.nan])
    assert (info > 0).tolist() == [False] * (len(values) - 1) + [True]


def test_a_fill_value_fails_its_item_alone(backend):
    _check(cube, [0, 3, 5, 9999], backend)


@pytest.mark.parametrize("function", [_caught, _through_calls])
def test_neither_a_handler_nor_a_call_hides_the_loops(function):
    _check(function, [2, 4, 9999], "lapack")


@pytest.mark.parametrize("function", [cube, _by_while])
def test_exactly_the_square_of_max_iterations_passes(function, cpu_backend):
    _check(function, [1, 3, 4, 5] if function is cube else [1, 3, 5], cpu_backend, max_iterations=8)


def test_loops_up_to_the_counter_of_another_share_it(cpu_backend):
    _check(_triangular, [0, 7, 39], cpu_backend, max_iterations=40)


def test_so_does_a_first_iteration_that_is_written_out():
    def aliasing(v):
        x = first = np.ones(2) * v
        for _ in range(int(v)):
            for _ in range(int(v)):
                for k in range(int(v)):
                    x += k
            x = x * 2
        return first[0] + x[0]

    _check(aliasing, [2, 3, 9999], "lapack")


def test_the_error_names_the_limit_and_the_line():
    with pytest.raises(BatchError, match=r"(?s)square of max_iterations=10,000.*for k in range"):
        eager.vectorize(cube, signature="()->()")(np.array([2.0, 9999]), backend="lapack")


def test_loops_that_are_left_early_count_only_the_iterations_that_they_take():
    def search(v):
        for i in range(int(v)):
            for j in range(int(v)):
                for k in range(int(v)):
                    if k > 2:
                        break
                if j > 2:
                    break
            if i > 2:
                return i + j + k
        return -1

    searching = eager.vectorize(search, signature="()->()")
    assert searching(np.array([2.0, 9999]), backend="lapack").tolist() == [-1, 9]


def test_so_do_loops_that_are_left_by_raise():
    def search(v):
        try:
            for _ in range(int(v)):
                for _ in range(int(v)):
                    for k in range(int(v)):
                        if k > 2:
                            raise LookupError
        except LookupError:
            return 1
        return 0

    searching = eager.vectorize(search, signature="()->()")
    assert searching(np.array([2.0, 9999]), backend="lapack").tolist() == [0, 1]


def test_the_loops_of_a_solver_take_nothing_from_it():
    def roots(v):
        total = 0.0
        for _ in range(int(v)):
            for _ in range(int(v)):
                total += brentq(lambda x: x**3 - v, 0, 20)
        return total

    solving = eager.vectorize(roots, signature="()->()", max_iterations=25)
    np.testing.assert_allclose(solving(np.array([12.0]), backend="simd"), [roots(12.0)])


def test_a_low_limit_of_an_inner_function_is_not_that_of_its_caller():
    inner = eager.vectorize(_row, signature="()->()", max_iterations=3)

    def outer(v):
        total = 0.0
        for _ in range(int(v)):
            for _ in range(int(v)):
                total += inner(v - 2)
        return total

    nested = eager.vectorize(outer, signature="()->()")
    assert nested(np.array([5.0]), backend="lapack").tolist() == [75]

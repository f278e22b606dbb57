"""Branches and loops on the data."""

import itertools
import time
from unittest import mock

import numpy as np
import pytest

from dasklinalg import eager
from dasklinalg._api import user_function
from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused

agrees, refused = Cases(), Cases()


class Box:
    def __init__(self):
        self.count = 0


@agrees
def branches_and_early_return(x, z, k):
    if -1 < x[0] <= 1 and not x[1] > 0:
        return x[2]
    elif x[0] > 1 or k[0] == 2:
        return x[3] if k[1] else x[4]
    return x[5] or 7.0


@agrees
def break_continue_and_else(x, z, k):
    total = 0.0
    for t, (a, b) in enumerate(zip(z, reversed(z), strict=True)):
        if a < 0:
            continue
        if a + b > 3:
            break
        total += t * a
    else:
        total = -total
    return total


@agrees
def while_with_else(x, z, k):
    i = 0
    while i < 24 and z[i] < 1.5:
        i += 1
    else:
        i += 100
    return i


@agrees
def return_from_nested_ranges_of_data(x, z, k):
    for i in range(k[0]):
        for j in range(i, 24, 2):
            if z[j] > 1.5:
                return 100 * i + j
    return -7


@agrees
def a_counter_keeps_its_value_without_an_iteration(x, z, k):
    t = 5
    for t in range(k[0]):  # noqa: B007
        pass
    return t


@agrees
def a_counter_is_unbound_without_an_iteration(x, z, k):
    for t in range(k[0]):  # noqa: B007
        pass
    return t


@agrees
def a_counter_whose_stride_changes(x, z, k):
    n = 0
    for t in range(24):
        if t < 12:
            n += 1
        else:
            n += 2
        x = x + z[t]
    return n + x[0]


@agrees
def a_closure_counts(x, z, k):
    n = 0

    def bump():
        nonlocal n
        n += 1

    for e in z:
        if e > 0:
            bump()
    return n


@agrees
def a_helper_may_return_none(x, z, k):
    def f():
        if x[0] > 0:
            return 1.0

    return 2.0 if f() is None else 3.0


@agrees
def a_skipped_branch_fails_nothing(x, z, k):
    if k[0] % 2:
        return np.linalg.inv(np.diag([k[0] % 2, 2.0]))[0, 0]
    return x[k[1] + 3] if k[1] < 3 else 0.5


@agrees
def iterations_after_a_break_fail_nothing(x, z, k):
    total = 0.0
    for t in range(100):
        if t > k[0]:
            break
        total += x[t]
    return total


@agrees
def an_object_made_on_one_path(x, z, k):
    box = Box()
    if x[0] > 0:
        box = Box()
    else:
        box.count += 2
    return box.count


@refused
def a_counter_that_a_loop_has_advanced(x, z, k):
    c = itertools.count()
    for i in c:
        if i >= k[0]:
            break
    return next(c)


@refused
def a_generator_that_a_break_has_left(x, z, k):
    g = (e for e in z)
    s = 0.0
    for e in g:
        if e > 1:
            break
        s += e
    return s + next(g, 0)


@refused
def a_generator_under_enumerate_that_a_break_has_left(x, z, k):
    items = (e for e in z)
    for _, e in enumerate(items):
        if e > 1:
            break
    return next(items, 0.0)


@agrees.each
def test_it_means_what_the_plain_loop_means(function, backend):
    assert_as_plain_loop(function, backend)


@refused.each
def test_what_is_out_of_reach_is_refused(function):
    assert_refused(function)


def _by_while(n):
    iterations = 0
    while iterations < n:
        iterations += 1
    return iterations


def _by_range(n):
    iterations = 0
    for _ in range(n):
        iterations += 1
    return iterations


@pytest.mark.parametrize("function", [_by_while, _by_range])
def test_exactly_max_iterations_pass(function, backend):
    counting = eager.vectorize(function, signature="()->()", max_iterations=5)
    iterations, info = counting(np.arange(8), on_error="nan", return_info=True, backend=backend)
    assert iterations.tolist() == [0, 1, 2, 3, 4, 5, -1, -1]
    assert (info > 0).tolist() == [False] * 6 + [True] * 2


@eager.vectorize(signature="(t)->(t),()")
def _smoothed(z):
    path, level, jumps = np.empty(len(z)), 0.0, []
    for t, seen in enumerate(z):
        if not np.isnan(seen):
            level += 0.5 * (seen - level)
        if level > 1:
            jumps.append(level)
        path[t] = level
    return path, sum(jumps)


def test_the_graph_does_not_grow_with_the_series():
    def steps(length):
        with mock.patch.object(user_function, "Program", wraps=user_function.Program) as made:
            _smoothed(np.zeros((0, length)), backend="lapack")
        return len(list(made.call_args.args[1].every_step()))

    assert steps(100) == steps(10_000)


def test_array_code_takes_time_in_proportion_to_the_series():
    def seconds_per_iteration(length):
        z, start = np.random.default_rng(0).normal(size=(100, length)), time.process_time()
        _smoothed(z, backend="lapack")
        return (time.process_time() - start) / length

    # To copy the series in each iteration would take ten times as long.
    assert seconds_per_iteration(5000) < 3 * seconds_per_iteration(250)

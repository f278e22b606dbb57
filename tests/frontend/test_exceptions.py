"""``raise``, ``assert`` and ``except`` on the data."""

import math

import numpy as np

from tests.frontend.plain_loop import Cases, assert_as_plain_loop, assert_refused

agrees, refused = Cases(), Cases()


class Found(Exception):
    pass


@agrees
def raise_and_assert_fail_the_item(x, z, k):
    if x[0] > 1:
        raise ValueError("too large")
    assert k[0] != 2
    return x[1]


@agrees
def a_singular_matrix_is_caught(x, z, k):
    try:
        return np.linalg.inv(np.diag([k[0] % 3, 2.0]))[0, 0]
    except np.linalg.LinAlgError:
        return 9.0


@agrees
def another_class_is_not_caught(x, z, k):
    try:
        return np.floor(math.sqrt(x[0])) + x[k[0] + 2]
    except IndexError:
        return 9.0


@agrees
def a_division_by_a_counter_is_caught(x, z, k):
    s = 0.0
    for t in range(24):
        try:
            s += z[t] + 8 // (t - 5)
        except ZeroDivisionError:
            s += 100
    return s


@agrees
def a_handler_sees_the_class_of_its_own_error(x, z, k):
    try:
        if x[0] > 0:
            raise KeyError
        a = x[k[0] + 2]
    except Exception as e:
        return 1.0 if isinstance(e, KeyError) else 2.0
    return a


@agrees
def a_handler_sees_the_arguments_of_its_own_error(x, z, k):
    try:
        if x[0] > 0:
            raise Found(x[1])
        if x[1] > 0:
            raise Found(x[2])
    except Found as e:
        return e.args[0]
    return 9


@agrees
def a_bare_raise_passes_on_its_own_error(x, z, k):
    try:
        try:
            if x[0] > 0:
                raise KeyError
            a = x[k[0] + 2]
        except Exception:
            raise
    except KeyError:
        return 7
    except IndexError:
        return 8
    return a


@agrees
def an_error_carries_the_counter_out_of_a_loop(x, z, k):
    try:
        for t in range(24):
            if z[t] > 1:
                raise Found(t)
    except Found as e:
        return e.args[0]
    return -1


@refused
def a_finally_that_the_data_jump_past(x, z, k):
    s = 0.0
    for e in z:
        try:
            s += 1
            if e > 1:
                continue
        finally:
            s += 0.5
    return s


@agrees.each
def test_it_means_what_the_plain_loop_means(function, backend):
    assert_as_plain_loop(function, backend)


@refused.each
def test_what_is_out_of_reach_is_refused(function):
    assert_refused(function)

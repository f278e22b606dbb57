"""Python's own numbers keep their digits, and their kind, where paths meet and beyond int64."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg import eager
from dasklinalg._ir.sites import LIMIT
from tests.frontend.one_answer import NAN, answers, assert_answers, on_lapack_and_python

SINGLE = np.array([[1.5, 2], [-1, 3]], "f4")


@on_lapack_and_python
@pytest.mark.parametrize("number", [20240103, -(2**40) - 1, 16777217.0, 2459000.123, 1e300, 1e-60])
def test_a_number_beside_float32_keeps_its_digits(number, route):
    found, _ = answers(lambda x: x[0] if x[0] > 0 else number, SINGLE, route)
    assert_array_equal(found, np.array([1.5, number]), strict=True)


@on_lapack_and_python
@pytest.mark.parametrize("number", [0, -9999, 2**30, 0.1, 273.15, NAN, -np.inf])
def test_a_number_that_float32_holds_leaves_it_so(number, route):
    found, _ = answers(lambda x: x[0] if x[0] > 0 else number, SINGLE, route)
    assert_array_equal(found, np.array([1.5, number], "f4"), strict=True)


def dated(x):
    day = 20240100 + int(x[1]) if x[0] < 0 else x[0]
    return day + max(x[0], 1e9 + float(x[1])) % 10


def test_a_number_from_the_data_keeps_its_digits(backend):
    assert_answers(dated, SINGLE, backend, [3.5, 20240106])


def test_the_dtypes_of_the_other_paths_are_known():
    def merged(x):
        number = x[0] if x[0] > 0 else 1j if x[1] > 0 else 2
        for each in number, 2 * number, abs(number) + x[1], number > 0:
            seen.append(each)
        return number

    seen = []
    eager.vectorize(merged, signature="(n)->()")(SINGLE)
    seen = [{dtype.char for dtype in each.other_dtypes} for each in seen]
    assert {"f", np.dtype(int).char} <= seen[0] & seen[1]
    assert not seen[3]


SERIES = np.array([[1.0, 5, 2, 7, 3], [-1, -2, -3, -4, -5], [0, 1, 9, 4, 2]])


def after_first_peak(x):
    place = np.nan
    for i in range(1, 4):
        if x[i] > max(x[i - 1], x[i + 1]):
            place = i
            break
    if np.isnan(place):
        return -1.0
    total = x[place + 1] + x[:place].sum() + [1, 2, 3, 4][place]
    for i in range(place):
        total += i
    return total


def in_a_long_loop(x):
    best, i = math.inf, 0
    while i < x[4]:
        if x[i] > 0:
            best = i
        i += 1
    return x[best]


def test_an_index_that_is_nan_on_another_path(backend):
    assert_answers(after_first_peak, SERIES, backend, list(map(after_first_peak, SERIES)))


@on_lapack_and_python
def test_only_its_integers_are_indices(route):
    assert_answers(in_a_long_loop, SERIES, route, [2, NAN, 1], [0, "IndexError", 0])


def exponential(x):
    total = 0.0
    for k in range(100):
        term = x[0] ** k / math.factorial(k)
        if abs(term) < 1e-18:
            break
        total += term
    return total


def by_products(x):
    total, factorial, k = 0.0, 1, 0
    while k < 20 + x[3]:
        k += 1
        factorial *= k
        total += x[1] ** k / factorial
    return total


def halving(x):
    total = 0.0
    for k in range(100):
        total += x[k % 5] / 2**k + (-3) ** k / (1 << 2 * k) + x[0] / (10**k + 1)
    return total


def by_name(x):
    n = 30 + int(x[0])
    large = math.factorial(n) if x[1] > 0 else 10**25
    scaled = np.zeros(2)
    scaled[0] = float(large)
    return (
        math.log(large)
        + (large > 10**33)
        + (2 ** max(n + 40, 0) + 1 > 2**73)
        + (large / 10**24)
        + (x / large).sum()
        + scaled[0] / large
    )


@pytest.mark.parametrize("function", [exponential, by_products, halving, by_name])
def test_the_float_of_an_integer_beyond_int64(function, cpu_backend):
    x = SERIES + 2 * np.eye(5)[0]
    assert_answers(function, x, cpu_backend, list(map(function, x)))


@pytest.mark.parametrize(
    "digits", [lambda n: n % 1000, lambda n: (n + 1) - n, lambda n: n, lambda n: n == n + 1]
)
def test_its_digits_fail_the_item_whatever_would_catch_that(digits):
    def guarded(x):
        try:
            return digits(7 ** max(int(x[0]), 0))
        except Exception:
            return 0

    assert_answers(guarded, np.array([[5.0], [40]]), "lapack", [digits(7**5), -1], [0, LIMIT])


@on_lapack_and_python
def test_a_shift_takes_no_negative_count(route):
    x = np.array([[3.0], [-1], [70]])
    assert_answers(
        lambda x: (1 << int(x[0])) / 4, x, route, [2, NAN, 2.0**68], [0, "ValueError", 0]
    )


def test_a_power_that_may_be_negative_gives_no_digits_that_it_lacks():
    x = np.array([[5.0], [-1], [25]])
    assert_answers(lambda x: 7 ** int(x[0]) % 10, x, "lapack", [7, 1 / 7, NAN], [0, 0, LIMIT])


@on_lapack_and_python
def test_no_handler_sees_an_overflow_of_int64(route):
    def guarded(x):
        try:
            return x[0] * x[1]
        except:  # noqa: E722
            return 0

    assert_answers(guarded, np.array([[2, 3], [2**40, 2**40]]), route, [6, -1], [0, LIMIT])


@on_lapack_and_python
def test_a_handler_sees_the_overflows_of_python(route):
    def guarded(x):
        try:
            return 1.0 / math.factorial(int(x[0]))
        except OverflowError:
            return 2.0

    assert_answers(guarded, np.array([[3], [200], [np.inf]]), route, [1 / 6, 2, 2])


def test_signed_and_unsigned_integers_are_compared_with_all_their_digits(backend):
    def compared(a, u):
        of_arrays = [a == u, a != u, a < u, u <= a, a >= 2**63, u == int(a[0]), np.isin(a, u)]
        return np.stack([*of_arrays, u > -1, u < 2**64, 2**64 == u, a > -(2**63) - 1])  # noqa: SIM300

    signed = np.array([[2**62 + 1, 2**62 + 2, 2**63 - 1], [-1, -(2**63), 5]])
    unsigned = np.array([[2**62 + 1, 2**62 + 3, 2**63], [2**64 - 1, 2**63, 5]], np.uint64)
    found = eager.vectorize(compared, signature="(n),(n)->(k,n)")(signed, unsigned, backend=backend)
    assert_array_equal(found, list(map(compared, signed, unsigned)), strict=True)

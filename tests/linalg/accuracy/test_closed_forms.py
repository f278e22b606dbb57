"""Determinants and inverses up to 4 x 4, on the matrices that the usual closed forms get wrong."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg import eager
from dasklinalg._common.metering import Activity, watching
from tests.linalg.accuracy.running import assert_same

COUNT = 67
pytestmark = [
    pytest.mark.parametrize("dtype", ["float32", "float64"]),
    pytest.mark.parametrize("n", [2, 3, 4]),
]


def conditioned(n, dtype, condition):
    """With one small singular value, with all but one small, and with all in between."""
    u, v = np.linalg.qr(np.random.default_rng(n).standard_normal((2, COUNT, n, n))).Q
    powers = np.array([np.arange(n) == n - 1, np.arange(n) > 0, np.linspace(0, 1, n)])
    return (u * condition ** -powers[np.arange(COUNT) % 3, None] @ v).astype(dtype)


def exactly(a):
    return np.vectorize(Fraction)(a.astype(float))


def exact_determinant(a):
    minors = (exact_determinant(np.delete(a[1:], j, 1)) for j in range(len(a)))
    return sum((-1) ** j * a[0, j] * minor for j, minor in enumerate(minors)) if len(a) else 1


def norm(a):
    return abs(a.astype(float)).sum(axis=-2).max(axis=-1)


def test_errors_grow_only_as_the_condition_number(backend, n, dtype):
    eps = float(np.finfo(dtype).eps)
    for condition in eps**-0.2, eps**-0.4, eps**-0.7:
        a = conditioned(n, dtype, condition)
        inverse, exact = eager.inv(a, backend=backend), exactly(a)
        for product in exactly(inverse) @ exact, exact @ exactly(inverse):
            residual = norm(product - np.eye(n, dtype=int))
            assert (residual < 2 * n * eps * norm(a) * norm(inverse)).all()
        expected = np.array([float(exact_determinant(x)) for x in exact])
        assert (abs(eager.det(a, backend=backend) / expected - 1) < n * eps * condition).all()


def test_moderate_conditions_need_no_second_pass(n, dtype):
    a = conditioned(n, dtype, 1e8 if dtype == "float64" else 30)
    with watching(activity := Activity()):
        eager.inv(a, backend="simd"), eager.det(a, backend="simd")
    assert activity.second_passes == 0


def test_zero_pivots_keep_their_codes(backend, n, dtype):
    a = np.random.default_rng(n).integers(1, 9, (4, n, n)).astype(dtype) + 9 * np.eye(
        n, dtype=dtype
    )
    a[0], a[1, :, 0], a[2, :, -1], a[3, -1] = 0, 0, 0, a[3, 0]
    a[3, [0, -1], 0] = 32
    value, info = eager.det(a, backend=backend, return_info=True)
    assert_same([value, info], [np.zeros(4, dtype), np.int32([1, 1, n, n])], backend)
    inverse, info = eager.inv(a, backend=backend, return_info=True)
    assert np.isnan(inverse).all()
    assert_array_equal(info, [1, 1, n, n])


def test_nan_or_inf_in_any_place_is_missing_data(backend, n, dtype):
    places = np.eye(n * n, dtype=bool).reshape(-1, n, n)
    a = np.where(places, np.array([np.nan, np.inf, -np.inf], dtype)[:, None, None, None], np.eye(n))
    for function in eager.det, eager.inv:
        result, info = function(a.astype(dtype), backend=backend, return_info=True)
        assert np.isnan(result).all() and (info == -1).all()


def test_an_affine_map_keeps_its_last_row(backend, n, dtype):
    a = conditioned(n, dtype, 2.0) + 3 * np.eye(n, dtype=dtype)
    a[:, -1] = np.eye(n)[-1]
    assert_same([eager.inv(a, backend=backend)[:, -1]], [a[:, -1]], backend)


@pytest.mark.falls_back
def test_no_minor_overflows_or_underflows(backend, n, dtype):
    limits, plain = np.finfo(dtype), conditioned(n, dtype, 3.0)
    rng, most = np.random.default_rng(n), int(0.7 * limits.maxexp)
    for shape in (COUNT, 1, 1), (COUNT, n, 1), (COUNT, 1, n):
        exponents = np.broadcast_to(rng.integers(-most, most, shape), plain.shape)
        a, power = np.ldexp(plain, exponents), np.trace(exponents, axis1=1, axis2=2)
        inverse = np.ldexp(eager.inv(a, backend=backend), exponents.mT)
        assert np.quantile(abs(inverse - np.linalg.inv(plain)), 0.9) < 30 * limits.eps
        assert abs(inverse - np.linalg.inv(plain)).max() < 1e4 * limits.eps
        fits = abs(power) < limits.maxexp - 12
        value = np.ldexp(eager.det(a, backend=backend)[fits], -power[fits])
        assert abs(value / np.linalg.det(plain[fits]) - 1).max() < 1e3 * limits.eps


def test_a_neighbour_that_takes_the_long_way_changes_no_bit(n, dtype):
    clean = conditioned(n, dtype, 100.0)
    mixed, others = clean.copy(), np.arange(COUNT) % 3 > 0
    mixed[::3, -1] = mixed[::3, 0]
    for function in eager.det, eager.inv:
        alone, beside = (function(a, backend="simd", return_info=True) for a in (clean, mixed))
        assert_same([x[others] for x in beside], [x[others] for x in alone], "simd")

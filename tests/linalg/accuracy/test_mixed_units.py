"""In single precision, the units of rows and columns cost neither digits nor a second pass."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg import eager
from dasklinalg._common.metering import Activity, watching
from tests.linalg.accuracy.running import assert_same, fields_of

pytestmark = pytest.mark.slow

COUNT = 203
EPS = float(np.finfo(np.float32).eps)
CASES = [(2, "float32"), (3, "float32"), (13, "float32"), (13, "complex64")]


def normal(n, dtype, seed=0):
    values = np.random.default_rng([n, seed]).standard_normal((COUNT, n, n, 2))
    return values @ [1, 1j] if dtype == "complex64" else values[..., 0]


def in_mixed_units(general, definite, dtype):
    """The matrices, and the units of their rows and of their columns."""
    rng, ones = np.random.default_rng(1), np.ones((COUNT, general.shape[-1], 1))
    for decades in 2, 6:
        r, c = 10 ** rng.uniform(-decades, decades, (2, *ones.shape))
        for plain, rows, columns in (
            (general, r, ones),
            (general, ones, c),
            (general, r, c),
            (definite, r, r),
        ):
            yield (rows * plain * columns.mT).astype(dtype), rows, columns


def well_conditioned(n, dtype):
    """Each has one right choice of pivots, which units would override."""
    near_identity = np.eye(n) + normal(n, dtype) * 0.1 / n**0.5
    return near_identity[:, ::-1], near_identity @ near_identity.conj().mT


def every_result(a, b, backend):
    keywords = {"backend": backend, "return_info": True}
    factors, info = eager.lu_factor(a, **keywords)
    calls = (
        eager.inv(a, **keywords),
        eager.solve(a, b, **keywords),
        eager.slogdet(a, **keywords),
        eager.lu_solve(factors, b, **keywords),
        (factors, info),
    )
    return [(*fields_of(result), info) for result, info in calls]


@pytest.mark.parametrize(("n", "dtype"), CASES)
def test_units_cost_no_digits(backend, n, dtype):
    for a, rows, columns in in_mixed_units(*well_conditioned(n, dtype), dtype):
        plain, b = a / rows / columns.mT, rows.astype(dtype)
        keywords, allowed = {"backend": backend}, 30 * EPS
        inverse, x = eager.inv(a, **keywords), eager.solve(a, b, **keywords)
        errors = (
            abs(columns * inverse * rows.mT - np.linalg.inv(plain)).max(axis=(1, 2)),
            abs(columns * x - np.linalg.solve(plain, b / rows)).max(axis=(1, 2)),
        )
        # Mild units are taken as they are, with the growth that they cause in LAPACK too.
        assert max(np.quantile(error, 0.9) for error in errors) < allowed
        assert max(error.max() for error in errors) < 1e-3
        sign, log = eager.slogdet(a, **keywords)
        exact = np.linalg.slogdet(a.astype(plain.dtype))
        assert (abs(sign - exact.sign) < 1e-3).all()
        assert (abs(log - exact.logabsdet) < 1e-4 + allowed * abs(log)).all()


@pytest.mark.parametrize(("n", "dtype"), CASES)
def test_units_need_no_second_pass(n, dtype):
    for a, rows, _ in in_mixed_units(*well_conditioned(n, dtype), dtype):
        with watching(activity := Activity()):
            results = every_result(a, rows.astype(dtype), "simd")
        assert activity.second_passes <= 0.02 * COUNT * len(results)
        assert not any(result[-1].any() for result in results)


@pytest.mark.parametrize(("n", "dtype"), CASES)
def test_units_hide_no_singular_matrix(n, dtype):
    u, v = np.linalg.qr([normal(n, dtype), normal(n, dtype, 1)]).Q[..., 1:]
    for a, rows, _ in in_mixed_units(u @ v.mT, u @ u.conj().mT, dtype):
        found, expected = (every_result(a, rows.astype(dtype), x) for x in ("simd", "lapack"))
        for result, reference in zip(found[:2], expected[:2], strict=True):
            assert_array_equal(result[-1] > 0, reference[-1] > 0)
            assert (result[-1] > 0).mean() > 0.95
        assert (found[3][-1] > 0).mean() > 0.9


def test_units_hide_no_singular_triangle_whose_pivots_are_alike(backend):
    n = 13
    a = (np.eye(n) - 5 * np.triu(np.ones((n, n)), 1)) * np.geomspace(1e3, 1e-3, n)[:, None]
    results = every_result(a.astype("f4"), np.ones((n, 1), "f4"), backend)
    assert [info for *_, info in results[:2]] == [n + 1, n + 1]


@pytest.mark.parametrize("small_row", [0, 1, 2])
def test_a_pivot_that_is_tiny_without_cancelling_is_no_unit(backend, small_row):
    a = np.float32([[1, 1, 1], [0, 1e-12, 1], [0, 0, 1]])
    a[small_row] *= 1e-4
    results = every_result(a, np.ones((3, 1), "f4"), backend)
    codes = {name: results[i][-1] for name, i in {"inv": 0, "solve": 1, "lu_solve": 3}.items()}
    assert codes == dict.fromkeys(codes, 4)


@pytest.mark.parametrize(("n", "dtype"), CASES)
def test_a_neighbour_in_other_units_changes_no_bit(n, dtype):
    clean, b = normal(n, dtype).astype(dtype), np.ones((COUNT, n, 1), dtype)
    mixed = clean.copy()
    mixed[::3] *= np.geomspace(1e-5, 1e5, n, dtype="f4")[:, None]
    others = np.arange(COUNT) % 3 > 0
    for alone, beside in zip(*(every_result(a, b, "simd") for a in (clean, mixed)), strict=True):
        assert_same([x[others] for x in beside], [x[others] for x in alone], "simd")


def test_a_shared_matrix_scales_the_right_sides_of_every_pack(backend):
    units = np.float32([[1e-6], [1], [1e6]])
    plain, x = np.float32([[1, 2, 0], [0, 1, 2], [2, 0, 1]]), normal(3, "float32").astype("f4")
    found = eager.solve(units * plain, units * (plain @ x), backend=backend)
    assert abs(found - x).max() < 30 * EPS


@pytest.mark.falls_back
def test_a_right_side_that_the_scaling_would_overflow():
    a = np.float32([[1e28, 1e28, 0], [1e10, -1e10, 0], [0, 0, 1e28]])
    x = eager.solve(a, np.float32([0, 2e25, 1e28]), backend="simd")
    assert abs(x / [1e15, -1e15, 1] - 1).max() < 4 * EPS


@pytest.mark.parametrize("n", [3, 4])
def test_entries_that_hide_the_units_cost_no_digits(n):
    """Most are tiny, so that quite other units would even the matrix as well."""
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(20_000, n, n)) * EPS ** (2 * rng.random((20_000, n, n)) ** 4)
    plain = plain[np.linalg.cond(plain) < 100]
    rows, columns = 10 ** rng.uniform(-6, 6, (2, len(plain), n, 1))
    a, b = (rows * plain * columns.mT).astype("f4"), rows.astype("f4")
    x, info = eager.solve(a, b, backend="simd", return_info=True)
    exact = np.linalg.solve(a / rows / columns.mT, b / rows)
    errors = abs(columns * x - exact).max(axis=(1, 2)) / abs(exact).max(axis=(1, 2))
    assert (info == 0).mean() > 0.99
    assert errors[info == 0].max() < 3e-3

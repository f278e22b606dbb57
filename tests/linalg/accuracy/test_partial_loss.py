"""NaN, Inf and overflow cost only the results that depend on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import run

SOLVERS = {
    "solve": dl.solve,
    "solve with rcond": lambda a, b, **k: dl.solve(a, b, rcond=1e-30, **k),
    "solve, badly scaled": lambda a, b, **k: dl.solve(a * np.float32([1, 1e-20, 1]), b, **k),
    "lu_solve": lambda a, b, **k: dl.lu_solve((a, np.arange(3)), b, **k),
    "cho_solve": lambda a, b, **k: dl.cho_solve((a, True), b, **k),
    "solve_triangular": dl.solve_triangular,
    "lstsq": dl.lstsq,
    "lstsq, tall": lambda a, b, **k: dl.lstsq(a[..., :2], b, **k),
    "lstsq, wide": lambda a, b, **k: dl.lstsq(a[:, :2], b[:, :2], **k),
    "lstsq, rank 0": lambda a, b, **k: dl.lstsq(0 * a, b, **k),
    "in a job": dl.vectorize(np.linalg.solve, signature="(n,n),(n,r)->(n,r)"),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, "float64") for name in SOLVERS), ("solve", "complex64")]
)
def test_a_right_side_that_is_not_finite_costs_its_own_column(backend, name, dtype):
    a, b = stack(5, 3, 3, dtype=dtype), stack(5, 3, 3, dtype=dtype, seed=1)
    expected, *others, _ = run(SOLVERS[name], a, b, backend=backend)
    b[1, 0, 2], b[2, 1, 0], b[3, 1] = np.nan, np.inf, np.nan
    expected[1, :, 2] = expected[2, :, 0] = expected[3] = np.nan
    x, *found, info = run(SOLVERS[name], a, b, backend=backend)
    assert_allclose(x, expected, rtol=1e-6)
    assert_array_equal(info, [0, -1, -1, -1, 0])
    if others:
        assert_array_equal(np.isnan(found[0]), np.isnan(x[:, 0]))
        assert_array_equal(found[1], np.where(np.arange(5) == 3, -1, others[1]))


def test_a_singular_matrix_fails_unless_every_right_side_is_missing(backend):
    a = np.array([np.zeros((3, 3)), np.arange(1, 10).reshape(3, 3) / 10])
    b = np.array([[1, 1, np.nan], [np.nan] * 3])[:, None, None] * np.ones((3, 1))
    _, info = run(dl.solve, a, b, backend=backend)
    assert_array_equal(np.sign(info), [[1, 1], [-1, -1]])


def test_a_series_without_data_costs_the_other_columns_no_rows(backend):
    a, b = stack(6, 2), stack(6, 3)
    b[:, 1] = b[4, 0] = np.nan
    x, *_, info = run(dl.lstsq, a, b, nan_policy="omit", backend=backend)
    expected = np.linalg.lstsq(np.delete(a, 4, 0), np.delete(b, 4, 0)[:, ::2])[0]
    assert_allclose(x, np.insert(expected, 1, np.nan, axis=1))
    assert info == -1


def test_a_product_loses_the_rows_and_columns_that_numpy_loses(backend):
    a, b = stack(3, 3, 3), stack(3, 3, 3, seed=1)
    a[0, 1, 1], b[1, 2, 0] = np.nan, np.inf
    product, info = run(dl.matmul, a, b, backend=backend)
    assert_allclose(product, a @ b)
    assert_array_equal(info, [-1, -1, 0])


@pytest.mark.parametrize("order", ["fro", "nuc", 1, 2, np.inf, -1])
def test_an_infinite_entry_exceeds_every_limit(backend, order):
    a = np.array([np.diag([-np.inf, 1]), np.diag([np.inf, np.nan])])
    norms, info = run(dl.matrix_norm, a, ord=order, backend=backend)
    assert_array_equal(norms, [1 if order == -1 else np.inf, np.nan])
    assert_array_equal(info, -1)
    if order in (1, 2):
        assert_array_equal(run(dl.cond, a, order, backend=backend)[0], [np.inf, np.nan])


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_an_exponential_that_overflows_in_part(backend, dtype):
    a = [
        np.diag([1500, 1, 0]),
        [[1500, -1, 0], [0, 1, 0], [0, 0, 0]],
        [[2e4, 1, 0], [1, 2e4, 0], [0, 0, 1]],
    ]
    inf, e = np.inf, np.e
    expected = [
        np.diag([inf, e, 1]),
        [[inf, -inf, 0], [0, e, 0], [0, 0, 1]],
        [[inf, inf, 0], [inf, inf, 0], [0, 0, e]],
    ]
    found, info = run(dl.expm, np.array(a, dtype), backend=backend)
    assert_allclose(found, np.array(expected, dtype), rtol=1e-6)
    assert not info.any()


@pytest.mark.parametrize(("dtype", "huge"), [("float32", 1e20), ("float64", 1e200)])
def test_a_power_that_overflows_in_part(backend, dtype, huge):
    for function in dl.matrix_power, dl.powmh:
        power, _ = run(function, np.diag([huge, 2]).astype(dtype), 5, backend=backend)
        assert_allclose(power, np.diag([np.inf, 32]), rtol=1e-6)

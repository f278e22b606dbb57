"""Where the plain loop raises for NaN and nothing catches it, the whole item is missing data."""

import math
import warnings

import dask.array as da
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager
from tests.frontend.one_answer import NAN, answers, assert_answers, on_lapack_and_python

GOOD = np.array([[4.0, 1, 0.5], [1, 3, 0.2], [0.5, 0.2, 2]])
STACK = np.array([GOOD, GOOD])
STACK[1, 1, 0] = STACK[1, 0, 1] = NAN
ONES = np.ones(3)

STEPS = {
    **{
        f"np.{name}": getattr(np.linalg, name)
        for name in "svd svdvals pinv cond eig eigvals eigh eigvalsh matrix_rank inv det qr".split()  # noqa: SIM905
    },
    **{
        f"scipy.{name}": getattr(scipy.linalg, name)
        for name in (
            *("cho_factor", "cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "expm", "inv"),
            *("lu", "lu_factor", "norm", "pinv", "polar", "qr", "svd", "svdvals"),
            *("logm", "schur"),
        )
    },
    "np.norm 2": lambda a: np.linalg.norm(a, 2),
    "np.norm 1": lambda a: np.linalg.norm(a, 1),
    "np.cond 1": lambda a: np.linalg.cond(a, 1),
    "np.eigh of 2 x 2": lambda a: np.linalg.eigh(a[:2, :2]),
    "np.solve": lambda a: np.linalg.solve(a, ONES),
    "np.lstsq": lambda a: np.linalg.lstsq(a, ONES),
    "np.lstsq, in b": lambda a: np.linalg.lstsq(GOOD, a[1]),
    "np.lstsq of a selection": lambda a: np.linalg.lstsq(a[a[:, 2] > 0], ONES[a[:, 2] > 0]),
    "np.lstsq without the gaps": lambda a: np.linalg.lstsq(a[a[:, 0] > 0, 2:], a[a[:, 0] > 0, 0]),
    "np.polyfit": lambda a: np.polyfit(a[1], ONES, 1),
    "np.polyfit, in y": lambda a: np.polyfit(GOOD[0], a[1], 1),
    "scipy.lstsq, in b": lambda a: scipy.linalg.lstsq(GOOD, a[1]),
    "scipy.solve, in b": lambda a: scipy.linalg.solve(GOOD, a[1]),
    "scipy.solve_triangular": lambda a: scipy.linalg.solve_triangular(np.tril(a), ONES),
    "scipy.cho_solve": lambda a: scipy.linalg.cho_solve((a, True), ONES),
    "scipy.lu_solve": lambda a: scipy.linalg.lu_solve((GOOD, np.arange(3)), a[1]),
    "scipy.lu unchecked": lambda a: scipy.linalg.lu_factor(a, False, False),
    "scipy.svd unchecked": lambda a: scipy.linalg.svd(a, check_finite=False),
    "detrend": lambda a: scipy.signal.detrend(a[1]),
    "detrend by a constant": lambda a: scipy.signal.detrend(a[1], type="constant"),
    "savgol_filter": lambda a: scipy.signal.savgol_filter(a[1], 3, 1),
    "int": lambda a: int(a[1, 0]),
    "round": lambda a: round(a[1, 0]),
    "round to digits": lambda a: round(a[1, 0], 1),
    "floor": lambda a: math.floor(a[1, 0]),
    "ceil": lambda a: math.ceil(a[1, 0]),
    "trunc": lambda a: math.trunc(a[1, 0]),
    "np.int64 of a float": lambda a: np.int64(float(a[1, 0])),
    "sqrt": lambda a: math.sqrt(a[1, 0]),
}


def raises_in_the_plain_loop(step):
    try:
        with warnings.catch_warnings(action="ignore"):
            step(STACK[1])
    except ValueError:
        return True
    return False


@on_lapack_and_python
@pytest.mark.parametrize("name", STEPS)
def test_a_step_ends_its_item_just_where_the_plain_loop_raises(name, route):
    step = STEPS[name]

    def for_all_items(a):
        step(a)
        return 1.0, 2, True

    def guarded(a):
        try:
            step(a)
        except ValueError:
            return 0
        return 1

    raises = raises_in_the_plain_loop(step)
    found = eager.vectorize(for_all_items, signature="(n,n)->(),(),()")(STACK, backend=route)
    assert_array_equal(np.transpose(found), [[1, 2, 1], [NAN, -1, 0] if raises else [1, 2, 1]])
    found, info = answers(guarded, STACK, route)
    assert_array_equal(found, [1, not raises])
    assert not raises or not info.any()


def slope(y):
    design = np.stack([np.arange(3.0), ONES], 1)
    return max(0.0, scipy.linalg.lstsq(design, y)[0][0]), int(y[0]), y[0] > 0


SERIES = np.array([[1.0, 2, 3], [1, NAN, 3], [1, 2, np.inf]])


def check_slopes(route):
    lazy = dl.vectorize(slope, signature="(n)->(),(),()")
    found, info = lazy(da.from_array(SERIES, (2, 3)), return_info=True, backend=route).compute()
    assert_allclose(found, [[1, NAN, NAN], [1, -1, -1], [1, 0, 0]])
    assert_array_equal(info, [0, -1, -1])
    labelled = dlx.vectorize(slope, signature="(time)->(),(),()")
    found = labelled(xr.DataArray(SERIES, dims=("x", "time")), backend=route)
    assert_allclose(found[0], [1, NAN, NAN])


def test_no_output_hides_it(backend):
    check_slopes(backend)


def test_nor_in_the_plain_loop():
    check_slopes("python")


def then_fails(x):
    count = int(x[1])
    assert x[1] < 5
    while not x[1] > 0:
        count += 1
    return count


def fails_first(x):
    assert x[1] < 5
    return int(x[1])


def raises_again(x):
    try:
        return int(x[1]) + [1, 2, 3].index(3) // int(x[0])
    except ValueError:
        raise


def has_its_own_words(x):
    if np.isnan(x).any():
        raise ValueError("array must not contain infs or NaNs")
    return 2


def converts_a_constant(x):
    return int(x[1]) if x[1] > 0 else int(math.nan)


@on_lapack_and_python
@pytest.mark.parametrize(
    ("function", "first", "code"),
    [
        (then_fails, 2, -1),
        (fails_first, 2, "AssertionError"),
        (raises_again, 4, -1),
        (has_its_own_words, 2, "ValueError"),
        (converts_a_constant, 2, -1),
    ],
)
def test_the_first_end_counts(function, first, code, route):
    assert_answers(function, SERIES[:2], route, [first, -1], [0, code])


@on_lapack_and_python
@pytest.mark.parametrize("policy", [{}, {"on_error": "nan"}])
def test_the_caller_of_a_vectorized_function_goes_on(policy, route):
    inner = dl.vectorize(lambda x: int(x[1]), signature="(n)->()")

    def outer(x):
        try:
            return 10 * inner(x, **policy)
        except ValueError:
            return 0

    assert_answers(outer, SERIES[:2], route, [20, -10], [0, 0 if policy else -1])


SINGULAR = np.array([[1, 1, 0], [1, 1 + 2.0**-52, 0], [0, 0, 1.5]])


@pytest.mark.parametrize(
    "step",
    [
        lambda a: np.linalg.inv(a)[0],
        lambda a: np.linalg.solve(a, ONES),
        lambda a: np.linalg.det(np.triu(a)) * ONES,
        lambda a: np.linalg.cholesky(a)[2],
        lambda a: np.linalg.eigh(a)[1][:, 2],
        lambda a: np.linalg.svd(a)[2][0],
        lambda a: scipy.linalg.solve(a, ONES, check_finite=False),
        lambda a: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), ONES),
        lambda a: scipy.linalg.eigh(a)[1][:, 2],
    ],
)
def test_the_plain_loop_has_the_signs_and_codes_of_a_kernel(step):
    stack = np.array([*STACK, -GOOD, np.diag([1.0, 0, 2]), SINGULAR])
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (answers(step, stack, route, "(k)") for route in ("lapack", "python"))
    assert_allclose(ours.result, theirs.result, atol=1e-14)
    assert_array_equal(ours.info, theirs.info)


def test_arguments_that_only_scipy_takes_run_in_the_plain_loop():
    def largest(a):
        return scipy.linalg.eigh(a, subset_by_value=(4, 9), eigvals_only=True)[0]

    assert_answers(largest, STACK, "python", [np.linalg.eigvalsh(GOOD)[-1], NAN], [0, -1])
    with pytest.raises(TypeError, match="subset_by_value"):
        answers(largest, STACK, "lapack")


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_scipys_norm_neither_overflows_nor_underflows(dtype, backend):
    limits = np.finfo(dtype)
    sizes = [1, 0, limits.tiny**0.6, 4 * limits.tiny, limits.max**0.6, limits.max / 8]
    x = np.outer(sizes, [3, 4]).astype(dtype)
    found, _ = answers(scipy.linalg.norm, x, backend)
    assert_allclose(found, [scipy.linalg.norm(row) for row in x], 4 * limits.eps, strict=True)

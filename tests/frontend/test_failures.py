"""The failure rule of a vectorized function."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager

#: Fine, not positive definite, missing, singular, and fine.
STACK = np.array(
    [np.eye(2), [[1, 2], [2, 1]], np.full((2, 2), np.nan), [[0, 0], [0, 1]], 2 * np.eye(2)]
)


@dl.vectorize(signature="(n,n)->(),(),(),()")
def summary(a):
    inverse = np.linalg.inv(a)
    return np.linalg.cholesky(a)[0, 0], 1j * inverse[0, 0], a.argmax(), ~np.isnan(inverse).any()


def test_the_error_names_the_function_the_step_and_the_global_index(backend):
    stack = np.tile(np.eye(2), (4, 6, 1, 1))
    stack[3, 4], stack[3, 5], stack[0, 0] = STACK[1], STACK[3], np.nan
    message = r"summary failed at batch index \(3, 4\), in its step cholesky: .*minor 2\). 1 more"
    with pytest.raises(dl.BatchError, match=message) as caught:
        summary(da.from_array(stack, (2, 3, 2, 2)), backend=backend).compute()
    assert caught.value.indices == [(3, 4), (3, 5)]
    with pytest.raises(dl.BatchError, match=r"step inv: the matrix is singular \(pivot 1 "):
        summary(STACK[2:], backend=backend).compute()


def test_a_failure_fills_every_output_and_missing_data_flows(backend):
    (root, imaginary, place, is_known), info = summary(
        STACK, return_info=True, backend=backend
    ).compute()
    assert_array_equal(info, np.array([0, 2, -1, 1, 0], np.int32), strict=True)
    assert_allclose(root, [1, np.nan, np.nan, np.nan, 2**0.5])
    assert np.isnan(imaginary.real[1:4]).all() and np.isnan(imaginary.imag[1:4]).all()
    assert_array_equal(place, [0, -1, 0, -1, 0])
    assert_array_equal(is_known, [True, False, False, False, True])
    assert_array_equal(summary(STACK, on_error="nan", backend=backend).compute()[2], place)


def test_a_step_with_its_own_policy_fails_nothing(backend):
    @eager.vectorize(signature="(n,n)->(),()")
    def lenient(a):
        factor, code = dl.cholesky(a, return_info=True)
        return np.nansum(factor) + np.nansum(dl.inv(a, on_error="nan")), code

    (total, code), info = lenient(STACK, backend=backend, return_info=True)
    assert_allclose(total, [4, 2 / 3, 0, 0, 2 * 2**0.5 + 1])
    assert_array_equal(code, [0, 2, -1, 1, 0])
    assert not info.any()
    assert_array_equal(lenient(STACK, backend=backend)[0], total)


def test_a_step_fails_even_if_nothing_takes_its_result(backend):
    @eager.vectorize(signature="(n,n)->()")
    def checked_trace(a):
        np.linalg.cholesky(a)
        return a.trace()

    assert_array_equal(checked_trace(STACK, on_error="nan", backend=backend), [2, *[np.nan] * 3, 4])


def test_codes_that_are_no_failure_and_missing_data_that_ends_an_item(backend):
    determinant = eager.vectorize(np.linalg.det, signature="(n,n)->()")
    values, info = determinant(STACK, return_info=True, backend=backend)
    assert_allclose(values, [1, -3, np.nan, 0, 4])
    assert_array_equal(info, [0, 0, -1, 1, 0])
    assert_array_equal(determinant(STACK, backend=backend), values)
    tenfold = eager.vectorize(lambda a: 10 * dl.matrix_rank(a), signature="(n,n)->()")
    assert_array_equal(tenfold(STACK, backend=backend), [20, 20, -1, 10, 20])


def test_an_inner_function_fails_the_outer_unless_it_has_its_own_policy(backend):
    @eager.vectorize(signature="(n,n)->(k),(k)")
    def outer(a, **policy):
        roots = summary(np.stack([np.eye(2), a]), **policy.get("inner", {}))[0]
        return roots, np.ones_like(roots)

    assert np.isnan(outer(STACK, on_error="nan", backend=backend)[1][1]).all()
    roots, ones = outer(STACK, inner={"on_error": "nan"}, backend=backend)
    assert_array_equal(roots[1], [1, np.nan])
    assert (ones == 1).all()


def test_a_failure_of_shared_work_fails_every_item(backend):
    solver = eager.vectorize(lambda a, b: np.linalg.inv(a) @ b, signature="(n,n),(n)->(n)")
    x, info = solver(STACK[3], np.ones((50, 2)), return_info=True, backend=backend)
    assert np.isnan(x).all() and (info == 1).all()


def test_pivots_out_of_range_fail_their_item(backend):
    @eager.vectorize(signature="(n,n),(n)->(n)")
    def substitute(lu, pivots):
        return dl.lu_solve((lu, pivots.astype(int)), np.ones(2))

    with pytest.raises(dl.BatchError, match=r"\(1,\), in its step lu_solve: pivots must be row"):
        substitute(np.eye(2), [[0, 1], [2**40, 1]], backend=backend)


def test_extreme_matrices_replay_the_whole_function(backend):
    @eager.vectorize(signature="(n,n),()->(n)")
    def scaled(a, x):
        return np.linalg.solve(a, a[:, 0]) * np.sin(x)

    a, x = np.tile(STACK[1], (40, 1, 1)), np.ones(40)
    a[7] *= 1e-305
    x[9] = 1e300
    assert_allclose(scaled(a, x, backend=backend), np.sin(x)[:, None] * [1, 0], atol=1e-15)


@pytest.mark.parametrize("policy", [{}, {"on_error": "nan"}])
def test_a_hard_fit_in_single_precision_is_redone_in_double(backend, policy):
    years = np.arange(1990, 2020, dtype="f4")
    design = np.stack([np.ones_like(years), years, years], axis=1)

    @eager.vectorize(signature="(m)->(),()")
    def trend(series):
        fit = dl.lstsq(design, series, **policy)
        return fit.x[1] + fit.x[2], fit.rank

    slopes, ranks = trend(np.outer(np.arange(1, 41, dtype="f4"), years - 1990), backend=backend)
    assert_allclose(slopes, np.arange(1, 41), rtol=1e-6)
    assert slopes.dtype == np.float32 and (ranks == 2).all()

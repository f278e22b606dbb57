"""Our functions as the block functions of map_blocks and apply_ufunc."""

import sys

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import dasklinalg as dl
from dasklinalg import eager
from tests.api.calls.helpers import lazy, stack

A = stack(6, 3, 3)


def applied(function, chunk=2, **options):
    a = xr.DataArray(lazy(A, chunk), dims=tuple("tij"))
    return xr.apply_ufunc(function, a, input_core_dims=[["i", "j"]], dask="parallelized", **options)


def computing_something_else(a):
    return dl.det(a) * dl.det(np.eye(2)).compute()


def finished(result):
    return result.compute()


@pytest.mark.parametrize("chunk", [2, 6])
@pytest.mark.parametrize(
    "function",
    [
        dl.det,
        lambda a: 2 * dl.det(a),
        computing_something_else,
        dl.vectorize(np.trace, signature="(n,n)->()"),
    ],
)
def test_a_lazy_function_is_refused_in_favour_of_the_eager_one(function, chunk):
    by_blocks = lazy(A, chunk).map_blocks(function, drop_axis=(1, 2), dtype=float)
    for result in (
        applied(function, chunk),
        applied(function, chunk, output_dtypes=[float]),
        by_blocks,
    ):
        with pytest.raises(TypeError, match=r"dasklinalg\.eager"):
            result.compute()


@pytest.mark.parametrize(
    "function",
    [
        eager.det,
        lambda a: dl.det(a).compute(),
        lambda a: finished(2 * dl.det(a)) / 2,
        lambda a: np.asarray(dl.det(a)),
    ],
)
def test_the_remedies_give_numbers(function):
    result = applied(function).compute().data
    assert sys.getprofile() is None
    assert type(result) is np.ndarray
    assert_allclose(result, np.linalg.det(A))


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_a_lazy_result_is_refused_among_several_outputs(scheduler):
    pair = da.apply_gufunc(dl.slogdet, "(n,n)->(),()", lazy(A, 2), output_dtypes=[float] * 2)
    with pytest.raises(TypeError, match="slogdet is lazy"):
        dask.compute(*pair, scheduler=scheduler)


@pytest.mark.parametrize("after", [lambda x: x, lambda x: x * 2], ids=["last", "between"])
def test_a_lazy_result_is_refused_in_a_fused_task(after):
    inverse = (lazy(A, 2) + 1).map_blocks(dl.inv, dtype=float)
    with pytest.raises(TypeError, match="inv is lazy"):
        after(inverse).compute()


def test_a_block_function_is_not_slowed_once_its_result_is_computed():
    def is_watched(a):
        result = dl.det(a)
        return result.compute() * 0 + (sys.getprofile() is not None)

    assert not applied(is_watched).compute().any()


def test_a_delayed_function_may_build_a_lazy_result():
    assert isinstance(dask.delayed(dl.det)(A).compute(), da.Array)


def test_fixed_lengths_in_a_signature_need_no_output_dtypes():
    corner = eager.vectorize(lambda a: np.linalg.inv(a)[2, 2], signature="(3,3)->()")
    assert_allclose(applied(corner), np.linalg.inv(A)[:, 2, 2])

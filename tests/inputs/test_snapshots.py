"""A lazy call computes with an array as it was at the call, and copies no more than it must."""

import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager
from dasklinalg._inputs.snapshots import snapshot
from tests.runtime.cuda.emulation import emulated_gpu

CALLS = {
    "plain": dl.det,
    "a view": lambda a: dl.det(a[::-1, ::-1]),
    "broadcast": lambda a: dl.det(np.broadcast_to(a, (5, 2, 2)))[3],
    "masked": lambda a: dl.det(np.ma.array(a, mask=False)),
    "beside a dask array": lambda a: dl.det([a, da.ones((2, 2))])[0],
    "pandas": lambda a: dl.det(pd.DataFrame(a, copy=False)),
    "xarray": lambda a: dlx.det(xr.DataArray(a, dims=("i", "j")), dims=("i", "j")).data,
    "vectorized": dl.vectorize(np.linalg.det, signature="(n,n)->()"),
}


@pytest.mark.parametrize("call", CALLS)
def test_one_buffer_filled_anew_before_each_call(call):
    buffer, results = np.empty((2, 2)), []
    for value in 1, 2, 3:
        buffer[...] = value * np.eye(2)
        results.append(CALLS[call](buffer))
    assert_allclose(dask.compute(*results), [1, 4, 9])


def test_a_mask_that_changes_after_the_call():
    a = np.ma.array(np.eye(2), mask=np.zeros((2, 2), bool))
    result = dl.det(a)
    a[0, 0] = np.ma.masked
    assert result.compute() == 1


def test_a_buffer_on_a_gpu():
    with emulated_gpu():
        import cupy

        buffer = cupy.asarray(np.eye(2)[None])
        results = dl.det(buffer), dl.det(buffer.swapaxes(1, 2))
        buffer[...] = 0
        assert [x.get().item() for x in dask.compute(*results, scheduler="sync")] == [1, 1]


IMAGE = np.zeros((500, 500))


@pytest.mark.parametrize(
    ("view", "behind"),
    [
        (np.broadcast_to(IMAGE[:3, :3], (10**6, 3, 3)), 72),
        (sliding_window_view(IMAGE, (9, 9)), IMAGE.nbytes),
        (sliding_window_view(IMAGE[::-2, ::2], (9, 9))[::2, :, :, ::-1], IMAGE.nbytes // 4),
        (IMAGE.reshape(100, 50, 50)[:, ::25, ::25], 3200),
    ],
)
def test_the_copy_is_of_the_memory_behind_a_view(view, behind):
    dl.det(view)
    tracemalloc.start()
    try:
        dl.det(view)
        assert tracemalloc.get_traced_memory()[1] < behind + 200_000
    finally:
        tracemalloc.stop()


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_view_keeps_its_values(data):
    base = np.arange(6 * 7 * 8.0).reshape(6, 7, 8)
    view = base.transpose(data.draw(st.permutations(range(3))))
    view = sliding_window_view(view, data.draw(st.tuples(*[st.integers(1, 5)] * 2)), (0, 2))
    view = np.broadcast_to(view, (2, *view.shape))
    view = view[tuple(data.draw(st.slices(length)) for length in view.shape)]
    expected, copy = view.copy(), snapshot(view)
    base[...] = -1
    assert_array_equal(copy, expected, strict=True)


def test_a_memory_map_is_not_read(tmp_path):
    mapped = np.memmap(tmp_path / "a", float, "w+", shape=(4, 4))
    results = dl.det(mapped), dl.det(sliding_window_view(np.asarray(mapped), (2, 2)))[0, 0]
    mapped[...] = 2 * np.eye(4)
    assert dask.compute(*results) == (16, 4)


def test_an_eager_call_takes_no_copy():
    a = np.tile(np.eye(3), (400_000, 1, 1))
    eager.det(a)
    tracemalloc.start()
    try:
        eager.det(a)
        assert tracemalloc.get_traced_memory()[1] < a.nbytes / 2
    finally:
        tracemalloc.stop()

"""``where=`` at the call."""

import sys
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime import masks
from dasklinalg._runtime.backends.lapack import library
from tests.api.calls.conftest import blocks  # noqa: F401 (a fixture)
from tests.api.calls.helpers import never_computing, stack
from tests.frontend.oracle import draw
from tests.runtime.cuda.emulation import emulated_gpu

SIGNATURE = "(n,n),(n)->(n),(),()"
A, B = stack(12, 10, 3, 3), draw((12, 10, 3), "f8")


def job(a, b):
    x = np.linalg.solve(a, b)
    return x, np.argmax(x), x[0] > 0


def scattered(share, shape=(12, 10)):
    return np.random.default_rng(1).random(shape) < share


def assert_masked(found, unmasked, mask):
    (x, place, is_positive), info = found
    assert_array_equal(x, np.where(mask[..., None], unmasked[0], np.nan), strict=True)
    assert_array_equal(place, np.where(mask, unmasked[1], -1), strict=True)
    assert_array_equal(is_positive, mask & unmasked[2], strict=True)
    assert_array_equal(info, np.where(mask, 0, -1))


def check_shares(backend):
    solve = eager.vectorize(job, signature=SIGNATURE)
    unmasked = solve(A, B, backend=backend)
    for mask in map(scattered, (0, 0.1, 0.6, 0.95, 1)):
        singular_outside = A * mask[..., None, None]
        found = solve(singular_outside, B, where=mask, return_info=True, backend=backend)
        assert_masked(found, unmasked, mask)
        assert_array_equal(solve(singular_outside, B, where=mask, backend=backend)[0], found[0][0])


def test_inside_has_the_same_bits_and_outside_is_missing(backend, monkeypatch):
    monkeypatch.setattr(masks, "_STRETCH", 50)
    monkeypatch.setattr(masks, "_PIECE_BYTES", 5000)
    check_shares(backend)


def test_in_the_plain_loop():
    check_shares("python")


@pytest.mark.parametrize("kernels", [False, True])
def test_on_a_device(kernels):
    solve, mask = eager.vectorize(job, signature=SIGNATURE), scattered(0.3, (3, 10))
    with emulated_gpu(kernels):
        cupy = sys.modules["cupy"]
        a, b = cupy.asarray(A[:3]), cupy.asarray(B[0])
        unmasked = [x.get() for x in solve(a, b)]
        for where in mask, cupy.asarray(mask):
            outputs, info = solve(a, b, where=where, return_info=True)
            assert_masked(([x.get() for x in outputs], info.get()), unmasked, mask)


@pytest.mark.parametrize("route", ["simd", "python"])
@pytest.mark.parametrize(
    "form",
    [
        lambda mask: mask,
        lambda mask: mask.tolist(),
        lambda mask: da.from_array(mask, (5, 3)) | False,
        lambda mask: np.ma.array(np.ones_like(mask), mask=~mask),
        lambda mask: da.ma.masked_array(da.ones(mask.shape, dtype=bool, chunks=4), ~mask),
        lambda mask: xr.DataArray(mask, dims=("y", "x")),
    ],
    ids=["numpy", "list", "dask", "masked", "lazy masked", "labelled"],
)
def test_every_form_of_a_mask(form, route):
    solve, mask = dl.vectorize(job, signature=SIGNATURE), scattered(0.4)
    with never_computing():
        found = solve(
            da.from_array(A, (6, 4, 3, 3)), B, where=form(mask), return_info=True, backend=route
        )
    assert_masked(found.compute(), solve(A, B, backend=route).compute(), mask)


@pytest.mark.parametrize("route", ["simd", "python"])
@pytest.mark.parametrize(
    ("a", "b", "mask"),
    [
        (A, B, scattered(0.5, (10,))),
        (A, B, scattered(0.5, (12, 1))),
        (A, B, False),
        (A[0, 0], B[0, 0], False),
        (A[0, 0], B[0, 0], scattered(0.5)),
        (A[:, :1], B[0], scattered(0.5)),
        (np.asfortranarray(A).astype(">f8"), np.ma.array(B), scattered(0.5)),
        (A, np.moveaxis(np.moveaxis(B, -1, 0).copy(), 0, -1), scattered(0.5)),
        (A.astype("f2"), B.astype("f2"), scattered(0.5)),
        (A[:0], B[0], scattered(0.5, (10,))),
    ],
)
def test_it_broadcasts_with_operands_of_any_layout(a, b, mask, route):
    solve = dl.vectorize(lambda a, b: a @ b, signature="(n,n),(n)->(n)")
    expected = np.where(np.asarray(mask)[..., None], solve(a, b, backend=route).compute(), np.nan)
    assert_array_equal(solve(a, b, where=mask, backend=route).compute(), expected, strict=True)


def test_masked_data_inside_is_nan():
    total = eager.vectorize(np.nansum, signature="(n)->()")
    data = np.ma.masked_equal([[1, 9], [2, 3], [9, 4]], 9)
    assert_array_equal(total(data, where=[True, False, True]), [1, np.nan, 4])


@pytest.mark.parametrize("route", ["simd", "python"])
@pytest.mark.parametrize("share", [0.3, 0.95])
def test_failures_inside_have_global_indices(share, route):
    mask = scattered(share)
    mask[9, 7], a = True, A * mask[..., None, None]
    a[9, 7] = 0
    result = dl.vectorize(job, signature=SIGNATURE)(
        da.from_array(a, (4, 5, 3, 3)), B, where=mask, backend=route
    )
    with pytest.raises(dl.BatchError) as caught:
        result.compute()
    assert caught.value.indices == [(9, 7)]


def test_outside_is_no_failure_even_of_a_function_that_refuses_missing_data():
    @eager.vectorize(signature="(n,n)->()")
    def rank(a):
        if np.isnan(a).any():
            raise ValueError("a gap")
        return np.linalg.matrix_rank(a)

    a = A[0].copy()
    a[2] = np.nan
    assert_array_equal(rank(a, where=np.arange(10) != 2), [3, 3, -1, *[3] * 7])
    a[5] = np.nan
    with pytest.raises(dl.BatchError) as caught:
        rank(a, where=np.arange(10) != 2)
    assert caught.value.indices == [(5,)]


def test_only_chosen_items_reach_the_back_end(blocks):  # noqa: F811
    mask = scattered(0.1) & (np.arange(12) < 6)[:, None]
    solve = dl.vectorize(job, signature=SIGNATURE)
    solve(da.from_array(A, (6, 10, 3, 3)), B, where=mask, backend="lapack").compute()
    (block,) = blocks
    assert sum(len(slab[0]) for slab in block.slabs) == mask.sum()


@pytest.mark.parametrize("designs", [1, 3])
def test_shared_work_stays_shared(designs, monkeypatch):
    counts, call = [], library.call

    def counting(name, *rest):
        counts.append(name)
        return call(name, *rest)

    monkeypatch.setattr(library, "call", counting)
    project = eager.vectorize(lambda a, b: np.linalg.pinv(a) @ b, signature="(m,n),(m)->(n)")
    a, b = draw((designs, 1, 30, 4), "f8"), draw((3, 30_000, 30), "f8")
    mask = scattered(0.5, (3, 30_000))
    found = project(a, b, where=mask, backend="lapack")
    assert counts.count("gesdd") == designs
    assert_array_equal(found[mask], project(a, b, backend="lapack")[mask])


def test_windows_are_not_copied_whole():
    largest = eager.vectorize(np.max, signature="(h,w)->()")
    windows = sliding_window_view(draw((700, 700), "f8"), (9, 9))
    mask = scattered(0.5, windows.shape[:2])
    largest(windows[:2], where=mask[:2])
    tracemalloc.start()
    try:
        found = largest(windows, where=mask)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < windows.nbytes / 15
    assert_array_equal(found, np.where(mask, windows.max((2, 3)), np.nan))


def test_masks_that_do_not_fit_are_refused_at_the_call():
    solve = dl.vectorize(job, signature=SIGNATURE)
    with pytest.raises(TypeError, match="where has dtype float64, but must be a boolean mask"):
        solve(A, B, where=np.ones(10))
    with pytest.raises(ValueError, match=r"do not broadcast.* where \(7,\)"):
        solve(A, B, where=np.ones(7, bool))
    b = xr.DataArray(B[:10], dims=("y", "x", "band"))
    with pytest.raises(ValueError, match="in different places"):
        solve(A[0, 0], b, where=(b[..., 0] > 0).T)
    with pytest.raises(TypeError, match="where is lazy"):
        eager.vectorize(job, signature=SIGNATURE)(A, B, where=da.ones(10, dtype=bool))

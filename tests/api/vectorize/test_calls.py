"""Calling a vectorized function: operands, results, compilation, memory and clusters."""

import functools
import pickle
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import get_task_stream
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._codegen import llvm
from dasklinalg._runtime.backends import lapack
from dasklinalg._runtime.backends.lapack import library
from tests.api.calls.helpers import never_computing, stack
from tests.frontend.oracle import assert_as_numpy, draw
from tests.runtime.cluster.clusters import gather, worker_processes


@dl.vectorize(signature="(n,n),(n)->(n),()")
def solve_and_measure(a, b, power=1):
    """A solution and its length."""
    x = np.linalg.solve(a, b)
    return x, np.linalg.norm(x) ** power


A, B = stack(60, 3, 3), draw((60, 3), "f8")
X = np.linalg.solve(A, B[..., None])[..., 0]


def test_several_outputs_are_a_lazy_tuple_of_named_tasks():
    with never_computing():
        result = solve_and_measure(da.from_array(A, (20, 3, 3)), B, power=2)
    assert solve_and_measure.__doc__ == "A solution and its length."
    assert all(output.name.startswith("solve_and_measure-") for output in result)
    copies = (
        result.compute(),
        dask.compute(result)[0],
        pickle.loads(pickle.dumps(result.persist())).compute(),
    )
    for x, square in copies:
        assert_allclose(x, X)
        assert_allclose(square, (X * X).sum(1))


def test_the_function_runs_once_and_reads_what_it_closes_over_then():
    offsets, seen = np.arange(3.0), []

    def shift(x):
        seen.append((x.shape, x.dtype))
        return x + offsets

    shifted = dl.vectorize(shift, signature="(n)->(n)")
    zeros = da.zeros((8, 3), dtype=int, chunks=2)
    first = shifted(zeros)
    offsets += 1
    assert_array_equal(dask.compute(first[5], shifted(zeros)[5]), [[0, 1, 2], [1, 2, 3]])
    assert seen == [((3,), np.int64)] * 2


def test_other_constants_need_no_new_kernel():
    def blend(weight, places, table):
        return eager.vectorize(lambda x: weight * x[places] + table, signature="(n)->(k)")(B)

    blend(0.5, [0, 1], np.array([0.5, 0.5]))
    kernels = len(llvm._loaded)
    assert_array_equal(blend(0.0, [2, 0], np.array([1.0, np.inf])), [[1, np.inf]] * 60)
    assert_array_equal(blend(3.0, [2, 2], np.zeros(2)), 3 * B[:, [2, 2]])
    assert kernels == len(llvm._loaded)


def test_in_place_operators_act_as_in_numpy(backend):
    def accumulate(a):
        total, count = a[0] * 1, a[0, 0]
        alias, earlier = total, count
        for row in a:
            total += row.astype(np.float64)
            count *= 2
        return alias, earlier, count

    assert_as_numpy(accumulate, A.astype("f4"), backend=backend)


@pytest.mark.parametrize("dtype", ["f4", "c16", "?"])
@pytest.mark.parametrize(
    "form",
    [
        lambda x: np.moveaxis(np.moveaxis(x, (2, 3), (0, 1)).copy(), (0, 1), (2, 3)),
        lambda x: np.asfortranarray(x),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x.tolist() if x.dtype != "f4" else xr.DataArray(x),
    ],
    ids=["bands", "fortran", "swapped", "strided", "container"],
)
def test_every_form_of_an_operand_gives_the_same(form, dtype, cpu_backend):
    gram = eager.vectorize(lambda a: (a @ a.T, a), signature="(m,n)->(m,m),(m,n)")
    for a in draw((9, 7, 2, 5), dtype), draw((1, 3, 2, 5), dtype):
        for found, plain in zip(
            gram(form(a), backend=cpu_backend), gram(a, backend=cpu_backend), strict=True
        ):
            assert_array_equal(found, plain, strict=True)


def test_masks_float16_scalars_and_empty_batches():
    mean = dl.vectorize(lambda x, w: np.nanmean(x) * w, signature="(n),()->()")
    masked = np.ma.masked_equal([[1, 2, 9], [9, 4, 9]], 9)
    assert_array_equal(mean(masked, 2).compute(), [3, 8])
    assert_array_equal(mean(np.ones((4, 2), "f2"), True).compute(), np.ones(4, "f2"), strict=True)
    assert mean([1, 2], 1j).compute() == 1.5j
    assert mean(np.ones((0, 2)), 1).compute().shape == (0,)
    assert_array_equal(
        dl.vectorize(lambda x: x * masked[0], signature="()->(3)")(2).compute(), [2, 4, np.nan]
    )


def test_a_partial_takes_the_name_of_its_function():
    result = dl.vectorize(functools.partial(np.linalg.matrix_power, n=2), signature="(n,n)->(n,n)")(
        A
    )
    assert result.name.startswith("matrix_power-")
    assert_allclose(result.compute(), A @ A)


def test_many_equal_steps_share_one_subroutine():
    def iterate(a, b):
        for _ in range(60):
            b = np.linalg.solve(a, b)
            b = b / np.linalg.norm(b)
        return b

    a = stack(21, 10, 10) @ np.diag([1e-3, *[1] * 9])
    a[4] *= 1e-150
    assert_as_numpy(iterate, a, draw((21, 10), "f8"), backend="simd")


def test_auto_leaves_a_graph_that_would_compile_too_long_to_array_code():
    def long(x):
        for _ in iter(range(3000)):
            x = np.sin(x)
        return x

    kernels = set(llvm._loaded)
    assert_as_numpy(long, B[:4], backend="auto")
    assert not any(name.startswith("vectorized") for name in set(llvm._loaded) - kernels)


def test_shared_work_is_done_once_per_block(monkeypatch):
    routines, call = [], library.call
    monkeypatch.setattr(
        library, "call", lambda name, *rest: routines.append(name) or call(name, *rest)
    )
    monkeypatch.setattr(lapack, "SLAB_BYTES", 500)
    project = eager.vectorize(lambda a, b: np.linalg.pinv(a + 1) @ b, signature="(m,n),(m)->(n)")
    b = np.tile(B, (10, 1))
    assert_allclose(project(A[0], b, backend="lapack"), b @ np.linalg.pinv(A[0] + 1).T)
    assert routines.count("gesdd") == 1 and routines.count("gemm") > 5


def test_shared_work_lasts_from_slab_to_slab():
    project = eager.vectorize(lambda a, b: np.linalg.inv(a) @ b, signature="(n,n),(n)->(n)")
    b = draw((2, 60_000, 3), "f8")
    expected = b @ np.linalg.inv(A[:2]).mT
    assert_allclose(project(A[:2, None], b.astype(">f8"), backend="simd"), expected, atol=1e-14)


def test_bands_become_matrices_without_an_array_between(cpu_backend):
    @eager.vectorize(signature="(),(),()->()")
    def largest(xx, xy, yy):
        return np.linalg.eigvalsh(np.stack([np.stack([xx, xy]), np.stack([xy, yy])]))[1]

    bands = draw((3, 2_000_000), "f8")
    largest(*bands[:, :99], backend=cpu_backend)
    tracemalloc.start()
    try:
        result = largest(*bands, backend=cpu_backend)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    xx, xy, yy = bands
    assert_allclose(result, (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy), atol=1e-13)
    assert peak - 1.5 * result.nbytes < bands.nbytes / 3


def test_large_matrices_run_as_array_code():
    assert_as_numpy(
        lambda a: np.linalg.solve(a, np.tanh(a) @ a[0]),
        stack(2, 200, 200),
        backend="auto",
        roundings=1e4,
    )


@pytest.mark.parametrize("chunks", [None, {"pixel": 25}])
def test_under_apply_ufunc(chunks):
    a, b = xr.DataArray(A.T, dims=("j", "i", "pixel")), xr.DataArray(B, dims=("pixel", "i"))
    x, length = xr.apply_ufunc(
        solve_and_measure,
        *(array.chunk(chunks) if chunks else array for array in (a, b)),
        input_core_dims=[("i", "j"), ("i",)],
        output_core_dims=[("j",), ()],
        dask="allowed",
    )
    assert (x.dims, length.dims) == (("pixel", "j"), ("pixel",))
    assert_allclose(x.compute(), X)


CELL = """
import threading
unpicklable = threading.Lock()

@dl.vectorize(signature="(n,n)->()")
def half_log_det(a):
    with unpicklable:
        return np.log(np.linalg.cholesky(a).diagonal()).sum()

@dl.eager.vectorize(signature="(n,n)->()")
def trace(a):
    return a.trace()
"""


@pytest.mark.slow
def test_a_function_from_a_notebook_cell_runs_on_a_cluster_under_its_name():
    cell = {"__name__": "__main__", "dl": dl, "np": np}
    exec(CELL, cell)
    a = A @ A.mT
    spoiled = da.from_array(np.where(np.arange(60)[:, None, None] == 47, -a, a), (20, 3, 3))
    with worker_processes(2) as client:
        blocks = da.from_array(a, (20, 3, 3)).persist()
        with get_task_stream(client) as stream:
            (found,) = gather(client, [cell["half_log_det"](blocks)])
        (traces,) = gather(
            client, [blocks.map_blocks(cell["trace"], drop_axis=(1, 2), dtype=float)]
        )
        with pytest.raises(dl.BatchError, match=r"half_log_det .* \(47,\), in its step cholesky"):
            gather(client, [cell["half_log_det"](spoiled)])
    assert_allclose(found, np.linalg.slogdet(a).logabsdet / 2)
    assert_allclose(traces, np.trace(a, 0, 1, 2))
    assert [dask.utils.key_split(task["key"]) for task in stream.data].count("half_log_det") == 3

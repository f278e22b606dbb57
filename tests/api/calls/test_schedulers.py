"""Dask's schedulers, and what the dashboard is told."""

import os
import subprocess
import sys
import textwrap

import dask
import dask.array as da
import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client, get_task_stream

import dasklinalg as dl
from tests.api.calls.helpers import assert_same, lazy, stack
from tests.platforms import skip_without_clusters

A = stack(8, 3, 3)


@pytest.fixture(scope="module")
def client():
    skip_without_clusters()
    with Client(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        set_as_default=False,
    ) as client:
        yield client


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes", "distributed"])
def test_every_scheduler_gives_the_same(scheduler, request):
    chosen = request.getfixturevalue("client") if scheduler == "distributed" else scheduler
    results = dl.svd(A, return_info=True), dl.solve(lazy(A, 3), A[0, 0]), dl.matrix_rank(A, 0.5)
    with dask.config.set(scheduler=chosen, num_workers=1):
        values = *dask.compute(*results), results[0].compute()
        with pytest.raises(dl.BatchError) as caught:
            dl.inv(lazy(A * (np.arange(8) != 7)[:, None, None], 3)).compute()
    assert caught.value.indices == [(7,)]
    for value, result in zip(values, (*results, results[0]), strict=True):
        assert_same(value, result)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("svd", lambda a: dl.svd(a)),
        ("svd", lambda a: dl.svd(a).S.sum()),
        ("cholesky", lambda a: dl.cholesky(a + 3 * np.eye(3)) + 1),
        ("det", lambda a: dl.det(a).map_blocks(np.abs).mean()),
    ],
)
def test_the_task_stream_names_the_function_after_fusion(client, name, use):
    a = da.random.default_rng(0).random((8, 3, 3), chunks=(2, 3, 3))
    with get_task_stream(client) as stream:
        use(a).compute(scheduler=client)
    prefixes = [key_split(task["key"]).split("-") for task in stream.data]
    assert sum(name in words for words in prefixes) >= a.npartitions


def test_time_and_matrices_reach_the_fine_performance_metrics(client):
    dl.slogdet(lazy(A, 3)).compute(scheduler=client)
    for worker in client.cluster.workers.values():
        client.sync(worker.heartbeat)
    totals = {"matrices": 0, "seconds": 0}
    for key, value in client.cluster.scheduler.cumulative_worker_metrics.items():
        if key[0] == "execute" and "slogdet" in key[-3] and key[-2] == "dasklinalg-lapack":
            totals[key[-1]] += value
    assert totals["matrices"] == len(A)
    assert totals["seconds"] > 0


def test_backends_asks_every_worker(client):
    workers = set(client.nthreads())
    assert {status.worker for status in dl.backends(client)} == workers
    with dask.config.set(scheduler=client):
        assert {status.worker for status in dl.backends()} == workers


def run_python(code, **environment):
    subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], env=os.environ | environment, check=True
    )


def test_importing_and_calling_load_no_compiler_gpu_or_cluster():
    run_python("""
        import sys, dasklinalg as dl
        dl.svd([[1.0]])
        loaded = {"llvmlite", "numba", "cupy", "distributed"} & sys.modules.keys()
        assert not loaded, loaded
        dl.svd([[1.0]], backend="lapack").compute()
        assert "distributed" not in sys.modules
    """)


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this dask cannot plan queries")
def test_with_query_planning():
    run_python(
        """
        import dask.array as da, numpy as np, dasklinalg as dl
        assert da.array_expr_enabled()
        a = np.random.default_rng(0).random((6, 3, 3)) + 3 * np.eye(3)
        for x in a, da.from_array(a, chunks=(2, 3, 3)), da.from_array(a, chunks=2) * 1:
            for result in dl.svd(x), dl.svd(x).persist():
                U, S, Vh = result.compute()
                np.testing.assert_allclose(U * S[:, None] @ Vh, a)
            np.testing.assert_allclose(dl.det(x).sum().compute(), np.linalg.det(a).sum())
            np.testing.assert_allclose(dl.lu_solve(dl.lu_factor(x), a[0]).compute(),
                                       np.linalg.solve(a, a[0]), atol=1e-12)
            assert (dl.matrix_rank(x, 0.1).compute() == 3).all()
            assert not dl.cholesky(x, return_info=True).info.compute().any()
        a[5] = 0
        try:
            dl.inv(da.from_array(a, chunks=(2, 3, 3))).compute()
        except dl.BatchError as error:
            assert error.indices == [(5,)]
        else:
            raise AssertionError("nothing was raised")
        """,
        DASK_ARRAY__QUERY_PLANNING="True",
        DASK_DASKLINALG__BACKEND="lapack",
    )

"""What a job sends to its workers and keeps there: large tables, and shuffles."""

import sys
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest

import dasklinalg as dl
from tests.runtime.cluster.clusters import gather, worker_processes
from tests.runtime.cluster.interpreters import PROJECT, run_interpreter

TABLE = np.random.default_rng(0).random(2_500_000)
BLOCKS = 16
PLACES = np.random.default_rng(1).integers(len(TABLE), size=4 * BLOCKS)


@pytest.fixture(scope="module")
def client():
    with worker_processes(2) as client:
        yield client


def closed_over(places, backend):
    table = TABLE
    return dl.vectorize(lambda i: table[i], signature="()->()")(places, backend=backend)


def as_keyword(places, backend):
    lookup = dl.vectorize(lambda i, table: table[i], signature="()->()")
    return lookup(places, table=TABLE, backend=backend)


def in_a_loop(places, backend):
    table = TABLE

    def walk(i):
        place = 0
        while place < i:
            place = min(i, place + 500_000)
        return table[place]

    return dl.vectorize(walk, signature="()->()")(places, backend=backend)


def as_operand(places, backend):
    return dl.vectorize(lambda i, table: table[i], signature="(),(n)->()")(
        places, TABLE, backend=backend
    )


def as_transposed_operand(places, backend):
    lookup = dl.vectorize(lambda i, table: table[i % 1000, i // 1000], signature="(),(m,n)->()")
    return lookup(places, TABLE.reshape(-1, 1000).T, backend=backend)


def count_allocations():
    """From now on, the worker notes how far each task of ours raises its memory."""
    from dasklinalg._runtime import BlockTask

    dl.eager.det(np.eye(2), backend="lapack")  # Imports are slow while they are traced.
    real = BlockTask.__call__
    real = getattr(real, "real", real)

    def measured(*arguments):
        before, _ = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        result = real(*arguments)
        measured.rises.append(tracemalloc.get_traced_memory()[1] - before)
        return result

    measured.real, measured.rises = real, []
    BlockTask.__call__ = measured
    tracemalloc.start()


def allocations():
    tracemalloc.stop()
    return sys.modules["dasklinalg._runtime"].BlockTask.__call__.rises


def task_sizes(dask_scheduler):
    from distributed.protocol.pickle import dumps

    tasks = [task for task in dask_scheduler.tasks.values() if task.run_spec]
    return sorted(len(dumps(task.run_spec)) for task in tasks)


every_way_to_hold_a_table = pytest.mark.parametrize(
    ("call", "backend"),
    [
        (closed_over, "auto"),
        (closed_over, "python"),
        (as_keyword, "lapack"),
        (as_keyword, "python"),
        (in_a_loop, "simd"),
        (as_operand, "auto"),
        (as_transposed_operand, "auto"),
    ],
)


@pytest.mark.unwitnessed
@pytest.mark.filterwarnings("ignore:Sending large graph")
@every_way_to_hold_a_table
def test_a_table_travels_once(call, backend, client):
    result = call(da.from_array(PLACES, 4), backend)
    assert result.npartitions == BLOCKS

    kept = client.persist(result)
    np.testing.assert_array_equal(gather(client, [kept])[0], TABLE[PLACES])

    sizes = client.run_on_scheduler(task_sizes)
    client.cancel(kept)
    assert len(sizes) > BLOCKS and sum(sizes) < 1.2 * TABLE.nbytes


@pytest.mark.unwitnessed
@pytest.mark.filterwarnings("ignore:Sending large graph")
@every_way_to_hold_a_table
def test_a_table_is_not_copied_for_each_block(call, backend, client):
    # Allocations are counted for a whole process. With a second worker, the copy that is sent
    # there would be charged to whichever block runs at that moment.
    worker = min(client.nthreads())
    places = PLACES[::-1]  # No result of the test above can stand in for these.
    result = call(da.from_array(places, 4), backend)
    client.run(count_allocations, workers=[worker])

    np.testing.assert_array_equal(gather(client, [result], workers=[worker])[0], TABLE[places])

    # The first block may unpickle it, or compile.
    _, *later = client.run(allocations, workers=[worker])[worker]
    assert len(later) == BLOCKS - 1 and max(later) < TABLE.nbytes / 10


@pytest.mark.unwitnessed
def test_blocks_that_share_a_large_function_draw_numbers_of_their_own(client):
    table, rng = TABLE[:100_000], np.random.default_rng(0)
    noisy = dl.vectorize(lambda x: table[0] + rng.random(), signature="()->()")
    result = noisy(da.zeros(40, chunks=4), backend="python")
    first, second = (
        gather(client, [result + i], workers=[x])[0] - i for i, x in enumerate(client.nthreads())
    )
    np.testing.assert_allclose(first, second)
    assert len(set(first)) == 40


def test_the_shuffle_of_daily_fields_is_dasks_own(client):
    cube = da.moveaxis(da.zeros((3650, 360, 720), chunks=(1, -1, -1)), 0, -1)
    # Dask's default, which importing the package dask-array changes.
    with dask.config.set({"array.rechunk.threshold": 4}):
        params = dl.regress(np.ones((3650, 1)), cube).params
        by_dask = cube.rechunk((*params.chunks[:2], -1))
    assert params.npartitions > 20
    assert by_dask.name in params.dask.layers
    assert len(params.dask) < 4 * cube.npartitions


def test_a_shuffle_keeps_masks_and_empty_blocks(client):
    cube = np.ma.masked_greater(np.random.default_rng(0).random((15, 14)), 0.97)
    days = da.from_array(cube, chunks=((1,) * 7 + (0,) + (1,) * 8, (0, 14))).T
    weights = da.ones(14, chunks=1)
    with dask.config.set({"array.rechunk.threshold": 2}):
        result = dl.vectorize(lambda y, w: w * y.sum(), signature="(t),()->()")(days, weights)
    assert any("p2p" in name for name in result.dask.layers)
    np.testing.assert_allclose(gather(client, [result])[0], cube.sum(0).filled(np.nan))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this dask cannot plan queries")
def test_a_table_lies_in_the_graph_once_under_query_planning(tmp_path):
    script = """
import pickle, dask.array as da, numpy as np, dasklinalg as dl
table = np.arange(100_000.0)
result = dl.vectorize(lambda i: table[i], signature="()->()")(da.arange(8, chunks=2))
assert result.compute().tolist() == list(range(8))
print(sum(len(pickle.dumps(task)) for task in dict(result.optimize().__dask_graph__()).values()))
"""
    (tmp_path / "job.py").write_text(script)
    size = run_interpreter(tmp_path / "job.py", PYTHONPATH=PROJECT, DASK_ARRAY__QUERY_PLANNING=True)
    assert 800_000 < int(size) < 900_000

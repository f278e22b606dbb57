"""Workers that die, run short of memory, or have an error to send home."""

import os

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import WorkerPlugin

import dasklinalg as dl
from tests.runtime.cluster.clusters import gather, worker_processes


class KillOneWorker(WorkerPlugin):
    """Kills the first worker to finish three SVD tasks, and their results with it."""

    def __init__(self, obituary):
        self.obituary, self.finished = obituary, 0

    def transition(self, key, start, finish, **details):
        self.finished += (start, finish) == ("executing", "memory") and "svd" in str(key)
        if self.finished == 3:
            try:
                with self.obituary.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                return
            psutil.Process().kill()


def test_a_killed_worker_changes_no_bit(tmp_path):
    a = da.random.default_rng(0).standard_normal((24_001, 5, 4), chunks=(1000, 5, 4))
    factors, info = dl.svd(da.where(a > 3.5, np.nan, a), return_info=True)
    expected = dask.compute(*factors, info, scheduler="sync")

    with worker_processes(2) as client:
        pids = set(client.run(os.getpid).values())
        client.register_plugin(KillOneWorker(tmp_path / "killed"))
        results = gather(client, [*factors, info])

    assert int((tmp_path / "killed").read_text()) in pids
    for result, undisturbed in zip(results, expected, strict=True):
        assert result.tobytes() == undisturbed.tobytes()


@pytest.mark.slow
def test_twice_the_memory_limit_streams_through():
    workers, limit, n = 2, 500 * 2**20, 16
    count = 2 * workers * limit // (n * n * 8)
    a = da.random.default_rng(0).random((count, n, n), chunks=(4096, n, n))
    lu, piv = dl.lu_factor(a)
    first_pivot_is_right = (lu[:, 0, 0] == a[:, :, 0].max(1)) & (piv[:, 0] == a[:, :, 0].argmax(1))

    # With no spilling to hide behind, a worker that hoards blocks is restarted by its nanny.
    no_relief = {
        f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause")
    }
    with dask.config.set(no_relief), worker_processes(workers, memory_limit=limit) as client:
        pids = client.run(os.getpid)
        (right,) = gather(client, [first_pivot_is_right.sum()])
        assert client.run(os.getpid) == pids

    assert right == count


def test_batch_error_arrives_whole():
    a = np.tile(np.eye(3), (6, 50, 1, 1))
    a[4, [31, 37], 1, 1] = -1
    factor = dl.cholesky(da.from_array(a, chunks=(2, 10, 3, 3)))
    with pytest.raises(dl.BatchError) as local:
        factor.compute(scheduler="sync")

    with worker_processes(1) as client, pytest.raises(dl.BatchError) as remote:
        gather(client, [factor])

    assert remote.value.indices == [(4, 31), (4, 37)]
    assert str(remote.value) == str(local.value)
    assert "(4, 31)" in str(remote.value)

"""A fill value in nested loops costs its item, and not the worker."""

import os

import dask.array as da
import numpy as np

import dasklinalg as dl
from tests.conftest import CPU_BACKENDS
from tests.frontend.test_loop_budget import cube
from tests.runtime.cluster.clusters import gather, worker_processes


def test_a_worker_outlives_a_fill_value_in_three_nested_loops():
    values = da.from_array(np.array([3.0, 9999, 4, 2]), chunks=2)
    summing = dl.vectorize(cube, signature="()->()")
    with worker_processes(1) as client:
        pids = client.run(os.getpid)
        for backend in CPU_BACKENDS:
            total, info = gather(client, summing(values, return_info=True, backend=backend))
            np.testing.assert_array_equal(total, [cube(3), np.nan, cube(4), cube(2)])
            assert np.flatnonzero(info).tolist() == [1]
        assert client.run(os.getpid) == pids

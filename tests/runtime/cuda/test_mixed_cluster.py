"""One graph on two worker processes, of which only one has a GPU."""

import numpy as np
import pytest
from dask.graph_manipulation import clone
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from tests.api.calls.helpers import lazy
from tests.runtime.cluster.clusters import gather, worker_processes


def equip(with_gpu):
    from dasklinalg._runtime.backends.cuda import offload
    from tests.runtime.cuda.emulation import install

    install().devices = int(with_gpu)
    offload.repays_transfer = lambda *block: True


def kernels_launched():
    from tests.runtime.cuda.emulation import GPU

    return len(GPU.launches)


@pytest.mark.slow
def test_results_from_a_gpu_worker_and_a_cpu_worker_fit_together():
    a = np.random.default_rng(0).normal(size=(1200, 4, 4))
    a[7, 0, 0], a[700, :, 2] = np.nan, 0
    regular = np.delete(np.arange(len(a)), [7, 700])
    results = []
    with worker_processes(2) as client:
        gpu, cpu = client.nthreads()
        client.run(equip, True, workers=[gpu])
        client.run(equip, False, workers=[cpu])
        # Each worker takes one block of the stack, and then the other.
        for homes in ([gpu, cpu], [cpu, gpu]):
            blocks = []
            for block, home in zip(np.split(a, 2), homes, strict=True):
                svd = dl.svd(lazy(block, -1), on_error="nan")
                factors, info = dl.lu_factor(lazy(block, -1), return_info=True)
                # Fresh keys, so that no result of the other worker is reused.
                arrays = clone(*svd, *factors, info)
                blocks.append(gather(client, arrays, workers=[home]))
            results.append([np.concatenate(parts) for parts in zip(*blocks, strict=True)])
        launches = client.run(kernels_launched)

    assert (launches[gpu], launches[cpu]) == (4, 0)
    (u, s, _, lu, swaps, info), (_, _, other_vh, other_lu, other_swaps, other_info) = results
    assert_allclose((u * s[:, None] @ other_vh)[regular], a[regular], atol=1e-10)
    assert_allclose(lu, other_lu, atol=1e-10)
    assert_array_equal(swaps, other_swaps)
    assert_array_equal(info, other_info)
    assert {place: info[place] for place in np.flatnonzero(info)} == {7: -1, 700: 3}

"""Batches too long for the routines, and too large for the device."""

import sys

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._frontend.tracers.expansion import program_of
from dasklinalg._ir.operations import Problem
from dasklinalg._runtime.backends.cuda import bindings
from dasklinalg._runtime.backends.cuda.slicing import slice_length
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import run

AMPLE = 1 << 40


@pytest.mark.parametrize("count", [65_535, 65_536, 65_537])
def test_a_long_batch_is_right_to_its_last_matrix(gpu, count):
    a = stack(count, 2, 2)
    assert_allclose(run(dl.eigvalsh, a)[0], np.linalg.eigvalsh(a), rtol=1e-14)


@pytest.mark.parametrize("function", [dl.inv, dl.cholesky, dl.svdvals, dl.eigvalsh])
def test_a_routine_takes_a_long_slice_in_several_batches(gpu, function, monkeypatch):
    monkeypatch.setattr(bindings, "MOST_MATRICES", 7)
    a = stack(20, 3, 3)
    assert_allclose(run(function, a)[0], run(function, a, backend="lapack")[0], atol=1e-14)
    assert [count for _, count in gpu.calls[-3:]] == [7, 7, 6]


@pytest.mark.parametrize("size", [128, 1024, 16384])
def test_a_slice_has_fewer_entries_than_the_routines_can_index(size):
    problem = Problem("det", ("a",), {"n": size}, np.dtype("float32"), {})
    assert 0 < slice_length(program_of(problem), AMPLE) * size**2 < 2**29


@pytest.mark.gpu
def test_a_block_of_over_half_a_billion_entries():
    a = np.zeros((2**19 + 1, 32, 32), np.float32)
    a[:, range(32), range(32)] = 1
    a[:, 0, 0] = np.arange(1, len(a) + 1)
    with dask.config.set({"array.chunk-size": "4GiB"}):
        assert_allclose(run(dl.det, a, backend="cuda")[0], a[:, 0, 0])


@pytest.mark.parametrize("bound", ["reported_free", "limit"])
def test_slices_follow_the_free_memory_and_the_limit_of_the_pool(gpu, bound):
    gpu.capacity = 1 << 20
    setattr(gpu, bound, gpu.capacity)
    a = stack(400, 8, 8)
    assert_allclose(run(dl.svd, a)[1], np.linalg.svdvals(a))
    _, *lengths, _ = gpu.batches("gesvdjBatched")
    assert len(lengths) > 1 and len(set(lengths)) == 1 and lengths[0] < 50


def test_a_slice_is_halved_until_it_fits(gpu):
    gpu.capacity = 60_000
    a = stack(200, 8, 8)
    assert_allclose(run(dl.inv, a)[0], np.linalg.inv(a), atol=1e-15)
    assert max(gpu.batches("getrsBatched")) in (200 // 8, 200 // 16)


def test_one_matrix_that_does_not_fit_is_refused(gpu):
    gpu.capacity = 10_000
    with pytest.raises(dl.BackendError, match="out of memory"):
        run(dl.inv, stack(3, 40, 40))
    gpu.capacity = None
    run(dl.inv, stack(3, 40, 40))


@pytest.mark.parametrize(
    ("function", "launches", "waits"),
    [(eager.cholesky, 20, 5), (eager.inv, 35, 4), (eager.svd, 33, 4)],
)
def test_the_passes_around_a_vendor_routine(gpu, function, launches, waits):
    a = sys.modules["cupy"].asarray(stack(50, 12, 12))
    function(a)
    gpu.array_launches = gpu.synchronizations = 0
    function(a)
    assert gpu.array_launches <= launches
    assert gpu.synchronizations <= waits

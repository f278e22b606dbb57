"""BLAS threads and scratch memory."""

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._backends.lapack import workspace
from dasklinalg._backends.lapack.threads import BlasThreads, blas_libraries
from tests.accuracy.running import run
from tests.graph.helpers import stack


def threads():
    return max(blas["num_threads"] for blas in blas_libraries().info())


@pytest.fixture
def two_threads():
    if not blas_libraries().info():
        pytest.skip("this BLAS has no thread control")
    with blas_libraries().limit(limits=2):
        yield


@pytest.mark.parametrize(("count", "size", "expected"), [(1, 64, 1), (2, 65, 1), (1, 65, 2)])
def test_only_a_lone_large_matrix_keeps_its_threads(
    two_threads, after_each_call, count, size, expected
):
    seen = set()
    after_each_call(lambda routine, arguments: seen.add(threads()))
    run(dl.det, stack(count, size, size))
    assert (seen, threads()) == ({expected}, 2)


def test_threads_come_back_with_the_last_of_overlapping_tasks(two_threads):
    limits = BlasThreads()
    first, second = (limits.task(may_use_threads=True) for _ in range(2))
    first.__enter__()
    with second:
        assert threads() == 1
        first.__exit__(None, None, None)
        assert threads() == 1
    assert threads() == 2


def test_a_buffer_is_lent_again_only_when_its_last_view_is_gone():
    pool, shape = workspace.Workspace(), (4, 64, 64)
    view = pool.empty(shape, float).swapaxes(1, 2)[:1].view(np.int64)
    address, other = view.ctypes.data, pool.empty(shape, float)
    assert not np.shares_memory(view, other)
    del view
    assert pool.empty(shape, float).ctypes.data == address


def test_a_thread_keeps_only_its_latest_buffers(monkeypatch):
    monkeypatch.setattr(workspace, "KEPT_BYTES", 1 << 17)
    pool = workspace.Workspace()
    older, newer = (pool.empty((1 << 17,), np.uint8) for _ in range(2))
    memory = [np.frombuffer(loan.base.base, np.uint8) for loan in (older, newer)]
    del older, newer
    pool.trim()
    again = [pool.empty((1 << 17,), np.uint8) for _ in range(2)]
    assert [any(np.shares_memory(a, m) for a in again) for m in memory] == [False, True]

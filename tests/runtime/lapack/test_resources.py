"""BLAS threads and scratch memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._runtime.backends.lapack import buffers
from dasklinalg._runtime.backends.lapack.threads import BlasThreads, blas_libraries
from tests.api.calls.helpers import lazy, stack


def threads():
    return max(blas["num_threads"] for blas in blas_libraries().info())


@pytest.fixture
def unlimited():
    """BLAS's own number of threads. A limit set here would keep other threads from setting one."""
    if not blas_libraries().info() or threads() == 1:
        pytest.skip("this BLAS has no threads to limit")
    return threads()


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
@pytest.mark.parametrize(
    ("count", "size", "keeps"), [(1, 64, False), (2, 65, False), (1, 65, True)]
)
def test_only_a_lone_large_matrix_keeps_its_threads(
    unlimited, after_each_call, scheduler, count, size, keeps
):
    seen = set()
    after_each_call(lambda routine, arguments: seen.add(threads()))
    dl.det(lazy(stack(count, size, size), -1)).compute(scheduler=scheduler)
    assert (seen, threads()) == ({unlimited if keeps else 1}, unlimited)


def test_threads_come_back_with_the_last_of_overlapping_tasks(unlimited):
    limits = BlasThreads()
    first, second = (limits.task(may_use_threads=False) for _ in range(2))
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        assert [pool.submit(threads).result() for pool in (one, other)] == [1, 1]
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(threads).result() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert [pool.submit(threads).result() for pool in (one, other)] == [unlimited] * 2


def test_a_second_large_matrix_ends_the_use_of_threads(unlimited):
    limits = BlasThreads()
    with limits.task(may_use_threads=True):
        assert threads() == unlimited
        with limits.task(may_use_threads=True):
            assert threads() == 1
    assert threads() == unlimited


def test_users_can_still_set_a_limit_of_their_own(unlimited):
    dl.det(lazy(stack(8, 3, 3), 2)).compute(scheduler="threads")
    with blas_libraries().limit(limits=1):
        assert threads() == 1
    assert threads() == unlimited


def test_a_buffer_is_lent_again_only_when_its_last_view_is_gone():
    pool, shape = buffers.BufferPool(), (4, 64, 64)
    view = pool.empty(shape, float).swapaxes(1, 2)[:1].view(np.int64)
    address, other = view.ctypes.data, pool.empty(shape, float)
    assert not np.shares_memory(view, other)
    del view
    assert pool.empty(shape, float).ctypes.data == address


def test_a_thread_keeps_only_its_latest_buffers(monkeypatch):
    monkeypatch.setattr(buffers, "KEPT_BYTES", 1 << 17)
    pool = buffers.BufferPool()
    older, newer = (pool.empty((1 << 17,), np.uint8) for _ in range(2))
    memory = [np.frombuffer(loan.base.base, np.uint8) for loan in (older, newer)]
    del older, newer
    pool.trim()
    again = [pool.empty((1 << 17,), np.uint8) for _ in range(2)]
    assert [any(np.shares_memory(a, m) for a in again) for m in memory] == [False, True]

"""Apple's BLAS, by a mock with its two calls, whose setting belongs to the calling thread."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import dasklinalg as dl
from dasklinalg._runtime.backends.lapack import threads
from tests.api.calls.helpers import lazy, stack

MANY, ONE = 0, 1


class Accelerate(threading.local):
    threading = MANY

    def BLASGetThreading(self):
        return self.threading

    def BLASSetThreading(self, value):
        self.threading = value


@pytest.fixture
def macos(monkeypatch):
    """Makes its argument the system's framework."""

    def install(library):
        monkeypatch.setattr(threads, "sys", SimpleNamespace(platform="darwin"))
        monkeypatch.setattr(threads, "ctypes", SimpleNamespace(CDLL=lambda path: library))
        threads._accelerate.cache_clear()
        return library

    yield install
    threads._accelerate.cache_clear()


@pytest.mark.parametrize("before", [MANY, ONE])
@pytest.mark.parametrize(("count", "size", "keeps"), [(8, 3, False), (2, 65, False), (1, 65, True)])
def test_a_task_limits_its_own_thread(macos, after_each_call, before, count, size, keeps):
    accelerate, seen = macos(Accelerate()), set()
    after_each_call(lambda routine, arguments: seen.add(accelerate.threading))

    def on_a_worker():
        accelerate.threading = before
        dl.det(lazy(stack(count, size, size), -1)).compute()
        return accelerate.threading

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(on_a_worker).result() == before
    assert seen == {before if keeps else ONE}


def test_a_system_without_the_calls(macos):
    macos(object())
    assert dl.det([[2.0, 0], [0, 3]]).compute() == 6

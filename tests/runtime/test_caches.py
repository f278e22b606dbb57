"""The dictionary of recent entries, under threads and forks."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dasklinalg._common.caches import LRU


def test_threads_evict_each_others_entries_and_never_see_a_wrong_one(request):
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1e-6)
    squares = LRU(4)

    def all_right(start):
        keys = [(start + i) % 9 for i in range(5000)]
        return all((squares.get(k) or squares.setdefault(k, k * k)) == k * k for k in keys)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(all_right, range(4)))
    assert len(squares) == 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_use_a_cache_that_another_thread_was_changing():
    cache, has_begun, may_end = LRU(2), threading.Event(), threading.Event()

    class SlowKey:
        def __hash__(self):
            has_begun.set()
            return int(may_end.wait())

    thread = threading.Thread(target=cache.__setitem__, args=(SlowKey(), 1))
    thread.start()
    has_begun.wait()
    if not (child := os.fork()):
        user = threading.Thread(target=cache.update, args=({1: 1, 2: 2, 3: 3},))
        user.start()
        user.join(20)
        os._exit(0 if set(cache) == {2, 3} else 1)
    may_end.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0

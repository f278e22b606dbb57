"""Looking at the stacks of other threads, as `explain` and abandoned tasks do."""

import gc
import threading

import pytest

from dasklinalg._common.stacks import frames_by_thread
from tests.api.calls.test_schedulers import run_python


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_collector_is_left_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        names = [x.f_code.co_name for x in frames_by_thread()[threading.get_ident()]]
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
    assert "test_the_collector_is_left_as_it_was" in names


def test_a_thread_may_end_during_a_finalizer():
    """Python 3.11 crashes on this if the collector runs during the look."""
    run_python("""
        import gc, threading, time
        from dasklinalg._api.explain.clock import _is_importing

        class Cycle:
            def __init__(self):
                self.itself = self

            def __del__(self):
                time.sleep(0.0005)

        def descend(depth):
            return descend(depth - 1) if depth else time.sleep(0.0003)

        gc.freeze()
        gc.set_threshold(20)
        for _ in range(300):
            thread = threading.Thread(target=descend, args=(200,))
            thread.start()
            Cycle()
            assert not _is_importing(thread)
            thread.join()
    """)

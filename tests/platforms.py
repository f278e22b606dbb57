"""What some systems lack, for the tests that need it."""

import asyncio
import ctypes
import sys

import numpy as np
import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
#: On Windows and on Apple's processors, `numpy.longdouble` is no wider than `numpy.float64`.
HAS_LONG_DOUBLE = np.dtype(np.longdouble).itemsize > 8

# Before Python 3.13, distributed waits for Windows' coarse clock to repeat a reading.
_NO_CLUSTERS = "distributed's clock hangs under Wine"
needs_cluster = pytest.mark.skipif(IS_WINE, reason=_NO_CLUSTERS)


def skip_without_clusters():
    """For a fixture, which takes no marks."""
    if IS_WINE:
        pytest.skip(_NO_CLUSTERS)


def skip_without_wider_type(dtype):
    """For a test whose reference needs more digits than this dtype has."""
    if np.finfo(dtype).bits == 64 and not HAS_LONG_DOUBLE:
        pytest.skip("this platform has no wider precision")


def keep_event_loops_awake():
    """Under Wine, a loop may miss a wake-up from another thread, and zarr would wait for ever."""

    def tick(loop):
        loop.call_later(0.05, tick, loop)

    class Policy(asyncio.DefaultEventLoopPolicy):
        def new_event_loop(self):
            tick(loop := super().new_event_loop())
            return loop

    asyncio.set_event_loop_policy(Policy())

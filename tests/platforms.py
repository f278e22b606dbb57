"""What some systems lack, for the tests that need it."""

import ctypes
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


def skip_without_clusters():
    """Before Python 3.13, distributed waits for Windows' coarse clock to repeat a reading."""
    if IS_WINE:
        pytest.skip("distributed's clock hangs under Wine")

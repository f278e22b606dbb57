"""A strict host emulation of as much of CuPy as the cuda back end uses.

It computes with NumPy and SciPy, and refuses what CuPy or the CUDA libraries would refuse or get
wrong. `tests/cuda/test_real_cupy.py` holds its names and signatures against the real wheel.
"""

import sys
from contextlib import contextmanager

from dasklinalg._backends.cuda import device, self_checks
from tests.cuda.emulation.memory import GPU
from tests.cuda.emulation.module import build_module


def _forget_device():
    device.absence.cache_clear()
    self_checks.FAULTS.clear()


def install():
    """Give this process a fresh emulated GPU, and return its state."""
    GPU.reset()
    _forget_device()
    sys.modules["cupy"] = build_module()
    return GPU


@contextmanager
def emulated_gpu():
    previous = sys.modules.get("cupy")
    try:
        yield install()
    finally:
        del sys.modules["cupy"]
        if previous is not None:
            sys.modules["cupy"] = previous
        _forget_device()

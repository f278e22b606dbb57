"""A strict host emulation of as much of CuPy as the cuda back end uses.

It computes with NumPy and SciPy, and refuses what CuPy or the CUDA libraries would refuse or get
wrong. It flushes subnormals and divides as CuPy does, and interprets the PTX of our own kernels.
`tests/runtime/cuda/test_real_cupy.py` holds its names and signatures against the real wheel.
"""

import sys
from contextlib import contextmanager

from dasklinalg._runtime.backends.cuda import bindings, device, kernel, self_checks, thresholds
from tests.runtime.cuda.emulation.memory import GPU
from tests.runtime.cuda.emulation.module import build_module, build_unbound_routines

_HAS_KERNEL, _CUSOLVER_LIBRARY = thresholds.has_kernel, bindings._cusolver_library


def _forget_device():
    device.cupy.cache_clear()
    device.absence.cache_clear()
    device._capability.cache_clear()
    device._has_watchdog.cache_clear()
    device._fatal_error = None
    self_checks.VERDICTS.clear()
    self_checks.has_geev.cache_clear()
    kernel.LOADED.clear()
    thresholds.has_kernel, bindings._cusolver_library = _HAS_KERNEL, _CUSOLVER_LIBRARY


def install(kernels=True):
    """Give this process a fresh emulated GPU, and return its state.

    Without ``kernels``, small matrices too take the vendor's routines, which compile nothing.
    """
    GPU.reset()
    _forget_device()
    if not kernels:
        thresholds.has_kernel = lambda graph: False
    sys.modules["cupy"] = build_module()
    bindings._cusolver_library = build_unbound_routines
    return GPU


@contextmanager
def emulated_gpu(kernels=False):
    previous = sys.modules.get("cupy")
    try:
        yield install(kernels)
    finally:
        del sys.modules["cupy"]
        if previous is not None:
            sys.modules["cupy"] = previous
        _forget_device()

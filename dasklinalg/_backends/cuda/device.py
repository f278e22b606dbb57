"""Whether this process has CuPy and a GPU. Nothing is probed before the first question."""

from __future__ import annotations

import functools
import importlib
from typing import Any

_INSTALL = "install dasklinalg with its cuda12 or cuda13 extra on the workers"


def cupy() -> Any:
    return importlib.import_module("cupy")


@functools.cache
def absence() -> str | None:
    """Why there is no GPU to use, with the remedy; None if there is one."""
    try:
        runtime = cupy().cuda.runtime
    except ImportError as error:
        return f"CuPy cannot be imported ({error}); {_INSTALL}"
    try:
        devices, detail = runtime.getDeviceCount(), "CUDA lists none"
    except RuntimeError as error:
        devices, detail = 0, str(error)
    if devices:
        return None
    return f"CuPy finds no GPU ({detail}); check the NVIDIA driver and CUDA_VISIBLE_DEVICES"


def free_bytes() -> int:
    """What the driver has left, and what CuPy's pool holds but does not use."""
    unallocated, _ = cupy().cuda.runtime.memGetInfo()
    return int(unallocated + cupy().get_default_memory_pool().free_bytes())


def is_out_of_memory(error: Exception) -> bool:
    """CuPy's pool raises MemoryError, and the libraries a status with ALLOC in its name."""
    from_library = isinstance(error, RuntimeError) and "ALLOC" in str(error).upper()
    return from_library or isinstance(error, MemoryError)


def description() -> str:
    runtime = cupy().cuda.runtime
    properties = runtime.getDeviceProperties(runtime.getDevice())
    major, minor = divmod(runtime.runtimeGetVersion() // 10, 100)
    return (
        f"{properties['name'].decode()} ({properties['totalGlobalMem'] / 2**30:.0f} GiB), "
        f"CuPy {cupy().__version__}, CUDA {major}.{minor}"
    )

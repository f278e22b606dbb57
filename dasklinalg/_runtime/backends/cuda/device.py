"""Whether this process has CuPy and a GPU. Nothing is probed before the first question."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from typing import Any, TypeVar

from dasklinalg._common.errors import BackendError
from dasklinalg._common.forks import delaying_forks, in_every_child

T = TypeVar("T")

_INSTALL = "install dasklinalg with its cuda12 or cuda13 extra on the workers"
_FORKED = (
    "CUDA does not work in a process that was forked after its parent had started it; "
    'start processes by the "spawn" method'
)

#: Turing's. A later one would raise the version that the driver must know.
KERNEL_CAPABILITY = 7, 5

#: The process in which CUDA was started and found a GPU: this one, or one it was forked from.
_cuda_process: int | None = None
#: The error that has destroyed the context. Only a new process can use CUDA after that.
_fatal_error: str | None = None


@functools.cache
def cupy() -> Any:
    return importlib.import_module("cupy")


@functools.cache
@delaying_forks()
def absence() -> str | None:
    """Why there is no GPU to use, with the remedy; None if there is one."""
    global _cuda_process
    if _cuda_process not in (None, os.getpid()):
        return _FORKED
    try:
        runtime = cupy().cuda.runtime
    except ImportError as error:
        return f"CuPy cannot be imported ({error}); {_INSTALL}"
    try:
        devices, detail = runtime.getDeviceCount(), "CUDA lists none"
    except RuntimeError as error:
        devices, detail = 0, str(error)
    if devices:
        _cuda_process = os.getpid()
        return None
    return f"CuPy finds no GPU ({detail}); check the NVIDIA driver and CUDA_VISIBLE_DEVICES"


in_every_child(absence.cache_clear)


def loss() -> str | None:
    """Why a GPU that this process had is of no more use to it, with the remedy."""
    return _fatal_error and (
        f"the GPU has lost its context, and all arrays on it ({_fatal_error}). Restart the process "
        "to use it again. Under backend='auto', NumPy blocks go on with the CPU."
    )


def check_context(error: Exception) -> None:
    """After an error. Some, such as a time-out, make every later call in the process fail."""
    global _fatal_error
    try:
        cupy().cuda.get_current_stream().synchronize()
    except RuntimeError as lasting:
        if not is_out_of_memory(lasting):
            _fatal_error = _fatal_error or str(lasting)
            raise BackendError(loss()) from error


def number() -> int:
    """Of the current device."""
    try:
        return int(cupy().cuda.runtime.getDevice())
    except RuntimeError as error:
        check_context(error)
        raise


def has_watchdog() -> bool:
    """Whether the system kills a long launch, as it does on a GPU with a display."""
    return _has_watchdog(number())


@functools.cache
def _has_watchdog(device: int) -> bool:
    runtime = cupy().cuda.runtime
    return bool(runtime.deviceGetAttribute(runtime.cudaDevAttrKernelExecTimeout, device))


def with_room(action: Callable[[], T]) -> T:
    """For what needs the same memory however short a slice is. The pool may be sitting on that."""
    try:
        return action()
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
    cupy().get_default_memory_pool().free_all_blocks()
    return action()


def free_bytes() -> int:
    """What the driver has left and CuPy's pool does not use, within the limit of that pool."""
    (unallocated, _), pool = cupy().cuda.runtime.memGetInfo(), cupy().get_default_memory_pool()
    free, limit = unallocated + pool.free_bytes(), pool.get_limit()
    return int(min(free, limit - pool.used_bytes()) if limit else free)


def resident_threads() -> int:
    """How many the current device can hold at a time."""
    properties = cupy().cuda.runtime.getDeviceProperties(number())
    return int(properties["multiProcessorCount"] * properties["maxThreadsPerMultiProcessor"])


def takes_our_kernels() -> bool:
    """Whether the current device is of the generation that their PTX is for, or of a later one."""
    return _capability(number()) >= KERNEL_CAPABILITY


@functools.cache
def _capability(device: int) -> tuple[int, int]:
    properties = cupy().cuda.runtime.getDeviceProperties(device)
    return properties["major"], properties["minor"]


#: The status for it, by the class of CuPy's error. Naming those would load each library.
_OUT_OF_MEMORY = {"CUDARuntimeError": 2, "CUDADriverError": 2, "CUSOLVERError": 2, "CUBLASError": 3}


def is_out_of_memory(error: Exception) -> bool:
    """CuPy's pool raises MemoryError, and the driver and the libraries a status that says so."""
    status = _OUT_OF_MEMORY.get(type(error).__name__)
    return isinstance(error, MemoryError) or (
        status is not None and vars(error).get("status") == status
    )


def description() -> str:
    runtime = cupy().cuda.runtime
    try:
        cupy().cuda.device.get_cublas_handle(), cupy().cuda.device.get_cusolver_handle()
    except (ImportError, RuntimeError) as error:
        raise BackendError(
            f"cuBLAS or cuSOLVER cannot be loaded ({error}), so only matrices up to 24 x 24 can "
            "use the GPU; install the CUDA toolkit, or CuPy with its ctk extra"
        ) from error
    properties = runtime.getDeviceProperties(number())
    major, minor = divmod(runtime.runtimeGetVersion() // 10, 100)
    return (
        f"{properties['name'].decode()} ({properties['totalGlobalMem'] / 2**30:.0f} GiB), "
        f"CuPy {cupy().__version__}, CUDA {major}.{minor}"
    )

"""Calls of cuBLAS and cuSOLVER through CuPy's raw bindings, which take addresses as integers."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.layout import routine_name
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.cuda.device import cupy

# The values of cublasFillMode_t, cublasSideMode_t and cublasDiagType_t. Those of
# cublasOperation_t are SciPy's codes for ``trans``.
LOWER, UPPER = 0, 1
RIGHT_SIDE = 1
NON_UNIT_DIAGONAL = 0

#: cudaDataType, by the dtype's character.
DATA_TYPES = {"f": 0, "d": 1, "F": 4, "D": 5}


#: Some batched routines go wrong from 65,535 matrices on, where a grid dimension ends.
MOST_MATRICES = 1 << 15


def _address(argument: Array | int) -> int:
    if isinstance(argument, int):
        return int(argument)
    return int(argument.ctypes.data if isinstance(argument, np.ndarray) else argument.data.ptr)


def _step(argument: Array | int) -> int:
    return 0 if isinstance(argument, int) or len(argument) == 1 else int(argument.strides[0])


def addresses(stack: Array, count: int) -> Array:
    """The address of each matrix, on the device. A lone matrix is named ``count`` times."""
    first, step = _address(stack), _step(stack)
    if not step:
        return cupy().zeros(count, np.int64) + first
    return cupy().arange(first, first + count * step, step, dtype=np.int64)


def _in_batches(
    function: Any, handle: int, count: int, length: int, arguments: Sequence[Array | int]
) -> None:
    """The routine's last parameter is the length of its batch."""
    places = [(_address(argument), _step(argument)) for argument in arguments]
    for i in range(0, count, length):
        function(handle, *(first + i * step for first, step in places), min(length, count - i))


def cublas_batched(routine: str, dtype: Any, count: int, *arguments: Array | int) -> None:
    """An array has an entry for each matrix, or one that all of them share."""
    # Handles belong to one thread and one device, so they are never kept.
    cuda = cupy().cuda
    function = getattr(cuda.cublas, routine_name(routine, dtype))
    _in_batches(function, cuda.device.get_cublas_handle(), count, MOST_MATRICES, arguments)


def _cusolver_function(routine: str, dtype: Any) -> Any:
    """The routines of cuSOLVER's generic interface have no dtype in their names."""
    name = routine if dtype is None else routine_name(routine, dtype)
    return getattr(cupy().cuda.cusolver, name)


def cusolver(routine: str, dtype: Any, *arguments: Array | int) -> Any:
    handle = cupy().cuda.device.get_cusolver_handle()
    return _cusolver_function(routine, dtype)(handle, *map(_address, arguments))


def cusolver_batched(routine: str, dtype: Any, count: int, *arguments: Array | int) -> None:
    handle = cupy().cuda.device.get_cusolver_handle()
    _in_batches(_cusolver_function(routine, dtype), handle, count, MOST_MATRICES, arguments)


@functools.cache
def _cusolver_library() -> Any:
    """The one that CuPy has loaded, by the finder that it depends on."""
    finder = importlib.import_module("cuda.pathfinder")
    return ctypes.CDLL(finder.load_nvidia_dynamic_lib("cusolver").abs_path)


def unbound_batched(routine: str, count: int, length: int, *arguments: Array | int) -> None:
    """A routine of cuSOLVER's that CuPy does not bind, on batches of at most this length."""
    cuda, function = cupy().cuda, getattr(_cusolver_library(), f"cusolverDn{routine}")

    def call(*integers: int) -> None:
        if status := function(*map(ctypes.c_int64, integers)):
            raise cuda.cusolver.CUSOLVERError(status)

    handle = cuda.device.get_cusolver_handle()
    cuda.cusolver.setStream(handle, cuda.get_current_stream().ptr)
    _in_batches(call, handle, count, length, arguments)


def has_unbound(routine: str) -> bool:
    return hasattr(_cusolver_library(), f"cusolverDn{routine}")


def cusolver_for_each(routine: str, dtype: Any, count: int, *arguments: Array | int) -> None:
    """Call a routine per matrix. An array gives each call its next entry, or all its only one."""
    function, handle = _cusolver_function(routine, dtype), cupy().cuda.device.get_cusolver_handle()
    places = [(_address(argument), _step(argument)) for argument in arguments]
    for i in range(count):
        function(handle, *(first + i * step for first, step in places))


def workspace(routine: str, dtype: Any, *arguments: Array | int) -> tuple[Array, int]:
    """``work, lwork`` for a routine, given the arguments of its size query."""
    size = int(cusolver(f"{routine}_bufferSize", dtype, *arguments))
    return cupy().empty((1, max(size, 1)), dtype), size


@contextmanager
def parameters(kind: str) -> Iterator[int]:
    """One of cuSOLVER's opaque objects, with its default settings."""
    library = cupy().cuda.cusolver
    handle = getattr(library, f"create{kind}")()
    try:
        yield handle
    finally:
        getattr(library, f"destroy{kind}")(handle)

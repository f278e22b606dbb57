"""Calls of SciPy's BLAS and LAPACK, once for each matrix of a stack."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from typing import Any

import numpy as np
import scipy
from scipy.linalg import cython_blas, cython_lapack

from dasklinalg._codegen.arrays.layout import routine_name
from dasklinalg._common.errors import BackendError
from dasklinalg._common.forks import delaying_forks
from dasklinalg._runtime.backends.lapack.loop import call_for_each

#: A string is a flag, an int an INTEGER, and a float a scalar of the routine's dtype. An array
#: gives each call the next entry of its first axis, or every call the same if it has only one.
Argument = str | int | float | np.ndarray

_LARGEST_INTEGER = 2**31 - 1
_SLOT_BYTES = 16

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def incompatibility() -> str | None:
    """Why this SciPy's routines must not be called, with the remedy; None if they may be."""
    # "has ilp64" is about SciPy's own calls. Before 1.18 this key is absent, and int is the rule.
    if not scipy.show_config("dicts")["Build Dependencies"]["blas"].get("cython blas ilp64"):
        return None
    return (
        f"SciPy {scipy.__version__} was built with 64-bit LAPACK integers (ILP64), but dasklinalg "
        "passes 32-bit ones; install SciPy's wheel from PyPI on the workers, or build it with "
        "-Dcython-blas-abi=lp64"
    )


@functools.cache
def _address(routine: str, dtype: np.dtype[Any]) -> int:
    name = routine_name(routine, dtype)
    capsule = cython_lapack.__pyx_capi__.get(name) or cython_blas.__pyx_capi__[name]
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


def _encode(constant: str | int | float, dtype: np.dtype[Any]) -> bytes:
    if isinstance(constant, str):
        return constant.encode()
    if isinstance(constant, float):
        return dtype.type(constant).tobytes()
    if constant > _LARGEST_INTEGER:
        raise BackendError("the matrix is too large for the 32-bit indices of SciPy's LAPACK")
    return struct.pack("i", constant)


def call(routine: str, dtype: np.dtype[Any], *arguments: Argument) -> None:
    """Call a routine, named as for real matrices but without its prefix, for every matrix."""
    constants = (ctypes.c_double * (len(arguments) * _SLOT_BYTES // 8))()
    slots, first_slot = memoryview(constants).cast("B"), ctypes.addressof(constants)
    count, pointers, strides = 1, [], []
    for place, argument in enumerate(arguments):
        if isinstance(argument, np.ndarray):
            count = max(count, len(argument))
            pointers.append(argument.ctypes.data)
            strides.append(argument.strides[0] if len(argument) > 1 else 0)
        else:
            encoded, offset = _encode(argument, dtype), place * _SLOT_BYTES
            slots[offset : offset + len(encoded)] = encoded
            pointers.append(first_slot + offset)
            strides.append(0)
    # At a fork, OpenBLAS ends its threads even if they are at work, and keeps its locks.
    with delaying_forks():
        call_for_each(_address(routine, dtype), count, pointers, strides)


def optimal_work(
    routine: str, dtype: np.dtype[Any], before: tuple[Argument, ...], after: tuple[Argument, ...]
) -> int:
    """Ask a routine for its best ``lwork``, given the arguments around ``work, lwork``."""
    answer, status = np.zeros((1, 1), dtype), np.zeros(1, np.int32)
    query = [a[:1] if isinstance(a, np.ndarray) else a for a in (*before, answer, -1, *after)]
    call(routine, dtype, *query, status)
    # The answer comes as a float, which single precision may have rounded down.
    size = math.floor(float(answer[0, 0].real) * (1 + float(np.finfo(dtype).eps)))
    return size if size > 0 else _LARGEST_INTEGER + 1

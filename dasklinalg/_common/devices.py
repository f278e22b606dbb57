"""Telling host arrays from device arrays without importing CuPy."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

#: A NumPy or a CuPy array.
Array = Any


def on_device(array: object) -> bool:
    # Whoever holds a CuPy array has imported CuPy.
    cupy = sys.modules.get("cupy")
    return isinstance(array, getattr(cupy, "ndarray", ()))


def array_module(*arrays: object) -> Any:
    """CuPy if any of the arrays is on a device, else NumPy."""
    return sys.modules["cupy"] if "cupy" in sys.modules and any(map(on_device, arrays)) else np


def to_host(array: Any) -> Any:
    return sys.modules["cupy"].asnumpy(array) if on_device(array) else array

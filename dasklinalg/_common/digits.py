"""Whether one of Python's numbers may take a short dtype from the other paths of a function."""

from __future__ import annotations

from typing import Any

import numpy as np


def holds_digits(dtype: np.dtype[Any], number: complex) -> bool:
    """An integer must be exact. A float must read the same, as 0.1 does in single precision."""
    if isinstance(number, complex):
        return holds_digits(dtype, number.real) and holds_digits(dtype, number.imag)
    limits = np.finfo(dtype)
    if not abs(number) <= float(limits.max):
        return isinstance(number, float) and not np.isfinite(number)
    with np.errstate(all="ignore"):
        short = limits.dtype.type(number)
    return float(short) == number or (isinstance(number, float) and float(str(short)) == number)

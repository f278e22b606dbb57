"""How numbers, arrays and lists that meet a stand-in become steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._devices import to_host
from dasklinalg._dtypes import is_supported
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.forms import as_array, nan_filled
from dasklinalg._language.recording import active_recorder
from dasklinalg._language.values import Value, record, refuse, stored_dtype

#: Python's numbers take the dtype of the array that they meet.
WEAK_TYPES = (int, float, complex)


def holds_value(item: Any) -> bool:
    return isinstance(item, Value) or (
        isinstance(item, list | tuple) and any(map(holds_value, item))
    )


def known_array(item: Any) -> Any:
    """A stand-in, or else a NumPy array."""
    if isinstance(item, Value):
        return item
    if holds_value(item):
        return np.stack([lifted(part) for part in item])
    array = as_array(item)
    if not is_in_memory(array):
        refuse("A lazy or stored array that is not an operand", "Pass it as one, or load it first.")
    if np.ma.isMaskedArray(array):
        array = nan_filled(array) if np.ma.is_masked(array) else array.data
    if not is_supported(array.dtype):
        refuse(f"A constant of dtype {array.dtype}", "Convert it to numbers, with astype.")
    return to_host(array)


def constant(array: Any, dtype: Any = None) -> Any:
    """A value that is passed when the kernel runs."""
    recorder, array = active_recorder(), np.asarray(array)
    dtype = np.dtype(array.dtype.char if dtype is None else dtype)
    assert recorder is not None
    number = recorder.add_constant(array, stored_dtype(dtype))
    return record("constant", (), array.shape, dtype, number)


def literal(number: Any, dtype: Any) -> Any:
    """A value that is compiled in. Its detail is its bytes, which tell all values apart."""
    with np.errstate(all="ignore"):
        bits = np.array(number).astype(stored_dtype(np.dtype(dtype))).tobytes()
    return record("literal", (), (), dtype, bits)


def positions(length: int, dtype: Any = np.int32) -> Any:
    return record("positions", (), (length,), dtype)


def lifted(item: Any, dtype: Any = None) -> Any:
    """The stand-in for anything that NumPy takes as an array, in this dtype if one is given."""
    if type(item) in (*WEAK_TYPES, bool):
        with np.errstate(all="ignore"):
            number = np.array(item, dtype)
        recorder = active_recorder()
        is_fixed = not (recorder and recorder.is_users) or (
            type(item) in (int, bool) and -2 <= item <= 2
        )
        return literal(number[()], number.dtype) if is_fixed else constant(number)
    array = known_array(item)
    if not isinstance(array, Value):
        return constant(array, dtype)
    return array if dtype is None else converted(array, dtype)


def converted(x: Value, dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        refuse(f"Converting complex numbers to {dtype}", "Take the real part with .real first.")
    return record("astype", [x], x.shape, dtype)

"""How numbers, arrays and lists that meet a tracer become steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._common.devices import to_host
from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.tracers.aliasing import current
from dasklinalg._frontend.tracers.trace import active_trace, refuse, the_trace
from dasklinalg._frontend.tracers.values import (
    Array,
    Proxy,
    Run,
    Value,
    emit,
    stored_dtype,
)
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.forms import Tracer, as_array, nan_filled

#: Python's numbers take the dtype of the array that they meet.
WEAK_TYPES = (int, float, complex)


class HasLabels:
    """The base of the tracers for an object of pandas or xarray."""

    #: The tracer for its array.
    plain: Any


def holds_tracer(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return any(map(holds_tracer, item))
    if isinstance(item, slice):
        return holds_tracer((item.start, item.stop, item.step))
    return isinstance(current(item), Tracer)


def known_array(item: Any) -> Any:
    """An `Array` or else a NumPy array."""
    if isinstance(item := current(item), Array):
        return item.plain if isinstance(item, HasLabels) else item
    if isinstance(item, Proxy):
        return known_array(item.for_numpy())
    if isinstance(item, list | tuple) and holds_tracer(item):
        if isinstance(item[0], Run):
            return item[0].stacked()
        return np.stack(list(map(any_length, item)))
    if isinstance(item, np.matrix):
        refuse("An np.matrix", "Make an array of it with np.asarray, and multiply with @.")
    array = as_array(item)
    if not is_in_memory(array):
        refuse("A lazy or stored array that is not an operand", "Pass it as one, or load it first.")
    is_masked = np.ma.isMaskedArray(array)
    if is_masked:
        array = nan_filled(array) if np.ma.is_masked(array) else array.data
    if not is_supported(array.dtype):
        refuse(f"A constant of dtype {array.dtype}", "Convert it to numbers, with astype.")
    if is_masked and array.dtype.kind in "fc" and active_trace():
        the_trace().gaps.follow((masked := constant(array)).number)
        return masked
    return to_host(array)


def any_length(item: Any, dtype: Any = None) -> Any:
    """`lifted`, but an array whose length depends on the data stays so."""
    if type(item) in (*WEAK_TYPES, bool) or isinstance(item, np.generic):
        return lifted(item, dtype)
    array = known_array(item)
    if not isinstance(array, Array):
        return constant(array, dtype)
    if dtype is None:
        return array
    return converted(array, dtype) if isinstance(array, Value) else array.astype(dtype, copy=False)


def constant(item: Any, dtype: Any = None) -> Any:
    """A value that is passed when the kernel runs."""
    dtype = np.dtype(np.asarray(item).dtype.char if dtype is None else dtype)
    number = the_trace().add_constant(item, stored_dtype(dtype))
    return emit("constant", (), np.shape(item), dtype, number)


def literal(number: Any, dtype: Any) -> Any:
    """A value that is compiled in. Its detail is its bytes, which tell all values apart."""
    with np.errstate(all="ignore"):
        bits = np.array(number).astype(stored_dtype(np.dtype(dtype))).tobytes()
    return emit("literal", (), (), dtype, bits)


def positions(length: int, dtype: Any = np.int32) -> Any:
    return emit("positions", (), (length,), dtype)


def lifted(item: Any, dtype: Any = None) -> Any:
    """The `Value` for anything that NumPy takes as an array, in this dtype if one is given."""
    if type(item) in (*WEAK_TYPES, bool):
        with np.errstate(all="ignore"):
            number = np.array(item, dtype)
        is_fixed = not the_trace().is_users or (type(item) in (int, bool) and -2 <= item <= 2)
        return literal(number[()], number.dtype) if is_fixed else constant(item, number.dtype)
    if isinstance(item, np.number | np.bool_) and is_supported(item.dtype):
        return constant(item, dtype)
    array = known_array(item)
    if not isinstance(array, Array):
        return constant(array, dtype)
    return array.fixed() if dtype is None else converted(array.fixed(), dtype)


def converted(x: Value, dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        refuse(f"Converting complex numbers to {dtype}", "Take the real part with .real first.")
    return emit("astype", [x], x.shape, dtype)

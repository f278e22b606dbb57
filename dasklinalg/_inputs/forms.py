"""The forms that an operand may take, and the array that each stands for."""

from __future__ import annotations

import sys
from collections import UserList, deque
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.base import is_dask_collection

from dasklinalg._common.devices import array_module, on_device
from dasklinalg._common.dtypes import common_dtype
from dasklinalg._common.parcels import Parcel
from dasklinalg._inputs.dask_arrays import (
    as_dask,
    from_foreign,
    is_foreign,
    is_in_memory,
    meta_module,
)
from dasklinalg._inputs.encodings import decoded_variable, needs_decoding
from dasklinalg._inputs.labels import check_pairing, labels_of
from dasklinalg._inputs.stored import StoredStack, as_stored, stacked_in_memory
from dasklinalg._inputs.units import check_one_scale, collecting_units, drop_units
from dasklinalg._inputs.wrappers import (
    check_dense,
    is_pandas,
    is_wrapper,
    masked_block,
    pandas_values,
    plain_block,
    unwrapped,
)

_LISTS = (list, tuple, deque, UserList)
_SCALARS = (float, int, complex, np.generic, str)


class Tracer:
    """The base of all tracers, which take the place of arrays while a function is traced."""


def as_array(value: Any) -> Any:
    """A dask array, an array in memory or a stored array (zarr, h5py), each of them unread.

    Any mask is NumPy's, and the public function that is running checks the units taken off.
    """
    units: list[Any] = []
    array = _array(value, units)
    if units:
        drop_units(units)
    return array


def units_of(value: Any) -> list[Any]:
    with collecting_units() as units:
        as_array(value)
    return units


def nan_filled(array: Any) -> Any:
    """An array in memory or a dask array as floats, with NaN in place of its mask."""
    if array.dtype.kind not in "biufc":
        return array
    dtype = common_dtype(array)
    if isinstance(array, da.Array):
        meta = meta_module(array).empty((0,) * array.ndim, dtype)
        return array.map_blocks(Parcel(nan_filled), meta=meta)
    floats = plain_block(array).astype(dtype, copy=False)
    return floats.filled(np.nan) if np.ma.isMaskedArray(floats) else floats


def _array(value: Any, units: list[Any]) -> Any:
    if type(value) is np.ndarray or on_device(value) or isinstance(value, Tracer):
        return value
    if isinstance(value, da.Array):
        return _with_plain_blocks(value, units)
    if isinstance(value, _SCALARS):
        return np.asarray(value)
    if isinstance(value, _LISTS):
        return np.asarray(value) if _is_plain(value) else _stacked(value, units)
    if _is_xarray(value):
        return _xarray_data(value, units)
    if is_pandas(value):
        return pandas_values(value)
    if is_wrapper(value):
        data, mask, unit = unwrapped(value)
        if unit is not None:
            units.append(unit)
        return _masked(_array(data, units), mask)
    check_dense(value)
    if is_foreign(value):
        return _array(from_foreign(value), units)
    if is_dask_collection(value):
        if isinstance(wrapped := getattr(value, "data", None), da.Array) or is_foreign(wrapped):
            return _array(wrapped, units)
        raise TypeError(
            f"expected an array, but got a lazy {type(value).__name__}. Make a dask array of it, "
            "as by dask.array.from_delayed or by a DataFrame's to_dask_array(lengths=True)."
        )
    stored = as_stored(value)
    return _array(np.asanyarray(value), units) if stored is None else stored


def _is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray | xarray.Variable)


def _xarray_data(value: Any, units: list[Any]) -> Any:
    variable = getattr(value, "variable", value)
    # The data attribute would load a variable that is still in its file.
    is_array = hasattr(variable._data, "__array_function__") or variable.chunks is not None
    is_on_file = not (is_array or variable._in_memory)
    if needs_decoding(variable):
        data = variable.chunk("auto").data if is_on_file else variable.data
        return decoded_variable(_array(data, units), variable)
    return variable if is_on_file else _array(variable.data, units)


def _masked(array: Any, mask: Any) -> Any:
    if mask is None:
        return array
    mask = from_foreign(mask) if is_foreign(mask) else mask
    if isinstance(array, np.ndarray) and not isinstance(mask, da.Array):
        return masked_block(array, mask)
    array = _lazy(array)
    mask = da.broadcast_to(da.asarray(mask), array.shape).rechunk(array.chunks)
    meta = np.empty((0,) * array.ndim, array.dtype)
    return da.map_blocks(Parcel(masked_block), array, mask, meta=meta)


def _with_plain_blocks(array: da.Array, units: list[Any]) -> da.Array:
    """Blocks are unwrapped before any are merged, which could lose their masks."""
    declared = array._meta
    if type(declared) is np.ndarray:
        return array
    check_dense(declared)
    if not is_wrapper(declared):
        return array
    block_units: list[Any] = []
    plain = _array(declared, block_units)
    if type(declared) is np.ma.MaskedArray and not block_units:
        return array
    units += block_units
    needs_mask = not isinstance(declared, np.ndarray) and np.ma.isMaskedArray(plain)
    meta = meta_module(plain).empty((0,) * array.ndim, array.dtype)
    return array.map_blocks(Parcel(_Unwrap(block_units, needs_mask)), meta=meta)


class _Unwrap:
    """Makes plain arrays of blocks that agree with what their dask array declares."""

    def __init__(self, units: Sequence[Any], needs_mask: bool) -> None:
        self._units, self._needs_mask = units, needs_mask

    def __dask_tokenize__(self) -> str:
        return repr((self._units, self._needs_mask))

    def __call__(self, block: Any) -> Any:
        if self._needs_mask and type(block) is np.ndarray:
            raise TypeError(
                "dask took the mask off a block when it cut it from its container. Pass the "
                "container itself, or give asarray=False to dask.array.from_array."
            )
        if not self._units:
            return plain_block(block)
        found: list[Any] = []
        array = _array(block, found)
        for unit in found:
            check_one_scale(self._units[0], unit)
        return array


def _is_plain(items: Sequence[Any]) -> bool:
    """Whether `np.asarray` would read nothing and lose nothing of the nested items."""
    return all(
        isinstance(item, _LISTS) and _is_plain(item)
        for item in items
        if not (isinstance(item, _SCALARS) or type(item) is np.ndarray)
    )


def _stacked(items: Sequence[Any], units: list[Any]) -> Any:
    parts = [_array(item, units) for item in items]
    for number, item in enumerate(items[1:] if labels_of(items) else (), 1):
        check_pairing("a list", [("its item 0", items[0], ""), (f"its item {number}", item, "")])
    if any(isinstance(part, Tracer) for part in parts):
        return np.stack(parts)
    if any(isinstance(part, da.Array) for part in parts):
        return da.stack([_lazy(part) for part in parts])
    xp = array_module(*parts)
    if xp is not np:
        read = (p if is_in_memory(p) else plain_block(p[(slice(None),) * p.ndim]) for p in parts)
        return xp.stack([xp.asarray(nan_filled(p) if np.ma.is_masked(p) else p) for p in read])
    if all(map(is_in_memory, parts)) and not any(isinstance(item, np.memmap) for item in items):
        return stacked_in_memory(parts)
    return StoredStack(parts)


def _lazy(array: Any) -> da.Array:
    if isinstance(array, da.Array):
        return array
    chunks = -1 if is_in_memory(array) else "auto"
    return as_dask(array, normalize_chunks(chunks, array.shape, dtype=array.dtype))

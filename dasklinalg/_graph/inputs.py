"""The forms that an operand may take, and how each becomes a dask array without being read."""

from __future__ import annotations

import itertools
import sys
import uuid
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import slices_from_chunks
from dask.base import is_dask_collection

from dasklinalg._devices import array_module, on_device

Chunks = tuple[tuple[Any, ...], ...]


def as_array(value: Any) -> Any:
    """A dask array, an array in memory or a stored array (zarr, h5py), each of them unread."""
    if isinstance(value, da.Array) or np.ma.isMaskedArray(value) or on_device(value):
        return value
    if isinstance(value, list | tuple):
        return _stacked(value) if _holds_arrays(value) else np.asarray(value)
    if _is_xarray(value):
        # The data attribute would load a variable that is still in its file.
        is_on_file = value.chunks is None and not getattr(value, "_in_memory", True)
        return getattr(value, "variable", value) if is_on_file else as_array(value.data)
    if is_dask_collection(value):
        if isinstance(wrapped := getattr(value, "data", None), da.Array):
            return wrapped
        raise TypeError(f"expected an array, but got a lazy {type(value).__name__}")
    return value if _is_stored(value) else np.asarray(value)


def _is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray | xarray.Variable)


def _is_stored(value: object) -> bool:
    # What can copy itself is in memory, and da.from_array would have it do so.
    return (
        isinstance(getattr(value, "dtype", None), np.dtype)
        and all(hasattr(value, name) for name in ("shape", "ndim", "__getitem__"))
        and not hasattr(value, "copy")
    )


def _holds_arrays(items: Sequence[Any]) -> bool:
    """Whether `np.asarray` would compute, unmask or refuse one of the nested items."""
    return any(
        _holds_arrays(item)
        if isinstance(item, list | tuple)
        else is_dask_collection(item) or np.ma.isMaskedArray(item) or on_device(item)
        for item in items
        if not isinstance(item, float | int | complex)
    )


def _stacked(items: Sequence[Any]) -> Any:
    parts = [as_array(item) for item in items]
    if any(isinstance(part, da.Array) for part in parts):
        return da.stack([p if isinstance(p, da.Array) else _as_one_block(p) for p in parts])
    xp = array_module(*parts)
    return np.ma.stack(parts) if xp is np else xp.stack([xp.asarray(part) for part in parts])


def _as_one_block(array: Any) -> da.Array:
    return as_dask(array, tuple((length,) for length in array.shape))


def _is_in_memory(array: object) -> bool:
    return isinstance(array, np.ndarray) or on_device(array)


def storage_chunks(array: Any) -> tuple[int, ...]:
    """The lengths of the pieces in which a stored array is best read; ones if it has none."""
    lengths = getattr(array, "shards", None) or getattr(array, "chunks", None)
    is_regular = isinstance(lengths, tuple) and all(isinstance(n, int) for n in lengths)
    return lengths if is_regular and lengths else (1,) * array.ndim


def meta_module(*arrays: Any) -> Any:
    """The array module of the blocks that come of these operands."""
    return array_module(*(getattr(array, "_meta", array) for array in arrays))


def as_dask(array: Any, chunks: Chunks) -> da.Array:
    """The array as a dask array with these chunks."""
    if isinstance(array, da.Array):
        changed = {axis: new for axis, new in enumerate(chunks) if new != array.chunks[axis]}
        if not changed:
            return array
        if array.size != 0:
            # We only split batches and merge matrices, which takes one step. The threshold stops
            # dask from planning a shuffle in stages, where it trips over empty blocks.
            return array.rechunk(changed, threshold=sys.maxsize)
        # Dask does not rechunk every empty array.
        array = meta_module(array).empty(array.shape, array.dtype)

    # A random name costs nothing and, unlike a hash of a store's path, cannot outlive the data.
    name = f"array-{uuid.uuid4().hex}"
    meta = meta_module(array).empty((0,) * array.ndim, array.dtype)
    if _is_in_memory(array) and not plans_queries():
        # da.from_array would copy the data, which takes longer than most of our kernels.
        keys = itertools.product([name], *(range(len(lengths)) for lengths in chunks))
        views = (array[(*box, ...)] for box in slices_from_chunks(chunks))
        return da.Array(dict(zip(keys, views, strict=True)), name, chunks, meta=meta)
    return da.from_array(array, chunks=chunks, name=name, meta=meta)


def plans_queries() -> bool:
    """Whether dask arrays are expressions, which cannot be made from a graph."""
    return hasattr(da.Array, "expr")

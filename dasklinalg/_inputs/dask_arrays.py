"""How an operand becomes a dask array with the planned chunks, without being computed or read."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import slices_from_chunks

from dasklinalg._common.devices import Array, array_module, on_device
from dasklinalg._inputs.snapshots import snapshot
from dasklinalg._inputs.stored import Reader

Chunks = tuple[tuple[Any, ...], ...]


def is_in_memory(array: object) -> bool:
    return isinstance(array, np.ndarray) or on_device(array)


def meta_module(*arrays: Any) -> Any:
    """The array module of the blocks that come of these operands."""
    return array_module(*(getattr(array, "_meta", array) for array in arrays))


def as_dask(array: Any, chunks: Chunks) -> da.Array:
    """The array as a dask array with these chunks."""
    if isinstance(array, da.Array):
        if chunks == array.chunks:
            return array
        if array.size != 0:
            return _rechunked(array, chunks)
        # Dask does not rechunk every empty array.
        array = meta_module(array).empty(array.shape, array.dtype)

    # da.from_array would expand a broadcast or a window as it copies, and read a memory map.
    if isinstance(array, np.ndarray) and plans_queries():
        array = Reader(snapshot(array), array.dtype)
    elif is_in_memory(array) and not plans_queries():
        return from_memory(array, chunks)
    return da.from_array(array, chunks=chunks, name=_new_name(), meta=_meta(array))


def is_foreign(value: object) -> bool:
    """Whether this is a dask collection of blocks, as in the package dask-array, but not dask's."""
    names = "__dask_graph__", "_meta", "chunks", "name", "numblocks"
    return not isinstance(value, da.Array) and all(hasattr(type(value), name) for name in names)


def from_foreign(array: Any) -> da.Array:
    """A dask array with the same tasks, as that package has optimized them."""
    if plans_queries():
        raise TypeError(
            f"an array of {type(array).__module__.partition('.')[0]} cannot be used while dask's "
            "array.query-planning is on. Switch that off, or make the array with dask.array."
        )
    return da.Array(dict(array.__dask_graph__()), array.name, array.chunks, meta=array._meta)


def _rechunked(array: da.Array, chunks: Chunks) -> da.Array:
    """Dask chooses the shuffle. Its plans trip over empty blocks, so those are left out of it."""
    changed = {axis: new for axis, new in enumerate(chunks) if new != array.chunks[axis]}
    if math.isnan(array.size):
        return array.rechunk(changed)  # Dask makes no plan for these.
    # One axis at a time is too little work for any plan.
    for axis, lengths in enumerate(array.chunks):
        if 0 in lengths:
            array = array.rechunk({axis: tuple(filter(None, lengths))})
    array = array.rechunk({axis: tuple(filter(None, new)) for axis, new in changed.items()})
    for axis, lengths in enumerate(chunks):
        if 0 in lengths:
            array = array.rechunk({axis: lengths})
    return array


def from_memory(
    array: Array, chunks: Chunks, as_block: Callable[[Array], Any] = lambda view: view
) -> da.Array:
    """A dask array whose graph holds views of one snapshot."""
    name, array = _new_name(), snapshot(array)
    keys = itertools.product([name], *(range(len(lengths)) for lengths in chunks))
    blocks = (as_block(array[(*box, ...)]) for box in slices_from_chunks(chunks))
    return da.Array(dict(zip(keys, blocks, strict=True)), name, chunks, meta=_meta(array))


def _new_name() -> str:
    """A random name costs nothing and, unlike a hash of a store's path, cannot outlive the data."""
    return f"array-{uuid.uuid4().hex}"


def _meta(array: Any) -> Array:
    return meta_module(array).empty((0,) * array.ndim, array.dtype)


def plans_queries() -> bool:
    """Whether dask arrays are expressions, which cannot be made from a graph."""
    return hasattr(da.Array, "expr")

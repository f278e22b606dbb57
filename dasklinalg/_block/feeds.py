"""One operand of a block, served slab by slab in the form that back ends take."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._backends import Array
from dasklinalg._devices import array_module, on_device


def check_dense(value: Any) -> None:
    kind = type(value)
    if hasattr(kind, "todense") and hasattr(value, "nnz"):
        method = "toarray" if hasattr(kind, "toarray") else "todense"
        raise TypeError(
            f"matrices must be dense, but got a sparse {kind.__name__}. Convert it by .{method}(), "
            f"or the blocks of a dask array by .map_blocks(lambda block: block.{method}())."
        )


def is_wrapper(value: Any) -> bool:
    """Whether this is a subclass of NumPy's array, a pint quantity or astropy's NDData."""
    # Only the type is asked, because netCDF4, pandas and xarray make attributes of users' names.
    kind = type(value)
    if isinstance(value, np.ndarray):
        return kind is not np.ndarray
    forms = ("magnitude", "units"), ("data", "mask", "unit")
    return any(all(hasattr(kind, name) for name in names) for names in forms)


def unwrapped(wrapper: Any) -> tuple[Any, Any, Any]:
    """What a wrapper holds, which may be another one, and its mask and its unit or None."""
    unit = getattr(wrapper, "unit", None)
    if unit is None:
        unit = getattr(wrapper, "units", None)
    if np.ma.isMaskedArray(wrapper):
        # The data of a table's masked column are masked again.
        data = np.ma.MaskedArray.data.fget(wrapper)  # type: ignore[attr-defined]
        return data, None if wrapper.mask is np.ma.nomask else wrapper.mask, unit
    if isinstance(wrapper, np.ndarray):
        if hasattr(wrapper, "unmasked"):
            return wrapper.unmasked, wrapper.mask, unit  # type: ignore[attr-defined]
        return np.asarray(wrapper), None, unit
    if hasattr(type(wrapper), "magnitude"):
        return wrapper.magnitude, None, unit
    return wrapper.data, wrapper.mask, unit


def plain_block(block: Any) -> Array:
    """A NumPy, masked or CuPy array, of a block that may be more than its dask array declared."""
    if type(block) is np.ndarray or on_device(block):
        return block
    check_dense(block)
    if not is_wrapper(block):
        return plain_block(np.asanyarray(block))
    data, mask, unit = unwrapped(block)
    if unit is not None and str(unit) not in ("", "dimensionless"):
        warnings.warn(f"units are dropped from a block in '{unit}'", stacklevel=1)
    return plain_block(data) if mask is None else masked_block(data, mask)


def masked_block(block: Any, mask: Any) -> Array:
    """A view of the block with this mask on top of any that it has."""
    return np.ma.array(plain_block(block), mask=np.broadcast_to(mask, np.shape(block)))


class Slab(NamedTuple):
    """A box of the batch whose matrices are consecutive in C order."""

    box: tuple[Any, ...]
    start: int
    stop: int


def _without_repeats(array: Array, batch_ndim: int) -> Array:
    """The array with length 1 along the batch axes that `broadcast_to` made."""
    strides = array.strides[:batch_ndim]
    if 0 not in strides:
        return array
    return array[tuple(slice(1) if stride == 0 else slice(None) for stride in strides)]


class Feed:
    """Serves views where the block already has the right form, and copies of one slab otherwise.

    The block has as many batch axes as ``batch``, and broadcasts to it. Slabs are arrays of the
    module ``xp``.
    """

    def __init__(self, block: Array, batch: tuple[int, ...], dtype: np.dtype[Any], xp: Any) -> None:
        self._batch, self._dtype, self._xp = batch, dtype, xp
        self._core = block.shape[len(batch) :]
        self._mask = None
        if np.ma.isMaskedArray(block):
            if np.ma.is_masked(block):
                self._mask = block.mask
            block = block.data
        if self._mask is None:
            block = _without_repeats(block, len(batch))
        self._block = block
        self._buffer: Array = None

        #: The batch shape in which the matrices differ.
        self.distinct: tuple[int, ...] = block.shape[: len(batch)]
        count = math.prod(self.distinct)
        ready = (
            self._mask is None
            and block.dtype == dtype
            and block.flags.c_contiguous
            and getattr(block.flags, "aligned", True)
            and array_module(block) is xp
        )
        self._flat = None
        if ready and (count == 1 or self.distinct == batch):
            self._flat = block.reshape(count, *self._core)
        elif count == 1:
            self._batch = self.distinct
            self._flat = self._copy(Slab((...,), 0, 1))
        self.shared = count == 1

    @property
    def copied_bytes(self) -> int:
        """The bytes per matrix that a slab has to copy."""
        return 0 if self._flat is not None else math.prod(self._core) * self._dtype.itemsize

    def take(self, slab: Slab) -> Array:
        if self._flat is None:
            return self._copy(slab)
        return self._flat if self.shared else self._flat[slab.start : slab.stop]

    def _copy(self, slab: Slab) -> Array:
        length = slab.stop - slab.start
        own = array_module(self._block)
        if self._buffer is None or len(self._buffer) < length:
            self._buffer = own.empty((length, *self._core), self._dtype)
        copy = self._buffer[:length]
        shape = self._batch + self._core
        source = own.broadcast_to(self._block, shape)[slab.box]
        target = copy.reshape(source.shape)
        # A tolerance or a weight may be too large for the working precision.
        with np.errstate(over="ignore", invalid="ignore"):
            target[...] = source
        if self._mask is not None:
            np.copyto(target, np.nan, where=np.broadcast_to(self._mask, shape)[slab.box])
        return copy if own is self._xp else self._xp.asarray(copy)

"""One operand of a block, served slab by slab in the form that back ends take."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._codegen.arrays.flushing import exactly_in_double
from dasklinalg._common.devices import Array, array_module, on_device
from dasklinalg._inputs.layouts import holds_windows
from dasklinalg._runtime.backends.tiles import Tile

#: A shorter structure of arrays is copied into a stack, which needs another kernel.
LEAST_SOA_LENGTH = 64
#: A plane of items is worth a slab of its own if that spares a copy of this many bytes.
_PLANE_BYTES = 2**17
#: Of larger items, a copied slab would not hold enough for a structure of arrays.
_MOST_COPIED_SOA_BYTES = 2**15
_CACHE_LINE = 64


class Box(NamedTuple):
    """A box of the batch whose items are consecutive in C order."""

    box: tuple[Any, ...]
    start: int
    stop: int


def _without_repeats(array: Array, batch_ndim: int) -> Array:
    """The array with length 1 along the batch axes that `broadcast_to` made."""
    strides = array.strides[:batch_ndim]
    if 0 not in strides:
        return array
    return array[tuple(slice(1) if stride == 0 else slice(None) for stride in strides)]


def _is_soa(array: Array, batch_ndim: int) -> bool:
    """Whether it is a structure of arrays: each entry of all items side by side, as in a band."""
    if not array.size or math.prod(array.shape[:batch_ndim]) == 1:
        return False
    return bool(array[(..., *(0,) * (array.ndim - batch_ndim))].flags.c_contiguous)


def _has_close_items(array: Array, batch_ndim: int) -> bool:
    """Whether consecutive items lie closer than their entries, or are windows in small steps."""
    steps = [abs(x) if n > 1 else None for n, x in zip(array.shape, array.strides, strict=True)]
    batch, core = ([*filter(None, own)] for own in (steps[:batch_ndim], steps[batch_ndim:]))
    if not batch:
        return False
    if batch[-1] < min(core, default=_CACHE_LINE):
        return True
    return batch[-1] <= _CACHE_LINE and holds_windows(array)


def _rows(array: Array, batch_ndim: int) -> tuple[int, int]:
    """How many consecutive items lie side by side in a row, and how many in a plane of rows that
    are evenly spaced."""
    axes = [(array.shape[i], array.strides[i]) for i in range(batch_ndim) if array.shape[i] > 1]

    def evenly_spaced(step: int) -> int:
        count = 1
        while axes and axes[-1][1] == count * step:
            count *= axes.pop()[0]
        return count

    row = evenly_spaced(array.itemsize)
    return row, row * (evenly_spaced(axes[-1][1]) if axes else 1)


class Feed:
    """Serves views where the block already has the right form, and copies of one slab otherwise.

    The block has as many batch axes as ``batch``, and broadcasts to it. Slabs are arrays of the
    module ``xp``.
    """

    def __init__(
        self,
        block: Array,
        batch: tuple[int, ...],
        dtype: np.dtype[Any],
        xp: Any,
        takes_soa: bool,
    ) -> None:
        self._batch, self.dtype, self._xp = batch, dtype, xp
        self._core = block.shape[len(batch) :]
        self._mask = None
        if np.ma.isMaskedArray(block):
            if np.ma.is_masked(block):
                self._mask = block.mask
            block = block.data
        if self._mask is None:
            block = _without_repeats(block, len(batch))
        if on_device(block) and block.dtype.char in "fF" and dtype.char in "dD":
            block = exactly_in_double(block)
        self._block = block
        self._buffer: Array = None

        #: The batch shape in which the items differ.
        self.distinct: tuple[int, ...] = block.shape[: len(batch)]
        count = math.prod(self.distinct)
        ready = (
            self._mask is None
            and block.dtype == dtype
            and getattr(block.flags, "aligned", True)
            and array_module(block) is xp
        )
        #: Whether slabs have their batch axis innermost, though the block as a whole has not.
        self.serves_soa = False
        #: How many consecutive items of such a block can be read where they lie; 0 if none can.
        self.plane_length = 0
        self._flat = None
        is_whole = count == 1 or self.distinct == batch
        if (
            ready
            and is_whole
            and (block.flags.c_contiguous or (takes_soa and _is_soa(block, len(batch))))
        ):
            self._flat = block.reshape(count, *self._core)
        elif count == 1:
            self._batch = self.distinct
            self._flat = self._copy(Box((...,), 0, 1))
        elif takes_soa and _has_close_items(block, len(batch)):
            self._row_length, plane = _rows(block, len(batch))
            is_worth_a_slab = plane == count or plane * self._item_bytes >= _PLANE_BYTES
            # NumPy is faster at gathering items that have no neighbour.
            is_long = self._row_length > 1 and plane >= LEAST_SOA_LENGTH
            if ready and is_whole and is_long and is_worth_a_slab:
                self.plane_length = plane
            self.serves_soa = bool(self.plane_length) or self._item_bytes <= _MOST_COPIED_SOA_BYTES
        self.shared = count == 1

    @property
    def _item_bytes(self) -> int:
        return math.prod(self._core) * self.dtype.itemsize

    @property
    def copied_bytes(self) -> int:
        """The bytes per item that a slab has to copy."""
        return 0 if self._flat is not None or self.plane_length else self._item_bytes

    def take(self, slab: Box) -> Array:
        if self.plane_length:
            length = min(self._row_length, slab.stop - slab.start)
            rows = self._block[slab.box].reshape(-1, length, *self._core)
            return Tile(rows) if len(rows) > 1 else rows[0]
        if self._flat is None:
            return self._copy(slab)
        return self._flat if self.shared else self._flat[slab.start : slab.stop]

    def gather(self, places: np.ndarray) -> Array:
        """Like `take`, for the items at these flat indices."""
        if self.shared:
            return self._flat
        items = _gather(self._block, self._batch, places)
        if self._mask is not None:
            items = np.ma.array(items, mask=_gather(self._mask, self._batch, places))
        feed = Feed(items, places.shape, self.dtype, self._xp, takes_soa=False)
        return feed.take(Box((...,), 0, len(places)))

    def _copy(self, slab: Box) -> Array:
        length = slab.stop - slab.start
        own = array_module(self._block)
        if self._buffer is None or len(self._buffer) < length:
            self._buffer = self._new_buffer(own, length)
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

    def _new_buffer(self, xp: Any, length: int) -> Array:
        if not self.serves_soa:
            return xp.empty((length, *self._core), self.dtype)
        # Arrays that lie an odd number of cache lines apart do not evict each other.
        per_line = _CACHE_LINE // self.dtype.itemsize
        soa = xp.empty((*self._core, (-(-length // per_line) | 1) * per_line), self.dtype)
        return xp.moveaxis(soa, -1, 0)


def _gather(array: Array, batch: tuple[int, ...], places: np.ndarray) -> Array:
    whole = array_module(array).broadcast_to(array, batch + array.shape[len(batch) :])
    # NumPy's take is several times as fast as indexing, but would copy a scattered array whole.
    if isinstance(whole, np.ndarray) and whole.flags.aligned:
        count, core = math.prod(batch), whole.shape[len(batch) :]
        if whole.flags.c_contiguous:
            return whole.reshape(count, *core).take(places, axis=0)
        soa = np.moveaxis(whole, range(len(batch)), range(-len(batch), 0))
        if soa.flags.c_contiguous:
            return np.moveaxis(soa.reshape(*core, count).take(places, axis=-1), -1, 0)
    view, key = indexed(whole, batch, places)
    return view[key]


def indexed(
    array: Array, batch: tuple[int, ...], places: np.ndarray
) -> tuple[Array, tuple[Array, ...]]:
    """A view of the array, and the key of these items in it."""
    xp = array_module(array)
    if array.flags.c_contiguous or not batch:
        flat = array.reshape(math.prod(batch), *array.shape[len(batch) :])
        return flat, (xp.asarray(places),)
    return array, tuple(map(xp.asarray, np.unravel_index(places, batch)))

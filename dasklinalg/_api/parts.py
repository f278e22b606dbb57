"""Small parts of a call's operands, for which only the blocks that hold them are computed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from dasklinalg._api.lazy.at_hand import blocks_at_hand
from dasklinalg._inputs.dask_arrays import is_in_memory, plans_queries
from dasklinalg._inputs.wrappers import plain_block
from dasklinalg._ir.shapes import Operand

#: Where in the batch the parts lie, in the order in which they are tried.
_SHARES = (0.5, 0, 0.25, 0.75, 0.99)

#: For each batch axis, the places that are taken or, where sizes are unknown, a block's number.
Window = tuple[range | int, ...]


class Part(NamedTuple):
    #: In memory, with the axes that the operands have.
    arrays: list[Any]
    batch: tuple[int, ...]
    window: Window


def parts_of(
    operands: Sequence[Operand],
    batch: tuple[Any, ...],
    most: int,
    first: Sequence[int] | None = None,
) -> Iterator[Part]:
    """Parts from all over the batch, each of which is computed only when it is asked for.

    Operands in memory make one part. Others give parts of about ``most`` items, and the item with
    the index ``first`` is in the first of those.
    """
    arrays = [x.array for x in operands]
    lazy = [x for x in arrays if not is_in_memory(x)]
    if not lazy:
        yield Part(arrays, batch, tuple(map(range, batch)))
        return
    has_graphs = not plans_queries() and all(isinstance(x, da.Array) for x in lazy)
    is_at_hand = has_graphs and blocks_at_hand(lazy) is not None
    anchors = [] if first is None else [[(i + 0.5) / n for i, n in zip(first, batch, strict=True)]]
    anchors += [[share] * len(batch) for share in _SHARES]
    windows = (_window(operands, batch, shares, most, is_at_hand) for shares in anchors)
    for window in dict.fromkeys(windows):
        cuts = (_cut(x, window) for x in operands)
        parts = dask.compute(*cuts, traverse=False, scheduler="sync" if is_at_hand else None)
        # Dask would take the mask off a masked array if it were asked for a NumPy array.
        blocks = list(map(plain_block, parts))
        shapes = (x.shape[: own.batch_ndim] for x, own in zip(blocks, operands, strict=True))
        yield Part(blocks, np.broadcast_shapes(*shapes), window)


def _window(
    operands: Sequence[Operand],
    batch: tuple[Any, ...],
    shares: Sequence[float],
    most: int,
    is_at_hand: bool,
) -> Window:
    """Places within the block at these shares of the axes, or within all blocks at hand."""
    window: dict[int, range | int] = {}
    # What a short axis cannot take is left to the longer ones.
    axes = sorted(range(-len(batch), 0), key=lambda axis: np.nan_to_num(batch[axis]))
    for number, axis in enumerate(axes):
        having = [x for x in operands if x.batch_ndim >= -axis and x.batch[axis] != 1]
        arrays = [(x.array, x.batch_ndim + axis) for x in having if not is_in_memory(x.array)]
        chunks = [x.chunks[own] for x, own in arrays if isinstance(x, da.Array)]
        if unknown := [x for x in chunks if math.isnan(sum(x))]:
            window[axis] = int(shares[axis] * len(unknown[0]))
            continue
        length, count = batch[axis], math.ceil(most ** (1 / (len(axes) - number)))
        place = int(shares[axis] * length)
        start, stop = 0, length
        if len(chunks) < len(arrays):
            # An array in a file is read fastest in one piece.
            start = max(0, min(place, length - count))
            stop = min(length, start + count)
        for lengths in () if is_at_hand else chunks:
            ends = np.cumsum((0, *lengths))
            block = min(int(np.searchsorted(ends, place, "right")), len(lengths))
            start, stop = max(start, int(ends[block - 1])), min(stop, int(ends[block]))
        step = max(1, (stop - start) // count)
        window[axis] = places = range(start + (place - start) % step, stop, step)
        most = max(1, most // max(1, len(places)))
    return tuple(window[axis] for axis in range(-len(batch), 0))


def _cut(operand: Operand, window: Window) -> Any:
    own = zip(window[len(window) - operand.batch_ndim :], operand.batch, strict=True)
    keys = [range(1) if length == 1 else key for key, length in own]
    array, whole = operand.array, slice(None)
    if not array.ndim and is_in_memory(array):
        return array
    if any(isinstance(key, int) for key in keys):
        array = _blocks(array, keys)
    cuts = (whole if isinstance(key, int) else slice(key.start, key.stop, key.step) for key in keys)
    return array[(*cuts, *[whole] * len(operand.axes))]


def _blocks(array: Any, keys: Sequence[range | int]) -> Any:
    """Any but a dask array is one block."""
    if not isinstance(array, da.Array):
        return array
    return array.blocks[tuple(key if isinstance(key, int) else slice(None) for key in keys)]

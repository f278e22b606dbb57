"""An operand that is the windows of an image, as blocks that cost no more than the image."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.array.chunk import getitem
from dask.array.core import slices_from_chunks
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from dasklinalg._api.lazy.window_graphs import dask_image_behind
from dasklinalg._common.devices import array_module
from dasklinalg._common.parcels import Parcel
from dasklinalg._inputs.dask_arrays import Chunks, from_memory, is_in_memory, plans_queries
from dasklinalg._inputs.layouts import Layout, holds_windows, layout_of
from dasklinalg._inputs.patches import Patch
from dasklinalg._inputs.wrappers import plain_block

_Box = tuple[slice, ...]


class Windows(NamedTuple):
    #: The operand, as the caller gave it.
    view: Any
    layout: Layout
    #: None for a view in memory, which can be cut anywhere as it is.
    image: da.Array | None = None

    def image_chunks(self, number: int) -> tuple[int, ...] | None:
        """The chunks along an axis of the view that follow the image's, if that has any."""
        if self.image is None:
            return None
        axis, overlap = self.layout.axes[number], self.layout.overlap(number)
        if axis.along is None:
            return (axis.length,)
        lengths, step = self.image.chunks[axis.along], abs(axis.step)
        # A first chunk that is thinner than a window is padding, which gets no blocks of its own.
        start = self.layout.origin[axis.along] + lengths[0] * (lengths[0] <= overlap * step)
        borders = [0]
        for end in itertools.accumulate(lengths):
            border = -((start - end) // step)
            # A block that is shorter than the overlap would be mostly its neighbours' data.
            if borders[-1] + max(1, overlap) <= border < axis.length:
                borders.append(border)
        chunks = tuple(b - a for a, b in itertools.pairwise([*borders, axis.length]))
        return chunks if axis.step > 0 else chunks[::-1]

    def patches(self, chunks: Chunks) -> da.Array:
        """The view with these chunks, and a `Patch` for each block."""
        if self.image is None:
            return from_memory(self.view, chunks, Patch)
        name = f"patch-{tokenize(self.view.name, chunks)}"
        borders = [[0, *itertools.accumulate(lengths)] for lengths in self.image.chunks]
        tasks: dict[Any, Any] = {}
        indices = np.ndindex(*map(len, chunks))
        for index, box in zip(indices, slices_from_chunks(chunks), strict=True):
            part = self.layout.part([range(cut.start, cut.stop) for cut in box])
            keys: list[Any] = []
            places = []
            for cuts in itertools.product(*map(_cuts, borders, part.origin, part.extents)):
                block, taken, place = zip(*cuts, strict=True)
                key = (self.image.name, *block)
                if any(cut != slice(None) for cut in taken):
                    # A task of its own cuts a margin where its block lies, so only that travels.
                    key, source = (f"margin-{name}", *index, len(keys)), key
                    tasks[key] = (getitem, source, taken)
                keys.append(key)
                places.append(place)
            tasks[(name, *index)] = (Parcel(functools.partial(_joined, part, places)), *keys)
        images: Any = [self.image]
        graph = HighLevelGraph.from_collections(name, tasks, images)
        return da.Array(graph, name, chunks, meta=self.view._meta)


def windows_of(array: Any) -> Windows | None:
    """None if the array is not known to be windows."""
    if plans_queries():
        return None
    if is_in_memory(array):
        return Windows(array, layout_of(array)) if holds_windows(array) else None
    if isinstance(array, da.Array) and (found := dask_image_behind(array)):
        image, layout = found
        return Windows(array, layout, image)
    return None


def _cuts(borders: Sequence[int], start: int, extent: int) -> list[tuple[int, slice, slice]]:
    """The blocks that a stretch of one axis meets: the number, what is taken, and where it goes."""
    cuts, stop = [], start + extent
    for number in range(bisect.bisect_right(borders, start) - 1, bisect.bisect_left(borders, stop)):
        first, end = borders[number : number + 2]
        low, high = max(first, start), min(end, stop)
        taken = slice(None) if (low, high) == (first, end) else slice(low - first, high - first)
        cuts.append((number, taken, slice(low - start, high - start)))
    return cuts


def _joined(layout: Layout, places: Sequence[_Box], *blocks: Any) -> Patch:
    pieces = list(map(plain_block, blocks))
    for piece, place in zip(pieces, places, strict=True):
        # The view is of raw memory, so a dask array that misstates its blocks must stop here.
        if piece.shape != tuple(cut.stop - cut.start for cut in place):
            raise ValueError(
                "a block of the image behind a sliding_window_view does not have the shape that "
                "its dask array promised"
            )
    if len(pieces) == 1:
        return Patch(layout.view(pieces[0]))
    xp = np.ma if any(map(np.ma.is_masked, pieces)) else array_module(*pieces)
    image = xp.empty(layout.extents, np.result_type(*{piece.dtype for piece in pieces}))
    for piece, place in zip(pieces, places, strict=True):
        image[place] = piece
    return Patch(layout.view(image))

"""Items from all over a call's batch, as blocks of any size that are laid out like its own."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._api.parts import Part, parts_of
from dasklinalg._common.devices import array_module, to_host
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.layouts import holds_windows
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime.masks import chosen_by

_MOST_ITEMS, _MOST_BYTES = 2048, 1 << 23
#: After this long, no further block is computed in search of items that have data.
_SECONDS_TO_SEARCH = 0.4
_GOLDEN_RATIO = (1 + 5**0.5) / 2

Index = tuple[int, ...]


class Item(NamedTuple):
    #: Its place in a `Grid`'s batch.
    place: Index
    #: Its index in the batch of the call, in words.
    name: str


class Grid(NamedTuple):
    """A block for the call's task."""

    arrays: list[Any]
    batch: Index
    #: For each batch axis, where in the part each item lies. They broadcast to the batch.
    origins: list[np.ndarray]
    #: Which items the call asks for.
    chosen: np.ndarray

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.chosen))


class Sample:
    """The last operand is the mask of the wanted items, if the call ``has_mask``."""

    def __init__(
        self, operands: Sequence[Operand], has_mask: bool, batch: tuple[Any, ...], part: Part
    ) -> None:
        self._spans = [x.spans(batch) or (True,) for x in operands]
        if not part.batch:
            # A lone item gets an axis, along which it can be repeated.
            part = Part([x[None] for x in part.arrays], (1,), (range(1),))
        operands = _with_arrays(operands, part.arrays)
        self.part, self._has_mask, ndim = part, has_mask, len(part.batch)
        self._arrays = [
            array[(None,) * (ndim - x.batch_ndim)] if ndim > x.batch_ndim else array
            for x, array in zip(operands, part.arrays, strict=True)
        ]
        #: About what one more item adds to a block.
        self.item_bytes = _item_bytes(operands)
        self.is_soa = any(_is_soa(x, ndim) for x in self._arrays)
        chosen = chosen_by(part.arrays[-1], part.batch) if has_mask else None
        flat = None if chosen is None else np.flatnonzero(chosen)
        picks = _scattered(math.prod(part.batch) if flat is None else len(flat), _MOST_ITEMS)
        picked = np.transpose(np.unravel_index(picks if flat is None else flat[picks], part.batch))
        # Axes along which the same operands vary count as one. What an operand has in common
        # along the others stays so, since that spares the kernel work.
        groups: dict[tuple[bool, ...], list[int]] = {}
        for axis in (axis for axis in range(ndim) if part.batch[axis] > 1):
            groups.setdefault(tuple(_varies(x, axis) for x in self._arrays), []).append(axis)
        self._groups = [(axes, _distinct(picked[:, axes])) for axes in groups.values() or [[0]]]
        self._groups.sort(key=lambda group: len(group[1]))
        #: The most items that a grid holds without holding one twice.
        self.size = min(len(picks), math.prod(len(places) for _, places in self._groups))

    @classmethod
    def of(cls, operands: Sequence[Operand], has_mask: bool, batch: tuple[Any, ...]) -> Sample:
        """From the first part that has data, since missing data say little about a function."""
        most = min(_MOST_ITEMS, max(2, _MOST_BYTES // _item_bytes(operands)))
        first = _a_chosen_item(operands[-1], batch) if has_mask else None
        samples, start = [], time.perf_counter()
        for part in parts_of(operands, batch, most, first):
            samples.append(sample := cls(operands, has_mask, batch, part))
            if sample.size and sample.has_data(min(most, 64)):
                return sample
            if time.perf_counter() - start > _SECONDS_TO_SEARCH:
                break
        return max(samples, key=lambda sample: sample.size)

    def has_data(self, count: int) -> bool:
        grid = self.grid(min(count, self.size))
        operands = grid.arrays[: len(grid.arrays) - self._has_mask]
        return all(np.ma.filled(np.isfinite(to_host(x)), False).any() for x in operands if x.size)

    def grid(self, count: int) -> Grid:
        """About so many items. It holds those of any smaller grid, and repeats them if it must."""
        ndim = len(self.part.batch)
        batch, origins = [1] * ndim, [np.zeros((1,) * ndim, int)] * ndim
        for number, (axes, places) in enumerate(self._groups):
            others = len(self._groups) - number - 1
            length = min(len(places), math.ceil(count ** (1 / (others + 1)))) if others else count
            count = -(-count // length)
            # Neighbours in the batch are often alike, and then wait less for each other in a pack.
            taken = places[:length][np.lexsort(places[:length].T[::-1])]
            batch[axes[0]] = length
            shape = [length if axis == axes[0] else 1 for axis in range(ndim)]
            for axis, column in zip(axes, taken.T, strict=True):
                origins[axis] = np.resize(column, length).reshape(shape)
        arrays = [
            _gathered(
                array, origins, [n if has else 1 for n, has in zip(batch, spans, strict=True)]
            )
            for array, spans in zip(self._arrays, self._spans, strict=True)
        ]
        chosen = chosen_by(arrays[-1], tuple(batch)) if self._has_mask else None
        return Grid(
            arrays, tuple(batch), origins, np.ones(batch, bool) if chosen is None else chosen
        )

    def operands_at(self, grid: Grid) -> Callable[[Index], list[Any]]:
        """What gives the operands of the item at a place, on the host."""
        arrays = list(map(to_host, grid.arrays))
        return lambda place: [
            x[tuple(i * (length > 1) for i, length in zip(place, x.shape, strict=False))]
            for x in arrays
        ]

    def items(self, grid: Grid) -> list[Item]:
        """The wanted ones, each once, in an order of which any start is spread over the batch."""
        places = np.argwhere(grid.chosen)
        places = places[_scattered(len(places), len(places))]
        origins = [np.broadcast_to(x, grid.batch)[tuple(places.T)] for x in grid.origins]
        by_origin = dict(zip(zip(*origins, strict=True), places.tolist(), strict=True))
        return [Item(tuple(place), self._name(origin)) for origin, place in by_origin.items()]

    def _name(self, origin: Sequence[int]) -> str:
        return ", ".join(
            f"{i} of block {key}" if isinstance(key, int) else str(key[i])
            for i, key in zip(origin, self.part.window, strict=True)
        )


def _with_arrays(operands: Sequence[Operand], arrays: Sequence[Any]) -> list[Operand]:
    return [x._replace(array=array) for x, array in zip(operands, arrays, strict=True)]


def _item_bytes(operands: Sequence[Operand]) -> int:
    own = [x for x in operands if math.prod(x.batch) != 1] or operands
    return max(1, sum(math.prod(x.core) * x.array.dtype.itemsize for x in own))


def _a_chosen_item(mask: Operand, batch: tuple[Any, ...]) -> Index | None:
    if not is_in_memory(mask.array) or any(map(math.isnan, batch)):
        return None
    shape = (1,) * (len(batch) - mask.batch_ndim) + mask.batch
    flat = np.flatnonzero(np.ma.filled(to_host(mask.array), False))
    return tuple(map(int, np.unravel_index(flat[len(flat) // 2], shape))) if len(flat) else None


def _scattered(length: int, most: int) -> np.ndarray:
    """Distinct numbers below the length, of which any first few are spread over all of it."""
    least = max(1, round(length / _GOLDEN_RATIO))
    step = next(step for step in itertools.count(least) if math.gcd(step, length) == 1)
    return np.array([(length // 2 + i * step) % length for i in range(min(length, most))], int)


def _distinct(rows: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def _varies(array: Any, axis: int) -> bool:
    return array.shape[axis] > 1 and (array.strides[axis] != 0 or np.ma.isMaskedArray(array))


def _is_soa(array: Any, batch_ndim: int) -> bool:
    """Whether neighbouring items lie closer together than an item's entries, or overlap."""
    steps = [
        (axis < batch_ndim, abs(x)) for axis, x in enumerate(array.strides) if _varies(array, axis)
    ]
    batch, core = ([x for is_batch, x in steps if is_batch == side] for side in (True, False))
    return bool(batch and core) and (min(batch) < min(core) or holds_windows(array))


def _gathered(array: Any, origins: Sequence[np.ndarray], batch: Sequence[int]) -> Any:
    """A copy of some items. It is broadcast, or a structure of arrays, where the array is."""
    if np.ma.isMaskedArray(array):
        parts = np.asarray(array), np.broadcast_to(array.mask, array.shape)
        data, mask = (_gathered(x, origins, batch) for x in parts)
        return np.ma.array(data, mask=mask)
    xp, ndim, first = array_module(array), len(origins), np.zeros((1,) * len(origins), int)
    varying = [axis for axis in range(ndim) if _varies(array, axis)]
    taken = array[tuple(xp.asarray(origins[i] if i in varying else first) for i in range(ndim))]
    if _is_soa(array, ndim):
        order = [*range(ndim, array.ndim), *range(ndim)]
        taken = xp.ascontiguousarray(taken.transpose(order)).transpose(np.argsort(order).tolist())
    else:
        taken = xp.ascontiguousarray(taken)
    return xp.broadcast_to(taken, (*batch, *array.shape[ndim:]))

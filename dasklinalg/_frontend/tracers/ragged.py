"""Selections, which are arrays whose lengths depend on the data.

Such an array has a fixed capacity, and along each such axis a mask of the places that count. The
entries stay where they are until two arrays with different masks meet, or an index is used.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, lifted, literal, positions
from dasklinalg._frontend.tracers.integers import INT64, assume, bounds_of, unchecked
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Value
from dasklinalg._ir.graph import Reach

MOST_CAPACITY = 1 << 20
_LENGTHS_DIFFER = "the lengths of two arrays differ"


@dataclass(frozen=True, eq=False)
class Extent:
    valid: Any
    #: If the places that count lie side by side: the first of them, and how many they are.
    start: Any = None
    length: Any = None
    #: Whether only the ends of an array keep it from being full, as in ``x[i - 2 : i + 3]``.
    is_window: bool = False

    @classmethod
    def first(cls, count: Any, capacity: int, is_window: bool = False) -> Extent:
        return cls(positions(capacity, INT64) < count, 0, count, is_window)

    @classmethod
    def of_length(cls, count: Value) -> Extent:
        if known := the_trace().counted_extents.get(count.number):
            return known
        least, capacity = bounds_of(count)
        if capacity > MOST_CAPACITY:
            refuse(
                "A length that depends on the data, and has no bound,",
                "Bound it, as by min(n, 100), or take a slice of an array that is long enough.",
            )
        if least < 0:
            fail_where(count < 0, ValueError, "negative dimensions are not allowed")
        return cls.first(np.maximum(count, 0) if least < 0 else count, max(capacity, 1))

    @property
    def capacity(self) -> int:
        return len(self.valid)

    @property
    def is_packed(self) -> bool:
        return isinstance(self.start, int)

    @property
    def count(self) -> Any:
        if self.length is not None:
            return self.length.as_python()
        count = self.valid.sum()
        the_trace().counted_extents[count.number] = self
        return count.as_python()

    @property
    def ranks(self) -> Any:
        """For each place that counts, its index."""
        if self.start is None:
            return unchecked("subtract", self.valid.cumsum(), 1)
        places = positions(self.capacity, INT64)
        return places if self.is_packed else unchecked("subtract", places, self.start)

    def place_of(self, index: Any) -> Any:
        """The inverse of `ranks`, for indices below the count."""
        if self.start is not None:
            return index if self.is_packed else unchecked("add", index, self.start)
        if not np.ndim(index):
            return (self.ranks < index).sum()
        ranks = Part((self.capacity,), (Reach(0),), (self.ranks,))
        places = positions(self.capacity, INT64)
        order = ranks.put_into(np.zeros_like(places), places, self.valid)
        return taken(assume(order, 0, self.capacity - 1), index, 0)

    def is_same(self, other: Extent | None) -> bool:
        return other is not None and self.valid.number == other.valid.number


def taken(x: Value, index: Value, axis: int) -> Any:
    """Along an axis, by a vector of indices. Those out of range give some entry."""
    shape = (*x.shape[:axis], len(index), *x.shape[axis + 1 :])
    reaches = [Reach(0) if i == axis else Reach(0, 1, i) for i in range(x.ndim)]
    indices = [along(index, axis, x.ndim) if i == axis else None for i in range(x.ndim)]
    return Part(shape, tuple(reaches), tuple(indices)).taken_from(x)


def along(vector: Any, axis: int, ndim: int) -> Any:
    """The vector, to broadcast along that axis of so many."""
    return vector.reshape(-1, *[1] * (ndim - axis - 1))


def resized(x: Any, axis: int, length: int) -> Any:
    """Cut short, or padded with zeros."""
    if length <= x.shape[axis]:
        return x[(*[slice(None)] * axis, slice(length))] if length < x.shape[axis] else x
    padding = (*x.shape[:axis], length - x.shape[axis], *x.shape[axis + 1 :])
    return np.concatenate([x, np.zeros_like(x, shape=padding)], axis)


class Ragged(Array):
    def __init__(self, data: Any, extents: Sequence[Extent | None]) -> None:
        #: The places that do not count may hold anything.
        self.data, self.extents = data, tuple(extents)

    @property
    def dtype(self) -> Any:
        return self.data.dtype

    @property
    def shape(self) -> Any:
        pairs = zip(self.extents, self.data.shape, strict=True)
        return tuple(extent.count if extent else length for extent, length in pairs)

    @property
    def ndim(self) -> int:
        return len(self.extents)

    @property
    def is_window(self) -> bool:
        return all(extent.is_window for extent in self.extents if extent)

    def __repr__(self) -> str:
        return f"<tracer of up to the shape {self.data.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        rows = self.fixed() if self.extents[0] else self
        return (rows[i] for i in range(len(rows)))

    def copy(self, order: str = "C") -> Any:
        return Ragged(self.data.copy(), self.extents)

    def fixed(self) -> Value:
        if not self.is_window:
            refuse(
                "An array whose length depends on the data, where a fixed shape is needed,",
                "Use np.where to keep the shape, or assign it to a part of a longer array.",
            )
        for extent in filter(None, self.extents):
            give_up_where(
                extent.count != extent.capacity, "an array is too short for its fixed shape"
            )
        return self.data


def ragged(data: Any, extents: Sequence[Extent | None]) -> Any:
    return Ragged(data, extents) if any(extents) else data


def data_of(x: Any) -> Any:
    """With the padding. A plain array is its own data."""
    return x.data if isinstance(x, Ragged) else x


def extents_of(x: Any) -> tuple[Extent | None, ...]:
    return x.extents if isinstance(x, Ragged) else (None,) * x.ndim


def parts(x: Any) -> tuple[Any, tuple[Extent | None, ...]]:
    """The data and the extents of anything that NumPy takes as an array."""
    x = any_length(x)
    return data_of(x), extents_of(x)


def lengths_in(shape: Any) -> tuple[Any, ...]:
    """NumPy takes a single length as a shape too."""
    return tuple(shape) if isinstance(shape, tuple | list) or np.ndim(shape) else (shape,)


def room_for(shape: Any) -> tuple[list[int], list[Extent | None]]:
    """The capacities and the extents of a new array, whose lengths may depend on the data."""
    lengths = lengths_in(shape)
    if any(isinstance(x, Value) and x.dtype.kind not in "iu" for x in lengths):
        raise TypeError("a length must be an integer")
    extents = [
        Extent.of_length(lifted(x, INT64)) if isinstance(x, Value) else None for x in lengths
    ]
    return [own.capacity if own else x for own, x in zip(extents, lengths, strict=True)], extents


def counting(length: Any) -> Any:
    """``np.arange(length)``, which NumPy would not hand to us."""
    (capacity,), (extent,) = room_for([length])
    return ragged(extent.ranks, [extent]) if extent else np.arange(capacity)


def validity(extents: Sequence[Extent | None], axes: Collection[int] | None = None) -> Any:
    """Which entries count, as far as these axes decide it. None if all do."""
    masks = [
        along(extent.valid, axis, len(extents))
        for axis, extent in enumerate(extents)
        if extent and (axes is None or axis in axes)
    ]
    return functools.reduce(operator.and_, masks) if masks else None


def filled(x: Any, filling: Any, axes: Collection[int] | None = None) -> Any:
    """The data, with this in the places that do not count."""
    data, extents = parts(x)
    valid = validity(extents, axes)
    return data if valid is None else np.where(valid, data, literal(filling, data.dtype))


def moved(x: Any, axis: int, target: Extent | int, error: type[Exception] = ValueError) -> Any:
    """The array with the places of another along one axis, whose length it must have."""
    data, extents = parts(x)
    own, new = extents[axis], target if isinstance(target, Extent) else None
    if new.is_same(own) if new else own is None:
        return x
    count = new.count if new else target
    if own is None or not (new and own.count.number == new.count.number):
        length = own.count if own else data.shape[axis]
        fail_where(length != count, error, _LENGTHS_DIFFER)
    capacity: Any = new.capacity if new else target
    if own and not own.is_packed:
        data = taken(data, own.place_of(positions(capacity, INT64)), axis)
    is_spread = new and not new.is_packed and data.shape[axis]
    data = taken(data, new.ranks, axis) if new and is_spread else resized(data, axis, capacity)
    return ragged(data, (*extents[:axis], new, *extents[axis + 1 :]))


def packed(x: Any, axis: int) -> Any:
    """With the places that count first."""
    extent = parts(x)[1][axis]
    if extent is None or extent.is_packed:
        return x
    return moved(x, axis, Extent.first(extent.count, extent.capacity))


def matched(arrays: Sequence[Any], axes: Sequence[int]) -> list[Any]:
    """The arrays with the same places, each along its own axis."""
    found = [parts(x) for x in arrays]
    extents = [own[axis] for (_, own), axis in zip(found, axes, strict=True)]
    lengths = [data.shape[axis] for (data, _), axis in zip(found, axes, strict=True)]
    target: Any
    if None in extents:
        target = lengths[extents.index(None)]
    elif all(map(extents[0].is_same, extents)):  # type: ignore[union-attr]
        return list(arrays)
    else:
        target = Extent.first(extents[0].count, min(lengths))  # type: ignore[union-attr]
    return [moved(x, axis, target) for x, axis in zip(arrays, axes, strict=True)]


def _has_length_one(x: Any, axis: int) -> bool:
    data, extents = parts(x)
    return extents[axis] is None and data.shape[axis] == 1


def stretched(x: Any, axis: int, target: Extent | int, error: type[Exception] = ValueError) -> Any:
    """`moved`, but a single entry is repeated. One that is known to be single is left so."""
    own = parts(x)[1][axis]
    if own is None:
        return x if _has_length_one(x, axis) else moved(x, axis, target, error)
    new = target if isinstance(target, Extent) else None
    if own.is_same(new) or (new and own.count.number == new.count.number):
        return moved(x, axis, target)
    count: Any = new.count if new else target
    capacity: Any = new.capacity if new else target
    fail_where((own.count != 1) & (own.count != count), error, _LENGTHS_DIFFER)
    data, extents = parts(packed(x, axis))
    spread: Any = np.where(own.count == 1, resized(data, axis, 1), resized(data, axis, capacity))
    if new and not new.is_packed:
        spread = taken(spread, new.ranks, axis)
    return ragged(spread, (*extents[:axis], new, *extents[axis + 1 :]))


def broadcast_length(arrays: Sequence[Any], axes: Sequence[int]) -> Extent | int:
    """What these axes, one of each array, come to by NumPy's rule for a length of 1."""
    pairs = zip(arrays, axes, strict=True)
    long = [(parts(x), axis) for x, axis in pairs if not _has_length_one(x, axis)]
    if fixed := [data.shape[axis] for (data, own), axis in long if own[axis] is None]:
        return int(fixed[0])
    extents: list[Any] = [own[axis] for (_, own), axis in long]
    if not extents or all(map(extents[0].is_same, extents)):
        return extents[0] if extents else 1
    counts, capacities = [x.count for x in extents], [x.capacity for x in extents]
    if len({count.number for count in counts}) == 1:
        return Extent.first(counts[0], min(capacities))
    count = functools.reduce(lambda x, y: np.where(x == 1, y, x), counts)
    return Extent.first(count, max(capacities))


def aligned(
    items: Sequence[Any], error: type[Exception] = ValueError
) -> tuple[list[Any], list[Extent | None]]:
    """Items that broadcast, as data that broadcast, and the extents of the result."""
    arrays = {i: any_length(x) for i, x in enumerate(items) if x is not None and np.ndim(x)}
    extents: list[Extent | None] = []
    for back in range(max((x.ndim for x in arrays.values()), default=0), 0, -1):
        having = {i: x for i, x in arrays.items() if x.ndim >= back}
        axes = [x.ndim - back for x in having.values()]
        target = broadcast_length(list(having.values()), axes)
        arrays.update({i: stretched(x, x.ndim - back, target, error) for i, x in having.items()})
        extents.append(target if isinstance(target, Extent) else None)
    return [parts(arrays[i])[0] if i in arrays else x for i, x in enumerate(items)], extents


def entrywise(function: Callable[..., Any], *items: Any, **keywords: Any) -> Any:
    data, extents = aligned(items)
    valid = validity(extents)
    if valid is not None and all(
        np.result_type(getattr(x, "dtype", x)).kind in "biu" for x in data if x is not None
    ):
        # What does not count must not overflow.
        data = [np.where(valid, x, np.ones_like(x)) if _is_wide(x) else x for x in data]
    return ragged(function(*data, **keywords), extents)


def _is_wide(x: Any) -> bool:
    return isinstance(x, Value) and bool(x.ndim) and max(map(abs, bounds_of(x))) >= 1 << 31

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
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Reach, Shape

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
    def is_span(self) -> bool:
        """Whether a kernel takes only the places between two ends, which a loop moves."""
        is_long = self.capacity > LONGEST_WHOLE_AXIS
        return is_long and loop_depth(self.valid) > 0 and _has_ends(self.valid.number)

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
            return levelled(unchecked("subtract", self.valid.cumsum(), 1), [self])
        places = positions(self.capacity, INT64)
        return places if self.is_packed else unchecked("subtract", places, self.start)

    def place_of(self, index: Any) -> Any:
        """The inverse of `ranks`, for indices below the count."""
        if self.start is not None:
            return index if self.is_packed else unchecked("add", index, self.start)
        # The table of all places takes longer than one search, but stays outside the loop.
        if not np.ndim(index) and loop_depth(index) <= loop_depth(self.valid):
            is_found = self.valid & (self.ranks == index)
            return np.where(is_found, positions(self.capacity, INT64), literal(0, INT64)).max()
        order = _compacted(positions(self.capacity, INT64), self, 0)
        index = lifted(index, INT64)
        return Part(index.shape, (Reach(0),), (index,)).taken_from(
            assume(order, 0, self.capacity - 1)
        )

    def is_same(self, other: Extent | None) -> bool:
        return other is not None and self.valid.number == other.valid.number


def loop_depth(*items: Any) -> int:
    """How many loops the steps of these lie in, at most."""
    nodes = the_trace().nodes
    return max((nodes[x.number].scope.depth for x in items if isinstance(x, Value)), default=0)


def _has_ends(mask: int) -> bool:
    """Whether this step is false beyond a comparison of positions."""
    nodes = the_trace().nodes
    kind, inputs, *_ = nodes[mask].step
    if kind in ("less", "less_equal"):
        return any(nodes[i].step.kind == "positions" for i in inputs)
    if kind in ("where", "reshape", "slice"):
        return _has_ends(inputs[0])
    return kind == "bitwise_and" and any(map(_has_ends, inputs))


def part_at(index: Value, axis: int, whole: Shape) -> Part:
    """The part that a vector of indices chooses along one axis."""
    ndim, shape = len(whole), (*whole[:axis], len(index), *whole[axis + 1 :])
    reaches = [Reach(0) if i == axis else Reach(0, 1, i) for i in range(ndim)]
    indices = [along(index, axis, ndim) if i == axis else None for i in range(ndim)]
    return Part(shape, tuple(reaches), tuple(indices))


def taken(x: Value, index: Value, axis: int) -> Any:
    """Along an axis, by a vector of indices. Those out of range give some entry."""
    return part_at(index, axis, x.shape).taken_from(x)


def _compacted(data: Any, extent: Extent, axis: int) -> Any:
    """The entries that count, and then zeros."""
    part = part_at(extent.ranks, axis, data.shape)
    return part.put_into(np.zeros_like(data), data, along(extent.valid, axis, data.ndim))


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


def levelled(data: Any, extents: Sequence[Extent | None]) -> Any:
    """With one number outside the spans, so that a kernel can leave that part out."""
    spans = validity([extent if extent and extent.is_span else None for extent in extents])
    return data if spans is None else np.where(spans, data, literal(1, data.dtype))


def _spread_over(data: Any, own: Extent | None, axis: int, target: Extent | int) -> Any:
    """The entries that count, in the places of the target."""
    new = target if isinstance(target, Extent) else None
    capacity: Any = new.capacity if new else target
    is_span = new is not None and new.is_span
    are_packed = all(x is None or x.is_packed for x in (own, new))
    # Padding would be written in full.
    if not data.shape[axis] or (are_packed and not (is_span and data.shape[axis] < capacity)):
        return resized(data, axis, capacity)
    if own and own.start is None and (new is None or new.is_packed) and not is_span:
        return resized(_compacted(data, own, axis), axis, capacity)
    ranks = new.ranks if new else positions(capacity, INT64)
    data = taken(data, own.place_of(ranks) if own else ranks, axis)
    return levelled(data, [new if i == axis else None for i in range(data.ndim)])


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
    return ragged(
        _spread_over(data, own, axis, target), (*extents[:axis], new, *extents[axis + 1 :])
    )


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
    fail_where((own.count != 1) & (own.count != count), error, _LENGTHS_DIFFER)
    data, extents = parts(x)
    first = taken(data, own.place_of(positions(1, INT64)), axis)
    spread = np.where(own.count == 1, first, _spread_over(data, own, axis, target))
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
    # What no loop changes is better worked out once, for all places.
    if loop_depth(*data) >= loop_depth(valid):
        data = [levelled(x, extents) if isinstance(x, Value) and x.ndim else x for x in data]
    if valid is not None and all(
        np.result_type(getattr(x, "dtype", x)).kind in "biu" for x in data if x is not None
    ):
        # What does not count must not overflow.
        data = [np.where(valid, x, np.ones_like(x)) if _is_wide(x) else x for x in data]
    return ragged(function(*data, **keywords), extents)


def _is_wide(x: Any) -> bool:
    return isinstance(x, Value) and bool(x.ndim) and max(map(abs, bounds_of(x))) >= 1 << 31

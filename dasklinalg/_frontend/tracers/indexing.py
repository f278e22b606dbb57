"""Reading and assigning by a key, which may depend on the data."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.aliasing import View, note_copy, view, write
from dasklinalg._frontend.tracers.arranging import Reshaped, reshaped, shaped_like, spread
from dasklinalg._frontend.tracers.constants import (
    WEAK_TYPES,
    any_length,
    constant,
    converted,
    holds_tracer,
    known_array,
    lifted,
    positions,
)
from dasklinalg._frontend.tracers.integers import (
    INT64,
    as_index,
    bounds_of,
    exactly_as,
    is_whole_or_not_finite,
    unchecked,
)
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    Ragged,
    aligned,
    data_of,
    filled,
    levelled,
    loop_depth,
    moved,
    packed,
    parts,
    ragged,
    stretched,
    validity,
)
from dasklinalg._frontend.tracers.registry import Masks, implements
from dasklinalg._frontend.tracers.slicing import Cut, cut
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Array, Proxy, Value, emit
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Reach


class _Selection(NamedTuple):
    part: Part
    extents: tuple[Extent | None, ...]
    #: Whether NumPy would give a view.
    is_basic: bool


def _is_plain_and_basic(key: Any) -> bool:
    if isinstance(key, slice):
        return not holds_tracer(key)
    is_integer = isinstance(key, int | np.integer) and not isinstance(key, bool)
    return is_integer or key is None or key is ...


def _getitem(x: Any, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if isinstance(x, Value) and all(map(_is_plain_and_basic, keys)):
        return _sliced(x, keys)
    x, keys = _with_axes_for_truths(x, keys)
    if isinstance(x, Ragged) and _is_worth_packing(x, keys):
        x, original = packed(x, 0), x
        note_copy(x.data, original.data)
    elif isinstance(x, Ragged) and keys and _has_more_places(keys[0], x):
        x = packed(x, 0)
    data, (part, extents, is_basic) = parts(x)[0], _selected(x, keys)
    if not is_basic or not part.shape:
        return ragged(_read(data, part).copy(), extents)
    if all(index is None or not index.shape for index in part.indices):
        return ragged(View(data, lambda: _read(data, part), part), extents)
    window = _read(data, part)
    note_copy(window, data)
    return ragged(window, extents)


def _is_truth(key: Any) -> bool:
    return isinstance(key, bool | np.bool_) or (_is_mask(key) and not key.ndim)


def _with_axes_for_truths(x: Any, keys: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """One truth value as an index is a mask for a new axis of length 1."""
    if not any(map(_is_truth, keys)):
        return x, keys
    widening: list[Any] = []
    for key in map(_index_array, keys):
        if _is_truth(key) or key is ...:
            widening.append(... if key is ... else None)
        elif key is not None:
            widening += [slice(None)] * (key.ndim if _is_mask(key) else 1)
    masks = tuple(known_array(key)[None] if _is_truth(key) else key for key in keys)
    return _getitem(x, tuple(widening)), masks


def _is_worth_packing(x: Ragged, keys: tuple[Any, ...]) -> bool:
    """Whether a loop takes slices of a selection that it leaves as it is."""
    extent, key = x.extents[0], keys[0] if keys else None
    if not (extent and extent.start is None and isinstance(key, slice)):
        return False
    is_in_loop = loop_depth(key.start, key.stop) > loop_depth(x.data, extent.valid)
    return is_in_loop and not the_trace().avoids_copies


def _has_more_places(key: Any, x: Ragged) -> bool:
    """Such an index is quicker to apply to the packed selection than to be translated."""
    is_index = _is_array(key) and key.dtype.kind in "iu"
    return is_index and key.ndim > 0 and data_of(key).size > 2 * x.data.size


def _read(x: Value, part: Part) -> Any:
    if isinstance(x, Reshaped) and (in_base := x.part_of_base(part)):
        return _read(x.base, in_base)
    if part.is_all_of(x.shape):
        return x
    # A view costs nothing, but would be copied if it had to leave a branch.
    node, is_fixed = the_trace().nodes[x.number], all(index is None for index in part.indices)
    is_long = max(part.shape, default=0) > LONGEST_WHOLE_AXIS
    with the_trace().for_all_items(is_fixed and is_long and node.execution_mask is node.scope.base):
        return part.taken_from(x)


def _sliced(x: Value, keys: tuple[Any, ...]) -> Any:
    result_shape = shaped_like(x)[keys].shape
    given = [key for key in keys if key is not None]
    gap = next((place for place, key in enumerate(given) if key is ...), len(given))
    before, after = given[:gap], given[gap + 1 :]
    per_axis = [*before, *[slice(None)] * (x.ndim - len(before) - len(after)), *after]

    cuts, reaches, shape = [], [], list[int]()
    for key, length in zip(per_axis, x.shape, strict=True):
        if isinstance(key, slice):
            chosen = range(length)[key]
            cuts.append((chosen.start, chosen.step) if chosen else (0, 1))
            reaches.append(Reach(*cuts[-1], len(shape)))
            shape.append(len(chosen))
        else:
            cuts.append((operator.index(key), 0))
            reaches.append(Reach(range(length)[key]))
    is_whole = tuple(shape) == x.shape and all(each == (0, 1) for each in cuts)
    part = Part.of(shape, reaches)

    def read() -> Any:
        if isinstance(x, Reshaped) and x.part_of_base(part):
            return _read(x, part)
        return x if is_whole else emit("slice", [x], shape, x.dtype, tuple(cuts))

    found = View(x, read, part) if result_shape and not x.is_scalar else view(x, read, part)
    return found if found.shape == result_shape else reshaped(found, result_shape)


def _index_array(key: Any) -> Any:
    if isinstance(key, Proxy):
        key = key.for_numpy()
    if key is None or key is ... or isinstance(key, slice):
        return key
    if isinstance(key, Ragged) and is_whole_or_not_finite(key.data):
        return Ragged(as_index(key.data, IndexError, validity(key.extents)), key.extents)
    array = as_index(known_array(key), IndexError) if holds_tracer(key) else np.asarray(key)
    if isinstance(key, list | tuple) and not key:
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError("only integers, slices, '...', None and integer or boolean arrays index")
    return array


def _is_array(key: Any) -> bool:
    return isinstance(key, Array | np.ndarray)


def _with_axes(keys: list[Any], ndim: int) -> Iterator[tuple[int, Any]]:
    """Each key with the first axis that it is for, and slices for the axes that have none."""
    widths = [0 if key is None or key is ... else key.ndim if _is_mask(key) else 1 for key in keys]
    if sum(widths) > ndim:
        raise IndexError(f"too many indices for an array of {ndim} dimensions")
    if not any(key is ... for key in keys):
        keys, widths = [*keys, ...], [*widths, 0]
    axis = 0
    for key, width in zip(keys, widths, strict=True):
        yield axis, key
        if key is ...:
            width = ndim - sum(widths)
            yield from ((axis + i, slice(None)) for i in range(width))
        axis += width


def _is_mask(key: Any) -> bool:
    return _is_array(key) and key.dtype.kind == "b"


def _selected(x: Any, keys: tuple[Any, ...]) -> _Selection:
    data, extents = parts(x)
    #: For each axis of the result but those of the index arrays: the axis of x, and its cut.
    kept: list[tuple[int, Cut] | None] = []
    places: dict[int, Any] = {}
    first, is_interrupted, are_apart = None, False, False
    for axis, key in _with_axes(list(map(_index_array, keys)), data.ndim):
        if not _is_array(key):
            is_interrupted = first is not None
            if key is not ...:
                own = None if key is None else cut(key, extents[axis], data.shape[axis])
                kept.append(own and (axis, own))
            continue
        first, are_apart = len(kept) if first is None else first, are_apart or is_interrupted
        if _is_mask(key):
            places.update(enumerate(_places_in_mask(key, data, extents, axis), axis))
        else:
            places[axis] = _place(key, extents[axis], data.shape[axis], axis)

    found, own_extents = aligned(list(places.values()), IndexError)
    own_shape = np.broadcast_shapes(*map(np.shape, found))
    first = 0 if are_apart or first is None else first
    ndim, later = len(kept) + len(own_shape), len(kept) - first
    reaches: list[Any] = [Reach(0)] * data.ndim
    indices: list[Any] = [None] * data.ndim
    for axis, place in zip(places, found, strict=True):
        if isinstance(place, int):
            reaches[axis] = Reach(place)
        elif len(places) == 1 and _is_every_place(place, data.shape[axis]):
            reaches[axis] = Reach(0, 1, first)
        else:
            indices[axis] = place.reshape(place.shape + (1,) * later if place.ndim else ()).copy()
    for number, (axis, own) in ((i, entry) for i, entry in enumerate(kept) if entry):
        number += len(own_shape) * (number >= first)
        reaches[axis], indices[axis] = own.as_reach(number, ndim)
    shape = [entry[1].length if entry else 1 for entry in kept]
    lengths = [entry[1].extent if entry else None for entry in kept]
    shape[first:first], lengths[first:first] = own_shape, own_extents
    part = Part(tuple(shape), tuple(reaches), tuple(indices))
    return _Selection(part, tuple(lengths), not own_shape)


def _is_every_place(index: Value, length: int) -> bool:
    """As for a mask, whose entries stay where they are."""
    return index.shape == (length,) and the_trace().nodes[index.number].step.kind == "positions"


def _places_in_mask(mask: Any, data: Value, extents: Any, first: int) -> list[Any]:
    axes = range(first, first + mask.ndim)
    shape = tuple(data.shape[axis] for axis in axes)
    is_ragged = isinstance(mask, Ragged) or any(extents[axis] for axis in axes)
    if not is_ragged and mask.shape != shape:
        raise IndexError(f"a boolean index of shape {mask.shape} does not match the axes {shape}")
    if isinstance(mask, np.ndarray) and not is_ragged:
        return [constant(places, INT64) for places in mask.nonzero()]
    for own, axis in enumerate(axes):
        mask = moved(mask, own, extents[axis] or data.shape[axis], IndexError)
    extent = Extent(filled(mask, False).ravel().copy())
    if len(shape) == 1:
        return [Ragged(positions(shape[0], INT64), [extent])]
    return [Ragged(constant(places.ravel(), INT64), [extent]) for places in np.indices(shape)]


def _place(index: Any, extent: Extent | None, capacity: int, axis: int) -> Any:
    """Where in the data a checked index leads."""
    text = f"an index is out of bounds for axis {axis}" + (f" with size {capacity}" * (not extent))
    if isinstance(index, np.ndarray) and not extent:
        fail_where(((index < -capacity) | (index >= capacity)).any(), IndexError, text)
        places = index.astype(INT64) % max(capacity, 1)
        return constant(places) if places.ndim else int(places)
    if not capacity and parts(index)[0].size:
        raise IndexError(text)
    data, extents = parts(index)
    data = exactly_as(data, INT64)
    (least, most), length = bounds_of(data), extent.count if extent else capacity
    if extent or least < -capacity or most >= capacity:
        is_outside = (data >= length) | (data < -length) if least < 0 else data >= length
        fail_where(filled(ragged(is_outside, extents), False).any(), IndexError, text)
    if least < 0:
        data = np.where(data < 0, unchecked("add", data, length), data)
    if extent:
        data = extent.place_of(data)
    return ragged(data, extents)


def cast_for_assignment(values: Value, dtype: np.dtype[Any], are_numbers: bool = True) -> Any:
    """Unlike ``astype``, this fails the item where an integer cannot hold the value.

    NumPy raises for numbers that it takes one by one, but makes up integers for an array.
    """
    if dtype.kind in "iu" and values.dtype.kind in "iu":
        return exactly_as(values, dtype)
    if dtype.kind in "iu" and values.dtype.kind == "f":
        limits, exact = np.iinfo(dtype), converted(values, np.float64)
        fits = ((np.trunc(exact) >= float(limits.min)) & (exact < limits.max + 1.0)).all()
        if are_numbers:
            missing_where(np.isnan(values).any(), ValueError, "cannot convert float NaN to integer")
            fail_where(~fits, OverflowError, f"a number does not fit in {dtype}")
        else:
            give_up_where(~fits, f"an array holds NaN, or a number that does not fit in {dtype}")
    return values.astype(dtype)


def holds_numbers(item: Any) -> bool:
    """Whether it is a number, or lists of them, and has no array."""
    if isinstance(item, list | tuple):
        return all(map(holds_numbers, item))
    return item.is_scalar if isinstance(item, Array) else np.isscalar(item)


def assigned_as(item: Any, dtype: np.dtype[Any]) -> Any:
    """What an array of that dtype holds after this is assigned to it."""
    if type(item) in (*WEAK_TYPES, bool):
        return lifted(item, dtype)
    if dtype.kind in "iu" and holds_numbers(item) and not holds_tracer(item):
        return lifted(np.array(item.item() if isinstance(item, np.generic) else item, dtype))
    data, extents = parts(values := any_length(item))
    data = filled(values, 0) if dtype.kind in "iu" else data
    return ragged(cast_for_assignment(data, dtype, holds_numbers(item)), extents)


def _setitem(x: Any, key: Any, values: Any) -> None:
    if x.is_scalar:
        raise TypeError("a number does not support item assignment")
    x, keys = _with_axes_for_truths(x, key if isinstance(key, tuple) else (key,))
    data = parts(x)[0]
    part, extents, is_basic = _selected(x, keys)
    values = assigned_as(values, data.dtype)
    while values.ndim > len(part.shape) and (parts(values)[1][0] or len(values) == 1):
        values = moved(values, 0, 1)[0]
    for own in range(values.ndim) if values.ndim <= len(extents) else ():
        axis = own + len(extents) - values.ndim
        values = stretched(values, own, extents[axis] or part.shape[axis])
    values = parts(values)[0]
    if np.broadcast_shapes(values.shape, part.shape) != part.shape:
        raise ValueError(f"could not broadcast the shape {values.shape} into {part.shape}")
    place, valid = None if is_basic and part.is_all_of(data.shape) else part, validity(extents)
    if any(extent and extent.is_span for extent in extents):
        # Nothing else sees the padding of an array that has its entries to itself.
        is_replaced = place is None and extents == parts(x)[1] and not isinstance(data, View)
        place, valid = (None, None) if is_replaced else (part, valid)
    write(data, place, levelled(spread(values, part.shape), extents), valid)


@implements(operator.getitem, masks=Masks.REARRANGED)
def _item(x: Any, key: Any) -> Any:
    if the_trace().gaps.are_followed:
        return GAPS.applied(operator.getitem, _getitem, (x, key), {})
    return _getitem(x, key)


@implements(operator.setitem)
def _assign(x: Any, key: Any, values: Any) -> Any:
    if the_trace().gaps.hides_numbers:
        return GAPS.applied(operator.setitem, _setitem, (x, key, values), {})
    with the_trace().gaps.ignored():
        _setitem(x, key, values)

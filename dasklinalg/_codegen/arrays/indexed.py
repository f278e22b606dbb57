"""Reading and writing entries whose places each item has for itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import with_ndim
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._common.devices import Array
from dasklinalg._ir.graph import Reach, Shape, Step


def _slices(reaches: Sequence[Reach], shape: Shape, whole: Shape, indices: Sequence[Array]) -> Any:
    """A key that needs no gathering, if all items have the same places and those are a box."""
    axes = [reach.axis for reach in reaches if reach.axis is not None]
    if axes != list(range(len(shape))) or any(x.shape != (1,) for x in indices):
        return None
    key: list[Any] = [slice(None)]
    shifts = iter(indices)
    for reach, length in zip(reaches, whole, strict=True):
        start, (least, greatest) = reach.start, reach.ends(shape)
        if reach.is_indexed:
            start += min(max(int(next(shifts)[0]), -least), length - 1 - greatest)
        if reach.axis is None:
            key.append(start)
        else:
            stop = start + reach.step * shape[reach.axis]
            key.append(slice(start, stop if stop >= 0 else None, reach.step))
    return tuple(key)


def _places(
    xp: Any, reaches: Sequence[Reach], shape: Shape, x: Array, indices: Sequence[Array]
) -> list[Array]:
    """An array for each axis of ``x``, that of the batch too. Indices are clamped."""
    key, shifts = [with_ndim(xp.arange(len(x)), len(shape))], iter(indices)
    for reach, length in zip(reaches, x.shape[1:], strict=True):
        lengths = [n if axis == reach.axis else 1 for axis, n in enumerate(shape)]
        strides_taken = xp.arange(int(np.prod(lengths))).reshape(1, *lengths)
        place, (least, greatest) = strides_taken * reach.step + reach.start, reach.ends(shape)
        if reach.is_indexed:
            shift = xp.clip(next(shifts), -least, length - 1 - greatest)
            place = place + with_ndim(shift, len(shape))
        key.append(place)
    return key


def _may_repeat(reaches: Sequence[Reach], shape: Shape, indices: Sequence[Array]) -> bool:
    """Whether two entries of an item's part can have one place."""
    spread = {reach.axis for reach in reaches if reach.step}
    is_box = all(x.size == len(x) for x in indices)
    return any(n > 1 and not (is_box and axis in spread) for axis, n in enumerate(shape))


def _last_of_each(xp: Any, key: Sequence[Array], whole: Shape) -> Array:
    """Of several writes to one place NumPy keeps the last, and CuPy any."""
    flat = key[0]
    for places, length in zip(key[1:], whole[1:], strict=True):
        flat = flat * length + places
    order = xp.argsort(flat, kind="stable")
    flat, is_last = flat[order], xp.ones(len(order), bool)
    is_last[:-1] = flat[:-1] != flat[1:]
    return order[is_last]


def take(library: Library, step: Step, x: Array, *indices: Array) -> Array:
    key = _slices(step.detail, step.shape, x.shape[1:], indices)
    found = x[key or tuple(_places(library.xp, step.detail, step.shape, x, indices))]
    whole = (len(found), *step.shape)
    return found if found.shape == whole else library.xp.broadcast_to(found, whole)


def put(
    library: Library,
    step: Step,
    is_ours: bool,
    x: Array,
    values: Array,
    mask: Array,
    *indices: Array,
) -> Array:
    """It works in ``x`` if that ``is_ours``."""
    xp, shape = library.xp, values.shape[1:]
    count, mask = max(map(len, (x, values, mask, *indices))), with_ndim(mask, len(shape))
    if not is_ours or len(x) < count:
        x = xp.broadcast_to(x, (count, *step.shape)).copy()
    if not values.size:
        return x
    if key := _slices(step.detail, shape, step.shape, indices):
        x[key] = values if mask.size == 1 and mask.all() else xp.where(mask, values, x[key])
    else:
        chosen = xp.broadcast_to(mask, (count, *shape))
        places = _places(xp, step.detail, shape, x, indices)
        *key, new = (xp.broadcast_to(y, chosen.shape)[chosen] for y in (*places, values))
        if xp is not np and _may_repeat(step.detail, shape, indices):
            last = _last_of_each(xp, key, x.shape)
            *key, new = (y[last] for y in (*key, new))
        x[tuple(key)] = new
    # What was worked out from an array is remembered by that array's identity.
    return x[...]


def scatter_add(library: Library, step: Step, weights: Array, places: Array) -> Array:
    xp, count, bins = library.xp, max(len(weights), len(places)), step.size
    # One more bin takes what is out of range.
    places = xp.where((places < 0) | (places >= bins), bins, places)
    flat = (places + (bins + 1) * xp.arange(count)[:, None]).reshape(-1)
    terms = xp.broadcast_to(weights, (count, places.shape[1])).reshape(-1)
    totals = xp.zeros(count * (bins + 1), step.dtype)
    if xp is np:
        np.add.at(totals, flat, terms)
        return totals.reshape(count, -1)[:, :bins]
    # Atomic sums would go in any order. So the terms of a place come together, and each round
    # doubles the stretch of them that an entry covers.
    order = xp.argsort(flat, kind="stable")
    flat, terms = flat[order], terms[order]
    for reach in (1 << level for level in range((places.shape[1] - 1).bit_length())):
        later = terms[reach:]
        terms[reach:] = xp.where(flat[reach:] == flat[:-reach], terms[:-reach] + later, later)
    last = _last_of_each(xp, [flat], (len(totals),))
    totals[flat[last]] = terms[last]
    return totals.reshape(count, -1)[:, :bins]

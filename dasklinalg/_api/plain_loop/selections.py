"""Operands whose lengths depend on the data, on their way to a plain loop and back.

A graph has arrays of fixed shapes. So the loop gets whole arrays and a mask for each selected axis.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.ragged import Extent, Ragged, taken
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._runtime.names import named_outputs, under_names

Axes = tuple[str, ...]


def unselected(
    function: str, values: Sequence[Any], cores: Sequence[Axes]
) -> tuple[list[Any], dict[Hashable, Extent]]:
    """Whole arrays, whose entries that count lie in the same places along the same axis.

    The extents are by the name of a core axis, or by the negative number of a batch axis.
    """
    if not any(holds_tracer(x) and isinstance(any_length(x), Ragged) for x in values):
        return list(values), {}
    arrays: list[Any] = [x if x is None else any_length(x) for x in values]
    names = [
        () if x is None else (*range(len(core) - x.ndim, 0), *core)
        for x, core in zip(arrays, cores, strict=True)
    ]
    # An axis has the places of the first selection along it, unless its length is fixed.
    places: dict[Hashable, Any] = {a: int(a) for core in cores for a in core if a.isdecimal()}
    for x, axes in zip(arrays, names, strict=True):
        for number, (axis, extent) in enumerate(zip(axes, _extents(x), strict=False)):
            if extent:
                places.setdefault(axis, extent)
            elif isinstance(axis, str) or x.shape[number] != 1:
                places[axis] = x.shape[number]
    wholes = []
    for x, axes in zip(arrays, names, strict=True):
        whole = x.data if isinstance(x, Ragged) else x
        for number, (axis, extent) in enumerate(zip(axes, _extents(x), strict=False)):
            is_fixed = isinstance(own := places.get(axis, 1), int)
            if extent and (is_fixed or not extent.is_same(own)):
                goal, count = (Extent.first(own, own), own) if is_fixed else (own, own.count)
                fail_where(extent.count != count, ValueError, f"{function}: operands do not fit")
                whole = taken(whole, extent.place_of(goal.ranks), number)
        wholes.append(whole)
    return wholes, {axis: x for axis, x in places.items() if isinstance(x, Extent)}


def _extents(x: Any) -> Sequence[Extent | None]:
    return x.extents if isinstance(x, Ragged) else [None] * np.ndim(x)


class Caller(NamedTuple):
    """Makes one item's call, of its operands, then the masks, and then the data in keywords."""

    operands: Sequence[Axes]
    outputs: Sequence[Axes]
    selected: Axes
    #: For each, whether it is one of Python's numbers.
    keywords: Mapping[str, bool]

    def __call__(self, function: Callable[..., Any], *given: Any) -> Any:
        rest = iter(given[len(self.operands) :])
        masks = dict(zip(self.selected, rest, strict=False))
        pairs = zip(self.keywords.items(), rest, strict=True)
        keywords = {name: x.item() if is_python else x for (name, is_python), x in pairs}
        operands = (_taken(x, axes, masks) for x, axes in zip(given, self.operands, strict=False))
        returned = function(*operands, **keywords)
        names, values = named_outputs(returned, len(self.outputs))
        if not masks or len(values) != len(self.outputs):
            return returned
        values = [_spread(x, axes, masks) for x, axes in zip(values, self.outputs, strict=True)]
        return under_names(names, values)


def _along(axis: int, mask: np.ndarray) -> Any:
    return *[slice(None)] * axis, mask


def _taken(x: Any, axes: Axes, masks: Mapping[str, np.ndarray]) -> Any:
    for number, axis in enumerate(axes):
        if axis in masks:
            x = x[_along(number, masks[axis])]
    return x


def _spread(x: Any, axes: Axes, masks: Mapping[str, np.ndarray]) -> Any:
    """Back in the places that the operands were taken from."""
    for number, axis in enumerate(axes):
        if axis in masks and np.ndim(x) == len(axes):
            shape, mask = np.shape(x), masks[axis]
            if shape[number] != (count := np.count_nonzero(mask)):
                raise ValueError(f"an output has the shape {shape}, but {axis} is {count}")
            whole = np.zeros_like(x, shape=(*shape[:number], len(mask), *shape[number + 1 :]))
            whole[_along(number, mask)], x = x, whole
    return x

"""A reduction over the pairs of two long selections, as loops over tiles of the places that count.

The steps that make its terms are traced again for one tile, so that no array holds all pairs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import broadcast_to, full, moved_last
from dasklinalg._frontend.tracers.constants import converted, literal, positions
from dasklinalg._frontend.tracers.integers import INT64, assume, bounds_of, unchecked
from dasklinalg._frontend.tracers.loops import repeat
from dasklinalg._frontend.tracers.ragged import Extent, along, part_at, taken
from dasklinalg._frontend.tracers.trace import Dependence, the_trace
from dasklinalg._frontend.tracers.values import Value, emit, value_of
from dasklinalg._ir.kinds import KINDS

#: The side of a tile, and the capacity from which tiles cost little even where all places count.
_SIDE, _LEAST_CAPACITY = 32, 256
_COMBINING = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}

#: The number of a step, and for each of its axes the selected axis that it runs along, if any.
_Use = tuple[int, tuple[int | None, ...]]


def _inputs(number: int, axes: Sequence[int | None]) -> list[_Use] | None:
    """Empty for a step that holds no pairs, and None if a tile of it cannot be made by itself."""
    step, uses = the_trace().nodes[number].step, list[_Use]()
    if sum(axis is not None for axis in axes) < 2:
        return uses
    for x in map(value_of, step.inputs):
        if step.kind == "broadcast" or KINDS[step.kind].family == "entrywise":
            own = axes[len(axes) - x.ndim :]
        elif step.kind == "transpose":
            own = [axes[step.detail.index(i)] for i in range(x.ndim)]
        elif step.kind in _COMBINING:
            own = [*axes, *[None] * step.detail]
        else:
            return None
        uses.append((x.number, tuple(own[i] if n > 1 else None for i, n in enumerate(x.shape))))
    return uses if uses and the_trace().is_valid(number) else None


def _tile_of(steps: dict[_Use, Any], masks: dict[int, _Use], places: dict[int, Value]) -> Any:
    """As if all its places counted. Where only masks run along an axis, that has one entry."""
    values, varying = dict[_Use, Any](), dict[_Use, set[int]]()
    for use in sorted(steps, key=lambda use: use[0]):
        x, step, inputs = value_of(use[0]), the_trace().nodes[use[0]].step, steps[use]
        own = {axis for axis in use[1] if axis is not None and masks[axis] != use}
        varying[use] = own = set().union(*map(varying.__getitem__, inputs)) if inputs else own
        pairs = zip(use[1], x.shape, strict=True)
        shape = [_SIDE if a in own else 1 if a in masks else n for a, n in pairs]
        if inputs:
            x = emit(step.kind, [values[i] for i in inputs], shape, step.dtype, step.detail)
        elif own:
            x = taken(x, places[min(own)], use[1].index(min(own)))
        values[use] = full(shape, True, bool) if use in masks.values() else x
    return x


def in_tiles(whole: Value, terms: Value, axes: Sequence[int], where: Any, rest: Any = None) -> Any:
    """``whole`` reduces terms that are neutral outside ``where``, or for an extreme ``rest``."""
    if not isinstance(where, Value) or whole.number in the_trace().integers.may_overflow:
        return whole
    nodes, first = the_trace().nodes, terms.ndim - where.ndim
    kind, node = nodes[whole.number].step.kind, nodes[terms.number]
    long = [first + i if n >= _LEAST_CAPACITY else None for i, n in enumerate(where.shape)]
    factors = nodes[where.number].step.kind == "bitwise_and" and _inputs(where.number, long)
    vectors = [use for use in factors or () if value_of(use[0]).size in value_of(use[0]).shape]
    masks = {axis: use for use in vectors for axis in use[1] if axis is not None}
    # A loop is neither shared by the items, nor moved out of another that does not change it.
    is_each_time = node.source is Dependence.EACH_ITEM and node.scope is the_trace().scope
    if len(masks) < 2 or masks.keys().isdisjoint(axes) or not (is_each_time and terms.size):
        return whole
    steps: dict[_Use, Any] = {}
    waiting = [(terms.number, tuple(i if i in masks else None for i in range(terms.ndim)))]
    for use in waiting:
        if use not in steps:
            steps[use] = _inputs(*use)
            waiting += steps[use] or []
    if None in steps.values():
        return whole
    neutral = literal(kind == "prod", terms.dtype) if rest is None else rest
    # The sums of the tiles are added one by one, which single precision would not bear.
    is_rounded = kind == "sum" and terms.dtype.kind in "fc"
    dtype = np.result_type(terms.dtype, np.float64) if is_rounded else terms.dtype

    def over(places: dict[int, Any], counts: dict[int, Any], *remaining: int) -> Any:
        shape = [1 if i in axes else _SIDE if i in places else n for i, n in enumerate(terms.shape)]
        if not remaining:
            part = _tile_of(steps, masks, places)
            for i in reversed(axes):
                lines = moved_last(np.where(counts[i], part, neutral) if i in counts else part, [i])
                part = np.expand_dims(emit(kind, [lines], lines.shape[:-1], terms.dtype, 1), i)
            return broadcast_to(converted(part, dtype), shape)
        axis, extent = remaining[0], Extent(value_of(masks[remaining[0]][0]).reshape(-1))

        def with_tile(start: Value, total: Value) -> list[Any]:
            ranks, stop = (unchecked("add", start, x) for x in (positions(_SIDE, INT64), _SIDE))
            index, valid = extent.place_of(ranks), along(ranks < count, axis, terms.ndim)
            part = over(places | {axis: index}, counts | {axis: valid}, *remaining[1:])
            if axis in axes:
                return [stop, emit(_COMBINING[kind], [total, part], shape, dtype)]
            return [stop, part_at(index, axis, total.shape).put_into(total, part, valid)]

        count, empty = extent.valid.sum(), broadcast_to(converted(neutral, dtype), shape)
        return repeat((count + (_SIDE - 1)) // _SIDE, with_tile, [literal(0, INT64), empty])[1]

    # An axis that stays goes outermost, so that its whole length is written only there.
    total = over({}, {}, *sorted(masks, key=lambda i: (i in axes, i)))
    total = converted(total, terms.dtype).reshape(whole.shape).copy()
    return assume(total, *bounds_of(whole)) if total.dtype.kind in "iu" else total

"""Finding the tree definition that fits all of several things, and merging them by it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.python.merging.boxes import (
    PYTHON_NUMBERS,
    Box,
    containers,
    frozen,
    identity,
    is_changeable,
    is_same,
)
from dasklinalg._frontend.python.merging.leaves import Meeting, treedef_of_data
from dasklinalg._frontend.python.merging.listings import ANY_LENGTH, Listing
from dasklinalg._frontend.python.merging.messages import OneOf, Text, are_options
from dasklinalg._frontend.python.merging.places import UNBOUND
from dasklinalg._frontend.python.merging.trees import (
    Choice,
    Clash,
    Options,
    Same,
    Slot,
    Tree,
    TreeDef,
    Tuples,
    cases_of,
    clash,
    items_for,
    tuple_in,
)
from dasklinalg._frontend.python.merging.uncertain import (
    ArrayOrNumber,
    PartlyNamed,
    Perhaps,
    Unusable,
)
from dasklinalg._frontend.tracers.aliasing import Either, note_copy
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Array, Value, emit


def treedef_of(things: Sequence[Any], meeting: Meeting = "branch") -> TreeDef:
    """For things that are frozen."""
    first = things[0]
    if unusable := [x for x in things if isinstance(x, Unusable)]:
        return Clash(unusable[0].refusal)
    may_be_gone = meeting in ("iterations", "element") and (
        isinstance(first, Box) or _is_data(first)
    )
    if not may_be_gone and all(is_same(first, x) for x in things):
        return Same(identity(first))
    inner: Meeting = "iterations" if meeting == "loop" else meeting
    for absent in (UNBOUND, None):
        cases = [cases_of(x, Perhaps, absent) for x in things]
        if any(is_present is not True for is_present, _, _ in cases):
            present = [thing for is_present, thing, _ in cases if is_present is not False]
            return Choice(Perhaps, treedef_of(present, inner), Same(absent))
    if all(_is_data(x) or _is_uneven(x) for x in things):
        data = [each for x in things for each in (x.items[1:] if _is_uneven(x) else [x])]
        if any(isinstance(x, Unusable) for x in data):
            return treedef_of(data)
        arrays, numbers = [x for x in data if np.ndim(x)], [x for x in data if not np.ndim(x)]
        if arrays and numbers:
            return Choice(ArrayOrNumber, treedef_of(arrays, inner), treedef_of(numbers, inner))
        return treedef_of_data(data, meeting)
    if meeting != "element" and (tuples := _of_named_and_plain(things, meeting)):
        return tuples
    if all(isinstance(x, Box) and x.kind is first.kind for x in things):
        return _of_containers(things, meeting)
    if meeting != "element" and (options := _options_among(things)):
        return Options(options)
    kinds = dict.fromkeys("array" if _is_data(x) else type(identity(x)).__name__ for x in things)
    what = f"A variable that the data make one of several things ({', '.join(kinds)})"
    return clash(what, is_text=all(type(x) in (str, Text, OneOf) for x in things))


def _of_named_and_plain(things: Sequence[Any], meeting: Meeting) -> TreeDef | None:
    """For a function that returns SciPy's result, say, or else a plain tuple of NaN."""
    kinds = {x.kind if isinstance(x, Box) else None for x in things}
    if None in kinds or not (PartlyNamed in kinds or (tuple in kinds and len(kinds) == 2)):
        return None
    boxes = sorted(map(tuple_in, things), key=lambda x: x.kind is tuple)
    kind = boxes[0].kind
    if not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return None
    what = f"A variable that the data make one of several things (tuple, {kind.__name__})"
    length = len(kind._fields)
    if any(x.kind is not kind and (x.kind is not tuple or x.length != length) for x in boxes):
        return clash(what)
    return Tuples(_of_containers(boxes, meeting), clash(what))


def _options_among(things: Sequence[Any]) -> tuple[Same, ...]:
    """Empty unless a `OneOf` can stand for them all."""
    found: list[Same] = []
    for x in things:
        if not are_options(own := x.options if type(x) is OneOf else [x]):
            return ()
        for option in map(Same, own):
            found += [] if option in found else [option]
    return tuple(found) if are_options([x.thing for x in found]) else ()


def item_treedef(items: Sequence[Any]) -> TreeDef:
    return treedef_of(items, "element") if items else clash("An item of an empty list")


def listing_of(lists: Sequence[Box]) -> Listing:
    known = [x.rows.listing for x in lists if x.rows]
    items = [item for x in lists if not x.rows for item in x.items]
    items += [example for listing in known for example in listing.examples]
    examples = tuple({repr(item_treedef([item])): item for item in items}.values())
    first = lists[0].length
    is_one_length = isinstance(first, int) and all(is_same(x.length, first) for x in lists)
    most = max(x.most_items for x in lists)
    capacity = max(1, most, *(listing.capacity for listing in known))
    length = Same(first) if is_one_length else ANY_LENGTH
    return Listing(item_treedef(examples), length, capacity, most, examples)


def _is_data(x: Any) -> bool:
    is_numpy = type(x) is np.ndarray or isinstance(x, np.generic)
    return type(x) in PYTHON_NUMBERS or isinstance(x, Array) or (is_numpy and is_supported(x.dtype))


def _is_uneven(x: Any) -> bool:
    return isinstance(x, Box) and x.kind is ArrayOrNumber


def _of_containers(boxes: Sequence[Box], meeting: Meeting) -> TreeDef:
    first, keys = boxes[0], None
    if any(x.keys is not None for x in boxes):
        if issubclass(first.kind, tuple) and len({len(x.origin) for x in boxes}) > 1:
            return clash("A tuple whose length varies")
        keys = tuple(dict.fromkeys(key for x in boxes for key in x.keys or ()))
    elif any(x.rows or len(x.items) != len(first.items) for x in boxes):
        return listing_of(boxes) if first.kind is list else clash("A tuple whose length varies")
    columns = zip(*(items_for(keys, x) for x in boxes), strict=True)
    return Tree(first.kind, keys, tuple(treedef_of(x, meeting) for x in columns), first.origin)


def merged(things: Sequence[Any], conditions: Sequence[Value]) -> Any:
    """The things are frozen. There is a condition for each path but the last."""
    treedef = treedef_of(things)
    rows = zip(*map(treedef.leaves, things), strict=True)
    result = treedef.built(
        _merged_leaf(slot, row, conditions) for slot, row in zip(treedef.slots, rows, strict=True)
    )
    if before := {id(x): x for thing in things for x in containers(thing)}:
        after = {id(x): x for x in containers(frozen(result))}
        replaced = [x for key, x in before.items() if key not in after]
        for new in (x for key, x in after.items() if key not in before):
            for old in replaced:
                note_copy(new, old)
    return result


def _merged_leaf(slot: Slot, leaves: Sequence[Any], conditions: Sequence[Value]) -> Any:
    present = [leaf for leaf in leaves if leaf is not None]
    if all(is_same(present[0], leaf) for leaf in present):
        return present[0] if present else None
    arrays = list(filter(is_changeable, present))
    if the_trace().avoids_copies and len(arrays) == len(present):
        (result, _), *others = _last_first(leaves, conditions)
        for leaf, condition in others:
            read = functools.partial(chosen, slot, (leaf, result), [condition])
            result = Either(condition, (leaf, result), read)
        return result
    result = chosen(slot, leaves, conditions)
    for array in arrays:
        note_copy(result, array)
    return result


def _last_first(leaves: Sequence[Any], conditions: Sequence[Value]) -> list[tuple[Any, Any]]:
    pairs = zip(leaves, [*conditions, None], strict=True)
    return [pair for pair in pairs if pair[0] is not None][::-1]


def chosen(slot: Slot, leaves: Sequence[Any], conditions: Sequence[Value]) -> Any:
    """A new array with the entries of each item's own leaf."""
    result = None
    for leaf, condition in _last_first(leaves, conditions):
        own = slot.lifted(leaf, condition, conditions if condition is None else ())
        is_alone = result is None or result.number == own.number
        result = own if is_alone else emit("where", [condition, own, result], *slot)  # type: ignore[list-item]
    return slot.lifted(None) if result is None else result

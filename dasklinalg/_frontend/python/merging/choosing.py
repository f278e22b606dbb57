"""Making one thing of what a place holds on each of the paths that meet."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from dasklinalg._frontend.python.merging.boxes import containers, frozen, is_changeable, is_same
from dasklinalg._frontend.python.merging.trees import Slot
from dasklinalg._frontend.python.merging.unifying import treedef_of
from dasklinalg._frontend.tracers.aliasing import Either, note_copy
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value, emit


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

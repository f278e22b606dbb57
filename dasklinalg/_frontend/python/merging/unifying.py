"""Finding the tree definition that fits all of several things."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from dasklinalg._common.digits import holds_digits
from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.python.merging.boxes import (
    PYTHON_NUMBERS,
    Box,
    identity,
    is_changeable,
    is_same,
    presence,
)
from dasklinalg._frontend.python.merging.listings import ANY_LENGTH, Listing
from dasklinalg._frontend.python.merging.places import UNBOUND
from dasklinalg._frontend.python.merging.trees import (
    Clash,
    GappedLeaf,
    Leaf,
    LongLeaf,
    Optional,
    Same,
    Selection,
    Slot,
    Tree,
    TreeDef,
    Uneven,
    WholeLeaf,
    Widened,
    WithLabels,
    data_and_extents,
    is_python,
    items_for,
)
from dasklinalg._frontend.python.merging.uncertain import ArrayOrNumber, Unusable
from dasklinalg._frontend.tracers.aliasing import is_widened
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.integers import INT64, bounds_of, is_whole_or_not_finite
from dasklinalg._frontend.tracers.labelled import ObjectLabels, labels_of
from dasklinalg._frontend.tracers.long_integers import is_long, is_python_integer
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.ragged import Extent, Ragged
from dasklinalg._frontend.tracers.refusals import Mismatch
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Array, Value

#: Where the things meet. In a ``loop``, the first is from before it, and the others may be gone by
#: the time that it is used. Of the ``iterations`` of a loop, and of an ``item``, all may be.
Meeting = Literal["branch", "loop", "iterations", "item"]


def treedef_of(things: Sequence[Any], meeting: Meeting = "branch") -> TreeDef:
    """For things that are frozen."""
    first = things[0]
    if unusable := [x for x in things if isinstance(x, Unusable)]:
        return Clash(unusable[0].refusal)
    may_be_gone = meeting in ("iterations", "item") and (isinstance(first, Box) or _is_data(first))
    if not may_be_gone and all(is_same(first, x) for x in things):
        return Same(identity(first))
    for absent in (UNBOUND, None):
        if any(presence(x, absent)[0] is not True for x in things):
            present = [presence(x, absent)[1] for x in things if x is not absent]
            return Optional(
                absent, treedef_of(present, "iterations" if meeting == "loop" else meeting)
            )
    if all(_is_data(x) or _is_uneven(x) for x in things):
        return _of_arrays_and_numbers(things, meeting)
    if all(isinstance(x, Box) and x.kind is first.kind for x in things):
        return _of_containers(things, meeting)
    kinds = dict.fromkeys("array" if _is_data(x) else type(identity(x)).__name__ for x in things)
    return _clash(f"A variable that the data make one of several things ({', '.join(kinds)})")


def item_treedef(items: Sequence[Any]) -> TreeDef:
    return treedef_of(items, "item") if items else _clash("An item of an empty list")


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


def _of_arrays_and_numbers(things: Sequence[Any], meeting: Meeting) -> TreeDef:
    data = [each for x in things for each in (x.items[1:] if _is_uneven(x) else [x])]
    if unusable := [x for x in data if isinstance(x, Unusable)]:
        return Clash(unusable[0].refusal)
    arrays, numbers = [x for x in data if np.ndim(x)], [x for x in data if not np.ndim(x)]
    if not (arrays and numbers):
        treedef = _with_gaps(_of_data(data, meeting), data, meeting)
        return _with_labels(treedef if meeting == "item" else _with_dtypes(treedef, data), data)
    inner: Meeting = "iterations" if meeting == "loop" else meeting
    return Uneven(treedef_of(arrays, inner), treedef_of(numbers, inner))


def _with_dtypes(treedef: TreeDef, things: Sequence[Any]) -> TreeDef:
    if isinstance(treedef, Widened):
        return Widened(_with_dtypes(treedef.inner, things))
    if not isinstance(treedef, Leaf):
        return treedef
    dtypes = {np.dtype(type(x)) if type(x) in PYTHON_NUMBERS else x.dtype for x in things}
    dtypes = dtypes.union(*(x.other_dtypes for x in things if isinstance(x, Value)))
    return replace(treedef, other_dtypes=frozenset(dtypes - {treedef.slot.dtype}))


def _with_labels(treedef: TreeDef, things: Sequence[Any]) -> TreeDef:
    found = [labels for labels in map(labels_of, things) if labels]
    if not found or isinstance(treedef, Clash):
        return treedef
    is_known = all(map(found[0].is_same, found))
    is_certain = len(found) == len(things) and all(x.is_certain for x in found)
    is_certain &= len({x.is_pandas for x in found}) == 1
    labels = ObjectLabels(
        any(x.is_pandas for x in found), found[0].example if is_known else None, is_certain
    )
    return WithLabels(treedef, labels, (is_certain, is_known))


def _with_gaps(treedef: TreeDef, things: Sequence[Any], meeting: Meeting) -> TreeDef:
    """Where branches meet, the steps that merge them show this."""
    if meeting != "loop" or type(treedef) is not Leaf or treedef.slot.dtype.kind not in "fc":
        return treedef
    if not any(map(GAPS.known, things)):
        return treedef
    return GappedLeaf(treedef.slot, treedef.form, any(map(GAPS.has_mask, things)))


def _clash(what: str) -> Clash:
    way_round = (
        "Give it the same kind of thing, of one shape, on every path and in every iteration."
    )
    return Clash(lambda: Mismatch(what, way_round))


def _of_containers(boxes: Sequence[Box], meeting: Meeting) -> TreeDef:
    first, keys = boxes[0], None
    if first.keys is not None:
        keys = tuple(dict.fromkeys(key for x in boxes for key in x.keys or ()))
    elif any(x.rows or len(x.items) != len(first.items) for x in boxes):
        return listing_of(boxes) if first.kind is list else _clash("A tuple whose length varies")
    columns = zip(*(items_for(keys, x) for x in boxes), strict=True)
    return Tree(first.kind, keys, tuple(treedef_of(x, meeting) for x in columns), first.origin)


def _of_data(things: Sequence[Any], meeting: Meeting) -> TreeDef:
    has_long = meeting in ("branch", "loop") and any(map(is_long, things))
    if has_long and all(map(is_python_integer, things)):
        return LongLeaf(Slot((), INT64), "python")
    dtype = common_type(*things)
    if dtype.kind in "fc" and not all(_keeps_its_digits(x, dtype) for x in things):
        dtype = np.result_type(dtype, np.float64)
    if dtype.kind in "iu" and any(is_python(x) is not False and _kind(x) == "i" for x in things):
        dtype = INT64
    if not np.ndim(things[0]):
        is_place = dtype.kind == "f" and _are_whole_or_not_finite(things)
        return (WholeLeaf if is_place else Leaf)(
            Slot((), dtype), _form_without_axes(things, meeting)
        )
    if len({_kind(x) == "b" for x in things}) > 1:
        # As an index, and under ~ and +, booleans do not mean what 0 and 1 mean.
        return _clash("An array that the data make one of booleans or one of numbers")
    treedef = _of_arrays(things, dtype)
    if meeting == "item" or isinstance(treedef, Clash):
        return treedef
    if any(_kind(x) != dtype.kind or is_widened(data_and_extents(x)[0]) for x in things):
        return Widened(treedef)
    return treedef


def _keeps_its_digits(x: Any, dtype: np.dtype[Any]) -> bool:
    """Python's numbers take the dtype of the other paths only if that holds them."""
    if is_python(x) is not True or np.finfo(dtype).bits == 64:
        return True
    if not isinstance(x, Value):
        return holds_digits(dtype, x)
    if x.dtype.kind in "biu":
        return not is_long(x) and max(map(abs, bounds_of(x))) <= 2 ** (np.finfo(dtype).nmant + 1)
    return all(y is not None and holds_digits(dtype, y) for y in _choices(x.number))


def _choices(number: int) -> Iterator[Any]:
    """The numbers among which a step chooses, with None for any that the data give."""
    trace, waiting, seen = the_trace(), [number], set[int]()
    while waiting:
        seen.add(number := waiting.pop())
        step = trace.nodes[number].step
        if step.kind in ("where", "astype") and step.dtype.kind in "fc":
            waiting += set(step.inputs[step.kind == "where" :]) - seen
        elif step.kind == "literal":
            yield np.frombuffer(step.detail, step.dtype).item()
        else:
            yield trace.constants[step.detail].item() if step.kind == "constant" else None


def _are_whole_or_not_finite(things: Sequence[Any]) -> bool:
    rest = [x for x in things if _kind(x) not in "iu" and not is_whole_or_not_finite(x)]
    return len(rest) < len(things) and all(
        isinstance(x, float | np.floating) and not np.isfinite(x) for x in rest
    )


def _kind(x: Any) -> str:
    return "i" if type(x) is int else np.result_type(getattr(x, "dtype", x)).kind


def _form_without_axes(things: Sequence[Any], meeting: Meeting) -> Any:
    if all(map(is_changeable, things)):
        return "array"
    flags = list(map(is_python, things))
    if all(flag is True for flag in flags):
        return "python"
    return "mixed" if meeting != "item" and any(flag is not False for flag in flags) else "scalar"


def _of_arrays(arrays: Sequence[Any], dtype: np.dtype[Any]) -> TreeDef:
    if len({x.ndim for x in arrays}) > 1:
        return _clash("A variable whose number of dimensions depends on the data")
    data, extents = zip(*map(data_and_extents, arrays), strict=True)
    lengths = list(zip(*(x.shape for x in data), strict=True))
    slot = Slot(tuple(map(max, lengths)), dtype)
    if len({x.shape for x in data}) == 1 and not any(isinstance(x, Ragged) for x in arrays):
        return Leaf(slot, "array")
    return Selection(slot, tuple(map(_axis_kind, zip(*extents, strict=True), lengths)))


def _axis_kind(extents: Sequence[Extent | None], lengths: Sequence[int]) -> Any:
    if not any(extents) and len(set(lengths)) == 1:
        return None
    return "count" if all(extent is None or extent.is_packed for extent in extents) else "mask"

"""The tree definitions of numbers and arrays, and which of them fits several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from dasklinalg._common.digits import holds_digits
from dasklinalg._frontend.python.merging.boxes import PYTHON_NUMBERS, is_changeable
from dasklinalg._frontend.python.merging.trees import COUNT, FLAG, Clash, Slot, TreeDef, clash
from dasklinalg._frontend.tracers.aliasing import is_widened, note_copy
from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted, positions
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.gap_rules import Gapped
from dasklinalg._frontend.tracers.integers import INT64, assume, bounds_of, is_whole_or_not_finite
from dasklinalg._frontend.tracers.labelled import ObjectLabels, labels_of, with_labels
from dasklinalg._frontend.tracers.long_integers import Long, is_long, is_python_integer, pieces_of
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.ragged import Extent, Ragged, resized
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value

#: Where the things meet. In a ``loop``, the first is from before it, and the others may be gone by
#: the time that it is used. Of the ``iterations`` of a loop, and of an ``element`` of a list, all
#: may be.
Meeting = Literal["branch", "loop", "iterations", "element"]


@dataclass(frozen=True)
class Leaf(TreeDef):
    slot: Slot
    #: ``mixed`` is one of Python's numbers on some paths, and one of NumPy's on others.
    form: Literal["python", "mixed", "scalar", "array"]
    #: Whether some of the arrays have a narrower kind of dtype, and would cast what is assigned.
    is_widened: bool = False
    #: Whether it is an integer on some paths, and NaN or Inf on the others.
    is_whole: bool = False
    #: For a variable of a loop that comes of a masked operand in some iterations.
    gapped: Gapped | None = None
    other_dtypes: frozenset[np.dtype[Any]] = field(default=frozenset(), compare=False)

    @property
    def slots(self) -> list[Slot]:
        return [self.slot, FLAG] if self.form == "mixed" else [self.slot]

    def leaves(self, x: Any) -> list[Any]:
        return [x, is_python(x)] if self.form == "mixed" else [x]

    def built(self, leaves: Iterator[Any]) -> Any:
        x = next(leaves)
        where_python = next(leaves) if self.form == "mixed" else self.form == "python"
        if not isinstance(x, Value):
            return x
        x = x.as_array() if self.form == "array" else x.as_python(where_python)
        x.other_dtypes = self.other_dtypes
        if self.is_widened:
            the_trace().widened[id(x)] = x
        if self.is_whole:
            the_trace().integers.whole_or_not_finite.add(x.number)
        if self.gapped:
            GAPS.note(x, self.gapped)
        return x

    def stacked(self, columns: Iterator[Any]) -> Any:
        return next(columns)


@dataclass(frozen=True)
class LongLeaf(Leaf):
    """One of Python's integers, which may be beyond int64."""

    @property
    def slots(self) -> list[Slot]:
        return [self.slot, Slot((), np.dtype(np.float64))]

    def leaves(self, x: Any) -> list[Any]:
        return list(pieces_of(x))

    def built(self, leaves: Iterator[Any]) -> Any:
        return Long(lifted(next(leaves), self.slot.dtype), lifted(next(leaves), np.float64))


def is_python(x: Any) -> Any:
    """A bool, or a value if the data decide."""
    return type(x) in PYTHON_NUMBERS or getattr(x, "is_python", False)


@dataclass(frozen=True)
class Selection(TreeDef):
    """Arrays whose lengths differ."""

    slot: Slot
    #: For each axis: whether a count or a mask says which places count, or all do.
    axes: tuple[Literal["count", "mask"] | None, ...]
    is_widened: bool

    @property
    def slots(self) -> list[Slot]:
        pairs = zip(self.axes, self.slot.shape, strict=True)
        extents = (Slot((n,), FLAG.dtype) if kind == "mask" else COUNT for kind, n in pairs if kind)
        return [self.slot, *extents]

    def leaves(self, x: Any) -> list[Any]:
        data, extents = data_and_extents(x)
        found, padded = [], data
        for axis, (kind, capacity) in enumerate(zip(self.axes, self.slot.shape, strict=True)):
            extent, length = extents[axis], data.shape[axis]
            if kind == "count":
                found.append(extent.length if extent else length)
            elif kind == "mask" and extent:
                found.append(resized(extent.valid, 0, capacity))
            elif kind == "mask":
                found.append(positions(capacity) < length)
            if length < capacity:
                padded = resized(lifted(padded), axis, capacity)
        if padded is not data:
            note_copy(padded, data)
        return [padded, *found]

    def built(self, leaves: Iterator[Any]) -> Any:
        data, extents = lifted(next(leaves)), list[Extent | None]()
        for kind, capacity in zip(self.axes, self.slot.shape, strict=True):
            if kind == "count":
                count = assume(lifted(next(leaves), INT64), 0, capacity)
                extents.append(Extent.first(count, capacity))
            else:
                extents.append(Extent(next(leaves).copy()) if kind else None)
        if self.is_widened:
            the_trace().widened[id(data)] = data
        return Ragged(data, extents)


def data_and_extents(x: Any) -> tuple[Any, tuple[Extent | None, ...]]:
    """NumPy's arrays stay as they are."""
    return (x.data, x.extents) if isinstance(x, Ragged) else (x, (None,) * np.ndim(x))


@dataclass(frozen=True)
class WithLabels(TreeDef):
    """Arrays of which some stand for objects of pandas or xarray."""

    inner: TreeDef
    labels: ObjectLabels = field(compare=False)
    #: Whether the labels are certain, and whether they are known.
    standing: tuple[bool, bool]

    @property
    def slots(self) -> list[Slot]:
        return self.inner.slots

    def leaves(self, x: Any) -> list[Any]:
        return self.inner.leaves(known_array(x))

    def built(self, leaves: Iterator[Any]) -> Any:
        return with_labels(any_length(self.inner.built(leaves)), self.labels)

    def stacked(self, columns: Iterator[Any]) -> Any:
        return self.inner.stacked(columns)


def treedef_of_data(things: Sequence[Any], meeting: Meeting) -> TreeDef:
    """For things that are all arrays, or all numbers."""
    treedef = _plain_treedef(things, meeting)
    if isinstance(treedef, Leaf) and meeting != "element":
        dtypes = {np.dtype(type(x)) if type(x) in PYTHON_NUMBERS else x.dtype for x in things}
        dtypes = dtypes.union(*(x.other_dtypes for x in things if isinstance(x, Value)))
        treedef = replace(treedef, other_dtypes=frozenset(dtypes - {treedef.slot.dtype}))
        # Where branches meet, the steps that merge them show the gaps.
        may_have_gaps = meeting == "loop" and treedef.slot.dtype.kind in "fc"
        if may_have_gaps and not treedef.is_whole and any(map(GAPS.known, things)):
            treedef = replace(treedef, gapped=Gapped(any(map(GAPS.has_mask, things))))
    return _with_labels(treedef, things)


def _plain_treedef(things: Sequence[Any], meeting: Meeting) -> TreeDef:
    has_long = meeting in ("branch", "loop") and any(map(is_long, things))
    if has_long and all(map(is_python_integer, things)):
        return LongLeaf(Slot((), INT64), "python")
    dtype = common_type(*things)
    if dtype.kind in "fc" and not all(_keeps_its_digits(x, dtype) for x in things):
        dtype = np.result_type(dtype, np.float64)
    if dtype.kind in "iu" and any(is_python(x) is not False and _kind(x) == "i" for x in things):
        dtype = INT64
    if np.ndim(things[0]):
        return _of_arrays(things, dtype, may_widen=meeting != "element")
    is_whole = dtype.kind == "f" and _are_whole_or_not_finite(things)
    return Leaf(Slot((), dtype), _form_without_axes(things, meeting), is_whole=is_whole)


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
    return (
        "mixed" if meeting != "element" and any(flag is not False for flag in flags) else "scalar"
    )


def _of_arrays(arrays: Sequence[Any], dtype: np.dtype[Any], may_widen: bool) -> TreeDef:
    if len({_kind(x) == "b" for x in arrays}) > 1:
        # As an index, and under ~ and +, booleans do not mean what 0 and 1 mean.
        return clash("An array that the data make one of booleans or one of numbers")
    if len({x.ndim for x in arrays}) > 1:
        return clash("A variable whose number of dimensions depends on the data")
    data, extents = zip(*map(data_and_extents, arrays), strict=True)
    lengths = list(zip(*(x.shape for x in data), strict=True))
    slot = Slot(tuple(map(max, lengths)), dtype)
    is_wider = may_widen and any(_kind(x) != dtype.kind or is_widened(x) for x in data)
    if len({x.shape for x in data}) == 1 and not any(isinstance(x, Ragged) for x in arrays):
        return Leaf(slot, "array", is_wider)
    return Selection(slot, tuple(map(_axis_kind, zip(*extents, strict=True), lengths)), is_wider)


def _axis_kind(extents: Sequence[Extent | None], lengths: Sequence[int]) -> Any:
    if not any(extents) and len(set(lengths)) == 1:
        return None
    return "count" if all(extent is None or extent.is_packed for extent in extents) else "mask"

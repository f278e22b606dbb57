"""Arrays that hold one number everywhere but in a span, which each lane has for itself.

A slice from data has the capacity of its whole array, and a mask that compares positions with its
ends. What is chosen by such a mask is *confined* to the span between those. Inside a loop, the
steps that go through its entries then visit only the places that lie in the span of some lane.

A lane visits places outside its own span as its neighbours need them. So each step here gives the
same bits however many of those it meets.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry, Index, Stored
from dasklinalg._codegen.lanes.fallback import collecting_unfinished, fall_back
from dasklinalg._codegen.lanes.functions.table import apply, number, select
from dasklinalg._codegen.lanes.integers import LaneInteger, resized
from dasklinalg._codegen.lanes.numbers import Mask, lanes, using
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Cell,
    Integer,
    Size,
    builder,
    call_intrinsic,
    repeat,
    span,
)
from dasklinalg._codegen.llvm.pauses import spend
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Graph, Shape, Step

#: Unlike int64, it has a minimum and a maximum in every set of vector instructions.
_PLACE = np.dtype(np.int32)
_BEYOND = int(np.iinfo(_PLACE).max)


def _place(place: Size) -> LaneInteger:
    return LaneInteger.of(place, _PLACE)


def _across_lanes(extreme: str, x: LaneInteger) -> Integer:
    name = f"llvm.vector.reduce.{extreme}.v{lanes().count}i32"
    return Integer(builder().sext(call_intrinsic(name, x.ir.type.element, x.ir), INT64))


def _later(x: LaneInteger, y: LaneInteger | int) -> LaneInteger:
    return x.replaced(x.compared("<", y), y)


def _earlier(x: LaneInteger, y: LaneInteger | int) -> LaneInteger:
    return x.replaced(x.compared(">", y), y)


@dataclass(frozen=True)
class Span:
    """The places from ``start`` up to ``stop``, along an axis of that length. It may be empty."""

    #: Counted from the end, so that it holds for whatever the array broadcasts to.
    axis: int
    length: int
    start: LaneInteger
    stop: LaneInteger

    def holds(self, place: Size) -> Mask:
        return self.start.compared("<=", _place(place)) & self.stop.compared(">", _place(place))

    def only_where(self, condition: Mask) -> Span:
        start, stop = self.start.replaced(~condition, self.length), self.stop
        return replace(self, start=start, stop=stop.replaced(~condition, 0))

    def whole_where(self, condition: Mask) -> Span:
        start, stop = self.start.replaced(condition, 0), self.stop.replaced(condition, self.length)
        return replace(self, start=start, stop=stop)

    def at_front(self) -> Span:
        return replace(self, start=_place(0), stop=self.stop.combined("sub", self.start))

    def __and__(self, other: Span) -> Span:
        start, stop = _later(self.start, other.start), _earlier(self.stop, other.stop)
        return replace(self, start=start, stop=stop)

    def __or__(self, other: Span) -> Span:
        start, stop = _earlier(self.start, other.start), _later(self.stop, other.stop)
        return replace(self, start=start, stop=stop)

    def stretches(self, cost: int) -> Iterator[tuple[Integer, Integer]]:
        """The starts and stops of the places that any lane has, in order and each once. Lanes may
        drift far apart, so the gaps between them are left out."""

        def next_from(place: Size) -> Integer:
            first = _later(self.start, _place(place))
            return _across_lanes("smin", first.replaced(first.compared(">=", self.stop), _BEYOND))

        following = Cell(next_from(0))
        for _ in repeat(lambda: following.value < _BEYOND):
            start = following.value
            is_ahead = self.start.compared(">", _place(start))
            stop = _across_lanes("smax", self.stop.replaced(is_ahead, 0))
            yield start, stop
            spend((stop - start) * (cost + 3))
            following.value = next_from(stop)

    def visits(self, start: Size, stop: Size) -> Iterator[Size]:
        """Like `span`, but a lane falls back only at a place of its own."""
        for place in span(start, stop):
            with collecting_unfinished() as unfinished:
                yield place
            fall_back(unfinished.value & self.holds(place))

    def indices(self, storage: Storage, shape: Shape, cost: int) -> Iterator[Index]:
        """Like `every_index`, with only the stretches along the axis."""
        axis = len(shape) + self.axis
        before, after = map(storage.sizes.looped, shape[:axis]), shape[axis + 1 :]
        for leading in every_index(list(before)):
            for start, stop in self.stretches(cost * math.prod(after)):
                for place in self.visits(start, stop):
                    for trailing in every_index(storage.sizes.loops(after, cost)):
                        yield *leading, place, *trailing


class Positions(Computed):
    """Each entry is its own index."""


@dataclass(frozen=True, eq=False)
class Confined(Computed):
    span: Span
    #: What every entry outside the span is.
    rest: Entry

    def span_beside(self, neutral: int) -> Span:
        """One outside which every entry is this number. Mostly LLVM sees that it is our own."""
        with using(lanes().holding(self.dtype)):
            is_other = apply("not_equal", self.dtype, self.rest, number(neutral, self.dtype))
        return self.span.whole_where(is_other)


def _confined(x: Entries, own: Span, rest: Entry) -> Confined:
    return Confined(x.shape, x.dtype, x.at, own, rest, cost=x.cost, buffers=x.buffers)


def for_lanes(active: Mask, x: Entries) -> Entries:
    """For a loop or a branch, in which the spans of other lanes would only cost time."""
    return replace(x, span=x.span.only_where(active)) if isinstance(x, Confined) else x


def _may_begin(step: Step, inputs: Sequence[Step] | Sequence[Entries]) -> bool:
    is_long = len(step.shape) == 1 and LONGEST_WHOLE_AXIS < step.size < _BEYOND
    is_comparison = step.kind in ("less", "less_equal") and inputs[0].dtype.kind == "i"
    return is_long and is_comparison and not all(x.shape for x in inputs)


def may_be_in(graph: Graph) -> bool:
    return any(_may_begin(x, own.inputs_of(x)) for own in graph.every_graph() for x in own.steps)


def compared(step: Step, inputs: Sequence[Entries], active: Mask) -> Confined | None:
    """The mask of a span, if the step compares positions with one number."""
    if not (_may_begin(step, inputs) and any(isinstance(x, Positions) for x in inputs)):
        return None
    is_stop = isinstance(inputs[0], Positions)
    limit = inputs[is_stop]
    shift = int(is_stop == (step.kind == "less_equal"))
    clamped = _earlier(_later(limit.at(()), -shift), step.size - shift).combined("add", shift)
    end = LaneInteger(resized(clamped.ir, 32))
    ends = (_place(0), end) if is_stop else (end, _place(step.size))
    own = Span(-1, step.size, *ends).only_where(active)

    def entry(index: Index) -> Mask:
        return end.compared(">" if is_stop else "<=", _place(index[0]))

    return Confined(step.shape, step.dtype, entry, own, Mask.none())


def combined(
    step: Step, inputs: Sequence[Entries], combine: Callable[..., Entry], result: Entries
) -> Entries:
    """The result of an elementwise step, with the span that follows from those of its inputs."""
    axis = next((x.span.axis for x in inputs if isinstance(x, Confined)), None)
    confined = [x for x in inputs if isinstance(x, Confined) and x.span.axis == axis]
    if not confined:
        return result
    numbers = {x: x.at((0,) * len(x.shape)) for x in inputs if math.prod(x.shape) == 1}
    rests = numbers | {x: x.rest for x in confined}
    if step.kind == "bitwise_and" and step.dtype.kind == "b":
        own = functools.reduce(Span.__and__, (x.span_beside(0) for x in confined))
        return _confined(
            result, functools.reduce(Span.only_where, numbers.values(), own), Mask.none()
        )
    if step.kind == "where" and inputs[0] is confined[0] and inputs[2] in numbers:
        return _confined(result, confined[0].span_beside(0), numbers[inputs[2]])
    if not all(x in rests for x in inputs):
        return result
    own = functools.reduce(Span.__or__, (x.span for x in confined))
    return _confined(result, own, combine(*(rests[x] for x in inputs)))


def viewed(x: Entries, reaches: Sequence[tuple[Size, int, int | None]], view: Entries) -> Entries:
    """A view of ``x``, with its span. The reaches are those of `views.reached`."""
    if not isinstance(x, Confined):
        return view
    first, stride, axis = reaches[x.span.axis]
    if axis is None or abs(stride) != 1 or view.shape[axis] <= LONGEST_WHOLE_AXIS:
        return view
    length, ends = view.shape[axis], [x.span.start, x.span.stop]
    if stride > 0:
        ends = [end.combined("sub", _place(first)) for end in ends]
    else:
        ends = [_place(first + 1).combined("sub", end) for end in reversed(ends)]
    own = Span(axis - len(view.shape), length, _later(ends[0], 0), _earlier(ends[1], length))
    return _confined(view, own, x.rest)


def kept(storage: Storage, x: Entries) -> Entries:
    """A copy in memory, for reading. Of a confined array only the span is stored."""
    if not isinstance(x, Confined):
        return storage.copy(x)
    memory = storage.empty(x.shape, x.dtype)
    _store(storage, memory, x)
    return read(memory, x.span, x.rest)


def _store(storage: Storage, memory: Stored, x: Confined) -> None:
    for index in x.span.indices(storage, x.shape, x.cost):
        assign(memory, index, x.at(index))


def read(memory: Stored, own: Span, rest: Entry) -> Confined:
    def entry(index: Index) -> Entry:
        return select(own.holds(index[own.axis]), memory.at(index), rest)

    return Confined(memory.shape, memory.dtype, entry, own, rest, cost=1, buffers=memory.buffers)


class BranchResult:
    """A long array that leaves a branch, with its span. If the branch is skipped, that is empty."""

    def __init__(self, memory: Stored) -> None:
        self._memory = memory
        self._span: Span | None = None
        with using(lanes().holding(memory.dtype)):
            self._cells = Cell(_place(0)), Cell(_place(0)), Cell(number(0, memory.dtype))

    def set(self, storage: Storage, x: Entries) -> None:
        if not isinstance(x, Confined):
            storage.fill(self._memory, x)
            return
        _store(storage, self._memory, x)
        self._span = x.span
        for cell, value in zip(self._cells, (x.span.start, x.span.stop, x.rest), strict=True):
            cell.value = value

    @property
    def value(self) -> Entries:
        if self._span is None:
            return self._memory
        start, stop, rest = (cell.value for cell in self._cells)
        return read(self._memory, replace(self._span, start=start, stop=stop), rest)

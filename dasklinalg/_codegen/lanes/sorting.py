"""The steps that sort. NaN comes last, and ``sort`` puts negative zeros before positive ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import indexed, quick_argsort, spans
from dasklinalg._codegen.lanes.algorithms import networks
from dasklinalg._codegen.lanes.algorithms.networks import NAN_MARK, Record, last_key
from dasklinalg._codegen.lanes.algorithms.ordering import comparators
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry, Index, Stored
from dasklinalg._codegen.lanes.fallback import fall_back
from dasklinalg._codegen.lanes.functions.real import copysign, has_sign_bit
from dasklinalg._codegen.lanes.functions.table import apply, converted, number, select
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    from_bits,
    is_nan,
    lanes,
    minimum,
    using,
    where,
)
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Size,
    as_ir,
    at_run_time,
    builder,
    choose,
    larger,
    span,
    when,
)
from dasklinalg._ir.costs import LEAST_SPARSE_LENGTH, LONGEST_UNROLLED_SORT
from dasklinalg._ir.graph import Step

#: A costlier formula is not written out for each entry of a short line.
_CHEAP = 4


def counting_dtype() -> np.dtype[Any]:
    """The integers that are as wide as the numbers at hand."""
    return np.dtype(f"i{lanes().bits // 8}")


class Count:
    """How often something has held, in each lane."""

    def __init__(self) -> None:
        self._cell = Cell(LaneInteger.of(0, counting_dtype()))

    @property
    def value(self) -> LaneInteger:
        return self._cell.value

    def double(self) -> None:
        self._cell.value = self.value.combined("shl", 1)

    def add(self, holds: Mask) -> None:
        # A true comparison gives all ones, so this is one instruction.
        minus_one = LaneInteger.of(0, counting_dtype()).replaced(holds, -1)
        self._cell.value = self.value.combined("sub", minus_one)


class RealKeys:
    """Comparisons cannot order NaN or the two zeros. So these are counted, and put back by rank."""

    def __init__(self) -> None:
        self._numbers, self._negatives = Count(), Count()

    def key_of(self, x: Real) -> Real:
        key = minimum(x, math.inf)
        self._numbers.add(~is_nan(x))
        self._negatives.add(has_sign_bit(key))
        return key

    def value_of(self, key: Real, rank: LaneInteger) -> Real:
        sign = from_bits(rank.combined("sub", self._negatives.value).ir)
        return where(rank.compared("<", self._numbers.value), copysign(key, sign), math.nan)


class _Records:
    """How one line becomes records for a network, and those the entries of the result."""

    def __init__(self, step: Step, dtype: np.dtype[Any]) -> None:
        self._step, self._dtype = step, dtype
        # A narrow integer takes as much room as one of 32 bits.
        self.dtypes = [dtype if dtype.itemsize >= 4 else np.dtype(np.int32)]
        self._has_places = step.kind == "argsort" or dtype.kind == "c"
        if self._has_places:
            self.dtypes.append(counting_dtype())
        self._reals = RealKeys() if dtype.kind == "f" and not self._has_places else None

    def record(self, x: Entry, index: Size) -> Record:
        if self._reals:
            return (self._reals.key_of(x),)
        place = LaneInteger.of(index, counting_dtype())
        if self._dtype.kind not in "fc":
            return (converted(x, self._dtype, self.dtypes[0]), place)[: len(self.dtypes)]
        if self._dtype.kind == "c":
            # NumPy orders these by which of their parts is NaN.
            fall_back(is_nan(x) & ~(is_nan(x.real) & is_nan(x.imag)))
        marked = place.replaced(is_nan(x), place.combined("or_", NAN_MARK))
        return select(is_nan(x), last_key(self._dtype), x), marked

    def entry(self, record: Record, index: Size) -> Entry:
        step, key, place = self._step, record[0], record[-1]
        if self._reals:
            return self._reals.value_of(key, LaneInteger.of(index, counting_dtype()))
        if step.kind == "argsort":
            return converted(place.combined("and_", NAN_MARK - 1), counting_dtype(), step.dtype)
        if step.dtype.kind == "c":
            nan = number(complex(math.nan, math.nan), step.dtype)
            return select(place.compared(">=", NAN_MARK), nan, key)
        return converted(key, self.dtypes[0], step.dtype)


def is_padded(step: Step, inputs: Sequence[Step]) -> bool:
    """Whether it sorts a long selection of reals or integers, which may be mostly padding."""
    is_long = step.kind == "sort" and step.shape[-1] >= LEAST_SPARSE_LENGTH
    return is_long and inputs[0].kind == "where" and step.dtype.kind in "fiu"


def sort(storage: Storage, step: Step, x: Entries, has_padding: bool) -> Entries:
    if has_padding and unsorted_span(x) is None:
        return _sort_without_padding(storage, step, x)
    is_short = x.shape[-1] <= LONGEST_UNROLLED_SORT
    return (_sort_in_registers if is_short else _sort_in_memory)(storage, step, x)


def _lines(storage: Storage, step: Step, x: Entries) -> Iterator[tuple[Index, _Records]]:
    with using(lanes().holding(x.dtype)):
        for start in every_index(storage.sizes.loops(x.shape[:-1], 30 * x.shape[-1])):
            yield start, _Records(step, x.dtype)


def _sort_in_registers(storage: Storage, step: Step, x: Entries) -> Entries:
    x, length = storage.copy(x) if x.cost > _CHEAP else x, x.shape[-1]
    if len(x.shape) > 1:
        result = storage.empty(step.shape, step.dtype)
    else:
        # On the stack, so that LLVM drops the comparisons on which no rank depends that is used.
        array = storage.workspace.empty((length,), step.dtype.kind == "c")
        result = Stored(step.shape, step.dtype, array)
    for start, records in _lines(storage, step, x):
        line = [records.record(x.at((*start, i)), i) for i in range(length)]
        networks.exchange(records.dtypes[0], line, comparators(length))
        for i, record in enumerate(line):
            assign(result, (*start, i), records.entry(record, i))
    return result


def _sort_in_memory(storage: Storage, step: Step, x: Entries) -> Entries:
    result, room = storage.empty(step.shape, step.dtype), networks.room_for(storage, x.shape[-1])
    own = unsorted_span(x)
    if own and step.kind == "argsort":
        # What lies before the span would have to move.
        own = replace(own, start=own.start.combined("and_", 0))
    for start, records in _lines(storage, step, x):
        # Where it can, the result holds one column meanwhile, as a GPU's thread has little room.
        shared = int(step.kind == "argsort") if result.shape == (room,) else None
        columns = [
            result if i == shared and dtype == step.dtype else storage.empty((room,), dtype)
            for i, dtype in enumerate(records.dtypes)
        ]
        count = Cell(at_run_time(0))
        whole = ((*start, i) for i in span(storage.sizes.looped(x.shape[-1])))
        for index in own.indices(storage, x.shape, x.cost) if own else whole:
            networks.store(columns, count.value, records.record(x.at(index), index[-1]))
            count.value += 1
        is_quick = not own and step.kind == "argsort" and quick_argsort.suits(storage, x.dtype)
        for _ in when(not is_quick or quick_argsort.fails(storage, columns, step.shape[-1])):
            networks.sort_in_memory(storage, columns, count.value)
        for i in span(count.value):
            assign(result, (*start, i), records.entry(networks.load(columns, i), i))
    if not (own and isinstance(x, spans.Confined)):
        return result
    front = own.at_front()
    if step.kind == "sort":
        return spans.read(result, front, x.rest)

    def place(index: Index) -> Entry:
        return select(front.holds(index[0]), result.at(index), LaneInteger.of(index[0], step.dtype))

    return Computed(step.shape, step.dtype, place, cost=1, buffers=result.buffers)


def _sort_without_padding(storage: Storage, step: Step, x: Entries) -> Entries:
    """Each lane moves its numbers to the front, and only as many are sorted as any lane has."""
    result, length = storage.empty(step.shape, step.dtype), storage.sizes.looped(x.shape[-1])
    for start, records in _lines(storage, step, x):
        column = storage.empty((networks.room_for(storage, x.shape[-1]),), records.dtypes[0])
        last, counts = last_key(column.dtype), [Cell(at_run_time(0)) for _ in range(lanes().count)]
        for i in span(length):
            (key,) = records.record(x.at((*start, i)), i)
            assign(column, (i,), last)
            is_kept = apply("less", column.dtype, key, last)
            for _ in when(is_kept.any()):
                indexed.scatter(column, [(count.value,) for count in counts], key, is_kept)
                for lane, count in enumerate(counts):
                    is_own = builder().extract_element(is_kept.ir, as_ir(lane))
                    count.value += choose(Flag(is_own), 1, 0)
        sizes: list[Size] = [count.value for count in counts]
        networks.sort_in_memory(storage, [column], functools.reduce(larger, sizes))
        for i in span(length):
            assign(result, (*start, i), records.entry((column.at((i,)),), i))
    return result


def unsorted_span(x: Entries) -> spans.Span | None:
    """If ``x`` is a vector with a span, one outside which all entries would be sorted last."""
    if not isinstance(x, spans.Confined) or len(x.shape) > 1 or x.dtype.kind not in "fiu":
        return None
    is_last = is_nan(x.rest) if x.dtype.kind == "f" else x.rest.compared("==", last_key(x.dtype))
    return x.span.whole_where(~is_last)

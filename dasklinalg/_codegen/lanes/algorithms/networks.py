"""Sorting networks, which compare the same pairs of places whatever the values.

What they sort are *records*: a key that is not NaN, and perhaps an integer that breaks its ties.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dasklinalg._codegen.lanes.algorithms.ordering import bit_length, comparators
from dasklinalg._codegen.lanes.entries import Entry, Stored
from dasklinalg._codegen.lanes.functions.table import apply, number, select
from dasklinalg._codegen.lanes.numbers import lanes
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Integer,
    Size,
    at_run_time,
    builder,
    larger,
    repeat,
    smaller,
    span,
    subroutine,
)

Record = tuple[Entry, ...]
_Pairs = Iterable[tuple[Any, Any]]

#: Added to the place of a NaN, which puts it behind the infinities that have the same key.
NAN_MARK = 1 << 30
#: The records that are sorted in registers before any merge.
_RUN = 16

#: For each module that is being written.
_subroutines: WeakKeyDictionary[Any, dict[Hashable, Callable[..., Integer]]] = WeakKeyDictionary()


def last_key(dtype: np.dtype[Any]) -> Entry:
    if dtype.kind in "iu":
        return number(np.iinfo(dtype).max, dtype)
    return number(complex(math.inf, math.inf) if dtype.kind == "c" else math.inf, dtype)


def exchange(dtype: np.dtype[Any], records: list[Record], pairs: _Pairs) -> None:
    """Put each of these pairs in order. With keys alone, that takes a minimum and a maximum."""
    for i, j in pairs:
        x, y = records[i], records[j]
        is_misplaced = apply("less", dtype, y[0], x[0])
        if len(x) > 1:
            # With "equal", LLVM would take three times as long over a network of integers.
            is_misplaced |= apply("less_equal", dtype, y[0], x[0]) & y[1].compared("<", x[1])
        records[i] = tuple(select(is_misplaced, b, a) for a, b in zip(x, y, strict=True))
        records[j] = tuple(select(is_misplaced, a, b) for a, b in zip(x, y, strict=True))


def room_for(storage: Storage, length: int) -> int:
    """The entries that `sort_in_memory` needs."""
    padded = max(1 << (length - 1).bit_length(), _RUN)
    return padded if storage.sizes.has_subroutines else length


def sort_in_memory(storage: Storage, columns: Sequence[Stored], length: Size) -> None:
    """Sort the first so many records, whose keys and integers lie in vectors of their own."""
    if not storage.sizes.has_subroutines:
        # A thread of a GPU has little memory, and this network needs no padding.
        for pair in comparators(at_run_time(length)):
            _exchange_at(columns, pair, [(0, 1)])
        return

    def body(arguments: Iterator[Integer]) -> Size:
        own = [
            replace(x, array=replace(x.array, memory=next(arguments).pointer())) for x in columns
        ]
        _bitonic_sort(own, next(arguments))
        return 0

    written = _subroutines.setdefault(builder().module, {})
    if (signature := (lanes().count, *(x.dtype for x in columns))) not in written:
        written[signature] = subroutine(body, len(columns) + 1)
    written[signature](*(Integer.address_of(x.array.memory) for x in columns), length)


def _bitonic_sort(columns: Sequence[Stored], length: Integer) -> None:
    """Batcher's bitonic sort, with all runs ascending, so that the padding never moves."""
    for i in span(length, 1 << bit_length(larger(length, _RUN) - 1)):
        store(columns, i, tuple(last_key(x.dtype) for x in columns))
    for start in span(0, length, _RUN):
        _exchange_at(columns, [start + i for i in range(_RUN)], comparators(_RUN))
    merged = Cell(at_run_time(_RUN))
    for _ in repeat(lambda: merged.value < length):
        half = merged.value
        merged.value = size = half * 2
        # A last run that has none to be merged with is left as it is.
        stop = smaller(length, (0 - size) & (length + half - 1))
        block = Cell(_merge_pass(columns, stop, size, 8, is_first=True))
        # Passes of three stages and of two add up to any number. One of a single stage is slow.
        for _ in repeat(lambda: (block.value >= 8) & (block.value != 16)):  # noqa: B023
            block.value = _merge_pass(columns, stop, block.value, 8, is_first=False)
        for _ in repeat(lambda: block.value >= 4):  # noqa: B023
            block.value = _merge_pass(columns, stop, block.value, 4, is_first=False)


def _merge_pass(
    columns: Sequence[Stored], stop: Size, block: Integer, width: int, is_first: bool
) -> Integer:
    """Several stages of a merge for one load and store. Returns the size of the blocks left.

    The first stage of all pairs each record with its mirror image in the block.
    """
    stages = width.bit_length() - 1
    stride = block >> stages
    distances = [width >> stage for stage in range(1, stages + 1)]
    partners = [width - 1 if is_first else distances[0], *distances[1:]]
    pairs = [(i, i ^ bits) for bits in partners for i in range(width) if i < i ^ bits]
    for group in span(((0 - block) & (block + stop - 1)) >> stages):
        offset = at_run_time(group) & (stride - 1)
        start = (group - offset) * width
        lower, upper = start + offset, start + (stride - 1 - offset if is_first else offset)
        places = [(lower if 2 * i < width else upper) + stride * i for i in range(width)]
        _exchange_at(columns, places, pairs)
    return stride


def _exchange_at(columns: Sequence[Stored], places: Sequence[Size], pairs: _Pairs) -> None:
    records = [load(columns, place) for place in places]
    exchange(columns[0].dtype, records, pairs)
    for place, record in zip(places, records, strict=True):
        store(columns, place, record)


def load(columns: Sequence[Stored], place: Size) -> Record:
    return tuple(x.at((place,)) for x in columns)


def store(columns: Sequence[Stored], place: Size, record: Record) -> None:
    for x, entry in zip(columns, record, strict=True):
        assign(x, (place,), entry)

"""The entries around a quantile of a long line, without sorting it: Floyd and Rivest's selection.

Two entries of a sorted sample enclose them, nearly always. One pass keeps what lies between
them, and only that is sorted, or selected from if it is still long. After a miss, all starts again
with another sample.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes.algorithms import networks
from dasklinalg._codegen.lanes.algorithms.ordering import bit_length
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Entries, Stored
from dasklinalg._codegen.lanes.functions.real import floor
from dasklinalg._codegen.lanes.functions.table import apply, converted
from dasklinalg._codegen.lanes.integers import LaneInteger, in_lane
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    is_nan,
    lanes,
    maximum,
    minimum,
    real,
    sqrt,
    using,
    where,
)
from dasklinalg._codegen.lanes.sorting import Count, RealKeys, counting_dtype, unsorted_span
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Cell,
    Integer,
    Size,
    as_ir,
    at_run_time,
    builder,
    call_intrinsic,
    choose,
    larger,
    repeat,
    smaller,
    span,
    when,
)
from dasklinalg._ir.graph import Step

#: Standard deviations on each side of the quantile. One sample in two hundred then misses.
_MARGIN = 2.8
#: Near an end of the sample, the distribution has a longer tail than that allows for.
_LEAST_REACH = 1.5
#: All of a line is kept up to this length, which the span of a long one may have.
_LONGEST_UNSAMPLED = 127
#: What is kept is sorted if it takes no more room than this.
_MOST_SORTED = 2048
#: A costlier formula is not worked out anew for each share.
_CHEAP = 2
_DOUBLE = np.dtype(np.float64)
#: Of Knuth's linear congruential generator, whose high bits choose the sample.
_MULTIPLIER, _INCREMENT, _RANDOM_BITS = 6364136223846793005, 1442695040888963407, 16


class _Line(NamedTuple):
    at: Callable[[Size], Real]
    length: Integer

    def entries(self) -> Iterator[Real]:
        return (self.at(i) for i in span(self.length))


def ranked(storage: Storage, step: Step, x: Entries, shares: Entries) -> Entries:
    result, length = storage.empty(step.shape, step.dtype), Cell(at_run_time(x.shape[-1]))
    if own := unsorted_span(x):
        packed, length.value = storage.empty(x.shape, x.dtype), at_run_time(0)
        for index in own.indices(storage, x.shape, x.cost):
            assign(packed, (length.value,), x.at(index))
            length.value += 1
        x = packed
    elif shares.shape[-1] > 1 and x.cost > _CHEAP:
        x = storage.copy(x)
    selection = _Selection(storage, step, x.shape[-1])
    for index in every_index([storage.sizes.looped(n) for n in shares.shape]):
        line = _Line(lambda i: x.at((*index[:-1], i)), length.value)  # noqa: B023
        with using(lanes().holding(_DOUBLE)):
            # That of an item which has failed may be anything, and no sample would enclose it.
            share = minimum(maximum(shares.at(index), 0), 1)
        for i, value in enumerate(selection.results(line, share)):
            assign(result, (*index, i), value)
    return result


def _sample_bits(length_bits: Any) -> Any:
    """About 2/3 of these, so that the sample and what is kept take about as long to sort."""
    return (length_bits * 21 + 16) >> 5


def _room_for(length: int) -> int:
    """For the sample, and for what lies between two of its entries, with half as much to spare."""
    size = 1 << _sample_bits(length.bit_length())
    kept = (_MARGIN * math.sqrt(size) + 2 * _LEAST_REACH) * length / size
    return 1 << int(max(1.5 * kept, size - 1, _LONGEST_UNSAMPLED)).bit_length()


class _Selection:
    def __init__(self, storage: Storage, step: Step, capacity: int) -> None:
        self._storage = storage
        # A shorter line may have a smaller sample, and keep more.
        self._room = max(map(_room_for, (capacity, (1 << capacity.bit_length() - 1) - 1)))
        self._scratch = storage.empty((self._room,), step.dtype)
        self._run = storage.empty((lanes().bits,), step.dtype)
        self._random = Cell(at_run_time(0))
        self._second = _Selection(storage, step, self._room) if self._room > _MOST_SORTED else None

    def results(self, line: _Line, share: Real) -> list[Real]:
        """The two entries around that share of the numbers, and the count of those."""
        results, is_pending = [Cell(real(0)) for _ in range(3)], Cell(~Mask.none())
        for _ in repeat(lambda: is_pending.value.any()):
            values, is_found = self._attempt(line, share)
            for result, value in zip(results, values, strict=True):
                result.value = where(is_found, value, result.value)
            is_pending.value &= ~is_found
        return [result.value for result in results]

    def _attempt(self, line: _Line, share: Real) -> tuple[list[Real], Mask]:
        """The results, and whether they are right."""
        low, high = self._bounds(line, share)
        count, before, kept, most = self._keep_between(line, low, high)
        ranks = _ranks_around(share, count)
        places = [rank.combined("sub", before) for rank in ranks]
        pairs = zip(self._kept_entries(places, kept, most), places, strict=True)
        values = [Cell(_or_bound(x, place, kept, low, high)) for x, place in pairs]
        is_found = Cell(kept.compared("<", self._room))
        is_outside = places[0].compared("<", 0) | places[1].compared(">=", kept)
        is_unsure = is_outside | (values[0].value == 0) | (values[1].value == 0)
        has_numbers = count.compared(">", 0)
        for _ in when((is_unsure & has_numbers).any()):
            # Only a second pass tells a tie with a bound from a miss, and the sign of a zero.
            keys, below, up_to = RealKeys(), Count(), Count()
            for x in line.entries():
                key = keys.key_of(x)
                below.add(key < low)
                up_to.add(key <= high)
            is_found.value &= ranks[0].compared(">=", below.value)
            is_found.value &= ranks[1].compared("<", up_to.value)
            for value, rank in zip(values, ranks, strict=True):
                value.value = keys.value_of(value.value, rank)
        found = [where(has_numbers, value.value, math.nan) for value in values]
        return [*found, count.as_real(is_signed=True)], is_found.value

    def _bounds(self, line: _Line, share: Real) -> tuple[Real, Real]:
        """The entries of a new sample that lie well before and behind that share of it."""
        numbers, bits = Count(), _sample_bits(bit_length(line.length))
        size = choose(line.length > _LONGEST_UNSAMPLED, 1 << bits, 0)
        for i in span(size):
            # One from each stretch of the line, at random, so that no period or trend misleads.
            self._random.value = state = self._random.value * _MULTIPLIER + _INCREMENT
            fraction = (state >> 64 - _RANDOM_BITS) + i * (1 << _RANDOM_BITS)
            x = line.at(fraction * line.length >> bits + _RANDOM_BITS)
            numbers.add(~is_nan(x))
            assign(self._scratch, (i,), minimum(x, math.inf))
        networks.sort_in_memory(self._storage, [self._scratch], size)
        share = converted(share, _DOUBLE, lanes().dtype) if lanes().bits < 64 else share
        # How many of the sample lie before the wanted entry is binomial.
        mean = share * numbers.value.as_real(is_signed=True)
        reach = sqrt(mean * (real(1) - share)) * _MARGIN + _LEAST_REACH
        ends = mean - reach, mean + reach
        low, high = (
            _or_bound(self._entry(place), place, numbers.value, -math.inf, math.inf)
            for place in (LaneInteger.of_whole_real(floor(x), counting_dtype()) for x in ends)
        )
        return low, high

    def _keep_between(self, line: _Line, low: Real, high: Real) -> tuple[Any, ...]:
        """Keep what lies strictly between. Counts the numbers, those before, those kept, and the
        most that a lane has kept."""
        numbers, above = Count(), Count()
        kept = [Cell(at_run_time(0)) for _ in range(lanes().count)]
        # Few are kept, and each lane keeps others. So a bit for each entry of a run notes which.
        for first in span(0, line.length, lanes().bits):
            marks = Count()
            length = smaller(line.length - first, lanes().bits)
            for i in span(length):
                assign(self._run, (length - 1 - i,), x := line.at(first + i))
                numbers.add(~is_nan(x))
                above.add(is_above := x > low)
                marks.double()
                marks.add(is_above & (x < high))
            for lane, count in enumerate(kept):
                for i in _set_bits(in_lane(marks.value, lane)):
                    entry = builder().load(_address(self._run, i, lane), typ=lanes().scalar)
                    builder().store(
                        entry, _address(self._scratch, count.value & self._room - 1, lane)
                    )
                    count.value += 1
        sizes: list[Size] = [count.value for count in kept]
        most = smaller(functools.reduce(larger, sizes), self._room)
        counts = LaneInteger.of(0, counting_dtype())
        padding = lanes().scalar(math.nan if self._second else math.inf)
        for lane, count in enumerate(kept):
            for i in span(count.value, most):
                builder().store(padding, _address(self._scratch, i, lane))
            own = builder().trunc(count.value.ir, counts.ir.type.element)
            counts = LaneInteger(builder().insert_element(counts.ir, own, as_ir(lane)))
        before = numbers.value.combined("sub", above.value)
        return numbers.value, before, _clamped(counts, self._room), at_run_time(most)

    def _kept_entries(
        self, places: list[LaneInteger], kept: LaneInteger, most: Integer
    ) -> list[Real]:
        """At two places side by side, in the order of size. A place outside gives anything."""
        if not self._second:
            networks.sort_in_memory(self._storage, [self._scratch], most)
            return [self._entry(place) for place in places]
        with using(lanes().holding(_DOUBLE)):
            place, count = (x.as_real(is_signed=True) for x in (places[0], kept))
            share = minimum(maximum((place + 0.5) / maximum(count - 1.0, 1), 0), 1)
        low, high, _ = self._second.results(_Line(lambda i: self._scratch.at((i,)), most), share)
        is_next = places[0].compared(">=", 0) & places[0].compared("<", places[1])
        return [low, where(is_next, high, low)]

    def _entry(self, place: LaneInteger) -> Real:
        """Of the scratch array, at each lane's own place."""
        found, safe = real(0).ir, _clamped(place, self._room - 1)
        for lane in range(lanes().count):
            address = _address(self._scratch, in_lane(safe, lane), lane)
            entry = builder().load(address, typ=lanes().scalar)
            found = builder().insert_element(found, entry, as_ir(lane))
        return Real(found)


def _or_bound(
    x: Real, place: LaneInteger, count: LaneInteger, low: Real | float, high: Real | float
) -> Real:
    """The entry at a place among so many, with ``low`` before them and ``high`` behind."""
    return where(place.compared("<", 0), low, where(place.compared("<", count), x, high))


def _ranks_around(share: Real, count: LaneInteger) -> list[LaneInteger]:
    last = count.combined("sub", 1).replaced(count.compared("==", 0), 0)
    place = apply("multiply", _DOUBLE, share, converted(last, counting_dtype(), _DOUBLE))
    rank = _clamped(converted(place, _DOUBLE, counting_dtype()), last)
    return [rank, _clamped(rank.combined("add", 1), last)]


def _clamped(x: LaneInteger, most: LaneInteger | int) -> LaneInteger:
    return x.replaced(x.compared(">", most, is_signed=False), most)


def _set_bits(bits: Integer) -> Iterator[Integer]:
    left = Cell(bits)
    for _ in repeat(lambda: left.value != 0):
        yield Integer(call_intrinsic("llvm.cttz.i64", INT64, left.value.ir, ir.IntType(1)(1)))
        left.value &= left.value - 1


def _address(vector: Stored, place: Size, lane: int) -> ir.Value:
    (address,) = vector.array.addresses((place,))
    return builder().gep(address, [as_ir(lane)], True, source_etype=lanes().scalar)

"""The entries of given ranks in a long line, without sorting it: Floyd and Rivest's selection.

Two entries of a sorted sample enclose the rank, nearly always. One pass keeps what lies between
them, and only that is sorted. After a miss, all starts again with another sample.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from llvmlite import ir

from dasklinalg._codegen.lanes.algorithms import networks
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Entries, Stored
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import Mask, Real, lanes, minimum, real, where
from dasklinalg._codegen.lanes.sorting import Count, RealKeys, counting_dtype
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
    repeat,
    span,
    when,
)
from dasklinalg._ir.graph import Step

#: Standard deviations on each side of the rank. One sample in two hundred then misses.
_MARGIN = 2.8
#: Of Knuth's linear congruential generator, whose high bits choose the sample.
_MULTIPLIER, _INCREMENT, _RANDOM_BITS = 6364136223846793005, 1442695040888963407, 16


class _Line(NamedTuple):
    at: Callable[[Size], Real]
    length: int

    def entries(self) -> Iterator[Real]:
        return (self.at(i) for i in span(at_run_time(self.length)))


def ranked(storage: Storage, step: Step, x: Entries, ranks: Entries) -> Entries:
    result, length = storage.empty(step.shape, step.dtype), x.shape[-1]
    selection = _Selection(storage, step, length)
    for index in every_index([storage.sizes.looped(n) for n in ranks.shape]):
        line = _Line(lambda i: x.at((*index[:-1], i)), length)  # noqa: B023
        rank = _clamped(ranks.at(index), length - 1)
        for i, value in enumerate(selection.values_at(line, rank)):
            assign(result, (*index, i), value)
    return result


class _Selection:
    def __init__(self, storage: Storage, step: Step, length: int) -> None:
        self._storage = storage
        # The sample and what is kept then take about as long to sort.
        self._sample_bits = round(math.log2(_MARGIN * length / 2) * 2 / 3)
        self._sample_size = size = 1 << self._sample_bits
        self._reach = math.ceil(_MARGIN * math.sqrt(size) / 2) + 1
        # The rank of a sample's entry varies, so there is room for half as many again.
        self._room = 1 << (3 * self._reach * length // size).bit_length()
        # It holds the sample first, and then what is kept.
        room = networks.room_for(storage, max(size, self._room))
        self._scratch = storage.empty((room,), step.dtype)
        self._random = Cell(at_run_time(0))

    def values_at(self, line: _Line, wide_rank: LaneInteger) -> list[Real]:
        """The entry of that rank, and the next."""
        place = wide_rank.combined("shl", self._sample_bits).combined("udiv", line.length)
        rank, place = (
            LaneInteger(builder().trunc(x.ir, lanes().integers)) for x in (wide_rank, place)
        )
        ranks = rank, _clamped(rank.combined("add", 1), line.length - 1)
        results, is_pending = [Cell(real(0)) for _ in ranks], Cell(~Mask.none())
        for _ in repeat(lambda: is_pending.value.any()):
            values, is_found = self._attempt(line, ranks, *self._bounds(line, place))
            for result, value in zip(results, values, strict=True):
                result.value = where(is_found, value, result.value)
            is_pending.value &= ~is_found
        return [result.value for result in results]

    def _bounds(self, line: _Line, place: LaneInteger) -> tuple[Real, Real]:
        """The entries of a new sample that lie well before and behind this place in it."""
        size = self._sample_size
        for i in span(at_run_time(size)):
            # One from each stretch of the line, at random, so that no period or trend misleads.
            self._random.value = state = self._random.value * _MULTIPLIER + _INCREMENT
            share = (state >> 64 - _RANDOM_BITS) + i * (1 << _RANDOM_BITS)
            chosen = line.at(share * line.length >> _RANDOM_BITS + self._sample_bits)
            assign(self._scratch, (i,), minimum(chosen, math.inf))
        networks.sort_in_memory(self._storage, [self._scratch], size)
        count, infinities = (
            LaneInteger.of(size, counting_dtype()),
            (real(-math.inf), real(math.inf)),
        )
        low, high = (
            self._sorted_entry(place.combined("add", shift), count, *infinities)
            for shift in (-self._reach, self._reach)
        )
        return low, high

    def _attempt(
        self, line: _Line, ranks: tuple[LaneInteger, LaneInteger], low: Real, high: Real
    ) -> tuple[list[Real], Mask]:
        """The values, and whether they are right."""
        before, kept = self._keep_between(line, low, high)
        places = [rank.combined("sub", before) for rank in ranks]
        values = [Cell(self._sorted_entry(place, kept, low, high)) for place in places]
        is_found = Cell(kept.compared("<", self._room))
        is_outside = places[0].compared("<", 0) | places[1].compared(">=", kept)
        for _ in when((is_outside | (values[0].value == 0) | (values[1].value == 0)).any()):
            # Only a second pass tells a tie with a bound from a miss, and the sign of a zero.
            keys, below, up_to = RealKeys(), Count(), Count()
            for x in line.entries():
                key = keys.key_of(x)
                below.add(key < low)
                up_to.add(key <= high)
            is_found.value &= ranks[0].compared(">=", below.value)
            is_found.value &= ranks[1].compared("<", up_to.value)
            for value, rank in zip(values, ranks, strict=True):
                value.value = keys.value_of(value.value, rank, line.length)
        return [value.value for value in values], is_found.value

    def _keep_between(self, line: _Line, low: Real, high: Real) -> tuple[LaneInteger, LaneInteger]:
        """Sort what lies strictly between. Returns how many entries come before, and are kept."""
        before, kept = Count(), Count()
        for x in line.entries():
            # Without a branch: what is not kept is overwritten by the next entry.
            places = kept.value.combined("and_", self._room - 1)
            for lane, address in enumerate(_addresses(self._scratch, places)):
                builder().store(builder().extract_element(x.ir, as_ir(lane)), address)
            before.add(is_before := x <= low)
            kept.add(~is_before & (x < high))
        count = _clamped(kept.value, self._room)
        name = f"llvm.vector.reduce.smax.v{lanes().count}i{lanes().bits}"
        most = Integer(builder().zext(call_intrinsic(name, count.ir.type.element, count.ir), INT64))
        for i in span(most):
            is_kept = count.compared(">", LaneInteger.of(i, counting_dtype()))
            assign(self._scratch, (i,), where(is_kept, self._scratch.at((i,)), math.inf))
        networks.sort_in_memory(self._storage, [self._scratch], most)
        return before.value, count

    def _sorted_entry(self, place: LaneInteger, count: LaneInteger, low: Real, high: Real) -> Real:
        """Of the first so many in the scratch array, with ``low`` before and ``high`` behind."""
        is_inside = place.compared("<", count, is_signed=False)
        found = real(0).ir
        for lane, address in enumerate(_addresses(self._scratch, place.replaced(~is_inside, 0))):
            entry = builder().load(address, typ=lanes().scalar)
            found = builder().insert_element(found, entry, as_ir(lane))
        return where(is_inside, Real(found), where(place.compared("<", 0), low, high))


def _clamped(x: LaneInteger, most: int) -> LaneInteger:
    return x.replaced(x.compared(">", most, is_signed=False), most)


def _addresses(vector: Stored, places: LaneInteger) -> Iterator[ir.Value]:
    """For each lane, where its own entry at its own place lies."""
    code = builder()
    for lane in range(lanes().count):
        place = Integer(code.zext(code.extract_element(places.ir, as_ir(lane)), INT64))
        (address,) = vector.array.addresses((place,))
        yield code.gep(address, [as_ir(lane)], True, source_etype=lanes().scalar)

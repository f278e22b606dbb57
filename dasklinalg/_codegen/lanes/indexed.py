"""Reading and writing entries whose places are known only when the kernel runs.

An index that all lanes have is an address like any other. Lanes that differ go one by one.
Every index is clamped first, so that a lane which has failed, or takes another path, stays inside.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from llvmlite import ir

from dasklinalg._codegen.lanes import views
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry, Index, Stored
from dasklinalg._codegen.lanes.functions.table import select
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import Mask, lanes
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import Integer, Size, as_ir, builder, span
from dasklinalg._ir.graph import Reach, Shape, Step

#: Of a load and a choice, for one lane or one place.
_CHOICE_COST = 4


class Places:
    """Where the entries of a part lie in the whole."""

    def __init__(
        self,
        storage: Storage,
        reaches: Sequence[Reach],
        shapes: tuple[Shape, Shape],
        indices: Sequence[Entries],
        are_uniform: Sequence[bool],
    ) -> None:
        """The shapes are those of the part and of the whole."""
        self._reaches, (self._shape, self._whole) = reaches, shapes
        axes = [axis for axis, reach in enumerate(reaches) if reach.is_indexed]
        self.varying = [
            axis
            for axis, is_uniform in zip(axes, are_uniform, strict=True)
            if not is_uniform and lanes().count > 1
        ]
        self._readers = {
            axis: views.broadcast(storage, x, self._shape)
            for axis, x in zip(axes, indices, strict=True)
            if x.shape
        }
        #: What indices without axes add, which is worked out once.
        self.shifts = {
            axis: self._clamped(axis, x.at(()))
            for axis, x in zip(axes, indices, strict=True)
            if not x.shape
        }
        self.buffers = frozenset().union(*(x.buffers for x in indices))
        self._candidates = math.prod(len(self._shifts_along(axis)) for axis in self.varying)
        choices = min(self._candidates, lanes().count) if self.varying else 0
        self.cost = _CHOICE_COST * choices + sum(x.cost + 3 for x in indices if x.shape)

    @property
    def is_view(self) -> bool:
        return not self.varying and not self._readers

    def _shifts_along(self, axis: int) -> range:
        least, greatest = self._reaches[axis].ends(self._shape)
        return range(-least, self._whole[axis] - greatest)

    def _clamped(self, axis: int, shift: LaneInteger) -> LaneInteger | Integer:
        allowed = self._shifts_along(axis)
        # Taken as unsigned, what is below the range is beyond it.
        is_outside = shift.combined("sub", allowed[0]).compared(">=", len(allowed), is_signed=False)
        shift = shift.replaced(is_outside, allowed[0])
        return shift if axis in self.varying else _in_lane(shift, 0)

    def of(self, index: Index) -> Iterator[tuple[Index, Mask | None]]:
        """For an entry of the part, places in the whole, each with the lanes whose entry it is."""
        read = {axis: self._clamped(axis, reader(index)) for axis, reader in self._readers.items()}
        shifts = self.shifts | read
        fixed = [r.start + (0 if r.axis is None else index[r.axis] * r.step) for r in self._reaches]

        def place(varying: dict[int, Size]) -> Index:
            known = shifts | varying
            return tuple(start + known.get(axis, 0) for axis, start in enumerate(fixed))  # type: ignore

        if not self.varying:
            yield place({}), None
        elif self._candidates <= lanes().count:
            for strides_taken in every_index(
                [len(self._shifts_along(axis)) for axis in self.varying]
            ):
                chosen = {
                    a: self._shifts_along(a)[0] + i
                    for a, i in zip(self.varying, strides_taken, strict=True)
                }
                mask = ~Mask.none()
                for axis, shift in chosen.items():
                    mask &= shifts[axis].compared("==", shift)  # type: ignore
                yield place(chosen), mask
        else:
            for lane in span(lanes().count):
                own = {axis: _in_lane(shifts[axis], lane) for axis in self.varying}  # type: ignore
                yield place(own), _only(lane)  # type: ignore


def _in_lane(x: LaneInteger, lane: int) -> Integer:
    return Integer(builder().extract_element(x.ir, as_ir(lane)))


def _only(lane: int) -> Mask:
    count = lanes().count
    return Mask(ir.VectorType(ir.IntType(1), count)([int(i == lane) for i in range(count)]))


def take(storage: Storage, step: Step, x: Entries, places: Places) -> Entries:
    if places.is_view:
        reaches = [
            (reach.start + places.shifts.get(axis, 0), reach.step, reach.axis)
            for axis, reach in enumerate(step.detail)
        ]
        return views.reached(x, step.shape, reaches)
    source = storage.copy(x) if x.cost > 2 else x

    def entry(index: Index) -> Entry:
        found = None
        for place, mask in places.of(index):
            own = source.at(place)
            found = own if found is None or mask is None else select(mask, own, found)
        return found

    buffers = source.buffers | places.buffers
    return Computed(step.shape, step.dtype, entry, cost=places.cost + 3, buffers=buffers)


def put(
    storage: Storage, target: Stored, values: Entries, mask: Entries | None, places: Places
) -> None:
    is_chosen = mask and views.broadcast(storage, mask, values.shape)
    cost = values.cost + 2 * places.cost + (3 + mask.cost if mask else 0)
    for index in every_index(storage.sizes.loops(values.shape, cost)):
        new, wanted = values.at(index), is_chosen(index) if is_chosen else None
        for place, own in places.of(index):
            chosen = own if wanted is None else wanted if own is None else own & wanted
            assign(target, place, new if chosen is None else select(chosen, new, target.at(place)))

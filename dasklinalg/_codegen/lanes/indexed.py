"""Reading and writing entries whose places are known only when the kernel runs.

An index that all lanes have is an address like any other. Lanes that differ go one by one.
Every index is clamped first, so that a lane which has failed, or takes another path, stays inside.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from llvmlite import ir

from dasklinalg._codegen.lanes import spans, views
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import (
    Computed,
    Entries,
    Entry,
    Index,
    Stored,
    decoded,
    encoded,
)
from dasklinalg._codegen.lanes.functions.table import select
from dasklinalg._codegen.lanes.integers import LaneInteger, in_lane
from dasklinalg._codegen.lanes.numbers import Complex, Mask, Real, lanes, rounded
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import (
    Integer,
    Size,
    as_ir,
    at_entry,
    at_run_time,
    builder,
    choose,
    span,
)
from dasklinalg._ir.graph import Reach, Shape, Step

#: Of a load and a choice, for one lane or one place.
_CHOICE_COST = 4
#: Costs decide what is fused and how sums are split, so they must not follow the true number.
_USUAL_LANES = 4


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
            axis for axis, is_uniform in zip(axes, are_uniform, strict=True) if not is_uniform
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
        choices = min(self._candidates, _USUAL_LANES) if self.varying else 0
        self.cost = _CHOICE_COST * choices + sum(x.cost + 3 for x in indices if x.shape)

    @property
    def is_view(self) -> bool:
        return not self.varying and not self._readers

    @property
    def goes_lane_by_lane(self) -> bool:
        return bool(self.varying) and self._candidates > lanes().count

    def _shifts_along(self, axis: int) -> range:
        least, greatest = self._reaches[axis].ends(self._shape)
        return range(-least, self._whole[axis] - greatest)

    def _clamped(self, axis: int, shift: LaneInteger) -> LaneInteger | Integer:
        allowed = self._shifts_along(axis)
        if axis not in self.varying:
            own = in_lane(shift, 0)
            return at_run_time(choose((own >= allowed[0]) & (own <= allowed[-1]), own, allowed[0]))
        # Taken as unsigned, what is below the range is beyond it.
        is_outside = shift.combined("sub", allowed[0]).compared(">=", len(allowed), is_signed=False)
        return shift.replaced(is_outside, allowed[0])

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
        elif not self.goes_lane_by_lane:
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
                own = {axis: in_lane(shifts[axis], lane) for axis in self.varying}  # type: ignore
                yield place(own), _only(lane)  # type: ignore


def _only(lane: int) -> Mask:
    count = lanes().count
    return Mask(ir.VectorType(ir.IntType(1), count)([int(i == lane) for i in range(count)]))


def _scalar_addresses(x: Stored, place: Index, lane: int) -> list[ir.Value]:
    offset = [as_ir(0 if x.array.is_shared else lane)]
    vectors = x.array.addresses(place)
    return [builder().gep(vector, offset, source_etype=lanes().scalar) for vector in vectors]


def _gathered(x: Stored, places: Sequence[Index]) -> Entry:
    """Each lane's entry at its own place."""
    code, kind = builder(), Complex if x.array.is_complex else Real
    parts = [lanes().vector(ir.Undefined)] * (1 + x.array.is_complex)
    for lane, place in enumerate(places):
        for i, address in enumerate(_scalar_addresses(x, place, lane)):
            scalar = code.load(address, typ=lanes().scalar)
            parts[i] = code.insert_element(parts[i], scalar, as_ir(lane))
    number = kind.from_parts(parts)
    return decoded(number.conj() if x.array.conjugated else number, x.dtype)


def scatter(target: Stored, places: Sequence[Index], new: Entry, wanted: Mask | None) -> None:
    """Scalars are stored, since whole vectors would have to wait for those of the other lanes."""
    if lanes().count == 1:
        old = target.at(places[0])
        assign(target, places[0], new if wanted is None else select(wanted, new, old))
        return
    code, number = builder(), target.array.number(encoded(new))
    parts = (number.conj() if target.array.conjugated else number).parts
    # A lane that writes nothing writes here, which spares a jump that cannot be predicted. LLVM
    # would bring the jump back for a place on the stack.
    with at_entry():
        nowhere = target.array.workspace.reserve(8).pointer()
    for lane, place in enumerate(places):
        for part, address in zip(parts, _scalar_addresses(target, place, lane), strict=True):
            if wanted is not None:
                address = code.select(
                    code.extract_element(wanted.ir, as_ir(lane)), address, nowhere
                )
            code.store(code.extract_element(part, as_ir(lane)), address)


def take(storage: Storage, step: Step, x: Entries, places: Places) -> Entries:
    if places.is_view:
        reaches = [
            (reach.start + places.shifts.get(axis, 0), reach.step, reach.axis)
            for axis, reach in enumerate(step.detail)
        ]
        return views.reached(x, step.shape, reaches)
    is_read_often = step.size * _USUAL_LANES >= math.prod(x.shape)
    source = spans.kept(storage, x) if x.cost > 2 and is_read_often else x
    source_cost = source.cost * _USUAL_LANES if source.cost > 2 else 0

    def entry(index: Index) -> Entry:
        if places.goes_lane_by_lane and isinstance(source, Stored) and not source.finish:
            return _gathered(source, [place for place, _ in places.of(index)])
        found = None
        for place, mask in places.of(index):
            own = source.at(place)
            found = own if found is None or mask is None else select(mask, own, found)
        # A choice between lanes ends the fusing of a product, so that one lane must end it too.
        return rounded(found) if places.varying else found

    buffers = source.buffers | places.buffers
    return Computed(
        step.shape, step.dtype, entry, cost=places.cost + 3 + source_cost, buffers=buffers
    )


def put(
    storage: Storage, target: Stored, values: Entries, mask: Entries | None, places: Places
) -> None:
    is_chosen = mask and views.broadcast(storage, mask, values.shape)
    cost = values.cost + 2 * places.cost + (3 + mask.cost if mask else 0)
    if isinstance(mask, spans.Confined):
        indices = mask.span_beside(0).indices(storage, values.shape, cost)
    else:
        indices = every_index(storage.sizes.loops(values.shape, cost))
    for index in indices:
        new, wanted = values.at(index), is_chosen(index) if is_chosen else None
        if places.goes_lane_by_lane and lanes().count > 1:
            scatter(target, [place for place, _ in places.of(index)], new, wanted)
            continue
        for place, own in places.of(index):
            chosen = own if wanted is None else wanted if own is None else own & wanted
            assign(target, place, new if chosen is None else select(chosen, new, target.at(place)))

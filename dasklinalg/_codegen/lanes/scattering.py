"""Adding weights to the totals that each lane picks for itself."""

from __future__ import annotations

from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Computed, Entries
from dasklinalg._codegen.lanes.functions.table import apply, number, select
from dasklinalg._codegen.lanes.numbers import lanes
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import Cell, Integer, as_ir, builder
from dasklinalg._ir.graph import Step

#: Of a load, a sum and a store for one lane.
_LANE_COST = 6
_MOST_IN_REGISTERS = 6


def _in_registers(storage: Storage, step: Step, weights: Entries, places: Entries) -> Entries:
    """Each total takes each weight or else zero, which gives the same bits."""
    zero = number(0, step.dtype)
    cells = [Cell(zero) for _ in range(step.size)]
    for index in every_index(storage.sizes.loops(places.shape, places.cost + 3 * step.size)):
        place, weight = places.at(index), weights.at(index)
        for i, cell in enumerate(cells):
            term = select(place.compared("==", i), weight, zero)
            cell.value = apply("add", step.dtype, cell.value, term)
    totals = storage.empty(step.shape, step.dtype)
    for i, cell in enumerate(cells):
        assign(totals, (i,), cell.value)
    return totals


def scatter_add(storage: Storage, step: Step, weights: Entries, places: Entries) -> Entries:
    if step.size <= _MOST_IN_REGISTERS:
        return _in_registers(storage, step, weights, places)
    code, zero = builder(), number(0, step.dtype)
    totals = storage.copy(Computed(step.shape, step.dtype, lambda index: zero))
    add = code.fadd if step.dtype.kind == "f" else code.add
    cost = weights.cost + places.cost + _LANE_COST * lanes().count
    for index in every_index(storage.sizes.loops(places.shape, cost)):
        # Taken as unsigned, what is below the range is beyond it. Such a lane adds zero.
        place = places.at(index)
        is_outside = place.compared(">=", step.size, is_signed=False)
        place, terms = place.replaced(is_outside, 0), select(is_outside, zero, weights.at(index))
        scalar: ir.Type = terms.ir.type.element
        for lane in map(as_ir, range(lanes().count)):
            (vector,) = totals.array.addresses((Integer(code.extract_element(place.ir, lane)),))
            address = code.gep(vector, [lane], True, source_etype=scalar)
            term = code.extract_element(terms.ir, lane)
            code.store(add(code.load(address, typ=scalar), term), address)
    return totals

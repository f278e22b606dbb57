"""The steps that sort."""

from __future__ import annotations

from dasklinalg._codegen.lanes.algorithms.ordering import comparators
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry
from dasklinalg._codegen.lanes.fallback import fall_back
from dasklinalg._codegen.lanes.functions.table import apply, select
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import Mask, is_nan
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import span
from dasklinalg._ir.graph import Step


def sort(storage: Storage, step: Step, x: Entries) -> Entries:
    """For an argsort, the places move with the values, and break their ties."""
    values, places = storage.copy(x), None
    if step.kind == "argsort":
        places = storage.copy(
            Computed(x.shape, step.dtype, lambda index: LaneInteger.of(index[-1], step.dtype))
        )
    *leading, length = storage.sizes.loops(x.shape, 30)

    def _is_nan(entry: Entry) -> Mask:
        return is_nan(entry) if x.dtype.kind in "fc" else Mask.none()

    def precedes(first: Entry, second: Entry) -> Mask:
        is_before_nan = _is_nan(second) & (~_is_nan(first) if places else True)
        return apply("less", x.dtype, first, second) | is_before_nan

    for start in every_index(leading):
        for i in span(length) if x.dtype.kind == "c" else ():
            # NumPy orders these by which of their parts is NaN.
            z = values.at((*start, i))
            fall_back(is_nan(z) & ~(is_nan(z.real) & is_nan(z.imag)))
        for i, j in comparators(length):
            pairs = [(y, y.at((*start, i)), y.at((*start, j))) for y in (values, places) if y]
            _, first, second = pairs[0]
            is_misplaced = precedes(second, first)
            if places:
                is_misplaced |= ~precedes(first, second) & pairs[1][2].compared("<", pairs[1][1])
            for y, first, second in pairs:
                assign(y, (*start, i), select(is_misplaced, second, first))
                assign(y, (*start, j), select(is_misplaced, first, second))
    return places or values

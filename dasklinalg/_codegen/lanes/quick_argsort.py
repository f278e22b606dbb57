"""The order of real numbers from a sort of keys alone, whose last bits give way to their places.

An exchange then takes a minimum and a maximum, and not nine instructions. Numbers that differ only
in those bits may come out wrong, so the order is checked.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import indexed
from dasklinalg._codegen.lanes.algorithms import networks
from dasklinalg._codegen.lanes.entries import Computed, Index, Stored
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    bits_of,
    from_bits,
    lanes,
    maximum,
    minimum,
    real,
    where,
)
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import Cell, Flag, at_run_time, choose, span, when
from dasklinalg._ir.graph import Reach, Step


def suits(storage: Storage, dtype: np.dtype[Any]) -> bool:
    """Single precision has too few bits to spare, and a GPU's thread too little memory."""
    return dtype == np.float64 and storage.sizes.has_subroutines


def fails(storage: Storage, columns: Sequence[Stored], length: int) -> Flag:
    """Sort the places of these records, or else leave them. One failure spares the later packs."""
    failures = Cell(at_run_time(0), is_static=True)
    for _ in when(failures.value == 0):
        failures.value += choose(_sorts(storage, columns[0], columns[1], length), 0, 1)
    return failures.value != 0


def _sorts(storage: Storage, keys: Stored, places: Stored, length: int) -> Flag:
    packed, count = storage.empty(keys.shape, keys.dtype), storage.sizes.looped(length)
    last_bits, huge = (1 << (length - 1).bit_length()) - 1, float(lanes().limits.max) / 4

    def signs(key: Real) -> LaneInteger:
        """Larger bits make a negative number smaller, so there a place is complemented."""
        return LaneInteger(bits_of(key)).combined("ashr", lanes().bits - 1)

    def place(index: Index) -> LaneInteger:
        key = packed.at(index)
        return LaneInteger(bits_of(key)).combined("xor", signs(key)).combined("and_", last_bits)

    for i in span(count):
        # The sum makes one normal number of both zeros.
        key = minimum(maximum(keys.at((i,)), -huge), huge) + lanes().safe_minimum
        key = where(places.at((i,)).compared(">=", networks.NAN_MARK), 2 * huge, key)
        own = signs(key).combined("xor", LaneInteger.of(i, places.dtype))
        leading = LaneInteger(bits_of(key)).combined("and_", ~last_bits)
        assign(packed, (i,), from_bits(leading.combined("or_", own.combined("and_", last_bits)).ir))
    networks.sort_in_memory(storage, [packed], count)

    order = Computed((length,), places.dtype, place)
    step = Step("take", (), order.shape, keys.dtype, (Reach(0, is_indexed=True),))
    taken = indexed.Places(storage, step.detail, (order.shape, order.shape), [order], [False])
    in_order = indexed.take(storage, step, keys, taken)
    previous, is_wrong = Cell(real(-math.inf)), Cell(Mask.none())
    for i in span(count):
        key = in_order.at((i,))
        is_wrong.value |= key < previous.value
        previous.value = key
    is_right = ~is_wrong.value.any()
    for _ in when(is_right):
        for i in span(count):
            assign(places, (i,), place((i,)))
    return is_right

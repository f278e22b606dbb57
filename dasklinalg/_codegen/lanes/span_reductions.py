"""The reductions, running sums and products of confined arrays, which take only their spans."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import reductions, spans
from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry, Index, held
from dasklinalg._codegen.lanes.functions.table import apply, number, select
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import where
from dasklinalg._codegen.lanes.spans import Confined, Span
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import Cell, Size, larger, smaller, span, when
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Shape, Step

_RUN = 16
#: A product with more entries gains more from tiles in registers.
_MOST_INNER_PRODUCTS = 16


def over_span(storage: Storage, step: Step, inputs: Sequence[Any]) -> Entries | None:
    """None for a step that has to go through all entries."""
    if step.kind == "matmul" and step.shape[-2] > LONGEST_WHOLE_AXIS:
        is_narrow = inputs[0].shape[-1] * step.shape[-1] <= _MOST_INNER_PRODUCTS
        return _row_by_row(storage, step, *inputs) if is_narrow else None
    if not inputs or not all(isinstance(x, Confined) for x in inputs):
        return None
    x, y = inputs[0], inputs[-1]
    match step.kind:
        # A complex factor of one would make NaN of an infinite product.
        case "prod" if step.dtype.kind == "c":
            return None
        case "sum" | "prod" | "max" | "min" if -x.span.axis <= step.detail:
            return _reduced(storage, step, x)
        case "cumsum" if len(x.shape) == 1:
            return _running_sum(storage, x)
        case "matmul" if (x.span.axis, y.span.axis) == (-1, -2):
            return _product(storage, step, x, y) if step.size <= _MOST_INNER_PRODUCTS else None
    return None


def _folded(
    function: str,
    dtype: np.dtype[Any],
    first: Entry,
    own: Span,
    term: Callable[[Size], Entry],
    cost: int,
) -> Entry:
    result = Cell(first)
    for start, stop in own.stretches(cost):
        for place in own.visits(start, stop):
            result.value = apply(function, dtype, result.value, term(place))
    return result.value


def _sum(dtype: np.dtype[Any], own: Span, term: Callable[[Size], Entry], cost: int) -> Entry:
    """Runs of terms are added up by Kahan's compensated summation. They end at fixed places, so
    that the neighbours only add zeros to a run, or runs of zeros, and neither changes a bit."""
    zero = number(0, dtype)
    if dtype.kind not in "fc":
        return _folded("add", dtype, zero, own, term, cost)
    total, lost, run = Cell(zero), Cell(zero), Cell(zero)

    def end_run() -> None:
        addend = run.value + lost.value
        rounded = total.value + addend
        # A sum that overflows stays infinite, where its compensation would make it NaN.
        lost.value = where(rounded.abs1() < math.inf, total.value - rounded + addend, 0)
        total.value, run.value = rounded, zero

    for start, stop in own.stretches(cost):
        for first in span(start & -_RUN, stop, _RUN):
            for place in own.visits(larger(first, start), smaller(first + _RUN, stop)):
                run.value += term(place)
            for _ in when(first + _RUN <= stop):
                end_run()
    end_run()
    return total.value + lost.value


def _filled(
    storage: Storage, shape: Shape, dtype: np.dtype[Any], entry: Callable[[Index], Entry]
) -> Entries:
    """Each entry is a loop of its own, so none is unrolled."""
    if not shape:
        return held(entry(()), dtype)
    result = storage.empty(shape, dtype)
    for index in every_index(list(map(storage.sizes.looped, shape))):
        assign(result, index, entry(index))
    return result


def _reduced(storage: Storage, step: Step, x: Confined) -> Entries:
    axis = len(x.shape) + x.span.axis

    def along_span(index: Index) -> Entry:
        def term(place: Size) -> Entry:
            return x.at((*index[:axis], place, *index[axis:]))

        if step.kind == "sum":
            return _sum(x.dtype, x.span_beside(0), term, x.cost)
        if step.kind == "prod":
            return _folded("multiply", x.dtype, number(1, x.dtype), x.span_beside(1), term, x.cost)
        # If any entry lies outside the span, then the first or the last one does.
        function = f"{step.kind}imum"
        extreme = _folded(function, x.dtype, term(0), x.span, term, x.cost)
        return apply(function, x.dtype, extreme, term(x.span.length - 1))

    partial = _filled(storage, x.shape[:axis] + x.shape[axis + 1 :], x.dtype, along_span)
    return partial if step.detail == 1 else reductions.reduce(storage, step, partial)


def _running_sum(storage: Storage, x: Confined) -> Entries:
    sums, own, zero = storage.empty(x.shape, x.dtype), x.span_beside(0), number(0, x.dtype)
    running = Cell(zero)
    for index in own.indices(storage, x.shape, x.cost):
        running.value = apply("add", x.dtype, running.value, x.at(index))
        assign(sums, index, running.value)
    total = running.value

    def entry(index: Index) -> Entry:
        is_before = own.start.compared(">", LaneInteger.of(index[0], np.dtype(np.int32)))
        return select(own.holds(index[0]), sums.at(index), select(is_before, zero, total))

    return Computed(x.shape, x.dtype, entry, cost=1, buffers=sums.buffers)


def _product(storage: Storage, step: Step, a: Confined, b: Confined) -> Entries:
    own = a.span_beside(0) | b.span_beside(0)
    left, right = (spans.kept(storage, x) if step.size > 1 and x.cost > 4 else x for x in (a, b))

    def entry(index: Index) -> Entry:
        *stack, i, j = index

        def term(k: Size) -> Entry:
            return left.at((*stack, i, k)) * right.at((*stack, k, j))

        return _sum(step.dtype, own, term, left.cost + right.cost)

    return _filled(storage, step.shape, step.dtype, entry)


def _row_by_row(storage: Storage, step: Step, a: Entries, b: Entries) -> Entries:
    """The product of a tall matrix as a formula, since a span may ask for only a few rows."""
    right, depth = storage.stored(b), a.shape[-1]

    def entry(index: Index) -> Entry:
        *stack, i, j = index
        terms = (a.at((*stack, i, k)) * right.at((*stack, k, j)) for k in range(depth))
        return sum(terms, number(0, step.dtype))

    buffers = a.buffers | right.buffers
    return Computed(step.shape, step.dtype, entry, cost=depth * (a.cost + 1), buffers=buffers)

"""The steps that combine entries: reductions, running sums and products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes.algorithms.norms import summing
from dasklinalg._codegen.lanes.algorithms.products import store_product
from dasklinalg._codegen.lanes.arrays import every_index, tiles
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry, Index, held
from dasklinalg._codegen.lanes.functions.table import apply, number, select
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import Mask, is_nan, larger_magnitude
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import Cell, Size, at_run_time, known, span
from dasklinalg._ir.graph import Step
from dasklinalg._ir.kinds import KINDS

_COMBINING = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_STRANDS, _COSTLY_TERM = 4, 20
#: More terms than this leave the nearest cache, so that to store them costs more than longer code.
_CACHED_TERMS = 512
#: NumPy sums these in eight strands that it adds in pairs, so the mean of a flat series is exact.
_EXACT_LENGTHS = (8, 16, 32)


def _neutral(kind: str, dtype: np.dtype[Any]) -> Entry:
    if kind in ("sum", "prod", "largest"):
        return number(int(kind == "prod"), dtype)
    if dtype.kind in "iu":
        return number(np.iinfo(dtype).min if "max" in kind else np.iinfo(dtype).max, dtype)
    bound = -math.inf if "max" in kind else math.inf
    return number({"b": bound > 0, "f": bound, "c": complex(bound, bound)}[dtype.kind], dtype)


def _is_nan(entry: Entry, dtype: np.dtype[Any]) -> Mask:
    return is_nan(entry) if dtype.kind in "fc" else Mask.none()


def _combined(kind: str, dtype: np.dtype[Any], so_far: Entry, term: Entry) -> Entry:
    if kind == "largest":
        return larger_magnitude(so_far, term)
    return apply(_COMBINING[kind], dtype, so_far, term)


def _is_worth_splitting(length: Size) -> bool:
    """A term has to wait for the running result that it is added to."""
    return (known(length) or 0) >= 4 * _STRANDS


def _for_strands(storage: Storage, x: Entries) -> Entries:
    """A costly formula is stored first, and not written out for each strand. The order of a sum
    must not follow the cost, which differs with what is shared."""
    costly = _COSTLY_TERM * (_STRANDS if math.prod(x.shape) > _CACHED_TERMS else 1)
    return storage.copy(x) if x.cost >= costly else x


def _in_strands(
    kind: str, dtype: np.dtype[Any], length: Any, term: Callable[[Size], Entry]
) -> Entry:
    """A reduction as several, over every so many terms."""
    cells = [Cell(_neutral(kind, dtype)) for _ in range(1 if kind == "prod" else _STRANDS)]
    iterations, left = divmod(known(length) or 0, len(cells))
    is_rounded_sum = kind == "sum" and dtype.kind in "fc"

    def take(first: Size, count: int) -> None:
        for i, cell in enumerate(cells[:count]):
            cell.value = _combined(kind, dtype, cell.value, term(first + i))

    for iteration in (
        summing(at_run_time(iterations), cells) if is_rounded_sum else span(at_run_time(iterations))
    ):
        take(iteration * len(cells), len(cells))
    take(iterations * len(cells), left)
    return functools.reduce(functools.partial(_combined, kind, dtype), (x.value for x in cells))


def _in_pairs(step: Step, length: Any, term: Callable[[Size], Entry]) -> Entry:
    cells = [Cell(_neutral("sum", step.dtype)) for _ in range(8)]
    for iteration in span(at_run_time(length // len(cells))) if length > len(cells) else [0]:
        for i, cell in enumerate(cells):
            cell.value += term(iteration * len(cells) + i)
    sums = [cell.value for cell in cells]
    while len(sums) > 1:
        sums = [x + y for x, y in zip(sums[::2], sums[1::2], strict=True)]
    return sums[0]


def _folded(
    step: Step, x: Entries, starts: Sequence[Index], lengths: Sequence[Size]
) -> list[Entry]:
    """For each start, the reduction over the axes that follow. Side by side, they hide latency."""
    if not lengths:
        return [x.at(start) for start in starts]
    is_rounded_sum = step.kind == "sum" and step.dtype.kind in "fc"
    if len(starts) == len(lengths) == 1:
        length = known(lengths[0])
        if is_rounded_sum and length in _EXACT_LENGTHS:
            return [_in_pairs(step, length, lambda i: x.at((*starts[0], i)))]
        if _is_worth_splitting(lengths[0]):
            return [_in_strands(step.kind, step.dtype, lengths[0], lambda i: x.at((*starts[0], i)))]
    cells = [Cell(_neutral(step.kind, step.dtype)) for _ in starts]
    for i in summing(lengths[0], cells) if is_rounded_sum else span(lengths[0]):
        terms = _folded(step, x, [(*start, i) for start in starts], lengths[1:])
        for cell, term in zip(cells, terms, strict=True):
            cell.value = _combined(step.kind, step.dtype, cell.value, term)
    return [cell.value for cell in cells]


def _places(
    step: Step, x: Entries, starts: Sequence[Index], lengths: Sequence[Size]
) -> list[Entry]:
    """Of the first extreme entry, or of the first NaN."""
    places = []
    for start in starts:
        best, place = Cell(_neutral(step.kind, x.dtype)), Cell(LaneInteger.of(0, step.dtype))
        for i in span(lengths[0]):
            old, new = best.value, x.at((*start, i))
            pair = (new, old) if "max" in step.kind else (old, new)
            # A NaN compares false, and so is better than any number.
            is_better = ~apply("less_equal", x.dtype, *pair) & ~_is_nan(old, x.dtype)
            best.value = select(is_better, new, old)
            place.value = place.value.replaced(is_better, LaneInteger.of(i, step.dtype))
        places.append(place.value)
    return places


def reduce(storage: Storage, step: Step, x: Entries) -> Entries:
    fold = _places if step.kind.startswith("arg") else _folded
    kept = len(step.shape)
    is_long = not all(storage.sizes.unrolled(x.shape[kept:]))
    x = _for_strands(storage, x) if is_long and fold is _folded else x
    lengths = storage.sizes.loops(x.shape, x.cost + 3)
    if not kept:
        return held(fold(step, x, [()], lengths)[0], step.dtype)
    if not is_long and not all(isinstance(length, int) for length in lengths[:kept]):
        # In the loop of the step that takes it, its sums hide the wait for a root or a quotient.
        return Computed(
            step.shape,
            step.dtype,
            lambda index: fold(step, x, [index], lengths[kept:])[0],
            cost=math.prod(x.shape[kept:]) * (x.cost + KINDS[step.kind].cost),
            buffers=x.buffers,
        )
    result = storage.empty(step.shape, step.dtype)
    for leading in every_index(lengths[: kept - 1]):
        for tile in tiles(lengths[kept - 1], 4 if is_long else 1):
            starts = [(*leading, i) for i in tile]
            for start, entry in zip(starts, fold(step, x, starts, lengths[kept:]), strict=True):
                assign(result, start, entry)
    return result


def _scanned(storage: Storage, x: Entries, advance: Callable[[Entry, Index], Entry]) -> Entries:
    """Along the last axis. ``advance`` makes each entry but the first from the one before."""
    result = storage.empty(x.shape, x.dtype)
    *leading, length = storage.sizes.loops(x.shape, x.cost + 4)
    for start in every_index(leading):
        running = Cell(x.at((*start, 0)))
        assign(result, (*start, 0), running.value)
        for i in span(1, length):
            running.value = advance(running.value, (*start, i))
            assign(result, (*start, i), running.value)
    return result


def accumulate(storage: Storage, step: Step, x: Entries) -> Entries:
    kind = _COMBINING[step.kind.removeprefix("cum")]
    return _scanned(storage, x, lambda so_far, index: apply(kind, x.dtype, so_far, x.at(index)))


def fill_forward(storage: Storage, step: Step, x: Entries, mask: Entries) -> Entries:
    return _scanned(storage, x, lambda before, index: select(mask.at(index), x.at(index), before))


def matmul(storage: Storage, step: Step, a: Entries, b: Entries) -> Entries:
    *stack, m, n = step.shape
    m, k, n = storage.sizes.of_product(m, a.shape[-1], n, step.dtype.kind == "c")  # type: ignore
    if step.size == 1 and _is_worth_splitting(k):
        rest, a, b = (0,) * len(stack), _for_strands(storage, a), _for_strands(storage, b)
        total = _in_strands(
            "sum", step.dtype, k, lambda i: a.at((*rest, 0, i)) * b.at((*rest, i, 0))
        )
        return Computed(step.shape, step.dtype, lambda index: total)
    factors = storage.stored(a), storage.stored(b)
    product = storage.empty(step.shape, step.dtype)
    leading = tuple(map(storage.sizes.looped, stack))
    arrays = [
        replace(x.array, shape=(*leading, *core))
        for x, core in zip((*factors, product), ((m, k), (k, n), (m, n)), strict=True)
    ]
    for index in every_index(leading):
        store_product(*(array[(*index, slice(None), slice(None))] for array in arrays))
    return product

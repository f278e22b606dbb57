"""What makes a decomposition unique: the order of its values and the phase of its vectors."""

from __future__ import annotations

from collections.abc import Iterator

from dasklinalg._codegen.lanes.algorithms.norms import fold
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Number, Real, maximum, real, sqrt, where
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Size,
    at_run_time,
    backwards,
    choose,
    known,
    repeat,
    span,
)
from dasklinalg._ir.operations import NEARLY_LARGEST


def comparators(count: Size) -> Iterator[tuple[Size, Size]]:
    """Batcher's merge exchange: the same pairs of places, whatever the values.

    The letters are those of Knuth's Algorithm 5.2.2M.
    """
    levels = bit_length(count - 1)
    for level in backwards(levels):
        p = 1 << level
        for stage in span(levels - level):
            r, d = choose(stage == 0, 0, p), choose(stage == 0, p, (1 << levels - stage) - p)
            for i in _without_bit(p, count - d - r):
                yield i + r, i + r + d


def bit_length(number: Size) -> Size:
    if (fixed := known(number)) is not None:
        return fixed.bit_length() if isinstance(number, int) else at_run_time(fixed.bit_length())
    length = Cell(at_run_time(0))
    for _ in repeat(lambda: (1 << length.value) <= number):
        length.value += 1
    return length.value


def _without_bit(bit: Size, stop: Size) -> Iterator[Size]:
    if isinstance(bit, int) and isinstance(stop, int):
        yield from (i for i in range(stop) if not i & bit)
        return
    counter = Cell(at_run_time(0))
    for _ in repeat(lambda: counter.value < stop):
        yield (i := counter.value)
        counter.value = i + 1 + (i + 1 & bit)


def sort(values: LaneArray, *vectors: LaneArray, descending: bool = False) -> None:
    """Sort ``values``, and the rows of each of ``vectors`` with them."""
    for i, j in comparators(values.size):
        x, y = values[i], values[j]
        misplaced = x < y if descending else x > y
        values[i], values[j] = where(misplaced, y, x), where(misplaced, x, y)
        for rows in vectors:
            for k in span(rows.columns):
                x, y = rows[i, k], rows[j, k]
                rows[i, k], rows[j, k] = where(misplaced, y, x), where(misplaced, x, y)


def anchor(vector: LaneArray) -> tuple[Real, Number]:
    """The place and value of the first entry within 1 % of the largest magnitude."""
    threshold = fold(maximum, real(0), (entry.abs2() for entry in vector)) * NEARLY_LARGEST**2
    place, value = Cell(real(0)), Cell(vector.number(1))
    for i in backwards(vector.size):
        is_large = vector[i].abs2() >= threshold
        place.value = where(is_large, i, place.value)
        value.value = where(is_large, vector[i], value.value)
    return place.value, value.value


def make_canonical(vector: LaneArray) -> Number:
    """Turn the anchor real and positive, and return the phase that was divided out."""
    place, value = anchor(vector)
    if not vector.is_complex:
        sign = where(value < 0, -1, 1)
        vector.scale(sign)
        return sign
    magnitude = sqrt(value.abs2())
    phase = value / magnitude
    for i in span(vector.size):
        vector[i] = where(place == i, magnitude, vector[i] * phase.conj())
    return phase

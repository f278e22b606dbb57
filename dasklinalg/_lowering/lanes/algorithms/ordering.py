"""What makes a decomposition unique: the order of its values and the phase of its vectors."""

from __future__ import annotations

from collections.abc import Iterator

from dasklinalg._jit.tracing import Cell, Size, backwards, choose, smaller, span, when
from dasklinalg._lowering.lanes.algorithms.norms import fold
from dasklinalg._lowering.lanes.arrays import LaneArray
from dasklinalg._lowering.lanes.numbers import Number, Real, maximum, real, sqrt, where


def comparators(count: Size) -> Iterator[tuple[Size, Size]]:
    """A bitonic sorting network: the same pairs of places, whatever the values."""
    for level in span(count - 1):
        for _ in when((1 << smaller(level, 62)) < count):
            for step in span(level + 1):
                flipped_bits = choose(step == 0, (2 << level) - 1, 1 << level - step)
                for i in span(count):
                    j = i ^ flipped_bits
                    for _ in when((i < j) & (j < count)):
                        yield i, j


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
    threshold = fold(maximum, real(0), (entry.abs2() for entry in vector)) * 0.99**2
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

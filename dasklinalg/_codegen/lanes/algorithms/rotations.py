"""Givens rotations, and the ways in which an iteration's rotations become vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dasklinalg._codegen.lanes.arrays import LaneArray, is_beyond_cache, tiles
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    common_index,
    inverse_sqrt,
    lanes,
    real,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Size,
    at_entry,
    at_run_time,
    backwards,
    choose,
    larger,
    negated,
    smaller,
    span,
    when,
)

_DEFERRED_SWEEPS = 8


class Rotation(NamedTuple):
    """The Givens rotation that takes ``(f, g)`` to ``(length, 0)``."""

    c: Real
    s: Real
    length: Real
    is_active: Mask

    @classmethod
    def of(cls, f: Real, g: Real) -> Rotation:
        square = f * f + g * g
        active = (g != 0) & (square > lanes().safe_minimum)
        if lanes().bits == 64 and lanes().target.has_slow_divider:
            inverse = inverse_sqrt(square)
            c, s, length = f * inverse, g * inverse, square * inverse
        else:
            # The root and the quotient do not wait for each other.
            length, inverse = sqrt(square), 1.0 / square
            c, s = f * inverse * length, g * inverse * length
        return cls(where(active, c, 1), where(active, s, 0), where(active, length, f), active)

    @classmethod
    def given(cls, c: Real, s: Real) -> Rotation:
        return cls(c, s, c, Mask.none())

    def __call__(self, x: Real, y: Real) -> tuple[Real, Real]:
        return self.s * y + self.c * x, self.c * y - self.s * x

    def apply(self, vectors: LaneArray, k: Size) -> None:
        """To the rows k and k + 1."""
        for j in span(vectors.columns):
            vectors[k, j], vectors[k + 1, j] = self(vectors[k, j], vectors[k + 1, j])


class Rotations:
    """Takes the rotations of sweeps that go down from row 0. This one drops them."""

    def append(self, rotation: Rotation, k: Size) -> None:
        pass

    def end_sweep(self, length: Size, is_last: Flag) -> None:
        """The last may have no rotations."""


class Accumulation(Rotations):
    """Applies them to the rows of a matrix that starts as the identity.

    A large matrix waits for several sweeps, which then go through it a few columns at a time.
    """

    def __init__(self, vectors: LaneArray) -> None:
        self._vectors = vectors
        with at_entry():
            self._defers = is_beyond_cache(vectors)
            room = at_run_time(choose(self._defers, _DEFERRED_SWEEPS, 0))
        self._waiting, self._done = Cell(at_run_time(0)), Cell(at_run_time(0))
        self._cosines, self._sines = (vectors.new_real(room, vectors.rows) for _ in range(2))
        self._lengths = vectors.new_real(room)

    def append(self, rotation: Rotation, k: Size) -> None:
        for _ in when(negated(self._defers)):
            rotation.apply(self._vectors, k)
        for _ in when(self._defers):
            self._cosines[self._waiting.value, k] = rotation.c
            self._sines[self._waiting.value, k] = rotation.s

    def end_sweep(self, length: Size, is_last: Flag) -> None:
        for _ in when(self._defers):
            self._lengths[self._waiting.value] = length
            self._waiting.value += 1
            for _ in when(is_last | (self._waiting.value == _DEFERRED_SWEEPS)):
                for columns in tiles(self._vectors.columns):
                    for sweep in span(self._waiting.value):
                        self._apply(sweep, columns)
                self._done.value += self._waiting.value
                self._waiting.value = at_run_time(0)

    def _apply(self, sweep: Size, columns: Sequence[Size]) -> None:
        v, length = self._vectors, common_index(self._lengths[sweep])
        # Each sweep fills in one more diagonal. Above those, there are only zeros.
        first = smaller(larger(columns[0] - (self._done.value + sweep) - 1, 0), length)
        carried = [Cell(v[first, j]) for j in columns]
        for k in span(first, length):
            rotation = Rotation.given(self._cosines[sweep, k], self._sines[sweep, k])
            for j, upper in zip(columns, carried, strict=True):
                v[k, j], upper.value = rotation(upper.value, v[k + 1, j])
        for j, upper in zip(columns, carried, strict=True):
            v[length, j] = upper.value


class RotationLog(Rotations):
    """Keeps them. A few vectors cost less from these than accumulating all would."""

    def __init__(self, d: LaneArray) -> None:
        with at_entry():
            capacity = at_run_time(most_sweeps(d.size) * d.size)
        self._entries, self._count = d.new_real(capacity, 3), Cell(at_run_time(0))

    def append(self, rotation: Rotation, k: Size) -> None:
        for place, value in enumerate((rotation.c, rotation.s, real(k))):
            self._entries[self._count.value, place] = value
        self._count.value += 1

    def undo(self, vectors: LaneArray) -> None:
        """From columns in the basis of the eigenvectors to that of the tridiagonal matrix."""
        for number in backwards(self._count.value):
            c, s, k = (self._entries[number, place] for place in range(3))
            Rotation.given(c, -s).apply(vectors, common_index(k))


def most_sweeps(order: Size) -> Size:
    return 30 + 10 * order

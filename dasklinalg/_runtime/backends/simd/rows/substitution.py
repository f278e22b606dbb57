"""Substitution with a triangle, of which nothing else is read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from dasklinalg._codegen.doubts import small_given_pivot
from dasklinalg._codegen.lanes.algorithms.elimination import solve_triangular
from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.fallback import UNFINISHED, is_out_of_range
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    lanes,
    larger_magnitude,
    maximum,
    real,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Integer,
    Size,
    at_entry,
    at_run_time,
    backwards,
    choose,
    pieces,
    smaller,
    span,
    when,
)
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._ir.operations import Problem
from dasklinalg._runtime.backends.simd.packing import ask_for, transposed_blocks
from dasklinalg._runtime.backends.simd.rows.matrices import (
    Matrix,
    between,
    lane_of,
    largest_lane,
    one_lane,
    spread,
)

#: Up to these orders lanes are faster, with one right side and with more.
_LANES_FOR_ONE_SIDE, _LANES_FOR_MANY = 32, 64
#: Beyond these, the triangle or the right sides fall out of the cache, and BLAS is faster.
_LARGEST_ORDER, _MOST_ENTRIES_OF_SIDES = 1024, 1 << 16
#: Each row of a tile takes a register for its address.
LARGEST_TILE = 8
#: A matrix up to this size is fetched while the one before it is solved.
_MOST_BYTES_AHEAD = 1 << 15


class Options(NamedTuple):
    has_one_side: bool
    lower: bool
    unit_diagonal: bool
    #: One substitution after the other: with the triangle (0) or its transpose.
    passes: tuple[int, ...]
    small_pivot: float

    @classmethod
    def of(cls, problem: Problem) -> Options:
        own = (problem.options[name] for name in ("lower", "unit_diagonal", "passes"))
        return cls._make([problem.sizes["r"] == 1, *own, small_given_pivot(problem)])


class _Found(NamedTuple):
    """What a solve has seen on its way, each in one lane."""

    largest_of_triangle: Real
    #: Of the right sides that are finite, or -1 if none is.
    largest_of_sides: Real
    has_lost_sides: Mask


def suits(order: int, sides: int, is_shared: bool) -> bool:
    """Lanes can fill a vector with the sides of several systems that share their triangle."""
    if order > _LARGEST_ORDER or not 0 < order * sides <= _MOST_ENTRIES_OF_SIDES:
        return False
    if is_shared and sides < LARGEST_TILE:
        return False
    return order > (_LANES_FOR_ONE_SIDE if sides == 1 else _LANES_FOR_MANY)


def substitute(workspace: Workspace, t: Matrix, b: Matrix, x: Matrix, options: Options) -> Real:
    """Its verdicts are those of the recipe for lanes."""
    found = (_one_side if options.has_one_side else _many_sides)(workspace, t, b, x, options)
    with one_lane():
        is_missing = ~(found.largest_of_triangle < math.inf) | (found.largest_of_sides < 0)
        is_extreme = Cell(is_out_of_range(found.largest_of_triangle))
        is_extreme.value |= is_out_of_range(found.largest_of_sides)
        code = Cell(where(found.has_lost_sides, NON_FINITE, 0))
        for k in () if options.unit_diagonal else backwards(t.rows):
            pivot = abs(t.entry(k, k))
            for _ in when(((pivot == 0) | is_out_of_range(pivot)).any()):
                code.value = where(pivot == 0, k + 1, code.value)
                is_extreme.value |= pivot > 0
        if options.small_pivot:
            is_in_doubt = _has_small_pivot(t, options, found.largest_of_triangle) & ~(
                code.value > 0
            )
            code.value = where(is_in_doubt, IN_DOUBT, code.value)
        has_failed = (is_missing | (code.value > 0)).any()
        info = where(is_missing, NON_FINITE, where(is_extreme.value, UNFINISHED, code.value))
    for _ in when(has_failed):
        x.blank()
    return info


def _has_small_pivot(t: Matrix, options: Options, largest: Real) -> Mask:
    share, is_small = sqrt(real(t.rows) * options.small_pivot), Cell(Mask.none())
    for k in span(t.rows):
        pivot = abs(t.entry(k, k))
        for _ in when((pivot < largest * share).any()):
            for j in span(k):
                entry = t.entry(k, j) if options.lower else t.entry(j, k)
                is_small.value |= pivot < abs(entry) * share
    return is_small.value


def _many_sides(workspace: Workspace, t: Matrix, b: Matrix, x: Matrix, options: Options) -> _Found:
    """Each lane has a right side, and all share the triangle."""
    n, width, skipped = t.rows, lanes().count, int(options.unit_diagonal)
    of_triangle = Cell(real(0))
    for i in span(n):
        start, stop = (0, i + 1 - skipped) if options.lower else (i + skipped, n)
        t.largest_in_row(of_triangle, i, start, stop)

    with at_entry():
        vectors = pieces(b.columns, width)
    sides, largest = workspace.empty((n, vectors), False), workspace.empty((vectors,), False)

    def each_vector() -> Iterator[tuple[Size, Size, Mask]]:
        for v in span(vectors):
            yield v, v * width, between(v * width, 0, b.columns)

    largest[:] = 0
    for i in span(n):
        for v, j, exists in each_vector():
            sides[i, v] = entries = b.vector(i, j, exists)
            largest[v] = larger_magnitude(largest[v], entries)
    triangle = t.as_shared(workspace)
    for trans in options.passes:
        is_lower = options.lower == (trans == 0)
        solve_triangular(triangle.T if trans else triangle, sides, is_lower, options.unit_diagonal)
    for i in span(n):
        for v, j, exists in each_vector():
            x.store(i, j, where(largest[v] < math.inf, sides[i, v] + 0.0, math.nan), exists)

    of_all, of_finite = Cell(real(0)), Cell(real(-1))
    for v, _, exists in each_vector():
        of_all.value = larger_magnitude(of_all.value, largest[v])
        counted = where(exists & (largest[v] < math.inf), largest[v], -1)
        of_finite.value = maximum(counted, of_finite.value)
    in_one_lane = [largest_lane(cell.value) for cell in (of_triangle, of_finite, of_all)]
    with one_lane():
        return _Found(in_one_lane[0], in_one_lane[1], ~(in_one_lane[2] < math.inf))


def _one_side(workspace: Workspace, t: Matrix, b: Matrix, x: Matrix, options: Options) -> _Found:
    n, width = t.rows, lanes().count
    # A vector may reach over either end of this copy.
    with at_entry():
        memory = workspace.reserve((n + 2 * width) * lanes().dtype.itemsize)
    side = Matrix(memory + width * lanes().dtype.itemsize, at_run_time(1), n, at_run_time(0))
    of_triangle, of_side = Cell(real(0)), Cell(real(0))
    side.store(0, -width, real(0))
    for j in span(0, n, width):
        side.store(0, j, entries := b.flat().vector(0, j, between(j, j, n)))
        of_side.value = larger_magnitude(of_side.value, entries)
    for number, trans in enumerate(options.passes):
        _Pass(t, side, options, bool(trans), None if number else of_triangle).run()
    for j in span(0, n, width):
        x.flat().store(0, j, side.vector(0, j) + 0.0, between(j, j, n))
    triangle, largest = largest_lane(of_triangle.value), largest_lane(of_side.value)
    with one_lane():
        return _Found(triangle, where(largest < math.inf, largest, -1), Mask.none())


class _Pass:
    """Solves for one vector in place, in square tiles, and reads the triangle by rows.

    The tiles start from the corner at which the substitution does, so only the last is partial.
    """

    def __init__(
        self, t: Matrix, x: Matrix, options: Options, trans: bool, largest: Cell[Real] | None
    ) -> None:
        self._t, self._x, self._options, self._trans = t, x, options, trans
        self._largest, self._is_forward = largest, options.lower != trans
        self._width, self._n = lanes().count, t.rows
        #: The lanes of a vector, in the order in which they are solved.
        self._order = range(self._width)[:: 1 if self._is_forward else -1]
        next_rows = t.columns * ((1 if self._is_forward else -1) * lanes().dtype.itemsize)
        self._ahead = choose(t.step <= _MOST_BYTES_AHEAD, t.step, next_rows * self._width)

    def _first_of(self, solved: Size) -> Size:
        """The lowest index in the tile that comes after so many unknowns."""
        return solved if self._is_forward else self._n - solved - self._width

    def run(self) -> None:
        x, width = self._x, self._width
        for solved in span(0, self._n, width):
            first = self._first_of(solved)
            # Rows beyond the edge repeat the last, and what they give is not used.
            rows = [_clamped(first + lane, self._n) for lane in range(width)]
            own = Cell(x.vector(0, first))
            for earlier in () if self._trans else span(0, solved, width):
                self._subtract(own, self._tile(rows, j := self._first_of(earlier)), j)
            self._solve_diagonal_tile(own, rows, first)
            for later in span(solved + width, self._n, width) if self._trans else ():
                other = Cell(x.vector(0, j := self._first_of(later)))
                self._subtract(other, self._tile(rows, j, between(j, 0, self._n)), first)
                x.store(0, j, other.value)

    def _tile(self, rows: list[Size], j: Size, only: Mask | None = None) -> list[Real]:
        return self._as_columns(rows, j, [self._t.vector(i, j, only) for i in rows])

    def _as_columns(self, rows: list[Size], j: Size, vectors: list[Real]) -> list[Real]:
        """Those of the system's matrix. The first pass also screens and looks ahead."""
        if self._largest:
            far_end = j if self._options.lower else j + (self._width - 1)
            for i, vector in zip(rows, vectors, strict=True):
                ask_for((self._t.place(i, far_end) + self._ahead).pointer())
                self._largest.value = larger_magnitude(self._largest.value, vector)
        if self._trans:
            return vectors
        return list(map(Real, transposed_blocks([vector.ir for vector in vectors])))

    def _subtract(self, target: Cell[Real], columns: list[Real], first: Size) -> None:
        for lane in self._order:
            target.value -= columns[lane] * self._x.entry(0, first + lane)

    def _solve_diagonal_tile(self, own: Cell[Real], rows: list[Size], first: Size) -> None:
        t, skipped, vectors = self._t, int(self._options.unit_diagonal), []
        for i in rows:
            start, stop = (0, i + 1 - skipped) if self._options.lower else (i + skipped, self._n)
            vectors.append(t.vector(i, first, between(first, start, stop)))
            if self._largest:
                ask_for((t.place(i, i) + self._ahead).pointer())
        columns = self._as_columns(rows, first, vectors)
        for lane in self._order:
            for _ in when(at_run_time(rows[lane]) == first + lane):
                with one_lane():
                    solution = lane_of(own.value, lane)
                    if not self._options.unit_diagonal:
                        solution /= t.entry(rows[lane], rows[lane])
                    self._x.store(0, first + lane, solution)
                own.value -= columns[lane] * spread(solution)


def _clamped(index: Size, length: Integer) -> Size:
    return choose(index < 0, 0, smaller(index, length - 1))

"""The matrix product, in tiles that stay in registers."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dasklinalg._codegen.lanes.algorithms.norms import summing
from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.numbers import Real, is_nan, lanes, real, where
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Size,
    pieces,
    smaller,
    span,
    when,
)
from dasklinalg._common.errors import NON_FINITE
from dasklinalg._runtime.backends.simd.rows.matrices import (
    Lookahead,
    Matrix,
    largest_lane,
    one_lane,
)

_TILE_ROWS = _UNROLLED = 4
_FEWEST_COLUMNS, _MOST_ENTRIES = 8, 1 << 16


def suits(m: int, k: int, n: int) -> bool:
    """For smaller products lanes are faster, and for larger ones BLAS."""
    is_large = max(m * k, k * n, m * n) > _MOST_ENTRIES
    return m >= _TILE_ROWS and k > 0 and n >= _FEWEST_COLUMNS and not is_large


def tile_columns(columns: int, widest: int, registers: int) -> tuple[int, int]:
    """The width of a vector, and how many of them lie side by side in a tile."""
    width = min(widest, 1 << columns.bit_length() - 1)
    vectors = math.ceil(columns / width)
    # The sums get half of the registers. With more they spill, which costs a third of the speed.
    strips = math.ceil(vectors / (registers // 2 // _TILE_ROWS))
    return width, math.ceil(vectors / strips)


def multiply(workspace: Workspace, a: Matrix, b: Matrix, c: Matrix, vectors: int) -> Real:
    """``c = a @ b``. Tiles and vectors at the edge move back over entries that are done."""
    width = lanes().count
    tiles = pieces(c.rows, _TILE_ROWS) * pieces(c.columns, vectors * width)
    # A small matrix has fewer iterations than lines of the cache.
    lookahead = Lookahead([a, b], tiles * pieces(a.columns, _UNROLLED), lines=2)

    def terms(start: Size, stop: Size) -> Iterator[Size]:
        whole = start + ((stop - start) & -_UNROLLED)
        for first in span(start, whole, _UNROLLED):
            lookahead.advance()
            yield from span(first, first + _UNROLLED)
        yield from span(whole, stop)

    # An aligned copy of some columns of b stays in the cache while all rows of a go by.
    strip = workspace.empty((b.rows, vectors), False)
    # Zero, until an entry of the product is not finite.
    probe = Cell(real(0))
    for left in span(0, c.columns, vectors * width):
        columns = [smaller(left + j * width, c.columns - width) for j in range(vectors)]
        for k in span(b.rows):
            for j, column in enumerate(columns):
                strip[k, j] = b.vector(k, column)
        for first in span(0, c.rows, _TILE_ROWS):
            top = smaller(first, c.rows - _TILE_ROWS)
            sums = {(i, j): Cell(real(0)) for i in range(_TILE_ROWS) for j in range(vectors)}
            for k in summing(a.columns, list(sums.values()), terms):
                from_a, from_b = [a.entry(top + i, k) for i in range(_TILE_ROWS)], list(strip[k])
                for (i, j), running in sums.items():
                    running.value += from_a[i] * from_b[j]
            for (i, j), running in sums.items():
                c.store(top + i, columns[j], running.value + 0.0)
                probe.value += running.value * 0.0

    # NaN and Inf always reach the product. Only then are the factors read, as it may be overflow.
    largest = Cell(real(0))
    for _ in when(is_nan(probe.value).any()):
        for factor in (a.flat(), b.flat()):
            factor.largest_in_row(largest, 0, 0, factor.columns)
    of_factors = largest_lane(largest.value)
    with one_lane():
        return where(of_factors < math.inf, 0, NON_FINITE)

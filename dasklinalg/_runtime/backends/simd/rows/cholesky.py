"""Cholesky factorization with a matrix in each lane, which moves only the triangle.

Each tile is interleaved as the algorithm comes to it, and is written out from the same registers.
Vectors along the rows are slower here, since there are no rows to swap.
"""

from __future__ import annotations

from collections.abc import Iterator

from dasklinalg._codegen.lanes.algorithms import elimination
from dasklinalg._codegen.lanes.algorithms.norms import largest_part
from dasklinalg._codegen.lanes.arrays import LaneArray, Workspace
from dasklinalg._codegen.lanes.numbers import lanes, larger_magnitude, real
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes.elimination import check_cholesky
from dasklinalg._codegen.llvm.builder import Cell, Integer, Size, pieces, span
from dasklinalg._runtime.backends.simd.packing import CACHE_LINE
from dasklinalg._runtime.backends.simd.rows.matrices import (
    Lookahead,
    Matrix,
    load_across,
    store_across,
)

_ENTRIES_PER_ADVANCE = 8


def cholesky(pack: Pack, workspace: Workspace, a: Matrix, out: Matrix) -> None:
    """Of the matrices from ``a`` on. Its verdicts are those of the recipe for lanes."""
    n, count, is_upper = a.rows, lanes().count, pack.options["upper"]
    diagonal, largest = workspace.empty((n,), False), Cell(real(0))
    # Only half of the entries are loaded, so each of them asks for two.
    lines = 2 * _ENTRIES_PER_ADVANCE * lanes().dtype.itemsize // CACHE_LINE
    lookahead = Lookahead([a, out], pieces(n * n * count, 2 * _ENTRIES_PER_ADVANCE), lines, count)

    def rows(
        x: Matrix, tile: LaneArray, top: Size, left: Size
    ) -> Iterator[tuple[list[Integer], LaneArray]]:
        """Those of a tile of L as it lies in ``x``, with their places."""
        tile, i, j = (tile.T, left, top) if is_upper else (tile, top, left)
        return ((x.places(i + k, j), tile[k, :]) for k in span(tile.rows))

    def load(tile: LaneArray, top: Size, left: Size) -> None:
        for _ in range(count * tile.size // _ENTRIES_PER_ADVANCE):
            lookahead.advance()
        for places, row in rows(a, tile, top, left):
            load_across(places, row)
        is_on_diagonal = top is left
        for k in span(tile.rows):
            counted = tile[k, : k + 1] if is_on_diagonal else tile[k, :]
            largest.value = larger_magnitude(largest.value, largest_part(counted))
            if is_on_diagonal:
                diagonal[top + k] = tile[k, k]

    def store(tile: LaneArray, top: Size, left: Size) -> None:
        for places, row in rows(out, tile, top, left):
            store_across(places, row)
        if top is not left:
            mirrored = tile.new(tile.columns, tile.rows)
            mirrored[:] = 0
            for places, row in rows(out, mirrored, left, top):
                store_across(places, row)

    pivots = elimination.cholesky(workspace.empty((n, n), False), load, store)
    pack.require_range(pack.screened(largest.value))
    check_cholesky(pack, pivots, diagonal)

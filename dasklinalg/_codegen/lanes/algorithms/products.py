"""Matrix products, and the small chores of dense matrices."""

from __future__ import annotations

from dasklinalg._codegen.lanes.algorithms.norms import summing
from dasklinalg._codegen.lanes.arrays import LaneArray, tiles
from dasklinalg._codegen.lanes.numbers import lanes
from dasklinalg._codegen.llvm.builder import Cell, known, smaller, span


def store_product(a: LaneArray, b: LaneArray, out: LaneArray) -> LaneArray:
    """``out = a @ b``."""
    _accumulate(out, a, b, subtract=False)
    return out


def subtract_product(c: LaneArray, a: LaneArray, b: LaneArray) -> None:
    """``c -= a @ b``: where every elimination spends its time."""
    _accumulate(c, a, b, subtract=True)


def _accumulate(c: LaneArray, a: LaneArray, b: LaneArray, subtract: bool) -> None:
    """A tile of ``c`` stays in half of the registers, so that each load serves several sums."""
    entry_bytes = lanes().count * lanes().dtype.itemsize * (2 if c.is_complex else 1)
    tile_entries = lanes().target.register_bytes // 2 // entry_bytes
    # A single row needs as many sums side by side to hide their latency.
    height = 1 if known(c.rows) == 1 and known(c.columns) else 4
    for rows in tiles(c.rows):
        for columns in tiles(c.columns, max(1, tile_entries // height)):
            sums = [[Cell(c[i, j] if subtract else c.number(0)) for j in columns] for i in rows]
            # An elimination's sums are no longer than those that BLAS takes in one run.
            every_sum = [running for row_of_sums in sums for running in row_of_sums]
            for k in span(a.columns) if subtract else summing(a.columns, every_sum):
                from_b = [b[k, j] for j in columns]
                for i, row_of_sums in zip(rows, sums, strict=True):
                    from_a = -a[i, k] if subtract else a[i, k]
                    for entry, running in zip(from_b, row_of_sums, strict=True):
                        running.value += from_a * entry
            for i, row_of_sums in zip(rows, sums, strict=True):
                for j, running in zip(columns, row_of_sums, strict=True):
                    c[i, j] = running.value


def set_identity(a: LaneArray) -> LaneArray:
    a[:] = 0
    a.diagonal(smaller(a.rows, a.columns))[:] = 1
    return a


def clear_below_diagonal(a: LaneArray) -> LaneArray:
    for i in span(1, a.rows):
        a[i, : smaller(i, a.columns)] = 0
    return a


def mirror_lower(a: LaneArray) -> None:
    """Make ``a`` the Hermitian matrix that its lower triangle stands for."""
    for i in span(a.rows):
        a[:i, i] = a[i, :i].conj()
        a[i, i] = a[i, i].real

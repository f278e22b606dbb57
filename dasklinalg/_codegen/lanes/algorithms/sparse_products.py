"""Products with a matrix of which the zeros and ones are known when the kernel is written."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Mask, Real, real, rounded
from dasklinalg._codegen.llvm.builder import Cell, seldom, span


def store_sparse_product(
    a: LaneArray, rows: Sequence[str], b: LaneArray, out: LaneArray, is_finite: Mask
) -> None:
    """``out = a @ b``. Each entry of ``a`` has a mark in ``rows``: 0, 1, or x for any other."""
    for j in span(b.columns):
        column = [b[k, j] for k in range(len(rows[0]))]
        for i, row in enumerate(rows):
            terms = [
                column[k] if mark == "1" else a[i, k] * column[k]
                for k, mark in enumerate(row)
                if mark != "0"
            ]
            # A sum that starts from zero, as NumPy's does, is never a negative zero.
            out[i, j] = sum(terms[1:], rounded(terms[0])) + 0.0 if terms else 0
    # Zero times NaN or Inf is NaN. For any other number, this adds a zero.
    for _ in seldom((~is_finite).any()):
        for j in span(b.columns):
            for i, row in enumerate(rows):
                left_out = (b[k, j] * 0.0 for k, mark in enumerate(row) if mark == "0")
                out[i, j] += sum(left_out, real(0))


def is_surely_finite(x: LaneArray) -> Mask:
    """From one sum, so it is false too where that overflows."""
    total = Cell(real(-0.0))
    for i in span(x.rows):
        of_row: Cell[Real] = Cell(real(-0.0))
        for entry in x[i]:
            of_row.value += entry
        total.value += of_row.value
    return abs(total.value) < math.inf

"""A large matrix times a vector. One lane takes it, with vectors along the matrix's rows, since a
pack of such matrices would not stay in the cache from one iteration of a loop to the next."""

from __future__ import annotations

from collections.abc import Sequence

from dasklinalg._codegen.lanes.entries import Entries, Stored
from dasklinalg._codegen.lanes.numbers import lanes
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm import vector_products
from dasklinalg._codegen.llvm.builder import Integer, at_run_time, known
from dasklinalg._codegen.llvm.vector_products import LEAST_ROW, MOST_ROWS_ADDED, Rows
from dasklinalg._ir.graph import Step

_LEAST_BYTES = 1 << 19


def matrix_of(step: Step, inputs: Sequence[Step | Entries]) -> int | None:
    """Which input is the matrix, if the step is such a product."""
    if step.kind != "matmul" or step.dtype.kind != "f" or len(step.shape) > 2:
        return None
    place = 0 if step.shape[1] == 1 else 1
    m, n = inputs[place].shape
    # The sums have another order than in a pack, which no matrix of up to 64 rows may show.
    is_large = min(m, n) > LEAST_ROW and m * n * step.dtype.itemsize >= _LEAST_BYTES
    return place if is_large and 1 in step.shape and inputs[0].shape[1] <= MOST_ROWS_ADDED else None


def product(storage: Storage, step: Step, inputs: Sequence[Entries]) -> Stored | None:
    """None unless it is such a product, in one lane of a processor that has more."""
    place, itemsize = matrix_of(step, inputs), step.dtype.itemsize
    if place is None or lanes().count > 1 or not lanes().target.has_vectors:
        return None
    matrix = storage.stored(inputs[place])
    if 1 not in map(known, matrix.array.strides):
        matrix = storage.copy(matrix)
    is_transposed = known(matrix.array.strides[1]) != 1
    rows = matrix.array.T if is_transposed else matrix.array
    # A copy of a row or a column has no padding between its entries.
    x, out = storage.copy(inputs[1 - place]), storage.empty(step.shape, step.dtype)
    start, *vectors = (Integer.address_of(y.memory) for y in (rows, x.array, out.array))
    height, row_bytes = at_run_time(rows.rows), at_run_time(rows.columns * itemsize)
    is_by_dots = is_transposed == bool(place)
    multiply = vector_products.times_column if is_by_dots else vector_products.row_times
    multiply(Rows(start, itemsize, height, row_bytes, rows.strides[0] * itemsize), *vectors)
    return out

"""What the experts share: compiler options, arrays on the stack, and small algorithms."""

import math

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

#: All of fast math but the promises that no value is NaN or infinite.
_KEEPING_NAN = {"reassoc", "contract", "arcp", "afn", "nsz"}

kernel = numba.njit(fastmath=_KEEPING_NAN, error_model="numpy", nogil=True, cache=True)
#: For what never sees NaN, so that products with constant zeros fold.
helper = numba.njit(fastmath=True, error_model="numpy", forceinline=True)


@intrinsic(prefer_literal=True)
def _on_stack(_, size):
    def generate(context, builder, *_):
        return cgutils.alloca_once(
            builder, context.get_data_type(types.float64), size.literal_value
        )

    if isinstance(size, types.IntegerLiteral):
        return types.CPointer(types.float64)(size), generate


@numba.njit(inline="always")
def local(size, shape):
    """An array on the stack, which LLVM can keep in registers. Its `size` must be a constant."""
    return numba.carray(_on_stack(size), shape)


@helper
def cholesky(a, n):
    """Overwrite the lower triangle with L and the inverse of D in L D L^T. Is `a` definite?"""
    definite = True
    for j in range(n):
        for k in range(j):
            scaled = a[j, k] * a[k, k]
            for i in range(j, n):
                a[i, j] -= a[i, k] * scaled
        definite &= a[j, j] > 0
        a[j, j] = 1 / a[j, j]
    for j in range(n):
        for i in range(j + 1, n):
            a[i, j] *= a[j, j]
    return definite


@helper
def cholesky_solve(factor, b, n):
    for i in range(n):
        for k in range(i):
            b[i] -= factor[i, k] * b[k]
    for back in range(n):
        i = n - 1 - back
        b[i] *= factor[i, i]
        for k in range(i + 1, n):
            b[i] -= factor[k, i] * b[k]


@helper
def inverse_diagonal(factor, column, j, n):
    """Entry (j, j) of the inverse. `column` is workspace."""
    for i in range(n):
        column[i] = 1.0 if i == j else 0.0
    cholesky_solve(factor, column, n)
    return column[j]


def network(n):
    """The comparators of Batcher's merge exchange, which sorts without a branch."""
    pairs = []
    top = p = 1 << (math.ceil(math.log2(n)) - 1)
    while p:
        q, r, d = top, 0, p
        while d:
            pairs += [(i, i + d) for i in range(n - d) if i & p == r]
            d, q, r = q - p, q // 2, p
        p //= 2
    return np.array(pairs, np.uint16)


@helper
def sort(values, comparators):
    for c in range(len(comparators)):
        i, j = comparators[c, 0], comparators[c, 1]
        a, b = values[i], values[j]
        values[i], values[j] = min(a, b), max(a, b)


@helper
def _below(values, low, high, pivot, or_equal):
    """Lomuto's partition, without a branch. Returns where the values above the pivot start."""
    edge = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        x = values[i]
        values[i] = values[edge]
        values[edge] = x
        edge += np.uint64(x <= pivot if or_equal else x < pivot)
    return np.int64(edge)


@kernel
def _select(values, n, rank):
    """Quickselect: no value before that rank is larger than the one that it puts there."""
    low, high = 0, n
    while high - low > 1:
        a, b, c = values[low], values[(low + high) // 2], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        edge = _below(values, low, high, pivot, False)
        if edge == low:
            edge = _below(values, low, high, pivot, True)
            if rank < edge:
                break
        low, high = (low, edge) if rank < edge else (edge, high)
    return values[rank]


@helper
def median(values, n, scratch):
    """Of the first `n` values. After Floyd and Rivest, a sample brackets that of many."""
    rank, count = n // 2, n
    if n > 4000:
        for i in range(1024):
            scratch[i] = values[i * n // 1024]
        low, high = _select(scratch, 1024, 512 - 48), _select(scratch, 1024, 512 + 48)
        smaller, inside = 0, np.uint64(0)
        for i in range(n):
            x = scratch[inside] = values[i]
            smaller += x < low
            inside += np.uint64((x >= low) & (x <= high))
        if smaller < rank < smaller + np.int64(inside):
            values, count, rank = scratch, np.int64(inside), rank - smaller
    above = _select(values, count, rank)
    if n % 2:
        return above
    below = values[0]
    for i in range(rank):
        below = max(below, values[i])
    return (below + above) / 2

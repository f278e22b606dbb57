"""Matrix products whose long sums are as accurate as those of a BLAS on the CPU."""

from __future__ import annotations

from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.cuda.device import cupy

#: cuBLAS's batched products add all terms in one chain, whose error grows with its length.
_TERMS_IN_A_CHAIN = 256


def matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    (_, m, k), n, xp = a.shape, b.shape[2], cupy()
    # At this length, the partial products take no more memory than an operand.
    length = max(_TERMS_IN_A_CHAIN, m, n)
    pieces, whole = k // length, k - k % length
    if pieces < 2:
        return xp.matmul(a, b, out=out)
    left = a[:, :, :whole].reshape(len(a), m, pieces, length).swapaxes(1, 2)
    partial = xp.matmul(left, b[:, :whole].reshape(len(b), pieces, length, n))
    if whole < k:
        partial[:, -1] += xp.matmul(a[:, :, whole:], b[:, whole:])
    # A reduction along the last axis goes by a tree.
    total = xp.ascontiguousarray(partial.transpose(0, 2, 3, 1)).sum(axis=3)
    if out is None:
        return total
    out[...] = total
    return out

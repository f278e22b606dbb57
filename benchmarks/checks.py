"""For each function, two arrays that agree if its outputs are right, whichever signs they have."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from benchmarks.matrices import Array, adjoint

Sides = tuple[Array, Array]


def agree(sides: Sides, dtype: str) -> bool:
    """To half the digits: this catches wrong work, and the test suite judges accuracy."""
    got, expected = (np.reshape(side, (len(side), -1)) for side in sides)
    error = np.linalg.norm(got - expected, axis=1)
    return bool(np.all(error <= np.finfo(dtype).eps ** 0.5 * np.linalg.norm(expected, axis=1)))


def cholesky(a: Array, factor: Array) -> Sides:
    return factor, np.linalg.cholesky(a)


def lu_factor(a: Array, lu: Array, piv: Array) -> Sides:
    swapped, each = a.copy(), np.arange(len(a))
    for row, other in enumerate(piv.T):
        swapped[each, row], swapped[each, other] = swapped[each, other], swapped[each, row].copy()
    k = piv.shape[1]
    return (np.tril(lu[:, :, :k], -1) + np.eye(a.shape[1], k)) @ np.triu(lu[:, :k]), swapped


def det(a: Array, value: Array) -> Sides:
    return value, np.linalg.det(a)


def solve(a: Array, b: Array, x: Array) -> Sides:
    return a @ x, b


def cho_solve(c: Array, b: Array, x: Array) -> Sides:
    return c @ (adjoint(c) @ x), b


def inv(a: Array, inverse: Array) -> Sides:
    return a @ inverse, np.broadcast_to(np.eye(a.shape[1]), a.shape)


def qr(a: Array, q: Array, r: Array) -> Sides:
    return np.hstack([q @ np.triu(r), adjoint(q) @ a]), np.hstack([a, r])


def svd(a: Array, u: Array, s: Array, vh: Array) -> Sides:
    k = s.shape[1]
    rebuilt = u[:, :, :k] * s[:, None] @ vh[:, :k]
    projected = adjoint(u[:, :, :k]) @ a
    return np.hstack([rebuilt, projected]), np.hstack([a, s[..., None] * vh[:, :k]])


def svdvals(a: Array, s: Array) -> Sides:
    return s, np.linalg.svdvals(a)


def matrix_rank(a: Array, rank: Array) -> Sides:
    # Rounding may put a singular value close to the cut-off on either side of it.
    rtol = np.finfo(a.dtype).eps * max(a.shape[1:])
    least, most = (np.linalg.matrix_rank(a, rtol=rtol * factor) for factor in (2, 0.5))
    return rank, np.clip(rank, least, most)


def eig(a: Array, values: Array, vectors: Array) -> Sides:
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit * values[:, None], a @ vectors


def eigvals(a: Array, values: Array) -> Sides:
    def ordered(w: Array) -> Array:
        return np.hstack([np.sort(w.real), np.sort(w.imag)])

    return ordered(values), ordered(np.linalg.eigvals(a))


def expm(a: Array, exponential: Array) -> Sides:
    return exponential, scipy.linalg.expm(a)


def sqrtmh(a: Array, root: Array) -> Sides:
    return root @ root, a


def logmh(a: Array, logarithm: Array) -> Sides:
    return scipy.linalg.expm(logarithm), a


def polar(a: Array, u: Array, p: Array) -> Sides:
    return np.hstack([u @ p, adjoint(u) @ a]), np.hstack([a, adjoint(p)])


def pinv(a: Array, inverse: Array) -> Sides:
    return a @ inverse @ a, a


def matmul(a: Array, b: Array, product: Array) -> Sides:
    return product, a @ b


def lstsq(a: Array, b: Array, x: Array, *_: Array) -> Sides:
    return x, np.linalg.pinv(a) @ b

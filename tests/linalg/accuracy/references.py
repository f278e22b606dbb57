"""Slow and plain algorithms for stacks of `numpy.longdouble`, indifferent to units."""

import itertools

import numpy as np

from tests.linalg.accuracy.matrices import adjoint


def _inner(x, y):
    """NumPy adds pairwise along a contiguous axis."""
    return np.ascontiguousarray(x.conj() * y).sum(-1)


def triangular_factor(a):
    """R of a tall matrix, with a positive diagonal, by modified Gram-Schmidt."""
    columns, n = a.mT.copy(), a.shape[-1]
    r = np.zeros((len(a), n, n), a.dtype)
    for j in range(n):
        r[:, j, j] = np.sqrt(_inner(columns[:, j], columns[:, j]).real)
        q = columns[:, j, None] / r[:, j, j, None, None]
        r[:, j, j + 1 :] = _inner(q, columns[:, j + 1 :])
        columns[:, j + 1 :] -= q * r[:, j, j + 1 :, None]
    return r


def least_squares(a, b):
    n = a.shape[-1]
    r = triangular_factor(np.concatenate([a, b], -1))
    x = r[:, :n, n:]
    for j in reversed(range(n)):
        x[:, j] /= r[:, j, j, None]
        x[:, :j] -= r[:, :j, j, None] * x[:, j, None]
    return x


def cholesky(a):
    a = a.copy()
    for j in range(a.shape[-1]):
        a[:, j:, j] /= np.sqrt(a[:, j, j, None].real)
        column = a[:, j + 1 :, j, None]
        a[:, j + 1 :, j + 1 :] -= column * adjoint(column)
    return np.tril(a)


def singular_values(a):
    """By one-sided Jacobi rotations, which keep small values however the columns are scaled."""
    columns = (a.mT if a.shape[1] >= a.shape[2] else a).copy()
    for _, (j, k) in itertools.product(
        range(12), itertools.combinations(range(min(a.shape[1:])), 2)
    ):
        x, y = columns[:, j], columns[:, k]
        product, gap = _inner(x, y), (_inner(y, y) - _inner(x, x)).real
        size = np.abs(product)
        angle = np.arctan2(np.copysign(2, gap) * size, np.abs(gap))[:, None] / 2
        y = y * np.where(size > 0, np.sign(product), 1).conj()[:, None]
        cosine, sine = np.cos(angle), np.sin(angle)
        columns[:, j], columns[:, k] = cosine * x - sine * y, sine * x + cosine * y
    return -np.sort(-np.sqrt(_inner(columns, columns).real))


def definite_eigenvalues(a):
    return singular_values(adjoint(cholesky(a)))[:, ::-1] ** 2


def exponential(a):
    """For a norm of up to 8: the series of ``a / 16``, squared four times."""
    term = total = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
    for k in range(1, 18):
        term = term @ a / (16 * k)
        total = total + term
    return np.linalg.matrix_power(total, 16)

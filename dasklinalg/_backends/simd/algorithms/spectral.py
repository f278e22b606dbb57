"""The SVD and the Hermitian eigenproblem: reduce by reflectors, iterate, sort, transform back."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import Size, span
from dasklinalg._backends.simd.algorithms import householder, ordering, qr_iteration
from dasklinalg._backends.simd.algorithms.householder import Reflectors
from dasklinalg._backends.simd.algorithms.norms import scale_for_squaring
from dasklinalg._backends.simd.algorithms.products import set_identity
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import Real, where


class Basis:
    """Orthonormal vectors, kept as ``Q @ rotated.T`` with a small real matrix ``rotated``."""

    def __init__(self, reflectors: Reflectors) -> None:
        self.reflectors = reflectors
        count = reflectors.tau.size
        self.rotated = set_identity(reflectors.tau.new_real(count, count))

    def form(self, out: Array) -> Array:
        """Write the vectors into the columns of ``out``. Further columns complete the basis."""
        count = self.rotated.rows
        out[count:] = 0
        out[:count, count:] = 0
        for j in span(count, out.columns):
            out[j, j] = 1
        out[:count, :count] = self.rotated.T
        self.reflectors.apply(out)
        return out


def _band(a: Array, size: Size) -> tuple[Array, Array]:
    """The real diagonal and superdiagonal, as the QR iteration takes them."""
    d, e = a.new_real(size), a.new_real(size)
    for i in span(size):
        d[i] = a[i, i].real
    for i in span(size - 1):
        e[i] = a[i, i + 1].real
    e[size - 1] = 0
    return d, e


class Svd:
    """``scale * a = left @ diag(values) @ right.T``, at the cost of ``a``.

    The values stay scaled, as they might overflow otherwise.
    """

    def __init__(self, a: Array, largest: Real, is_wide: bool, vectors: bool) -> None:
        self.scale = scale_for_squaring(a, largest)
        tall = a.T if is_wide else a
        q, p = householder.bidiagonalize(tall)
        d, e = _band(tall, tall.columns)
        bases = [Basis(q), Basis(p)] if vectors else []
        rotated = [basis.rotated for basis in bases]
        self.unconverged = qr_iteration.diagonalize_bidiagonal(d, e, *rotated)
        for i in span(d.size):
            if vectors:
                rotated[0][i].scale(where(d[i] < 0, -1, 1))
            d[i] = abs(d[i])
        ordering.sort(d, *rotated, descending=True)
        self.values = d
        if vectors:
            self.left, self.right = reversed(bases) if is_wide else bases


class Eigh:
    """``scale * a = basis @ diag(values) @ basis.H``, at the cost of the Hermitian ``a``."""

    def __init__(self, a: Array, largest: Real, vectors: bool) -> None:
        self.scale = scale_for_squaring(a, largest)
        q = householder.tridiagonalize(a)
        d, e = _band(a.T, a.rows)
        if vectors:
            self.basis = Basis(q)
        rotated = [self.basis.rotated] if vectors else []
        self.unconverged = qr_iteration.diagonalize_tridiagonal(d, e, *rotated)
        ordering.sort(d, *rotated)
        self.values = d

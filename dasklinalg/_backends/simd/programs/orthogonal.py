"""The decompositions with orthonormal factors: QR, the SVD with pinv, and eigh."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import span
from dasklinalg._backends.simd.algorithms.elimination import solve_triangular
from dasklinalg._backends.simd.algorithms.householder import triangularize
from dasklinalg._backends.simd.algorithms.norms import largest_part, scale_for_squaring
from dasklinalg._backends.simd.algorithms.ordering import make_canonical
from dasklinalg._backends.simd.algorithms.products import (
    clear_below_diagonal,
    mirror_lower,
    multiply,
)
from dasklinalg._backends.simd.algorithms.spectral import Eigh, Svd
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import (
    Real,
    exponent_of,
    is_nan,
    lanes,
    ldexp,
    normalizer,
    where,
)
from dasklinalg._backends.simd.pack import Pack
from dasklinalg._backends.simd.programs.elimination import factor_cholesky


def qr(pack: Pack) -> None:
    (a, largest), k, mode = pack.read("a"), pack.sizes["k"], pack.options["mode"]
    unscale = 1.0 / scale_for_squaring(a, largest)
    reflectors = triangularize(a, k)
    rank = a.rows if mode == "complete" else k
    q = [] if mode == "r" else [reflectors.form(a.new(a.rows, rank))]
    r = clear_below_diagonal(a.leading_rows(rank))
    r.scale(unscale)
    pack.write(*q, r)


def _read_hermitian(pack: Pack, lower: bool) -> tuple[Array, Real]:
    a = pack.load("a")
    triangle = a if lower else a.T
    largest = pack.screen_lower(triangle, diagonal="real")
    mirror_lower(triangle)
    return a, largest


def decompose(pack: Pack, a: Array, largest: Real, vectors: bool) -> Svd:
    result = Svd(a, largest, pack.is_wide, vectors)
    pack.leave_to_lapack(result.unfinished)
    return result


def read_and_decompose(pack: Pack, vectors: bool) -> Svd:
    if pack.options.get("hermitian"):
        return decompose(pack, *_read_hermitian(pack, lower=True), vectors)
    return decompose(pack, *pack.read("a"), vectors)


def svd(pack: Pack) -> None:
    result = read_and_decompose(pack, vectors=True)
    m, n, k = (pack.sizes[axis] for axis in "mnk")
    new = result.new
    u, vh = (new(m, m), new(n, n)) if pack.options["full_matrices"] else (new(m, k), new(k, n))
    result.left.form(u)
    result.right.form(vh.T)
    for j in span(k):
        vh[j].scale(make_canonical(u[:, j]))
    unpaired = vh if pack.is_wide else u.T
    for j in span(k, unpaired.rows):
        make_canonical(unpaired[j])
    result.values.scale(1.0 / result.scale)
    pack.write(u, result.values, vh)


def svdvals(pack: Pack) -> None:
    result = read_and_decompose(pack, vectors=False)
    result.values.scale(1.0 / result.scale)
    pack.write(result.values)


def read_tolerance(pack: Pack, name: str) -> Real:
    tolerance: Real = pack.load(name)[()]
    pack.mark_non_finite(is_nan(tolerance))
    return tolerance


def pinv(pack: Pack) -> None:
    result = read_and_decompose(pack, vectors=True)
    m, n, k = (pack.sizes[axis] for axis in "mnk")
    s, new = result.values, result.new
    cutoff = read_tolerance(pack, "rtol") * s[0]
    for j in span(k):
        result.right.rotated[j].scale(where((s[j] > cutoff) & (s[j] > 0), 1.0 / s[j], 0))
    # The inverse is conj(right) @ inv(S) @ left.H, so its conjugate needs no conjugates.
    inverse = new(n, m)
    conjugate = inverse.conj()
    multiply(result.right.rotated.T, result.left.form(new(m, k)).T, out=conjugate[:k])
    conjugate[k:] = 0
    result.right.reduction.apply(conjugate)
    inverse.scale(result.scale)
    pack.write(inverse)


def _eigenproblem(pack: Pack, vectors: bool) -> None:
    """With ``b = L @ L.H``, the generalized problem is that of ``inv(L) @ a @ inv(L).H``."""
    is_lower, is_generalized = pack.options["lower"], "b" in pack.given
    for _ in pack.if_new("b") if is_generalized else ():
        b = pack.load("b")
        factor = b if is_lower else b.H
        # Within this range, the reduced matrix and the eigenvectors can be squared.
        factor_cholesky(pack, factor, smallest=lanes().safe_minimum ** 0.5)
    a, largest = _read_hermitian(pack, is_lower)
    if is_generalized:
        first_scale = normalizer(largest)
        a.scale(first_scale)
        solve_triangular(factor, a, lower=True)
        solve_triangular(factor, a.H, lower=True)
        mirror_lower(a)
        largest = largest_part(a)
        pack.leave_to_lapack(~(largest < 1 / lanes().safe_minimum) & (pack.code == 0))

    result = Eigh(a, largest, vectors)
    pack.leave_to_lapack(result.unfinished)
    values = result.values
    if is_generalized:
        exponent = -(exponent_of(first_scale) + exponent_of(result.scale))
        for i in span(values.size):
            values[i] = ldexp(values[i], exponent)
    else:
        values.scale(1.0 / result.scale)
    if not vectors:
        pack.write(values)
        return
    z = result.basis.form(a.new(*a.shape))
    if is_generalized:
        solve_triangular(factor.H, z, lower=False)
    for j in span(z.columns):
        make_canonical(z[:, j])
    pack.write(values, z)


def eigh(pack: Pack) -> None:
    _eigenproblem(pack, vectors=True)


def eigvalsh(pack: Pack) -> None:
    _eigenproblem(pack, vectors=False)

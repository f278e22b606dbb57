"""The decompositions with orthonormal factors: QR, the SVD and eigh."""

from __future__ import annotations

from dataclasses import replace

from dasklinalg._codegen.doubts import SMALL_VALUE, doubts_values
from dasklinalg._codegen.lanes.algorithms.elimination import solve_triangular
from dasklinalg._codegen.lanes.algorithms.householder import (
    triangularize,
    triangularize_with_pivoting,
)
from dasklinalg._codegen.lanes.algorithms.norms import fold, largest_part, scale_for_squaring
from dasklinalg._codegen.lanes.algorithms.ordering import make_canonical
from dasklinalg._codegen.lanes.algorithms.products import (
    clear_below_diagonal,
    mirror_lower,
)
from dasklinalg._codegen.lanes.algorithms.spectral import Eigh, Svd
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Real,
    exponent_of,
    lanes,
    ldexp,
    maximum,
    minimum,
    normalizer,
    real,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes.elimination import factor_cholesky
from dasklinalg._codegen.llvm.builder import span


def qr(pack: Pack) -> None:
    (a, largest), k, mode = pack.read("a"), pack.sizes["k"], pack.options["mode"]
    unscale = 1.0 / scale_for_squaring(a, largest)
    reflectors, *order = (
        triangularize_with_pivoting(a, k) if pack.options.get("pivoting") else [triangularize(a, k)]
    )
    for j in span(1, k) if doubts_values(pack.problem) else ():
        above = fold(maximum, real(0), (entry.abs1() for entry in a[:j, j]))
        pack.doubt(a[j, j].abs1() < above * SMALL_VALUE)
    rank = a.rows if mode == "complete" else k
    q = [] if mode == "r" else [reflectors.form(a.new(a.rows, rank))]
    r = clear_below_diagonal(a.leading_rows(rank))
    r.scale(unscale)
    pack.write(*q, r, *order)


def _read_hermitian(pack: Pack, lower: bool) -> tuple[LaneArray, Real]:
    a = pack.load("a")
    triangle = a if lower else a.T
    largest = pack.screen_lower(triangle, diagonal="real")
    mirror_lower(triangle)
    return a, largest


def _decompose(pack: Pack, vectors: bool) -> Svd:
    a, largest = _read_hermitian(pack, lower=True) if pack.options["hermitian"] else pack.read("a")
    result = Svd(a, largest, pack.is_wide, vectors)
    pack.fall_back(result.unfinished)
    if doubts_values(pack.problem):
        pack.doubt(result.values[result.values.size - 1] < result.values[0] * SMALL_VALUE)
    return result


def svd(pack: Pack) -> None:
    result = _decompose(pack, vectors=True)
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
    result = _decompose(pack, vectors=False)
    result.values.scale(1.0 / result.scale)
    pack.write(result.values)


def scaled_svd(pack: Pack) -> None:
    result = _decompose(pack, pack.options["vectors"])
    factors = [result.values]
    if pack.options["vectors"]:
        m, n, k = (pack.sizes[axis] for axis in "mnk")
        u, v = result.left.form(result.new(m, k)), result.right.form(result.new(n, k))
        factors = [u, result.values, v.T]
    pack.write(*factors, -exponent_of(result.scale), fills=False)


def eigh(pack: Pack) -> None:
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
        pack.fall_back(~(largest < 1 / lanes().safe_minimum) & (pack.code == 0))

    subset, vectors = pack.options["subset"], len(pack.problem.outputs) > 1
    result = Eigh(a, largest, "none" if not vectors else "some" if subset else "all")
    pack.fall_back(result.unfinished)
    values = result.values[subset[0] :] if subset else result.values
    if subset:
        values = replace(values, shape=(pack.sizes["c"],))
    if doubts_values(pack.problem):
        norm = maximum(-result.values[0], result.values[a.rows - 1])
        pack.doubt(fold(minimum, norm, map(abs, values)) < norm * SMALL_VALUE)
    if is_generalized:
        exponent = -(exponent_of(first_scale) + exponent_of(result.scale))
        for i in span(values.size):
            values[i] = ldexp(values[i], exponent)
    else:
        values.scale(1.0 / result.scale)
    if not vectors:
        pack.write(values)
        return
    z = a.new(a.rows, values.rows)
    z = result.form_some(z, subset[0]) if subset else result.basis.form(z)
    if is_generalized:
        solve_triangular(factor.H, z, lower=False)
    for j in span(z.columns):
        make_canonical(z[:, j])
    pack.write(values, z)

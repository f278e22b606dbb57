"""The vector-Jacobian product of the SVD, by the formula that `recipes.gradient` sets out."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import Cell, span, when
from dasklinalg._backends.simd.algorithms.norms import largest_part
from dasklinalg._backends.simd.algorithms.ordering import anchor
from dasklinalg._backends.simd.algorithms.products import multiply, subtract_product
from dasklinalg._backends.simd.algorithms.sums import inner_product
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import Complex, Mask, lanes, maximum, real, where
from dasklinalg._backends.simd.pack import Pack


def _fix_phase(u: Array, du: Array, v: Array, dv: Array) -> None:
    """Make the loss indifferent to the pair's common phase, by a cotangent at its anchor."""
    turn = (inner_product(u, du) + inner_product(v, dv)).imag
    place, value = anchor(u)
    correction = Complex(0, -turn) / value.conj()
    for i in span(u.size):
        du[i] += where(place == i, correction, 0)


def _through_vectors(
    pack: Pack, s: Array, u: Array, du: Array, v: Array, dv: Array, core: Array
) -> Array:
    """Fill ``core``, and return the longer side's cotangent outside its span, divided by ``s``."""
    k = s.size
    rounding = maximum(real(u.rows), real(v.rows)) * lanes().eps
    du_size, dv_size = s.new(k), s.new(k)
    for j in span(k):
        du_size[j], dv_size[j] = largest_part(du[:, j]), largest_part(dv[:, j])
        if u.is_complex:
            _fix_phase(u[:, j], du[:, j], v[:, j], dv[:, j])
    along_u, along_v = multiply(u.H, du, out=u.new(k, k)), multiply(v.H, dv, out=u.new(k, k))
    long, outside, along, size = (
        (v, dv, along_v, dv_size) if pack.is_wide else (u, du, along_u, du_size)
    )
    is_square = real(long.rows) == k
    subtract_product(outside, long, along)

    for j in span(k):
        is_repeated = Cell(Mask.none())
        for i in span(k):
            p = along_u[i, j] - along_u[j, i].conj()
            q = along_v[i, j] - along_v[j, i].conj()
            gap, mean = s[j] - s[i], s[j] * 0.5 + s[i] * 0.5
            is_distinct = abs(gap) > rounding * s[0]
            core[i, j] = where(is_distinct, (p + q) * 0.5 / gap + (p - q) * 0.25 / mean, 0)
            for _ in when(i != j):
                is_repeated.value |= ~is_distinct
        is_undefined = is_repeated.value & ((du_size[j] > 0) | (dv_size[j] > 0))

        is_zero = ~(s[j] > rounding * s[0])
        if u.is_complex:
            turn = (along_u[j, j].imag - along_v[j, j].imag) * 0.5
            core[j, j] = Complex(0, where(is_zero, 0, turn / s[j]))
            is_undefined |= is_zero & (abs(along_v[j, j].imag) > rounding * dv_size[j])
        is_undefined |= is_zero & ~is_square & (largest_part(outside[:, j]) > rounding * size[j])
        for i in span(long.rows):
            outside[i, j] = where(is_zero | is_square, 0, outside[i, j] / s[j])
        pack.report(is_undefined, j + 1)
    return outside


def svd_vjp(pack: Pack) -> None:
    given = {name: pack.read(name)[0] for name in pack.given}
    m, n, k = (pack.sizes[axis] for axis in "mnk")
    s, u, v = given["S"], given["U"][:, :k], given["Vh"].H[:, :k]
    core, outside = u.new(k, k), None
    core[:] = 0
    if "dU" in given or "dVh" in given:
        for name, factor in (("dU", "U"), ("dVh", "Vh")):
            if name not in given:
                given[name] = u.new(*given[factor].shape)
                given[name][:] = 0
        du, dv = given["dU"], given["dVh"].H
        outside = _through_vectors(pack, s, u, du[:, :k], v, dv[:, :k], core)
        for cotangent in (du, dv):
            for j in span(k, cotangent.columns):
                pack.report(largest_part(cotangent[:, j]) > 0, j + 1)
    if "dS" in given:
        for j in span(k):
            core[j, j] += given["dS"][j]

    # For a wide matrix, the same steps give the adjoint of the gradient.
    gradient = u.new(m, n)
    long, short, core, out = (v, u, core.H, gradient.H) if pack.is_wide else (u, v, core, gradient)
    left = multiply(long, core, out=u.new(long.rows, k))
    if outside is not None:
        for index in left.indices():
            left[index] += outside[index]
    multiply(left, short.H, out=out)
    pack.write(gradient)

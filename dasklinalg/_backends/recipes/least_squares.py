"""Weighted least squares with gaps, by the SVD of the rows that are kept."""

from __future__ import annotations

from dasklinalg._backends import Array
from dasklinalg._backends.recipes.arrays import (
    adjoint,
    divide_where,
    first_place,
    larger_part,
    multiply,
    row_sums,
    squared_magnitude,
    transpose,
)
from dasklinalg._backends.recipes.scaling import (
    Shift,
    expanded,
    negated,
    scale_down,
    scale_up,
    unit_shift,
)
from dasklinalg._backends.recipes.slab import Screened, Slab
from dasklinalg._backends.recipes.svd import Decomposition, decompose


def _gaps(slab: Slab) -> Array | None:
    """The rows to omit, as ``(batch, m)``, or None if there are none in this slab."""
    if not slab.options["omit"]:
        return None
    xp, operands = slab.xp, slab.operands
    gaps = xp.isnan(operands["a"]).any(axis=2) | xp.isnan(operands["b"]).any(axis=2)
    if "weights" in operands:
        gaps = gaps | xp.isnan(operands["weights"])
    return gaps if gaps.any() else None


def _read_without(slab: Slab, name: str, gaps: Array | None) -> Screened:
    if gaps is None:
        return slab.read(name)
    operand = slab.operands[name]
    return slab.screen(slab.xp.where(gaps[:, :, None] if operand.ndim == 3 else gaps, 0, operand))


def _decompose_design(slab: Slab, a: Screened, roots: Array | None) -> tuple[Decomposition, Shift]:
    if roots is None:
        return decompose(slab, a, "thin"), None
    shift = unit_shift(a.largest)
    weighted = multiply(scale_down(a.values, expanded(shift, 2)), roots[:, :, None])
    return decompose(slab, slab.measure(weighted), "thin"), shift


def _right_sides(b: Array, roots: Array | None) -> tuple[Array, Shift]:
    """The weighted right sides, each shifted so that its squares can be summed."""
    shift = unit_shift(larger_part(b).max(axis=1, keepdims=True))
    b = scale_down(b, shift)
    return b if roots is None else multiply(b, roots[:, :, None]), shift


def _sums_of_squares(misfit: Array, *shifts: Shift) -> Array:
    own = unit_shift(larger_part(misfit).max(axis=1, keepdims=True))
    sums = row_sums(transpose(squared_magnitude(scale_down(misfit, own))))[:, None, :]
    return scale_up(sums, own, own, *shifts, *shifts)[:, 0]


def lstsq(slab: Slab) -> None:
    xp, library, gaps = slab.xp, slab.library, _gaps(slab)
    a, b = _read_without(slab, "a", gaps), _read_without(slab, "b", gaps).values
    used = xp.ones((1, b.shape[1]), bool) if gaps is None else ~gaps
    roots, root_shift = None, None
    if "weights" in slab.operands:
        weights = _read_without(slab, "weights", gaps).values
        slab.report(first_place(weights < 0))
        used = used & (weights > 0)
        roots = xp.sqrt(xp.maximum(weights, 0))
        root_shift = unit_shift(roots.max(axis=1))
        roots = scale_down(roots, expanded(root_shift, 1))
    rows = used.sum(axis=1)
    slab.failed_count = xp.where((rows == 0) & (slab.codes() >= 0), 0, -1)
    slab.report_non_finite(rows == 0)

    b, b_shift = _right_sides(b, roots)
    if a.values.size == 0:
        slab.outputs[1][...] = _sums_of_squares(b, b_shift, expanded(root_shift, 2))
        slab.outputs[2][...] = 0
        return
    if gaps is None:
        design = [name for name in ("a", "weights") if name in slab.operands]
        factors, a_shift = slab.once("svd", design, lambda: _decompose_design(slab, a, roots))
    else:
        factors, a_shift = _decompose_design(slab, a, roots)
    u, s, vh, svd_shift = factors

    s = xp.where(xp.arange(s.shape[1]) < rows[:, None], s, 0)
    kept = ((s > slab.options["rcond"] * s[:, :1]) & (s > 0))[:, :, None]
    projection = xp.where(kept, library.matmul(adjoint(u), b), 0)
    x = library.matmul(adjoint(vh), divide_where(kept, projection, s[:, :, None]))
    slab.store(
        scale_up(x, b_shift, *(negated(expanded(shift, 2)) for shift in (a_shift, svd_shift))),
        _sums_of_squares(b - library.matmul(u, projection), b_shift, expanded(root_shift, 2)),
        kept.sum(axis=(1, 2)),
        scale_up(s, *(expanded(shift, 1) for shift in (a_shift, svd_shift, root_shift))),
    )

"""Weighted least squares with gaps: the rows that count, the rank, and the scales."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dasklinalg._backends import Array, cutoffs
from dasklinalg._backends.recipes.arrays import (
    first_place,
    larger_part,
    multiply,
    row_sums,
    squared_magnitude,
    transpose,
)
from dasklinalg._backends.recipes.minimum_norm import Design
from dasklinalg._backends.recipes.scaling import (
    Shift,
    expanded,
    negated,
    norm_shift,
    scale_down,
    scale_up,
    unit_shift,
)
from dasklinalg._backends.recipes.slab import Screened, Slab
from dasklinalg._errors import NEEDS_DOUBLE, NON_FINITE

#: The right sides of one matrix go in panels of about this size, or of the size of the design.
_PANEL_BYTES = 1 << 21


def _panels(slab: Slab) -> Iterator[slice]:
    sizes = slab.problem.sizes
    width = max(1, sizes["n"], _PANEL_BYTES // (sizes["m"] * slab.problem.dtype.itemsize))
    return (slice(start, start + width) for start in range(0, sizes["r"], width))


def _gaps(slab: Slab) -> Array | None:
    """The rows to omit, as ``(batch, m)``, or None if there are none in this slab."""
    if not slab.options["omit"]:
        return None
    xp, operands = slab.xp, slab.operands
    gaps = xp.isnan(operands["a"]).any(axis=2)
    for panel in _panels(slab):
        gaps = gaps | xp.isnan(operands["b"][:, :, panel]).any(axis=2)
    if "weights" in operands:
        gaps = gaps | xp.isnan(operands["weights"])
    return gaps if gaps.any() else None


def _screen_without(slab: Slab, values: Array, gaps: Array | None) -> Screened:
    if gaps is not None:
        values = slab.xp.where(gaps[:, :, None] if values.ndim == 3 else gaps, 0, values)
    return slab.screen(values)


class _Rows:
    """Which rows each matrix uses, and the roots of their weights after a shift."""

    def __init__(self, slab: Slab) -> None:
        xp, self.gaps = slab.xp, _gaps(slab)
        used = xp.ones((1, slab.problem.sizes["m"]), bool) if self.gaps is None else ~self.gaps
        self.roots: Array | None = None
        self.shift: Shift = None
        if "weights" in slab.operands:
            weights = _screen_without(slab, slab.operands["weights"], self.gaps).values
            slab.report(first_place(weights < 0))
            used = used & (weights > 0)
            roots = xp.sqrt(xp.maximum(weights, 0))
            self.shift = expanded(unit_shift(roots.max(axis=1)), 2)
            self.roots = scale_down(roots[:, :, None], self.shift)
        self.count = used.sum(axis=1)[:, None]

    def weigh(self, x: Array) -> Array:
        return x if self.roots is None else multiply(x, self.roots)


def _squared_column_norms(a: Array) -> Array:
    return row_sums(transpose(squared_magnitude(a)))


def _rounding_of_columns(slab: Slab, a: Array, rows: _Rows, shift: Shift) -> Array:
    """By how much single precision leaves each column in doubt, as ``(batch, n, 1)``."""
    xp = slab.xp
    norms = xp.sqrt(_squared_column_norms(a))[:, :, None]
    weight = rows.count if rows.roots is None else _squared_column_norms(rows.roots)
    largest = norms.max(axis=1, keepdims=True)
    is_quiet = scale_up(norms, shift) < cutoffs.LOUDEST_NOISE * xp.sqrt(weight)[:, :, None]
    is_noise = is_quiet & (norms <= cutoffs.SINGLE_EPS * largest)
    return xp.where(is_noise, largest, norms) * cutoffs.ROUNDING


def _decide_rank(slab: Slab, design: Design, a: Array, rows: _Rows, shift: Shift) -> None:
    xp, (_, m, n), rcond = slab.xp, a.shape, slab.options["rcond"]
    s = design.values = xp.where(xp.arange(min(m, n)) < rows.count, design.values, 0)
    if slab.options["cutoff"] != "given":
        rcond = rcond * (xp.maximum(rows.count, n) / max(m, n))
    counts = (s > rcond * s[:, :1]) & (s > 0)
    if cutoffs.defers_to_double(slab.problem):
        is_clear = counts[:, -1] & (s[:, -1] * cutoffs.SAFE_CONDITION > s[:, 0])
        slab.report(~is_clear * np.int32(NEEDS_DOUBLE))
    elif slab.options["cutoff"] == "single":
        rounding = _rounding_of_columns(slab, a, rows, shift)
        design.truncate(
            slab,
            ~counts[:, -1] | (s[:, -1] <= cutoffs.ROUNDING * s[:, 0]),
            lambda v: counts & (s * s > _squared_column_norms(multiply(v, rounding))),
        )
    else:
        design.truncate(slab, ~counts[:, -1], lambda v: counts)


def _factorize(slab: Slab, rows: _Rows) -> tuple[Design, Shift]:
    """The weighted design, after it was scaled down by the shift that comes with it."""
    a, shift = _screen_without(slab, slab.operands["a"], rows.gaps), None
    if rows.roots is not None:
        shift = expanded(unit_shift(a.largest), 2)
        a = slab.measure(rows.weigh(scale_down(a.values, shift)))
    further = expanded(norm_shift(slab.library, a.largest), 2)
    scaled = scale_down(a.values, further)
    if further is not None:
        shift = further if shift is None else shift + further
    design = Design(slab, scaled)
    _decide_rank(slab, design, scaled, rows, shift)
    return design, shift


def _sums_of_squares(misfit: Array, *shifts: Shift) -> Array:
    own = unit_shift(larger_part(misfit).max(axis=1, keepdims=True))
    sums = _squared_column_norms(scale_down(misfit, own))[:, None, :]
    return scale_up(sums, own, own, *shifts, *shifts)[:, 0]


def lstsq(slab: Slab) -> None:
    (x, residuals, rank, s), rows = slab.outputs, _Rows(slab)
    design, a_shift = None, None
    rank[...] = 0
    if slab.problem.sizes["n"]:
        names = [name for name in ("a", "weights") if name in slab.operands]
        design, a_shift = (
            slab.once("design", names, lambda: _factorize(slab, rows))
            if rows.gaps is None
            else _factorize(slab, rows)
        )
        rank[...] = design.kept.sum(axis=1)
        s[...] = scale_up(design.values[:, None], a_shift, rows.shift)[:, 0]

    for panel in _panels(slab):
        b = _screen_without(slab, slab.operands["b"][:, :, panel], rows.gaps).values
        # Each right side is shifted so that its squares can be summed.
        b_shift = unit_shift(larger_part(b).max(axis=1, keepdims=True))
        misfit = rows.weigh(scale_down(b, b_shift))
        if design:
            solution, misfit = design.solve(misfit)
            x[:, :, panel] = scale_up(solution, b_shift, negated(a_shift))
        residuals[:, panel] = _sums_of_squares(misfit, b_shift, rows.shift)

    has_no_rows = rows.count[:, 0] == 0
    slab.failed_count = slab.xp.where(has_no_rows & (slab.codes() != NON_FINITE), 0, -1)
    slab.report_non_finite(has_no_rows)

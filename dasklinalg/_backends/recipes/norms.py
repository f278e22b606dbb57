"""Matrix norms and condition numbers."""

from __future__ import annotations

import math

from dasklinalg._backends import Array
from dasklinalg._backends.recipes.arrays import components, magnitude, row_sums, transpose
from dasklinalg._backends.recipes.scaling import (
    expanded,
    norm_shift,
    scale_down,
    scale_up,
    unit_shift,
)
from dasklinalg._backends.recipes.slab import Screened, Slab
from dasklinalg._backends.recipes.solvers import inverse
from dasklinalg._backends.recipes.svd import decompose


def _norm(slab: Slab, a: Screened, order: float | str) -> Array:
    if order == "fro":
        shift = unit_shift(a.largest)
        parts = scale_down(components(a.values), expanded(shift, 1))
        return scale_up(slab.xp.sqrt(row_sums(parts * parts)), shift)
    if order in ("nuc", 2, -2):
        _, s, _, shift = decompose(slab, a, "none")
        return scale_up(row_sums(s) if order == "nuc" else s[:, 0 if order == 2 else -1], shift)
    sizes = magnitude(a.values)
    sums = row_sums(transpose(sizes) if order in (1, -1) else sizes)
    return sums.max(axis=1) if order in (1, math.inf) else sums.min(axis=1)


def _condition_by_inverse(slab: Slab, a: Screened, order: float | str) -> Array:
    xp, shift = slab.xp, norm_shift(slab.library, a.largest)
    a = Screened(scale_down(a.values, expanded(shift, 2)), scale_down(a.largest, shift))
    inverted = inverse(slab, a)
    largest = slab.library.largest_part(inverted)
    unbounded = ~xp.isfinite(largest) | (slab.codes() > 0)
    inverted[unbounded] = 0
    inverse_norm = _norm(slab, Screened(inverted, xp.where(unbounded, 0, largest)), order)
    return xp.where(unbounded, math.inf, _norm(slab, a, order) * inverse_norm)


def matrix_norm(slab: Slab) -> None:
    slab.store(_norm(slab, slab.read("a"), slab.options["ord"]))


def cond(slab: Slab) -> None:
    a, order = slab.read("a"), slab.options["p"]
    if order not in (2, -2):
        slab.store(_condition_by_inverse(slab, a, order))
        return
    s = decompose(slab, a, "none").s
    ratio = s[:, 0] / s[:, -1] if order == 2 else s[:, -1] / s[:, 0]
    slab.store(slab.xp.where(s[:, 0] == 0, math.inf, ratio))

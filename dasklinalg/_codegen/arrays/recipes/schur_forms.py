"""The Schur form, its reordering, and the equations that substitution solves on triangular ones."""

from __future__ import annotations

from typing import Protocol, cast

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import diagonal, identity_like, transpose
from dasklinalg._codegen.arrays.layout import copy_by_rows
from dasklinalg._codegen.arrays.scaling import expanded, norm_shift, scale_down, scale_up
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._common.devices import Array


class SchurRoutines(Protocol):
    """What LAPACK has beyond a `Library`. A GPU leaves a program that needs these to its host."""

    def schur(self, a: Array) -> tuple[Array, ...]:
        """T and Z of the Schur form, and the status."""

    def reorder_schur(self, t: Array, z: Array, chosen: Array) -> tuple[Array, ...]:
        """The same with the eigenvalues first whose int32 flag is set. No operand is shared."""


def schur_form(slab: Slab) -> None:
    a, largest = slab.read("a")
    shift = expanded(norm_shift(slab.library, largest), 2)
    t, z, status = cast(SchurRoutines, slab.library).schur(scale_down(a, shift))
    slab.report((status != 0).astype(np.int32))
    if shift is not None:
        # Scaling may have flushed small entries, and a triangular matrix is its own Schur form.
        is_upper = (slab.library.largest_part(slab.triangle(a, True, "none")) == 0)[:, None, None]
        t = slab.xp.where(is_upper, a, scale_up(t, shift))
        z = slab.xp.where(is_upper, identity_like(a), z)
    slab.store(t, z)


def reorder_schur(slab: Slab) -> None:
    given = slab.read("t").values, slab.operands["z"], slab.operands["chosen"].astype(np.int32)
    count = max(map(len, given))
    t, z, status = cast(SchurRoutines, slab.library).reorder_schur(
        *(slab.xp.broadcast_to(x, (count, *x.shape[1:])) for x in given)
    )
    slab.report(status)
    slab.store(t, z)


def _solved_with_diagonal(slab: Slab, upper: Array, pivots: Array, side: Array) -> Array:
    """For one vector each. The pivots are written to the C-contiguous triangle."""
    upper.reshape(len(upper), -1)[:, :: upper.shape[1] + 1] = pivots
    return slab.library.solve_triangular(upper, side[:, :, None], False, 0)[:, :, 0]


def triangular_sylvester(slab: Slab) -> None:
    """Bartels and Stewart's substitution. LAPACK's trsyl would change the small pivots."""
    library, (r, s, c) = slab.library, (slab.operands[name] for name in "rsc")
    count = max(len(r), len(s), len(c))
    shifted, values = copy_by_rows(library, r, count), diagonal(r)
    # Each row of these is a column of the solution, or of s.
    x, factors = copy_by_rows(library, transpose(c), count), transpose(s)
    for j in range(s.shape[1]):
        side = x[:, j] - library.matmul(factors[:, j : j + 1, :j], x[:, :j])[:, 0] if j else x[:, j]
        x[:, j] = _solved_with_diagonal(slab, shifted, values + s[:, j, j, None], side)
    slab.store(transpose(x))


def triangular_root(slab: Slab) -> None:
    """Björck and Hammarling's recurrence, a column at a time."""
    xp, u = slab.xp, copy_by_rows(slab.library, slab.operands["t"])
    # The sum makes a negative zero positive, which settles the branch.
    roots, places = xp.sqrt(diagonal(u) + 0j), xp.arange(u.shape[1])
    for j in range(1, u.shape[1]):
        # From row j on the side is zero, so the columns that are still to come have no effect.
        side, pivots = xp.where(places < j, u[:, :, j], 0), roots + roots[:, j, None]
        u[:, :, j] = _solved_with_diagonal(slab, u, xp.where(pivots == 0, 1, pivots), side)
    u[:, places, places] = roots
    slab.store(u)

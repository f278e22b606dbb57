"""The QR of a design, and the projection of right sides on it. Q is always formed."""

from __future__ import annotations

from collections.abc import Iterator

from dasklinalg._lowering.arrays.arithmetic import (
    adjoint,
    larger_part,
    multiply,
    row_sums,
    squared_magnitude,
    transpose,
)
from dasklinalg._lowering.arrays.layout import by_rows
from dasklinalg._lowering.arrays.scaling import expanded, norm_shift, scale_down, unit_shift
from dasklinalg._lowering.arrays.slab import Slab

#: The right sides of one matrix go in panels of about this size, or of the size of the design.
_PANEL_BYTES = 1 << 21


def scaled_qr(slab: Slab) -> None:
    (a, largest), n = slab.read("a"), slab.problem.sizes["n"]
    shift = norm_shift(slab.library, largest)
    q, packed = slab.library.qr(scale_down(a, expanded(shift, 2)), n)
    slab.store(q, 0, slab.triangle(packed[:, :n], lower=False), 0 if shift is None else shift)


def _panels(slab: Slab) -> Iterator[slice]:
    sizes = slab.problem.sizes
    width = max(1, sizes.get("n", 1), _PANEL_BYTES // (sizes["m"] * slab.problem.dtype.itemsize))
    return (slice(start, start + width) for start in range(0, sizes["r"], width))


def project(slab: Slab) -> None:
    reached, exponent, residuals, residual_exponent = slab.outputs
    library, given = slab.library, slab.operands
    if slab.options["has_q"]:
        q = given["vectors"]
        q_adjoint = slab.once("adjoint", ["vectors"], lambda: by_rows(library, adjoint(q)))
    has_gaps = "gaps" in given and given["gaps"].any()
    for panel in _panels(slab):
        b = given["b"][:, :, panel]
        b = slab.screen(
            slab.xp.where(given["gaps"][:, :, None] != 0, 0, b) if has_gaps else b
        ).values
        # Each right side is shifted so that its squares can be summed.
        shift = unit_shift(larger_part(b).max(axis=1, keepdims=True))
        b = scale_down(b, shift)
        along = b = multiply(b, given["factors"][:, :, None]) if "factors" in given else b
        if slab.options["has_q"]:
            along = library.matmul(q_adjoint, b)
            b = b - library.matmul(q, along)
        reached[:, :, panel] = along
        own = unit_shift(larger_part(b).max(axis=1, keepdims=True))
        residuals[:, panel] = row_sums(transpose(squared_magnitude(scale_down(b, own))))
        exponent[:, panel] = 0 if shift is None else shift[:, 0]
        residual_exponent[:, panel] = 2 * (exponent[:, panel] + (0 if own is None else own[:, 0]))

"""The QR factorization, and the projection of right sides on a design. Q is always formed."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dasklinalg._codegen.arrays.arithmetic import (
    adjoint,
    diagonal,
    is_complex,
    larger_part,
    multiply,
    nan_of,
    row_sums,
    squared_magnitude,
    transpose,
)
from dasklinalg._codegen.arrays.layout import by_rows
from dasklinalg._codegen.arrays.scaling import (
    expanded,
    is_extreme,
    norm_shift,
    scale_down,
    scale_up,
    unit_shift,
)
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._codegen.doubts import SMALL_VALUE, doubts_values
from dasklinalg._common.devices import Array

#: The right sides of one matrix go in panels of about this size, or of the size of the design.
_PANEL_BYTES = 1 << 21


def qr(slab: Slab) -> None:
    library, (a, largest) = slab.library, slab.read("a")
    is_pivoted = bool(slab.options.get("pivoting"))
    *wanted_q, r = slab.outputs[: len(slab.outputs) - is_pivoted]
    order = slab.outputs[-1] if is_pivoted else None
    chosen, columns = is_extreme(largest) | (not library.tolerates_wide_range), None
    if is_pivoted:
        columns = expanded(norm_shift(library, largest), 2)
    elif chosen.any():
        # Q does not depend on the scale of the columns, so each may have its own shift.
        columns = norm_shift(library, larger_part(a).max(axis=1, keepdims=True))
    if columns is not None:
        columns = columns * chosen[:, None, None]
    q, packed = library.qr(scale_down(a, columns), r.shape[1] if wanted_q else 0, order)
    if wanted_q:
        library.assign(wanted_q[0], q)
    slab.triangle(scale_up(packed[:, : r.shape[1]], columns), lower=False, out=r)
    if doubts_values(slab.problem):
        k, pivots = min(r.shape[1:]), larger_part(diagonal(r))
        # No entry of R exceeds the length of its column.
        if (pivots < largest[:, None] * (2 * a.shape[1] ** 0.5 * SMALL_VALUE)).any():
            slab.doubt((pivots < larger_part(r[:, :k, :k]).max(axis=1) * SMALL_VALUE).any(axis=1))


def scaled_qr(slab: Slab) -> None:
    (a, largest), n = slab.read("a"), slab.problem.sizes["n"]
    shift = norm_shift(slab.library, largest)
    q, packed = slab.library.qr(scale_down(a, expanded(shift, 2)), n)
    slab.store(q, 0, slab.triangle(packed[:, :n], lower=False), 0 if shift is None else shift)


def _panels(slab: Slab) -> Iterator[slice]:
    sizes = slab.problem.sizes
    width = max(1, sizes.get("n", 1), _PANEL_BYTES // (sizes["m"] * slab.problem.dtype.itemsize))
    return (slice(start, start + width) for start in range(0, sizes["r"], width))


def _range(slab: Slab, b: Array, gaps: Array | None) -> tuple[Array, Array]:
    """The lowest and highest entry of each column, or bounds on the parts of complex ones."""
    # NumPy is slow to reduce along any but the innermost axis.
    xp, sides = slab.xp, by_rows(slab.library, transpose(larger_part(b) if is_complex(b) else b))
    if gaps is None:
        lowest, highest = sides.min(axis=2), sides.max(axis=2)
    else:
        is_empty = gaps.all(axis=1)
        lowest = xp.where(is_empty, 0, xp.where(transpose(gaps), math.inf, sides).min(axis=2))
        highest = xp.where(is_empty, 0, xp.where(transpose(gaps), -math.inf, sides).max(axis=2))
    return (-highest if is_complex(b) else lowest)[:, None], highest[:, None]


def project(slab: Slab) -> None:
    reached, exponent, residuals, residual_exponent, offsets, spreads = slab.outputs
    library, given, xp = slab.library, slab.operands, slab.xp
    if slab.options["has_q"]:
        q = given["vectors"]
        q_adjoint = slab.once("adjoint", ["vectors"], lambda: by_rows(library, adjoint(q)))
    gaps = given["gaps"][:, :, None] != 0 if "gaps" in given and given["gaps"].any() else None
    for panel in _panels(slab):
        b = given["b"][:, :, panel]
        lowest, highest = _range(slab, b, gaps)
        offset, largest = (
            xp.maximum(lowest, 0) + xp.minimum(highest, 0),
            xp.maximum(-lowest, highest),
        )
        offsets[:, panel], spreads[:, panel] = offset[:, 0], (highest - lowest)[:, 0]
        if "centres" in given and (taken := offset * given["centres"][:, None, panel]).any():
            b = b - taken
        b = b if gaps is None else xp.where(gaps, 0, b)
        if not (is_finite := xp.isfinite(largest)).all():
            b, largest = xp.where(is_finite, b, nan_of(b)), xp.where(is_finite, largest, 1)
        # Each right side is shifted so that its squares can be summed.
        shift = unit_shift(largest)
        b = scale_down(b, shift)
        along = b = multiply(b, given["factors"][:, :, None]) if "factors" in given else b
        if slab.options["has_q"]:
            along = library.matmul(q_adjoint, b)
            b = b - library.matmul(q, along)
        reached[:, :, panel] = along
        left = by_rows(library, transpose(b))
        own = unit_shift(library.largest_part(left.reshape(-1, left.shape[2])).reshape(len(b), -1))
        residuals[:, panel] = row_sums(
            squared_magnitude(scale_down(left, None if own is None else own[:, :, None]))
        )
        exponent[:, panel] = 0 if shift is None else shift[:, 0]
        residual_exponent[:, panel] = 2 * (exponent[:, panel] + (0 if own is None else own))

"""The QR factorization."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import diagonal, larger_part
from dasklinalg._codegen.arrays.scaling import is_extreme, norm_shift, scale_down, scale_up
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._codegen.doubts import SMALL_VALUE, doubts_values


def qr(slab: Slab) -> None:
    library, (a, largest) = slab.library, slab.read("a")
    *wanted_q, r = slab.outputs
    # Q does not depend on the scale of the columns, so each may have its own shift.
    chosen, columns = is_extreme(largest) | (not library.tolerates_wide_range), None
    if chosen.any():
        columns = norm_shift(library, larger_part(a).max(axis=1, keepdims=True))
    if columns is not None:
        columns = columns * chosen[:, None, None]
    q, packed = library.qr(scale_down(a, columns), r.shape[1] if wanted_q else 0)
    if wanted_q:
        library.assign(wanted_q[0], q)
    slab.triangle(scale_up(packed[:, : r.shape[1]], columns), lower=False, out=r)
    if doubts_values(slab.problem):
        k, pivots = min(r.shape[1:]), larger_part(diagonal(r))
        # No entry of R exceeds the length of its column.
        if (pivots < largest[:, None] * (2 * a.shape[1] ** 0.5 * SMALL_VALUE)).any():
            slab.doubt((pivots < larger_part(r[:, :k, :k]).max(axis=1) * SMALL_VALUE).any(axis=1))

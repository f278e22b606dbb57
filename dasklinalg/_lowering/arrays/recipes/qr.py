"""The QR factorization."""

from __future__ import annotations

from dasklinalg._lowering.arrays.arithmetic import larger_part
from dasklinalg._lowering.arrays.scaling import is_extreme, norm_shift, scale_down, scale_up
from dasklinalg._lowering.arrays.slab import Slab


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

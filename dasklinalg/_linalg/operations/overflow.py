"""Products of matrices in which some entries have overflowed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.elementwise import from_parts
from dasklinalg._frontend.tracers.reductions import largest_part


def has_overflowed(product: Any) -> Any:
    """Whether a left factor on the way here did. Its whole row, diagonal included, is then lost."""
    return ~np.isfinite(largest_part(product.diagonal()))


def product_beside_overflow(a: Any, b: Any) -> Any:
    """``a @ b``, where Inf stands for a number that is too large, so that 0 times it is 0."""
    if a.dtype.kind == "c":
        left = np.concatenate([a.real, a.imag], axis=1)
        real, imag = np.concatenate([b.real, -b.imag]), np.concatenate([b.imag, b.real])
        return from_parts(product_beside_overflow(left, real), product_beside_overflow(left, imag))

    def over_lost_terms(x: Any, y: Any) -> Any:
        return np.where(np.isfinite(a), 0, x) @ y + x @ np.where(np.isfinite(b), 0, y)

    count = over_lost_terms(*((x != 0).astype(x.dtype) for x in (a, b)))
    direction = over_lost_terms(*(np.where(np.isnan(x), 0, np.sign(x)) for x in (a, b)))
    finite = np.where(np.isfinite(a), a, 0) @ np.where(np.isfinite(b), b, 0)
    lost = np.where(abs(direction) == count, direction * math.inf, math.nan)
    return np.where(count > 0, lost, finite)

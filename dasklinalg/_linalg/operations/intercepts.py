"""The constant of a linear model.

A fit that has one takes the level off the data first, so that its digits go to the variation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.constants import literal, positions
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._linalg.operations.designs import Projection, Rows

#: A series that varies by less than this share of its level loses too many digits to that level.
_NARROW = 2.0**-16
#: In double precision: a column with a smaller part in a constant has none, and what rounding
#: leaves of a constant that the columns do make.
_LEAST_PART, _ROUNDING = 2.0**-26, 2.0**-49


def is_narrow(projection: Projection) -> Any:
    """For each right side, whether it needs its level taken off."""
    return projection.spreads < abs(projection.offsets) * _NARROW


class Intercept(NamedTuple):
    exists: Any
    #: The coefficients of a series of ones are ``shares / divisor``.
    shares: Any
    divisor: Any

    @classmethod
    def among_columns(cls, a: Any) -> Intercept:
        is_constant = (a == a[0]).all(axis=0) & (a[0] != 0)
        is_chosen = is_constant & (positions(len(is_constant)) == is_constant.argmax())
        return cls(is_constant.any(), is_chosen.astype(a.dtype), np.where(is_chosen, a[0], 0).sum())

    def or_implied(self, a: Any, rows: Rows, solve: Callable[[Any], Any]) -> Intercept:
        """Or that of columns which add up to a constant, as a full set of dummies does.

        ``solve`` gives the coefficients for one right side, as a column.
        """
        a, ones = rows.without_gaps(a), rows.without_gaps(np.ones_like(a[:, :1]))
        shares = solve(ones)
        # A column that has no part in the constant must get none of a huge level. Leaving its noise
        # out unbalances the others, which one refinement mends.
        has_part = largest_part(a, axis=0)[:, None] * abs(shares) > _LEAST_PART
        shares = np.where(has_part, shares, 0)
        shares = shares + np.where(has_part, solve(ones - a @ shares), 0)
        exists = (abs(ones - a @ shares) <= abs(a) @ abs(shares) * _ROUNDING).all()
        implied = exists, shares[:, 0], literal(1, a.dtype)
        return Intercept(
            *(np.where(self.exists, *pair) for pair in zip(self, implied, strict=True))
        )

    def coefficients(self, offsets: Any) -> Any:
        """Those of series that are flat at these levels, as columns."""
        shares = self.shares[:, None]
        return np.where(self.exists & (shares != 0), shares * (offsets / self.divisor), 0)

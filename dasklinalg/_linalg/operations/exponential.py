"""The matrix exponential: scaling, a Taylor polynomial, and squaring.

It takes only products, so it needs no pivots, and no scaling of rows and columns can harm it.
"""

from __future__ import annotations

import math
from typing import Any, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, public
from dasklinalg._frontend.tracers.arranging import identity
from dasklinalg._frontend.tracers.constants import constant, literal
from dasklinalg._frontend.tracers.elementwise import (
    exponent_of,
    ldexp,
    squared_magnitude,
    times_real,
)
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.loops import branch, repeat
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.operations import Field, NoOptions, Operation, always
from dasklinalg._linalg.operations.fields import SQUARE
from dasklinalg._linalg.operations.overflow import has_overflowed, product_beside_overflow
from dasklinalg._linalg.operations.schur_forms import with_diagonal

#: Up to this norm, the polynomial's backward error is below the unit roundoff (Al-Mohy and Higham,
#: SIAM J. Sci. Comput. 33, 2011), with these degrees for 32 and 64 bits.
_LARGEST_NORM = 1.4
_DEGREES = {32: 12, 64: 20}
#: Each squaring may double the error, and single precision has few digits to spare.
_MOST_SINGLE_SQUARINGS = 6


def _spare_doublings(power: Any, degree: int) -> Any:
    """How often a matrix can be doubled before the root of this power's norm is too large."""
    excess = squared_magnitude(power).sum() * _LARGEST_NORM ** (-2 * degree)
    return np.floor((-1 - exponent_of(excess)) / (2 * degree))


def _taylor(a: Any, largest: Any) -> tuple[Any, Any]:
    """``expm(a / 2**s) - I``, and ``s``."""
    limits, one = np.finfo(a.dtype), literal(1, largest.dtype)
    # First enough for the norm, so that no power overflows. The powers then tell what is needed.
    margin = math.ceil(math.log2(len(a))) + 1 + (a.dtype.kind == "c")
    enough = exponent_of(largest) + constant(margin, largest.dtype)
    enough = np.where(np.isfinite(largest), np.maximum(enough, 0), 0)
    first = ldexp(a, -enough)
    second = first @ first
    powers = [first, second, second @ first, second @ second]
    spare = np.minimum(_spare_doublings(powers[2], 3), _spare_doublings(powers[3], 4))
    # Within this bound, what has underflowed in the powers stays negligible.
    spare = np.clip(spare, 0, np.minimum(enough, int(limits.maxexp) // 10))
    gain = ldexp(one, spare)

    def terms(start: int, degrees: range) -> Any:
        first, *others = (
            times_real(powers[k - 1], gain**k * (1 / math.factorial(start + k))) for k in degrees
        )
        total, unit = sum(others, first), identity(len(a), len(a), largest.dtype)
        return total + unit * (1 / math.factorial(start)) if start else total

    # Paterson and Stockmeyer's scheme: Horner's rule in the fourth power.
    last = _DEGREES[limits.bits] - 4
    polynomial = terms(last, range(1, 5))
    for start in range(last - 4, -1, -4):
        polynomial = times_real(powers[3] @ polynomial, gain**4) + terms(start, range(1, 4))
    return polynomial, enough - spare


def _square(rest: Any, ones: Any, may_overflow: bool) -> list[Any]:
    """Square ``rest + diag(ones)``.

    While a diagonal entry is near 1, that 1 is kept apart, so that the small rest loses no digits
    to it. Then a halving too many does no harm, as in a stiff or badly scaled matrix.
    """
    twice = ones[:, None] + ones
    if may_overflow:
        rest = product_beside_overflow(rest, rest) + np.where(twice > 0, times_real(rest, twice), 0)
    else:
        rest = rest @ rest + times_real(rest, twice)
    merged = np.where(squared_magnitude(rest.diagonal() + 1) < 0.25, ones, 0)
    return [with_diagonal(rest, rest.diagonal() + merged), ones - merged]


def _expm(verdict: Verdict, options: NoOptions, a: Any) -> list[Any]:
    rest, halvings = _taylor(a, verdict.screen(a))
    if a.dtype.char in "fF":
        needs_double = halvings > _MOST_SINGLE_SQUARINGS
        verdict.doubt(needs_double)
        halvings = np.where(needs_double, 0, halvings)
    is_triangular = (largest_part(np.tril(a, -1)) == 0) | (largest_part(np.triu(a, 1)) == 0)

    def corrected(rest: Any, ones: Any, halvings: Any) -> tuple[Any, Any]:
        """The diagonal of a triangular matrix is the exponential of its entries."""

        def exact() -> list[Any]:
            return [with_diagonal(rest, np.exp(ldexp(a.diagonal(), -halvings))), 0]

        return tuple(branch(is_triangular, exact, [rest, ones]))

    def squared(rest: Any, ones: Any, halvings: Any) -> list[Any]:
        return [*_square(*corrected(rest, ones, halvings), verdict.stage == "second"), halvings - 1]

    rest, ones, none = repeat(halvings, squared, [rest, np.ones_like(a[0].real), halvings])
    verdict.doubt(has_overflowed(rest))
    rest, ones = corrected(rest, ones, none)
    return [with_diagonal(rest, rest.diagonal() + ones)]


EXPM = Operation[NoOptions](
    "expm",
    (SQUARE,),
    (Field("exponential", "nn"),),
    definition=_expm,
    has_two_passes=always,
)


@public
def expm(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Exponential of each matrix: ``I + a + a @ a / 2 + ...``.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    exponential : (..., n, n) dask array

    Notes
    -----
    The method is scaling and squaring, with the scaling chosen for each matrix. It handles
    defective and stiff matrices, and a finite matrix never fails. An entry that overflows is Inf,
    or NaN if its sign cannot be determined. The other entries keep their values.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.expm([[0.0, 2.0], [0.0, 0.0]]).compute()
    array([[1., 2.],
           [0., 1.]])
    """
    return Call(EXPM, {"a": a}, NoOptions(), Policy(**keywords))

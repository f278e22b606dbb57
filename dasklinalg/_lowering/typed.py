"""When a pivot that is not exactly zero counts as zero.

Rounding decides whether a singular matrix ends in a zero pivot or in a tiny one. No threshold can
tell the second from a nearly singular matrix, which inverse iteration needs solved. The entries
can: a shifted matrix has numbers that use every digit, and a matrix that someone typed has not.

So a pivot is zero if it is at most `NOISE` eps times the terms that were subtracted from it, and
the matrix is *typed*. That is, each entry is a short binary or decimal fraction, whose last place
lies within `digits` of the largest entry. A decimal that binary cannot
hold may be off by one rounding, as ``3 * 0.1`` is.
"""

from __future__ import annotations

NOISE = 2

#: Only a pivot below this many eps per step, times the largest entry, is looked into.
SUSPICIOUS = 4

#: The exponents of ten that a search for the last decimal place tries in turn.
DECIMAL_STEPS = (16, 8, 4, 2, 1)


def digits(mantissa_bits: int) -> int:
    """The binary digits of a typed entry. Enough are left that few numbers are short by chance."""
    return 2 * mantissa_bits // 3

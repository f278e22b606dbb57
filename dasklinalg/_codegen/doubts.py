"""When the first pass of a primitive leaves a matrix to the second, in either lowering.

The signs are cheap and generous. A false alarm only costs time, since the second pass decides.
"""

from __future__ import annotations

from dasklinalg._ir.operations import Problem

#: A singular value or an eigenvalue is off by a few eps times the largest. In single precision,
#: one below this share of the largest has about two digits left.
SMALL_VALUE = 2.0**-15

#: A pivot may understate the condition number by more than the number of steps, so these count per
#: step. In single precision they mark the loss of all but two digits. In double precision, the last
#: pivot of a rank-deficient matrix is about ten thousand times smaller.
_SMALL_PIVOT_IN_SINGLE, _SMALL_PIVOT_IN_DOUBLE = 2.0**-13, 2.0**-36


def small_pivot(problem: Problem) -> float:
    """Per step of an elimination, as a share of the entries that the pivot is made of."""
    if not problem.is_first_pass:
        return 0.0
    is_single = problem.is_single or problem.options.get("is_single")
    return _SMALL_PIVOT_IN_SINGLE if is_single else _SMALL_PIVOT_IN_DOUBLE


def small_given_pivot(problem: Problem) -> float:
    """The same for a solver that is given the factors, or 0 if it is to take them as they are.

    There a pivot is held against the largest part in its column of the upper factor, which no unit
    of a variable changes. In a Cholesky factor, it is their squares that count.
    """
    return small_pivot(problem) if problem.options.get("checks") else 0.0


def small_band_pivot(problem: Problem) -> float:
    """The same for a band, whose steps are too many to count: each would raise a false alarm."""
    if not problem.is_first_pass:
        return 0.0
    return 2.0**-16 if problem.is_single or problem.options["is_single"] else 2.0**-34


def joins_pivots(problem: Problem) -> bool:
    """Whether LU's least pivot is weighed by the next least, as a share of the largest entry.

    A small singular value can be split over two pivots, of which neither is small alone. The
    threshold in double precision has the margin for that.
    """
    return problem.is_first_pass and problem.is_single


def evens_rows(problem: Problem) -> bool:
    """Whether a kernel scales rows of unlike size before it eliminates.

    Units seldom span the threshold in double precision, where the time is better saved.
    """
    return small_pivot(problem) == _SMALL_PIVOT_IN_SINGLE


def small_determinant(problem: Problem) -> float:
    """For a closed form, as a share of its terms."""
    return _SMALL_PIVOT_IN_SINGLE if problem.is_single else 2.0**-40


def large_condition(problem: Problem) -> float:
    """For an inverse that is at hand. The second pass scales otherwise, hence the margin."""
    return 2.0**18 if problem.is_single else 2.0**46


def doubts_values(problem: Problem) -> bool:
    return problem.is_first_pass and problem.is_single

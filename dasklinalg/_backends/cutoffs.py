"""Which directions `lstsq` drops. The option ``cutoff`` names one of three rules.

``"given"``
    Those whose singular value is at most ``rcond`` times the largest.
``"default"``
    The same, where ``rcond`` is NumPy's ``eps * max(m, n)`` and falls with the rows that a matrix
    does not use. In single precision no such figure tells dependent columns from an offset beside
    calendar years. There a back end fits only the matrices that clearly have full rank, and gives
    the rest the code `NEEDS_DOUBLE`.
``"single"``
    For those, now in double precision: the default, and also each direction ``v`` that rounding
    the columns to single precision could have made, which is when
    ``norm(a @ v) <= ROUNDING * norm(column_norms * v)``. A column that is itself rounding noise
    counts there with the norm of the largest.
"""

from __future__ import annotations

import math

import numpy as np

from dasklinalg._problem import Problem

SINGLE_EPS = float(np.finfo(np.float32).eps)

#: Columns that are dependent but for a few roundings stay below a quarter of this.
ROUNDING = 4 * SINGLE_EPS

#: A column is noise if it is at most `SINGLE_EPS` times the largest, and its root mean square is
#: below this. The second condition spares a column of ones beside times in seconds.
LOUDEST_NOISE = math.sqrt(SINGLE_EPS)

#: Up to this condition number, once the columns are scaled, single precision keeps half its digits.
SAFE_CONDITION = 1 / math.sqrt(SINGLE_EPS)


def defers_to_double(problem: Problem) -> bool:
    return problem.options["cutoff"] == "default" and problem.is_single

"""Tridiagonal and pentadiagonal solvers as an expert writes them in Numba.

They have scalar loops, sizes compiled in, fast math, one division for each row and no allocation
for an item. Unlike ours and SciPy's, they neither pivot nor look for NaN or a zero pivot.
"""

import numba
import numpy as np

_compiled = numba.njit(fastmath=True, error_model="numpy", nogil=True)
_inlined = numba.njit(fastmath=True, error_model="numpy", inline="always")


def solver(n, is_symmetric, width, is_shared):
    """A function of a stack of bands and a stack of vectors."""
    is_wide = width == 2

    @_inlined
    def entry(ab, i, offset):
        if abs(offset) > width or not 0 <= i + offset < n:
            return 0.0
        if is_symmetric and offset < 0:
            return ab[width + offset, i]
        return ab[width - offset, i + offset]

    @_inlined
    def eliminated(ab, i, p1, p2, q1, q2):
        """Row ``i`` of Crout's factors, from the two rows of the upper one before it."""
        far = entry(ab, i, -2)
        near = entry(ab, i, -1) - far * p2
        inverse = 1 / (entry(ab, i, 0) - far * q2 - near * p1)
        q = entry(ab, i, 2) * inverse
        return far * inverse, near * inverse, inverse, (entry(ab, i, 1) - near * q1) * inverse, q

    @_compiled
    def solve(bands, b):
        x = np.empty_like(b)
        fars, nears, inverses, ps, qs = np.empty((5, n))
        p1 = p2 = q1 = q2 = 0.0
        for i in range(n if is_shared else 0):
            fars[i], nears[i], inverses[i], ps[i], qs[i] = eliminated(bands[0], i, p1, p2, q1, q2)
            p1, p2, q1, q2 = ps[i], p1, qs[i], q1
        for item in range(len(b)):
            ab, side, y = bands[0 if is_shared else item], b[item], x[item]
            p1 = p2 = q1 = q2 = y1 = y2 = 0.0
            for i in range(n):
                if is_shared:
                    far, near, inverse = fars[i] if is_wide else 0.0, nears[i], inverses[i]
                else:
                    far, near, inverse, p, q = eliminated(ab, i, p1, p2, q1, q2)
                    p1, p2, q1, q2 = p, p1, q, q1
                    ps[i] = p
                    if is_wide:
                        qs[i] = q
                y1, y2 = side[i] * inverse - far * y2 - near * y1, y1
                y[i] = y1
            y1 = y2 = 0.0
            for i in range(n - 1, -1, -1):
                y1, y2 = y[i] - (qs[i] * y2 if is_wide else 0.0) - ps[i] * y1, y1
                y[i] = y1
        return x

    return solve

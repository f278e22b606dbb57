"""Splines of `scipy.interpolate`, each as a tridiagonal system for its slopes.

SciPy's own Python chooses among forms of these systems by the number of points, which a selection
does not tell beforehand. The other interpolators are traced.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.interpolate as theirs

from dasklinalg._frontend.python.calls.functions import like_a_users, run
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import check_lengths, in_double_precision
from dasklinalg._library.linear_algebra import ours
from dasklinalg._library.scipy_interpolate import piecewise
from dasklinalg._linalg import solve_banded

#: A condition at an end is one of these, or the order of a derivative and its value.
_NAMED_ENDS = {"not-a-knot": None, "clamped": (1, 0.0), "natural": (2, 0.0)}
_DEGREES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}


def _solved(first: Any, inner: Any, last: Any) -> Any:
    """An inner row has three entries, and one at an end has its diagonal and then its neighbour.

    The right side follows each. All may be selections, and have the rows along their first axis.
    """
    below, diagonal, above, sides = inner
    zero = np.zeros(1)
    bands = [zero, first[1], above], [first[0], diagonal, last[0]], [below, last[1], zero]
    ab = np.stack([np.hstack(band) for band in bands])
    return ours(solve_banded, (1, 1), ab, np.vstack([first[2], sides, last[2]]), rcond=0)


def _end_row(end: Any, widths: Any, secants: Any, side: int, are_both_free: bool) -> Any:
    """The row for the first point, with the side 0, or for the last, with -1."""
    width, secant = widths[side], secants[side]
    if end is not None:
        order, value = end[0], np.ravel(end[1]) + np.zeros_like(secant)
        outwards = 1 if side else -1
        return (1, 0, value) if order == 1 else (2, 1, 3 * secant + outwards * value * width / 2)
    # Not a knot: the third derivative is continuous at the next point.
    count = widths.size
    neighbour = np.maximum(count - 2, 0) if side else np.minimum(count - 1, 1)
    other, both = widths[neighbour], width + widths[neighbour]
    row = other, both, ((width + 2 * both) * other * secant + width**2 * secants[neighbour]) / both
    # Three points leave a parabola, and two a line.
    parabola, is_parabola = (1, 1, 2 * secant), (count == 2) & are_both_free
    return [
        np.where(count == 1, z, np.where(is_parabola, y, x))
        for x, y, z in zip(row, parabola, (1, 0, secant), strict=True)
    ]


def _cubic_slopes(widths: Any, secants: Any, ends: Any) -> Any:
    before, after = widths[:-1], widths[1:]
    sides = 3 * (after[:, None] * secants[:-1] + before[:, None] * secants[1:])
    are_both_free = all(end is None for end in ends)
    first, last = (_end_row(ends[side], widths, secants, side, are_both_free) for side in (0, -1))
    return _solved(first, (after, 2 * (before + after), before, sides), last)


def _periodic_slopes(widths: Any, secants: Any) -> Any:
    """The spline with flat ends, and so much of the one that is 0 but has ends of slope 1."""
    flat = _cubic_slopes(widths, secants, [(1, 0.0)] * 2)
    unit = _cubic_slopes(widths, np.zeros_like(secants[:, :1]), [(1, 1.0)] * 2)

    def jump(slopes: Any) -> Any:
        return widths[-1] * (2 * slopes[0] + slopes[1]) + widths[0] * (2 * slopes[-1] + slopes[-2])

    wanted = 3 * (widths[-1] * secants[0] + widths[0] * secants[-1])
    return flat + (wanted - jump(flat)) / jump(unit) * unit


def _end_condition(end: Any, shape: Any) -> Any:
    if isinstance(end, str):
        if end not in _NAMED_ENDS:
            raise ValueError(f"bc_type={end} is not allowed here")
        return _NAMED_ENDS[end]
    order, value = end
    if order not in (1, 2) or np.shape(value) != shape:
        raise ValueError("an end takes a derivative of the order 1 or 2, in the shape of a value")
    return order, value


def _as_columns(y: Any) -> Any:
    return y[:, None] if y.ndim == 1 else y.reshape(y.shape[0], math.prod(y.shape[1:]))


@like_a_users
def _with_slopes(x: Any, y: Any, slopes: Any, axis: int, extrapolate: Any) -> Any:
    spline = object.__new__(theirs.CubicSpline)
    y, slopes = np.moveaxis(y, 0, axis), np.moveaxis(slopes.reshape(y.shape), 0, axis)
    theirs.CubicHermiteSpline.__init__(spline, x, y, slopes, axis, extrapolate)
    return spline


@implements(theirs.CubicSpline, padding=Padding.OWN)
def _cubic_spline(
    x: Any, y: Any, axis: int = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Any:
    x, y = in_double_precision(x), in_double_precision(y)
    if x.ndim != 1 or x.dtype.kind == "c":
        raise ValueError("x must be a real vector")
    axis %= y.ndim
    y = np.moveaxis(y, axis, 0)
    fail_where(x.size < 2, ValueError, "x must contain at least 2 elements")
    check_lengths(x.shape, y.shape[:1], "x and y differ in length")
    is_finite = np.isfinite(x).all() & np.isfinite(y).all()
    missing_where(~is_finite, ValueError, "x and y must contain only finite values")
    widths = np.diff(x)
    fail_where((widths <= 0).any(), ValueError, "x must be strictly increasing")
    secants = np.diff(_as_columns(y), axis=0) / widths[:, None]
    if isinstance(bc_type, str) and bc_type == "periodic":
        is_closed = np.isclose(y[0], y[-1], 1e-15, 1e-15).all()
        fail_where(~is_closed, ValueError, "the first and last y of a period must be equal")
        extrapolate = "periodic" if extrapolate is None else extrapolate
        return _with_slopes(x, y, _periodic_slopes(widths, secants), axis, extrapolate)
    first, last = [bc_type] * 2 if isinstance(bc_type, str) else bc_type
    ends = [_end_condition(end, y.shape[1:]) for end in (first, last)]
    return _with_slopes(x, y, _cubic_slopes(widths, secants, ends), axis, extrapolate)


def _parabolas(x: Any, y: Any, widths: Any, secants: Any) -> tuple[Any, Any]:
    """One for each inner point, from the middle of the gap before it to that of the gap after."""
    share = widths[1:] / (widths[:-1] + widths[1:])
    inner = share[:-1], 3 - share[:-1] + share[1:], 1 - share[1:], 4 * secants[1:-1]
    # Nothing bends at the outer middles, and there a parabola has the slope of its secant.
    slopes = _solved((1, 0, secants[0]), inner, (1, 0, secants[-1]))
    middles, half = (x[:-1] + x[1:]) / 2, widths[:-1, None] / 2
    bends = np.diff(slopes, axis=0) / (widths[:-1] + widths[1:])[:, None]
    return np.stack([bends, slopes[:-1], y[1:-1] - (slopes[:-1] + bends * half) * half]), middles


def _pieces(x: Any, y: Any, degree: int) -> tuple[Any, Any]:
    """The coefficients and the breakpoints of the spline through the columns of ``y``."""
    fail_where(x.size <= degree, ValueError, "there are too few points for this kind")
    widths = np.diff(x)
    fail_where((widths <= 0).any(), ValueError, "x must be strictly increasing")
    secants = np.diff(y, axis=0) / widths[:, None]
    if degree < 2:
        return (np.stack([secants, y[:-1]]), x) if degree else (y[None], np.hstack([x, x[-1]]))
    if degree == 2:
        c, x = _parabolas(x, y, widths, secants)
    else:
        slopes, widths = _cubic_slopes(widths, secants, [None, None]), widths[:, None]
        excess = (slopes[:-1] + slopes[1:] - 2 * secants) / widths
        bends = (secants - slopes[:-1]) / widths - excess
        c = np.stack([excess / widths, bends, slopes[:-1], y[:-1]])
    return np.where(np.isnan(y).any(), math.nan, c), x


class _SplineThrough:
    """What `interp1d` calls for the values, before it looks at its bounds."""

    def __init__(self, x: Any, y: Any, degree: int) -> None:
        self._c, self._x = _pieces(in_double_precision(x), in_double_precision(y), degree)

    def __call__(self, interpolator: Any, x: Any) -> Any:
        return piecewise.values(self._c, self._x, in_double_precision(x), 0, True)


@implements(theirs.interp1d, padding=Padding.OWN, takes_sequences=True)
def _interp1d(x: Any, y: Any, kind: Any = "linear", *arguments: Any, **keywords: Any) -> Any:
    degree = kind if isinstance(kind, int) else _DEGREES.get(kind)
    if degree not in (None, *_DEGREES.values()):
        refuse(f"kind={kind!r}", "Give a degree up to 3.")
    found: Any = object.__new__(theirs.interp1d)
    given = found, any_length(x), any_length(y), kind if degree is None else "linear", *arguments
    run(theirs.interp1d.__init__, given, keywords)
    if degree is not None:
        found._call = _SplineThrough(found.x, found._y, degree)
    return found

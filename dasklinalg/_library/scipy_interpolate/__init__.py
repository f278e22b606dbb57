"""Of `scipy.interpolate`."""

from dasklinalg._library.scipy_interpolate import piecewise, splines  # noqa: F401

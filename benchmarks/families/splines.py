"""Interpolation: between grids that all items share, from an item's own points, and over gaps."""

PRELUDE = """
def grid(x, shift=0):
    return (np.arange(x.shape[-1]) + shift) / x.shape[-1]
"""

_TO_ANOTHER_GRID = (
    "interp1d({}, fill_value='extrapolate')",
    "interp1d({}, kind='cubic', bounds_error=False)",
    "CubicSpline({})",
    "PchipInterpolator({})",
)

CASES = {
    **{
        f"interpolate.{call.format('grid(x), x')}(grid(x, 0.3))": (
            f"interpolate.{call.format('grid(x), x, axis=-1')}(grid(x, 0.3))"
        )
        for call in _TO_ANOTHER_GRID
    },
    "interpolate.CubicSpline(t, x)(grid(x))": None,
    "interpolate.CubicSpline(t, x).integrate(0.1, 0.7)": None,
    "interpolate.CubicSpline(t, x).antiderivative()(0.5)": None,
    **{
        f"ok = np.isfinite(g); interpolate.{call.format('grid(g)[ok], g[ok]')}(grid(g))": None
        for call in _TO_ANOTHER_GRID
    },
}

WITHOUT_CASES = {
    "It is a part of a spline.": """
        interpolate._ppoly.evaluate interpolate._ppoly.integrate interpolate._ppoly.fix_continuity
        interpolate._interpolate._PPolyBase._ensure_c_contiguous""",
}

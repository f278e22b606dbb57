"""Splines, other interpolators, and distances."""

from tests.library.cases.table import FLOATS, REALS, Table

#: Points that rise unevenly, and values to ask for, some of which lie outside.
_GRID = "g = np.cumsum(1 + abs(k) / 2); z = 2 * W - 1.25"


def _on_grid(dtypes, text, is_finite=False):
    text = "\n".join(f"{_GRID}; {line.strip()}" for line in text.strip().splitlines())
    return Table(dtypes, text, takes_selections=True, is_finite=is_finite, roundings=1e4)


TABLES = {}

TABLES["cubic splines"] = _on_grid(("f8", "f4", "c16"), """
    interpolate.CubicSpline(g, x)(z), interpolate.CubicSpline(g, a, bc_type="natural")(g + 0.3, 2)
    interpolate.CubicSpline(g, a.T, 1, "clamped", False)(z[:6].reshape(2, 3))
    interpolate.CubicSpline(g, x, bc_type=((2, 0.5), "not-a-knot")).derivative()(2.5)
    x[-1:] = x[:1]; interpolate.CubicSpline(g, x, bc_type="periodic")(3 * z)
    interpolate.CubicSpline(g, x).antiderivative(2)(z)
    interpolate.CubicSpline(g, a).integrate(4, 0.5)
""")  # fmt: skip

TABLES["traced interpolators"] = _on_grid(FLOATS, """
    interpolate.PchipInterpolator(g, x)(z), interpolate.pchip_interpolate(g, a, z, 1)
    interpolate.CubicHermiteSpline(g, x, y)(z), interpolate.Akima1DInterpolator(g, x)(z)
    interpolate.PPoly(a[1:].T, -g, False)(-z), interpolate.PPoly(a[1:].T, -g).integrate(-3, 0)
""")  # fmt: skip

TABLES["interp1d"] = _on_grid(REALS, is_finite=True, text="""
    interpolate.interp1d(g, x)(2.5), interpolate.interp1d(g[::-1], x, fill_value="extrapolate")(z)
    interpolate.interp1d(g, a, "nearest", 0, bounds_error=False, fill_value=(0, 1))(z)
    interpolate.interp1d(g, x, "previous", fill_value="extrapolate", assume_sorted=True)(z)
    interpolate.interp1d(g, x, "zero", fill_value="extrapolate")(z)
    interpolate.interp1d(g, x, "slinear", bounds_error=False)(z)
    interpolate.interp1d(g, a.T, "quadratic", fill_value="extrapolate")(z)
    interpolate.interp1d(g[::-1], x, "cubic", bounds_error=False, fill_value=0.0)(z)
""")  # fmt: skip

TABLES["distances"] = Table(REALS, takes_selections=True, text="""
    distance.cdist(a, b), distance.cdist(a, q, "sqeuclidean", w=abs(V)), distance.pdist(a)
    distance.cdist(a, b, "cityblock"), distance.pdist(a, "minkowski", p=3)
    distance.pdist(a, "hamming"), distance.pdist(a, "canberra")
    distance.cdist(q, b, "chebyshev"), distance.pdist(a, "braycurtis")
    distance.cdist(a.T, b.T), distance.pdist(a, lambda u, v: (u - 2 * v).max())
    distance.squareform(distance.pdist(a, "cityblock"))
    distance.squareform(a @ b.T, checks=False)
""")  # fmt: skip

TABLES["angles"] = Table(FLOATS, takes_selections=True, is_finite=True, roundings=1e4, text="""
    distance.cdist(a, b, "cosine"), distance.pdist(a, "correlation")
    distance.pdist(a, "seuclidean")
    distance.cdist(a, b, "mahalanobis", VI=np.eye(3) + 1), distance.euclidean(x, y)
""")  # fmt: skip

"""Integrals of sampled values, and of differential equations."""

from tests.library.cases.table import FLOATS, REALS, Table

TABLES = {}

TABLES["differential equations"] = Table(("f8",), is_finite=True, roundings=1e4, text="""
    integrate.solve_ivp(lambda time, z: q @ z, (0, 1), a[0], t_eval=[0.3, 1]).y
""")  # fmt: skip

TABLES["integrals of samples"] = Table(REALS, takes_selections=True, text="""
    integrate.cumulative_trapezoid(x), integrate.cumulative_trapezoid(x, y, initial=0)
    integrate.cumulative_trapezoid(a, x, axis=0), integrate.cumulative_trapezoid(a, b, initial=0)
    integrate.cumulative_trapezoid(a, dx=s, axis=0, initial=0)
    integrate.trapezoid(x), integrate.trapezoid(x, y), integrate.trapezoid(a, x, axis=0)
""")  # fmt: skip

TABLES["Simpson"] = Table(FLOATS, takes_selections=True, is_finite=True, roundings=1e3, text="""
    integrate.simpson(x, dx=0.5), integrate.simpson(x, x=np.cumsum(1 + y * y))
    integrate.cumulative_simpson(x, dx=0.5), integrate.cumulative_simpson(a, initial=0)
    integrate.cumulative_simpson(x, x=np.cumsum(1 + y * y), initial=0)
""")  # fmt: skip

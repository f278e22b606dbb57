"""The solvers of band and Toeplitz matrices."""

# ruff: noqa: E501

from tests.library.cases.table import Table

TABLES = {}
TABLES["banded"] = Table(("f8", "f4", "c16"), takes_selections=True, is_finite=True, fewest=2, roundings=1e4, text="""
    linalg.solve_banded((1, 1), a.T + np.array([[0], [9], [0]]), x), linalg.solve_banded((0, 0), y[None], b)
    linalg.solve_banded((2, 0), a.T + np.array([[9], [0], [0]]), b, overwrite_ab=True)
    g = np.zeros((4, len(x)), x.dtype); g[0, 1:] = 1; g[1] = y + 9; g[3, :-2] = -2; linalg.solve_banded([2, 1], g, x)
    g = a.T + np.array([[0], [0], [20]]); linalg.solveh_banded(g, x), linalg.cholesky_banded(g)
    g = a.T + np.array([[20], [0], [0]]); linalg.solveh_banded(g, b, lower=True), linalg.cholesky_banded(g, lower=True)
    g = a.T + np.array([[0], [0], [20]]); linalg.cho_solve_banded((linalg.cholesky_banded(g), False), x)
    g = a.T[:2] + np.array([[9], [0]]); linalg.cho_solve_banded((g, True), b)
    linalg.solve_toeplitz(x, y), linalg.solve_toeplitz((x, y), b)
""")  # fmt: skip

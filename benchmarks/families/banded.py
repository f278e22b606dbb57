"""Band and Toeplitz systems, as smoothers and autoregressions have them."""

PRELUDE = """
def whittaker(weights):
    ab = np.zeros((3, len(weights)))
    ab[0], ab[1], ab[2] = 10, -40, 60 + weights
    return ab
"""

CASES = {
    "linalg.solve_banded((1, 1), np.stack([-p, 3 + p, p]), x)": None,
    "linalg.solveh_banded(whittaker(p), p * x)": None,
    "z = g[np.isfinite(g)]; linalg.solveh_banded(whittaker(np.ones_like(z)), z).sum()": None,
    "linalg.cho_solve_banded((linalg.cholesky_banded(whittaker(p)), False), x)": None,
    "linalg.solve_toeplitz(np.exp(-p[0] - np.arange(len(v))) + v / 1e3, w)": None,
}

"""The options of `scipy.linalg.solve` and `qr`, and the matrix equations of control."""

from tests.library.cases.table import FLOATS, Table

TABLES = {}

TABLES["structures and pivots"] = Table(FLOATS, is_finite=True, text="""
    [linalg.solve(q + 9 * np.eye(3), V, assume_a=f"{s} triangular") for s in ("upper", "lower")]
    [linalg.solve(q + 9 * np.eye(3), V, assume_a=s) for s in ("diagonal", "tridiagonal", "banded")]
    linalg.qr(a * [1, 9, 3], mode="economic", pivoting=True), linalg.qr(a, mode="r", pivoting=True)
""")  # fmt: skip

TABLES["equations of control"] = Table(FLOATS, is_finite=True, roundings=3000, text="""
    linalg.solve_continuous_lyapunov(np.tanh(q) - 4 * np.eye(3), q)
    linalg.solve_discrete_lyapunov(np.tanh(q) / 4, q, "bilinear")
    linalg.solve_continuous_are(np.tanh(q), np.eye(3), np.eye(3), np.diag(1 + np.tanh(x[:3]) ** 2))
    g = np.eye(3); linalg.solve_discrete_are(np.tanh(q), g, g, g, 2 * g, g / 4, balanced=False)
""")  # fmt: skip

"""The options of `scipy.linalg.solve` and `qr`, and the matrix equations of control."""

from tests.library.cases.table import FLOATS, Table

TABLES = {}

TABLES["structures and pivots"] = Table(FLOATS, is_finite=True, text="""
    [linalg.solve(q + 9 * np.eye(3), V, assume_a=f"{s} triangular") for s in ("upper", "lower")]
    [linalg.solve(q + 9 * np.eye(3), V, assume_a=s) for s in ("diagonal", "tridiagonal", "banded")]
    linalg.qr(a * [1, 9, 3], mode="economic", pivoting=True), linalg.qr(a, mode="r", pivoting=True)
""")  # fmt: skip

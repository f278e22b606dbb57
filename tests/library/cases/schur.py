"""The Schur form of `scipy.linalg`, and what is computed from it."""

from tests.library.cases.table import Table

TABLES = {}

TABLES["Schur forms"] = Table(("f8", "f4", "c16"), is_finite=True, roundings=1e4, text="""
    t, z = linalg.schur(q); z @ t @ z.conj().T, np.tril(t, -2)
    g = np.tanh(q.real) + np.diag([-5, 5, 9]); int(linalg.schur(g, "complex", sort="rhp")[2])
    g = np.tanh(q.real) + 4 * np.eye(3, dtype="f4"); linalg.sqrtm(g), linalg.logm(g)
    linalg.solve_sylvester(np.tanh(q.real) + 4 * np.eye(3), [[1, 2], [0, 3]], a.real.T[:, :2])
""")  # fmt: skip

"""The Schur form, and what is computed from it."""

CASES = {
    "np.sort(np.diag(linalg.schur(s)[0]))": None,
    "linalg.sqrtm(s)": None,
    "linalg.logm(s)": None,
    "linalg.solve_sylvester(s, s, a)": None,
}

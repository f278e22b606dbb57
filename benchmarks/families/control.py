"""Lyapunov and Riccati equations. The command ``equations`` times them at each small size."""

CASES = {
    "linalg.solve_continuous_lyapunov(-a, s)": None,
    "linalg.solve_discrete_lyapunov(a / 6, s)": None,
}
WITHOUT_CASES = {
    "The command equations times it.": "linalg.solve_continuous_are linalg.solve_discrete_are"
}

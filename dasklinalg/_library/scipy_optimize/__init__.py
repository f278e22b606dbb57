"""Of `scipy.optimize`: our solvers, with SciPy's arguments, results and exceptions."""

from dasklinalg._library.scipy_optimize import fits, minima, roots  # noqa: F401

"""NumPy, `math` and SciPy for vectorized functions, written in the language: a file per family."""

from dasklinalg._language.dispatch import ON_IMPORT
from dasklinalg._library import (
    building,
    calculus,
    elementary,
    joining,
    numbers,
    polynomials,
    ragged_algebra,
    ragged_arrays,
    searching,
    statistics,
    ufunc_methods,
)

__all__ = [
    "building",
    "calculus",
    "elementary",
    "joining",
    "numbers",
    "polynomials",
    "ragged_algebra",
    "ragged_arrays",
    "searching",
    "statistics",
    "ufunc_methods",
]

ON_IMPORT.update(
    {
        f"scipy.{name}": f"dasklinalg._library.scipy_{name}"
        for name in ("linalg", "ndimage", "signal", "special", "stats")
    }
)

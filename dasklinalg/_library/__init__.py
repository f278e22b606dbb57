"""NumPy, `math` and SciPy for vectorized functions, written in the language: a file per family."""

from dasklinalg import _linalg as _linalg
from dasklinalg._frontend.tracers.dispatch import ON_IMPORT
from dasklinalg._library import (
    assigning,
    bisection,
    building,
    calculus,
    callbacks,
    concatenators,
    convolution,
    counts,
    elementary,
    interpolation,
    joining,
    moving,
    numbers,
    numpy_linalg,
    numpy_ma,
    order_statistics,
    poly1d,
    polynomials,
    ragged_algebra,
    ragged_arrays,
    ragged_products,
    ragged_reductions,
    searching,
    statistics,
    tensors,
    ufunc_methods,
)

__all__ = [
    "assigning",
    "bisection",
    "building",
    "calculus",
    "callbacks",
    "concatenators",
    "convolution",
    "counts",
    "elementary",
    "interpolation",
    "joining",
    "moving",
    "numbers",
    "numpy_linalg",
    "numpy_ma",
    "order_statistics",
    "poly1d",
    "polynomials",
    "ragged_algebra",
    "ragged_arrays",
    "ragged_products",
    "ragged_reductions",
    "searching",
    "statistics",
    "tensors",
    "ufunc_methods",
]

ON_IMPORT.update(
    {
        f"scipy.{name}": f"dasklinalg._library.scipy_{name}"
        for name in ("linalg", "ndimage", "optimize", "signal", "special", "stats")
    }
)

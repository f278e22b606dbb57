"""NumPy, `math` and SciPy for vectorized functions, written in the language: a file per family.

Importing a family registers its functions.
"""

from dasklinalg._frontend.tracers.registry import ON_IMPORT
from dasklinalg._library import (  # noqa: F401
    assigning,
    bisection,
    building,
    calculus,
    concatenators,
    convolution,
    counts,
    elementary,
    fourier,
    higher_order,
    interpolation,
    joining,
    linear_algebra,
    moving,
    numbers,
    numpy_ma,
    order_statistics,
    poly1d,
    polynomials,
    searching,
    statistics,
    tapers,
    tensors,
    ufunc_methods,
)

for _name in "fft", "integrate", "linalg", "ndimage", "optimize", "signal", "special", "stats":
    ON_IMPORT[f"scipy.{_name}"] = f"{__name__}.scipy_{_name}"
ON_IMPORT["bottleneck"] = f"{__name__}.bottleneck"
ON_IMPORT["scipy.interpolate"] = f"{__name__}.scipy_interpolate"
ON_IMPORT["scipy.spatial.distance"] = f"{__name__}.scipy_spatial"

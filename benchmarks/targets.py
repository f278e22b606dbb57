"""The speed that the project asks of itself."""

from __future__ import annotations

import numpy as np

#: A size between two columns takes the column to its right.
_COLUMNS = (4, 8, 16, 32, 128, 512)

_DIRECT = ("cholesky", "lu_factor", "det", "solve", "inv", "qr")
_ITERATIVE = ("svd", "svdvals", "matrix_rank", "eigh", "pinv")

#: Speed-up over the fastest peer, for real types. The first row with a function counts.
_SPEED_UPS: dict[tuple[str, ...], tuple[float, ...]] = {
    ("cholesky", "lu_factor", "det"): (5, 3.5, 3, 2.5, 0.95, 0.95),
    _DIRECT: (5, 3.5, 2.5, 2.5, 0.95, 0.95),
    _ITERATIVE: (20, 8, 3.5, 2, 1, 0.95),
    ("cho_solve", "solve_triangular"): (3, 2, 1.5, 1.5, 1, 1),
    ("eig", "eigvals"): (6, 3, 1.5, 0.8, 0.8, 0.8),
    ("expm",): (10, 5, 2.5),
    ("sqrtmh", "logmh", "polar"): (12, 6, 3.5),
    ("matmul",): (2, 2, 1, 1, 1),
    ("lstsq",): (5,),
}

#: The geometric mean is taken over these functions, up to this size, in the real types.
HEADLINE_FUNCTIONS = _DIRECT + _ITERATIVE
HEADLINE_LARGEST = 32
GEOMETRIC_MEAN = 7

#: A cell also holds within this many plain copies of its input blocks.
COPIES = 1.5

#: For matrices that are on the GPU, up to 4 x 4 and up to 8 x 8; and for all else.
_GPU_SPEED_UPS = {("svd", "eigh"): (50, 10), ("cholesky", "solve", "inv", "det"): (5, 2)}
_OTHER_GPU_SPEED_UP = 0.9

#: Whole jobs, over the faster of batched NumPy and jax.jit. A small one also holds by `COPIES`.
JOBS_GEOMETRIC_MEAN = 7
JOB_SPEED_UP = 1.5
SMALL_JOB_ORDER = 8
SMALL_JOB_SPEED_UP = 3
JOB_FIRST_CALL_SECONDS = 5

#: Functions with loops and branches, over each peer: the geometric mean, and the least for any job.
LOOPS_GEOMETRIC_MEAN = {"numba": 15, "expert": 2, "jax": 3}
LOOP_SPEED_UP = {"numba": 2, "expert": 1, "jax": 1}
LOOP_FIRST_CALL_SECONDS = 5
#: Traffic and peak memory, in multiples of the bytes of the image and the result.
WINDOWS_OVER_IMAGE = 3
#: The time of a tile of a time-first cube, over that of the same block in one piece.
TILE_OVER_WHOLE = 1.3

#: Over SciPy's loop and xarray's `curvefit`; and over the faster of Numba and Optimistix.
CURVE_FIT_OVER_LOOP = 100
CURVE_FIT_OVER_COMPILED = 2
#: The time with a share of the series pure noise, over the clean time.
NOISE_OVER_CLEAN = 2
#: Up to so many columns, and beyond.
NNLS_FEW_COLUMNS = 12
NNLS_OVER_LOOP, LARGE_NNLS_OVER_LOOP = 10, 2
#: Over statsmodels' loop, by the number of observations.
_ROBUST_OVER_LOOP = {40: 200, 400: 50}
FIT_FIRST_CALL_SECONDS = 8

EAGER_TEN_MATRICES_MICROSECONDS = 100
EAGER_JOB_MICROSECONDS = 200
EAGER_THOUSAND_MATRICES_SPEED_UP = 1

AUTO_OVER_BEST_BACKEND = 1.15
DIRTY_OVER_CLEAN = 1.3
UNITS_OVER_CLEAN = 1.5
OVER_EIGEN = 1

FROM_MEMORY_SPEED_UP = 25
TEN_MATRICES_MS = 5
FIRST_RESULT_SECONDS = {"empty": 6, "filled": 1.5}

GRAPH_SECONDS = 0.5
TENFOLD_BATCH_TIME = 11
#: The peak should not grow at all, but a longer run gets more chances at a high-water mark.
TENFOLD_BATCH_MEMORY = 1.1
TWO_WORKERS_SPEED_UP = 1.8


def speed_up(function: str, columns: int, dtype: str) -> float | None:
    row = next(row for functions, row in _SPEED_UPS.items() if function in functions)
    for largest, figure in zip(_COLUMNS, row, strict=False):
        if columns <= largest:
            return max(figure / 2, 1) if np.dtype(dtype).kind == "c" else figure
    return None


def robust_over_loop(rows: int) -> int:
    """Between the two sizes that have a target, it follows a power law."""
    sizes, speed_ups = np.log(list(_ROBUST_OVER_LOOP.items())).T
    return round(np.exp(np.interp(np.log(rows), sizes, speed_ups)))


def gpu_speed_up(function: str, columns: int) -> float:
    rows = (row for functions, row in _GPU_SPEED_UPS.items() if function in functions)
    row = next(rows, None)
    return row[columns > 4] if row and columns <= 8 else _OTHER_GPU_SPEED_UP

"""The models, as they are written for SciPy."""

from typing import Any

import numpy as np

#: That of `scipy.optimize.curve_fit`, for the cost and for the step.
TOLERANCE = 1.49012e-8


def decay(x: Any, a: Any, k: Any) -> Any:
    return a * np.exp(-k * x)


def decay_with_offset(x: Any, a: Any, k: Any, c: Any) -> Any:
    return a * np.exp(-k * x) + c


def logistic(x: Any, a: Any, k: Any, x0: Any) -> Any:
    return a / (1 + np.exp(-k * (x - x0)))


def peak_with_offset(x: Any, a: Any, x0: Any, width: Any, c: Any) -> Any:
    return a * np.exp(-0.5 * ((x - x0) / width) ** 2) + c


def two_decays(x: Any, a1: Any, k1: Any, a2: Any, k2: Any, c: Any) -> Any:
    return a1 * np.exp(-k1 * x) + a2 * np.exp(-k2 * x) + c

"""Made-up items that are as uneven as real ones. ``operand(rng)`` gives one item."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

_Random = np.random.Generator


def _series(rng: _Random, length: int = 48) -> np.ndarray:
    """A trend, a yearly cycle and red noise, to two decimals, so that there are ties."""
    time = np.arange(length)
    noise = np.convolve(rng.normal(size=length + 2), [1, 0.5, 0.2], "valid")
    return np.round(10 + 0.03 * rng.normal() * time + np.sin(time * np.pi / 6) + noise, 2)


def _with_gaps(rng: _Random) -> np.ndarray:
    return np.where(rng.random(48) < rng.uniform(0, 0.2), np.nan, _series(rng))


def _spectrum(rng: _Random) -> np.ndarray:
    x = np.linspace(0, 1, 120)
    peaks = rng.uniform(1, 5, 3) * np.exp(-(((x[:, None] - rng.random(3)) / 0.02) ** 2))
    return 2 + rng.normal() * x + x**2 + peaks.sum(1) + 0.02 * rng.normal(size=120)


def _signal(rng: _Random) -> np.ndarray:
    return np.sin(np.arange(128) * rng.uniform(0.2, 1)) + rng.uniform(0.1, 1) * rng.normal(size=128)


def _rotation(rng: _Random) -> np.ndarray:
    return Rotation.from_quat(rng.normal(size=4)).as_matrix()


def _pose(rng: _Random) -> np.ndarray:
    return np.block([[_rotation(rng), rng.normal(size=(3, 1))], [np.eye(4)[3]]])


def _covariance(rng: _Random) -> np.ndarray:
    return np.cov(rng.normal(size=(4, 12)) * rng.uniform(0.5, 2, (4, 1)))


def _uniform(low: float, high: float, *shape: int) -> Callable[[_Random], Any]:
    return lambda rng: rng.uniform(low, high, shape)


def _normal(*shape: int) -> Callable[[_Random], Any]:
    return lambda rng: rng.normal(size=shape)


OPERANDS: dict[str, Callable[[_Random], Any]] = {
    **dict.fromkeys(["series", "observed"], _series),
    "gappy": _with_gaps,
    "maxima": lambda rng: rng.gumbel(50, 12, 40),
    **dict.fromkeys(["spectrum", "reference"], _spectrum),
    **dict.fromkeys(["wave", "echo"], _signal),
    **dict.fromkeys(["returns", "market"], lambda rng: 0.01 * rng.standard_t(4, 120)),
    "cash": lambda rng: np.append(-100, rng.uniform(10, 50, 5)),
    "rotation": _rotation,
    "pose": _pose,
    **dict.fromkeys(["cov", "cov2"], _covariance),
    "covs": lambda rng: np.stack([_covariance(rng) for _ in range(5)]),
    "square": _normal(4, 4),
    "inputs": _normal(4, 2),
    **dict.fromkeys(["state", "state2"], _normal(4)),
    **dict.fromkeys(["points", "points2"], _normal(10, 3)),
    **dict.fromkeys(["curve", "curve2"], lambda rng: rng.normal(size=(12, 2)).cumsum(0)),
    **dict.fromkeys(["rgb", "rgb2"], _uniform(0.05, 0.95, 3)),
    **dict.fromkeys(["patch", "patch2"], _uniform(0, 1, 9, 9)),
    **dict.fromkeys(["lat", "lat2"], _uniform(-70, 70)),
    **dict.fromkeys(["lon", "lon2"], _uniform(-80, 80)),
    **dict.fromkeys(["u", "v", "w"], _uniform(0.05, 0.95)),
}

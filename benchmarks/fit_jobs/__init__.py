"""The fits to time: their data, our call, the usual loop, and what counts as the same result."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.optimize

import dasklinalg as dl
from benchmarks import targets
from benchmarks.fit_jobs import models

Arrays = Sequence[Any]


class Fit(ABC):
    function: ClassVar[str]
    #: The library whose function is looped over, and whose results are taken as right.
    reference: ClassVar[str] = "SciPy"
    #: Whether all series have the same first operand.
    shared: bool = True

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def target(self) -> float:
        """The speed-up over the loop."""

    @property
    def most_series(self) -> int:
        """In a block, if its usual size would take too long."""
        return sys.maxsize

    @abstractmethod
    def operands(self, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
        """The abscissae or the matrices, and `count` series."""

    @abstractmethod
    def ours(self, a: Any, b: Any) -> Arrays: ...

    @abstractmethod
    def one(self, a: Any, b: Any) -> Arrays:
        """The reference's outputs for one series."""

    @abstractmethod
    def agrees(self, a: Any, b: Any, found: Arrays, expected: Arrays) -> bool: ...

    @property
    def name(self) -> str:
        return f"{self.function} {self.label}"

    def loop(self, a: Any, b: Any) -> Arrays:
        results = [self.one(a if self.shared else a[i], b[i]) for i in range(len(b))]
        return [np.array(output) for output in zip(*results, strict=True)]


def _within(found: Any, expected: Any, tolerance: Any) -> bool:
    return found.shape == expected.shape and bool((abs(found - expected) <= tolerance).all())


@dataclass(frozen=True)
class Curve(Fit):
    function = "curve_fit"

    model: Callable[..., Any]
    points: int
    #: The range of each true parameter. The first guess is the middle.
    ranges: Sequence[tuple[float, float]]
    noise: float = 0.02

    @property
    def label(self) -> str:
        return f"{self.model.__name__.replace('_', ' ')}, {len(self.ranges)} x {self.points}"

    @property
    def target(self) -> float:
        return targets.CURVE_FIT_OVER_LOOP

    @property
    def p0(self) -> Any:
        return np.mean(self.ranges, axis=1)

    def curves(self, x: Any, params: Any) -> Any:
        return self.model(x, *params.T[..., None])

    def operands(self, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
        x, (low, high) = np.linspace(0, 10, self.points), np.transpose(self.ranges)
        y = self.curves(x, rng.uniform(low, high, (count, len(low))))
        return x, rng.normal(y, self.noise)

    def ours(self, a: Any, b: Any) -> Arrays:
        return dl.curve_fit(self.model, a, b, self.p0, on_error="nan")

    def one(self, a: Any, b: Any) -> Arrays:
        return scipy.optimize.curve_fit(self.model, a, b, self.p0)

    def agrees(self, a: Any, b: Any, found: Arrays, expected: Arrays) -> bool:
        """No higher cost, to six digits, and the covariance to a hundredth."""
        cost, least = (((self.curves(a, popt) - b) ** 2).sum(1) for popt, _ in (found, expected))
        errors = np.sqrt(np.diagonal(expected[1], axis1=1, axis2=2))
        tolerance = 0.01 * errors[:, :, None] * errors[:, None, :]
        return bool((cost <= least * (1 + 1e-6)).all()) and _within(
            found[1], expected[1], tolerance
        )


@dataclass(frozen=True)
class Unmixing(Fit):
    """Positive spectra, about half of which are absent from each mixture."""

    function = "nnls"

    rows: int
    columns: int
    shared: bool

    @property
    def label(self) -> str:
        return f"{self.rows} x {self.columns}, {'shared a' if self.shared else 'a per vector'}"

    @property
    def target(self) -> float:
        has_few = self.columns <= targets.NNLS_FEW_COLUMNS
        return targets.NNLS_OVER_LOOP if has_few else targets.LARGE_NNLS_OVER_LOOP

    @property
    def most_series(self) -> int:
        has_few = self.columns <= targets.NNLS_FEW_COLUMNS
        return sys.maxsize if has_few else 2_000_000 // (self.rows * self.columns)

    def operands(self, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
        a = rng.random((1 if self.shared else count, self.rows, self.columns))
        x = rng.uniform(-1, 1, (count, self.columns, 1)).clip(0)
        return a[0] if self.shared else a, rng.normal((a @ x)[..., 0], 0.05)

    def ours(self, a: Any, b: Any) -> Arrays:
        return dl.nnls(a, b)

    def one(self, a: Any, b: Any) -> Arrays:
        return scipy.optimize.nnls(a, b)

    def agrees(self, a: Any, b: Any, found: Arrays, expected: Arrays) -> bool:
        return all(_within(x, y, 1e-8) for x, y in zip(found, expected, strict=True))


@dataclass(frozen=True)
class Decays(Unmixing):
    """T2 spectra with two peaks, on a dictionary whose condition is about 1e17."""

    #: The weight of Tikhonov's rows, which come on top of the others.
    penalty: float = 0

    @property
    def label(self) -> str:
        return f"decays{' with a penalty' * bool(self.penalty)}, {super().label}"

    def operands(self, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
        echoes, times = 10 * np.arange(1, self.rows + 1), np.geomspace(10, 2000, self.columns)
        spacing = rng.uniform(0.9, 1.1, (1 if self.shared else count, 1, 1))
        a = np.exp(-spacing * echoes[:, None] / times)
        peaks = rng.uniform([[15], [60]], [[40], [150]], (count, 2, 1))
        x = (rng.random(peaks.shape) * np.exp(-np.square(np.log(times / peaks) / 0.3))).sum(1)
        b = rng.normal((a @ x[..., None])[..., 0] / x.sum(1, keepdims=True), 0.005)
        if self.penalty:
            a = np.hstack([a, np.tile(self.penalty * np.eye(self.columns), (len(a), 1, 1))])
            b = np.pad(b, ((0, 0), (0, self.columns)))
        return a[0] if self.shared else a, b


@dataclass(frozen=True)
class Robust(Fit):
    """One design with an intercept, and a tenth of the observations far off."""

    function = "robust_regress"
    reference = "statsmodels"

    rows: int
    columns: int

    @property
    def label(self) -> str:
        return f"{self.rows} x {self.columns}"

    @property
    def target(self) -> float:
        return targets.robust_over_loop(self.rows)

    def operands(self, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
        a = np.column_stack([np.ones(self.rows), rng.normal(size=(self.rows, self.columns - 1))])
        b = rng.normal(rng.normal(size=(count, self.columns)) @ a.T, 0.5)
        is_outlier = rng.random(b.shape) < 0.1
        return a, b + is_outlier * rng.choice([-1, 1], b.shape) * rng.uniform(3, 10, b.shape)

    def ours(self, a: Any, b: Any) -> Arrays:
        return dl.robust_regress(a, b)

    def one(self, a: Any, b: Any) -> Arrays:
        from statsmodels.robust.robust_linear_model import RLM  # No other command needs it.

        fit = RLM(b, a).fit()
        return fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.scale, fit.weights, fit.nobs

    def agrees(self, a: Any, b: Any, found: Arrays, expected: Arrays) -> bool:
        """To four digits, since the iteration need not stop at the same step."""
        pairs = zip(found, expected, strict=True)
        return all(_within(x, y, 1e-4 * np.maximum(abs(y), 1)) for x, y in pairs)


FITS: list[Fit] = [
    Curve(models.decay, 16, [(1, 3), (0.2, 0.8)]),
    Curve(models.decay_with_offset, 32, [(1, 3), (0.3, 1.2), (0, 1)]),
    Curve(models.logistic, 32, [(1, 3), (0.8, 2), (3.5, 6.5)]),
    Curve(models.peak_with_offset, 64, [(1, 3), (4, 6), (0.7, 1.5), (0, 1)]),
    Curve(models.two_decays, 64, [(1, 3), (1.5, 3), (1, 3), (0.2, 0.4), (0, 1)]),
    *(
        Unmixing(rows, columns, shared)
        for shared in (True, False)
        for rows, columns in [(8, 3), (16, 6), (32, 12)]
    ),
    Unmixing(100, 50, shared=False),
    Unmixing(200, 150, shared=True),
    Unmixing(200, 150, shared=False),
    Unmixing(50, 150, shared=True),
    Decays(32, 40, shared=True),
    Decays(32, 120, shared=True),
    Decays(48, 150, shared=False),
    Decays(64, 60, shared=True),
    Decays(32, 40, shared=False, penalty=0.1),
    Decays(48, 150, shared=True, penalty=0.01),
    *(Robust(rows, columns) for rows, columns in [(40, 2), (100, 3), (200, 4), (400, 6)]),
]

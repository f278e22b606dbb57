"""Which of the errors that a library raises are about NaN."""

import math

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.optimize
import scipy.signal
import scipy.spatial
import scipy.stats

from dasklinalg import eager

TIMES = np.arange(4.0)


def code_for(step, gap):
    def job(y):
        step(y)
        return 0

    series = np.array([1, gap, 3, 4])
    return eager.vectorize(job, signature="(n)->()")(
        series, backend="python", return_info=True
    ).info


@pytest.mark.parametrize("gap", [math.nan, math.inf])
@pytest.mark.parametrize(
    "step",
    [
        np.histogram,
        np.roots,
        scipy.stats.gamma.fit,
        lambda y: scipy.linalg.hessenberg(np.diag(y)),
        lambda y: scipy.interpolate.CubicSpline(TIMES, y),
        lambda y: scipy.optimize.least_squares(lambda p: p - y, 1.0),
        lambda y: scipy.spatial.KDTree(y[:, None]),
    ],
)
def test_a_check_for_finite_numbers_finds_missing_data(step, gap):
    assert code_for(step, gap) == -1


@pytest.mark.parametrize(
    "step",
    [
        lambda y: np.nanargmax(y[1:2]),
        lambda y: scipy.stats.skew(y, nan_policy="raise"),
        lambda y: scipy.optimize.brentq(lambda x: x - float(y[1]), 0, 1),
    ],
)
def test_so_does_a_check_for_nan(step):
    assert code_for(step, math.nan) == -1


@pytest.mark.parametrize(
    "step",
    [
        lambda y: np.stack([y, y[1:]]),
        lambda y: np.nanmean(y, axis=3),
        lambda y: np.polyfit(TIMES, y, -1),
        lambda y: np.linalg.inv(y),
        lambda y: np.pad(y, 1, mode="not finite, nan"),
        lambda y: scipy.signal.savgol_filter(y, 9, 1),
        lambda y: scipy.optimize.least_squares(np.cos, 9.0, bounds=(-np.inf, 0)),
        lambda y: scipy.optimize.curve_fit(np.multiply, TIMES, TIMES, 1, sigma=[1, 2]),
        lambda y: scipy.interpolate.interp1d(TIMES[:0], TIMES[:0]),
        lambda y: int("nan"),
    ],
)
def test_a_mistake_beside_a_gap_is_a_failure(step):
    assert code_for(step, math.nan) > 0

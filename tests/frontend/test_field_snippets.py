"""Short functions as their fields write them, each of a series or a window ``x``."""

import math

import numpy as np
import pytest
from numpy import array, clip, isnan, mean, nanmax, polyfit, sqrt, where
from numpy.linalg import eigh, norm
from scipy.ndimage import gaussian_filter
from scipy.signal import detrend, savgol_filter
from scipy.special import gamma
from scipy.stats import linregress, median_abs_deviation

from tests.frontend.oracle import assert_as_numpy, draw

DAYS = np.arange(16) * 23.0


def with_gaps(x):
    return where(x < -1, np.nan, x)


def gap_filling(x):
    y = with_gaps(x)
    gaps = isnan(y)
    y[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), y[~gaps])
    return savgol_filter(y, 7, 2)


def season(x):
    smooth = np.convolve(np.pad(x, 1, mode="edge"), np.ones(3) / 3, mode="valid")
    green = where(smooth > smooth.min() + 0.5 * np.ptp(smooth))[0]
    return DAYS[green[0]], DAYS[green[-1]], np.trapezoid(smooth[green], DAYS[green])


def sen_slope(x):
    i, j = np.triu_indices(len(x), 1)
    return np.median((x[j] - x[i]) / (j - i)), np.sign(np.subtract.outer(x, x))[j, i].sum()


def longest_dry_spell(x):
    edges = np.diff(np.r_[0, (x < 0).astype(int), 0])
    lengths = where(edges == -1)[0] - where(edges == 1)[0]
    return lengths.max() if lengths.size else 0


def clipped_trend(x):
    is_kept = abs(x - np.median(x)) < 2 * median_abs_deviation(x, scale="normal")
    line = linregress(DAYS[is_kept], x[is_kept])
    return line.slope, line.pvalue, polyfit(DAYS[is_kept], x[is_kept], 2)


def harmonics(x):
    y, angle = with_gaps(x), 2 * np.pi * DAYS / 365
    design = np.c_[np.ones(16), np.cos(angle), np.sin(angle)]
    terms, *_ = np.linalg.lstsq(design[np.isfinite(y)], y[np.isfinite(y)], rcond=None)
    return math.hypot(*terms[1:]), math.degrees(math.atan2(terms[2], terms[1])) % 360


def texture(x):
    levels = np.digitize(x, [-1, 0, 1]).reshape(4, 4)
    pairs = np.ravel_multi_index((levels[:, :-1], levels[:, 1:]), (4, 4))
    shares = np.bincount(pairs.ravel(), minlength=16) / pairs.size
    return -np.sum(shares[shares > 0] * np.log2(shares[shares > 0]))


def majority(x):
    classes, counts = np.unique(np.round(x).astype(int), return_counts=True)
    return classes[counts.argmax()]


def slope_and_aspect(x):
    dy, dx = np.gradient(gaussian_filter(x.reshape(4, 4), 1.0), 30.0)
    return np.rad2deg(np.arctan(np.hypot(dx, dy))), np.mod(np.arctan2(-dx, dy), 2 * np.pi)


def spectral_angle(x):
    a, b = np.split(x, 2)
    return np.arccos(clip(a.dot(b) / (norm(a) * norm(b)), -1, 1)), nanmax(with_gaps(x))


def plane_through_points(x):
    points = x[:15].reshape(-1, 3)
    near = points[norm(points, axis=1) < np.percentile(norm(points, axis=1), 90)]
    return abs(eigh(np.cov(near, rowvar=False))[1][:, 0])


def anisotropy(x):
    tensor = np.zeros((3, 3))
    tensor[np.triu_indices(3)] = x[:6]
    values = np.linalg.eigvalsh(tensor + np.triu(tensor, 1).T).clip(1e-9)[::-1]
    return sqrt(1.5 * np.sum((values - mean(values)) ** 2) / np.sum(values**2))


def relaxation_time(x):
    signal = np.exp(-DAYS / 100) + 0.05 * x
    above = signal > 0.1
    rate, _ = polyfit(DAYS[above], np.log(signal[above]), 1, w=signal[above])
    return -1 / rate


def perfusion(x):
    shape, times = 2 + abs(x[0]), DAYS / 50
    inflow = times ** (shape - 1) * np.exp(-times) / gamma(shape)
    return np.convolve(inflow, np.exp(-abs(x[1]) * times))[: len(times)]


def phase_and_coherence(x):
    z = x[:8] + 1j * x[8:]
    return np.unwrap(np.angle(z)), abs(np.vdot(z[:-1], z[1:])) / np.sum(abs(z) ** 2)


def von_mises(x):
    stress = array([[x[0], x[3], x[4]], [x[3], x[1], x[5]], [x[4], x[5], x[2]]])
    deviator = stress - np.trace(stress) / 3 * np.identity(3)
    return math.sqrt(1.5 * np.tensordot(deviator, deviator)), np.cbrt(np.linalg.det(stress))


def principal_stresses(x):
    a, b, c = x[:3]
    return np.sort(np.roots([1, -(a + b + c), a * b + b * c + a * c, -a * b * c]).real).round(6)


def peak_between_samples(x):
    i = np.argmax(x[1:-1]) + 1
    a, b, _ = polyfit([-1, 0, 1], x[i - 1 : i + 2], 2)
    return i - b / (2 * a)


def autocorrelation(x):
    y = detrend(x)
    lags = np.correlate(y, y, mode="full")[len(y) - 1 :]
    return lags / lags[0], np.count_nonzero(np.diff(np.signbit(y)))


def drawdown(x):
    level = np.cumprod(1 + 0.1 * x)
    return np.max(1 - level / np.maximum.accumulate(level)), np.sort(x)[-3:].mean()


@pytest.mark.parametrize(
    "function",
    [
        *(gap_filling, season, sen_slope, longest_dry_spell, clipped_trend, harmonics, texture),
        *(majority, slope_and_aspect, spectral_angle, plane_through_points, anisotropy),
        *(relaxation_time, perfusion, phase_and_coherence, von_mises, principal_stresses),
        *(peak_between_samples, autocorrelation, drawdown),
    ],
)
def test_a_snippet_gives_what_the_plain_loop_gives(function):
    assert_as_numpy(function, draw((12, 16), "f8"), backend="lapack", roundings=1e4)

"""Fits from random starts, and whether SciPy gets any lower from where they end.

python -m tests.linalg.fits.restarting [series] [seed]
"""

import itertools
import sys
import warnings

import numpy as np
import scipy.optimize

from dasklinalg import eager
from tests.linalg.fits.soak import decay, logistic, peak, two_decays

STEPS = np.arange(20.0)


def noise_floor(t, height, rate, floor):
    return np.sqrt((height * np.exp(-rate * t)) ** 2 + floor**2)


def two_lines(t, a, b, c, d):
    return np.maximum(a * t + b, c * t + d)


def saturation(t, top, half):
    return top * t / (half + t)


def ramp(t, base, slope, onset):
    return np.where(t < onset, base, base + slope * (t - onset))


def ringing(t, height, rate, frequency):
    return height * np.exp(-rate * t) * np.cos(frequency * t)


TRUTHS = {
    noise_floor: [20, 0.4, 1],
    decay: [5, 0.3, 1],
    peak: [5, 8, 2],
    logistic: [5, 0.8, 9],
    two_decays: [2, 0.1, 5, 0.9],
    saturation: [5, 4],
    ringing: [5, 0.1, 0.4],
    two_lines: [0.1, 9, 1, 1],
    ramp: [2, 0.5, 7.5],
}


def restarted(model, is_bounded, count, seed=0, loss="linear", backend="lapack"):
    """The codes, and the share of its cost that SciPy takes off each fit that has succeeded."""
    rng, truth = np.random.default_rng(seed), np.array(TRUTHS[model], float)
    y = rng.normal(model(STEPS, *truth), 0.05, (count, len(STEPS)))
    p0 = truth * 10 ** rng.uniform(-1, 1, (count, len(truth)))
    options = {"bounds": (0 if is_bounded else -np.inf, np.inf), "loss": loss}
    (popt, _), info = eager.curve_fit(
        model, STEPS, y, p0, backend=backend, return_info=True, **options
    )
    gains = np.zeros(count)
    for i in np.flatnonzero(info == 0):

        def residuals(parameters, series=y[i]):
            return model(STEPS, *parameters) - series

        with warnings.catch_warnings(action="ignore"):
            ours = scipy.optimize.least_squares(residuals, popt[i], loss=loss, max_nfev=1).cost
            methods = ["trf"] if is_bounded or loss != "linear" else ["trf", "lm"]
            theirs = min(
                scipy.optimize.least_squares(residuals, popt[i], method=method, **options).cost
                for method in methods
            )
        gains[i] = 1 - theirs / ours
    return popt, info, gains


def main(count=1000, seed=0):
    for model, is_bounded, loss in itertools.product(TRUTHS, [False, True], ["linear", "cauchy"]):
        _, info, gains = restarted(model, is_bounded, int(count), int(seed), loss, "simd")
        counts = f"{(info > 0).sum()} failed, {(gains > 1e-5).sum()} improved"
        print(model.__name__, "bounded" if is_bounded else "free", loss, counts, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

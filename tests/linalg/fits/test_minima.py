"""A fit succeeds only at a minimum, also where exact derivatives are zero or wrong."""

import itertools

import numpy as np
import pytest
import scipy.optimize
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager
from tests.linalg.fits.restarting import STEPS, noise_floor, restarted, saturation, two_lines
from tests.linalg.fits.soak import decay, logistic, peak, two_decays
from tests.linalg.fits.test_curve_fit import TIGHT, fit

NOISE = np.random.default_rng(0).normal(0, 0.02, len(STEPS))
FAR = np.linspace(300, 1400, len(STEPS))
POSITIVE = {"bounds": (0, np.inf)}
COMPILED_OR_NOT = pytest.mark.parametrize("backend", ["lapack", "python"])


def reaction(t, start, rate, order):
    if order == 1:
        return start * np.exp(-rate * t)
    return start * (1 + (order - 1) * rate * t) ** (1 / (1 - order))


def orbit_by_bisection(t, size, eccentricity, period):
    mean = 2 * np.pi * t / period
    low, high = mean - 1, mean + 1
    for _ in range(45):
        middle = (low + high) / 2
        is_over = middle - eccentricity * np.sin(middle) > mean
        low, high = np.where(is_over, low, middle), np.where(is_over, middle, high)
    return size * (np.cos(low) - eccentricity)


def orbit_by_newton(t, size, eccentricity, period):
    anomaly = mean = 2 * np.pi * t / period
    while abs(error := anomaly - eccentricity * np.sin(anomaly) - mean).max() > 1e-11:
        anomaly = anomaly - error / (1 - eccentricity * np.cos(anomaly))
    return size * np.cos(anomaly)


def root_in_a_moving_bracket(t, height, level):
    """The bracket alone gives the root a derivative, which is wrong only by a factor."""
    low, high = 0 * level, 1 + level
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (low, middle) if middle**3 > level else (middle, high)
    return height * np.exp(-low * t / 9)


def rounded(t, height, rate):
    return np.round(height * np.exp(-rate * t), 11)


def wave(t, height, frequency, offset):
    return height * np.sin(frequency * t) + offset


def mirrored(t, height, rate):
    return height * np.exp(-abs(rate) * t)


def assert_is_the_minimum(model, y, truth, popt, pcov, **options):
    """That which SciPy finds from the truth. Terms that the model may swap are put in order."""
    if model in (two_lines, two_decays) and abs(popt[1] - truth[1]) > abs(popt[3] - truth[1]):
        popt, pcov = np.roll(popt, 2), np.roll(pcov, 2, (0, 1))
    best, covariance = scipy.optimize.curve_fit(
        model, STEPS, y, truth, method="trf", jac="3-point", **TIGHT, **options
    )
    errors = np.sqrt(covariance.diagonal())
    assert_allclose((popt - best) / errors, 0, atol=2e-3)
    assert_allclose(np.sqrt(pcov.diagonal()), errors, 2e-3)


CASES = {
    "a saddle on a bound": (noise_floor, [20, 0.4, 1], [25, 0.1, 0.5], POSITIVE),
    "a start on that saddle": (noise_floor, [20, 0.4, 1], [25, 0.1, 0], POSITIVE),
    "a robust loss": (noise_floor, [20, 0.4, 1], [25, 0.1, 0], POSITIVE | {"loss": "soft_l1"}),
    "a saddle of a product": (wave, [2, 0.1, 1], [0, 0, 0], {}),
    "equal terms": (two_decays, [2, 1, 1, 0.1], None, {}),
    "a tie": (two_lines, [-1, 5, 0.5, -4], None, {}),
    "a kink on a bound": (mirrored, [2, -0.3], [1, 0], {"bounds": (-9, [9, 0])}),
    "a special case": (reaction, [2, 0.5, 1.7], None, {}),
    "a special case on a bound": (reaction, [2, 0.5, 1.7], [1, 1, 1], {"bounds": ([0, 0, 1], 9)}),
    "bisection": (orbit_by_bisection, [2, 0.4, 13], [1.5, 0.2, 12.5], {}),
    "Newton's method": (orbit_by_newton, [2, 0.4, 13], [1.5, 0, 12.5], {}),
    "a wrong factor": (root_in_a_moving_bracket, [2, 3], None, {}),
    "rounding": (rounded, [2, 0.3], None, {}),
    "a plateau": (decay, [2, 0.3, 1], [1, 900, 1], {}),
}


@COMPILED_OR_NOT
@pytest.mark.parametrize("case", CASES)
def test_the_fit_goes_on_to_the_minimum(backend, case):
    model, truth, p0, options = CASES[case]
    clean = model(STEPS, *truth)
    (popt, pcov), info = fit(model, STEPS, [clean, clean + NOISE], p0, backend=backend, **options)
    assert not info.any()
    assert_allclose(model(STEPS, *popt[0]), clean, atol=1e-8)
    assert_is_the_minimum(model, clean + NOISE, truth, popt[1], pcov[1], **options)


def test_on_every_back_end_whatever_the_neighbours_need(backend):
    y, p0 = reaction(STEPS, 2, 0.5, 1.7) + NOISE, np.array([[1, 1, 1], [1, 1, 2]])
    (popt, pcov), info = fit(reaction, STEPS, y, p0, backend=backend)
    assert not info.any()
    for i in range(2):
        assert_is_the_minimum(reaction, y, [2, 0.5, 1.7], popt[i], pcov[i])
    alone = fit(reaction, STEPS, y, p0[[1, 1]], backend=backend).result.popt
    assert_array_equal(alone[1], popt[1])


def test_in_xarray_and_under_scipys_names():
    y, p0 = noise_floor(STEPS, 20, 0.4, 1), [25, 0.1, 0]

    @dl.vectorize(signature="(m)->(3),(3)")
    def both(y):
        found = scipy.optimize.least_squares(lambda p: noise_floor(STEPS, *p) - y, p0, **POSITIVE)
        return found.x, scipy.optimize.curve_fit(noise_floor, STEPS, y, p0, **POSITIVE)[0]

    assert_allclose(both(y, backend="lapack").compute(), [[20, 0.4, 1]] * 2)
    series, guess = xr.DataArray(y, {"t": STEPS}), {"height": 25, "rate": 0.1, "floor": 0}
    popt, _ = dlx.curve_fit(noise_floor, "t", series, "t", p0=guess, backend="lapack")
    assert_allclose(abs(popt), [20, 0.4, 1])


def test_the_jacobian_of_least_squares_is_right_through_a_solver():
    def jacobian_at_the_end(y):
        found = scipy.optimize.least_squares(
            lambda p: root_in_a_moving_bracket(STEPS, *p) - y, [1, 1], jac="3-point"
        )
        return found.jac

    y = root_in_a_moving_bracket(STEPS, 2, 3) + NOISE
    found = eager.vectorize(jacobian_at_the_end, signature="(m)->(m,2)")(y, backend="lapack")
    assert_allclose(found, jacobian_at_the_end(y), 1e-4, 1e-6)


@COMPILED_OR_NOT
def test_a_peak_between_two_equal_ones_picks_one(backend):
    def of_known_width(t, height, centre):
        return peak(t, height, centre, 2)

    y = of_known_width(STEPS, 1, 5) + of_known_width(STEPS, 1, 14)
    (popt, _), info = fit(of_known_width, STEPS, y, [1, 9.5], backend=backend)
    assert info == 0
    assert_allclose(abs(popt[1] - 9.5), 4.44, atol=0.01)


def raised_peak(t, height, centre, width, base):
    return peak(t, height, centre, width) + base


RUN_AWAYS = {
    "a logistic curve from far off": (logistic, FAR, logistic(FAR, 5, 0.01, 800)),
    "one whose slopes underflow": (logistic, FAR + 1000, logistic(FAR, 5, -0.01, 800)),
    "a peak outside the data": (raised_peak, FAR, raised_peak(FAR, 5, 800, 60, 1)),
    "a rate without end": (decay, STEPS, 3.0 * (STEPS == 0) - 0.3 * (STEPS == 1)),
    "saturation that never sets in": (saturation, STEPS, STEPS + STEPS**2 / 1000),
}


@COMPILED_OR_NOT
@pytest.mark.parametrize("case", RUN_AWAYS)
def test_a_parameter_that_runs_away_fails_the_fit(backend, case):
    model, x, y = RUN_AWAYS[case]
    (popt, _), info = fit(model, x, [y, y + NOISE], backend=backend)
    assert info.tolist() == [5, 5] and np.isnan(popt).all()
    with pytest.raises(dl.BatchError, match="runs away"):
        eager.curve_fit(model, x, y, backend=backend)


def test_terms_that_cancel_ever_more_fail_without_exact_derivatives_too():
    assert fit(decay, STEPS, 3 - STEPS, backend="python").info > 0


def capped(t, slope, ceiling):
    return np.minimum(slope * t, ceiling)


def with_a_late_step(t, slope, step):
    return slope * t + step * (t > 99)


def with_an_early_peak(t, slope, height, centre):
    return slope * t + peak(t, height, centre, 2)


@COMPILED_OR_NOT
@pytest.mark.parametrize(
    ("model", "p0", "options"),
    [
        (capped, [1, 900], {}),
        (with_a_late_step, None, {}),
        (with_an_early_peak, [1, 1, 3], {"bounds": (0, [9, 9, 5])}),
    ],
    ids=["capped", "step", "peak"],
)
def test_a_parameter_that_the_minimum_does_not_need_is_no_failure(backend, model, p0, options):
    y = 2 * STEPS - 1
    (popt, pcov), info = fit(model, STEPS, y, p0, backend=backend, **options)
    assert info == 0 and pcov[-1, -1] == np.inf
    assert_allclose(popt[0], y @ STEPS / (STEPS @ STEPS))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "is_bounded", "loss"),
    [
        *itertools.product([noise_floor, peak, logistic, two_decays], [False, True], ["linear"]),
        (noise_floor, True, "cauchy"),
        (two_lines, False, "huber"),
    ],
    ids=lambda x: getattr(x, "__name__", None),
)
def test_scipy_cannot_improve_a_success_from_a_random_start(model, is_bounded, loss):
    _, info, gains = restarted(model, is_bounded, 64, loss=loss, backend="simd")
    assert (info == 0).mean() >= 2 / 3
    assert gains.max() < 1e-5

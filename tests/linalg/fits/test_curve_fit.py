"""``curve_fit`` beside SciPy's, and where that goes wrong."""

import math
import struct

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.optimize
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.api.calls.helpers import never_computing
from tests.linalg.fits.soak import FAMILIES, TIMES, compared, decay, logistic, peak

Y, GUESS = FAMILIES[0].draw(12), [1, 1, 0.1]
WHOLE = np.random.default_rng(0).normal(decay(TIMES, 2, 1.2, 0.5), 0.05, (3, 32))
TIGHT = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14}


def fit(*arguments, backend="lapack", **options):
    return eager.curve_fit(*arguments, backend=backend, return_info=True, **options)


def assert_as_scipy(model, x, y, p0, backend="lapack", **options):
    (popt, pcov), info = fit(model, x, y, p0, backend=backend, **options)
    assert not info.any()
    for i, series in enumerate(y):
        best, covariance = scipy.optimize.curve_fit(
            model, x, series, p0, method="trf", jac="3-point", **TIGHT, **options
        )
        errors = np.sqrt(covariance.diagonal())
        assert_allclose((popt[i] - best) / errors, 0, atol=1e-3)
        assert_allclose((pcov[i] - covariance) / np.outer(errors, errors), 0, atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("is_bounded", [False, True], ids=["free", "bounded"])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.model.__name__)
def test_as_many_converge_as_with_scipy_and_no_worse_in_any_unit(family, is_bounded):
    tally = compared(family, 200, is_bounded, x_unit=1e9 if is_bounded else 1e-9)
    assert tally.our_failures <= tally.scipys_failures
    assert tally.higher <= 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": 0.1 + TIMES},
        {"sigma": 0.3, "absolute_sigma": True},
        {"bounds": ([0, 0, 0], [5, 1.1, 0.4])},
        {"bounds": scipy.optimize.Bounds([0] * 3, [1.5] * 3)},
        *({"loss": loss, "f_scale": 0.3} for loss in ("soft_l1", "huber", "cauchy", "arctan")),
    ],
    ids=lambda options: " ".join(map(str, options.values()))[:20],
)
def test_the_options_mean_what_scipys_do(options):
    assert_as_scipy(decay, TIMES, WHOLE + (np.arange(32) == 9), GUESS, **options)


def stretched(t, height, time, power):
    return height * np.exp(-((t / time) ** power))


def hill(dose, top, half, power):
    return top / (1 + (half / dose) ** power)


def arrhenius(t, height, barrier):
    return height * np.exp(-barrier / t)


def with_a_branch_and_a_loop(t, height, rate):
    if rate < 0:
        raise ValueError("it would grow")
    values, level = np.zeros(len(t)), height
    for i in range(len(t)):
        values[i], level = level, level / (1 + rate * level / 8)
    return values


def compartments(t, dose, into, out):
    rates = np.array([[-into, 0], [into, -out]])
    return np.array([dose * scipy.linalg.expm(rates * time)[1, 0] for time in t[::8]]).repeat(8)


def impedance(omega, resistance, capacity):
    return abs(resistance / (1 + 1j * omega * resistance * capacity))


def implicit(t, a, b):
    return np.repeat(
        [scipy.optimize.brentq(lambda y, x=x: y**3 + a * y - b * x, -9, 9) for x in t[1::16]], 16
    )


def shifted(t, height, delay):
    return height * np.interp(t - delay, TIMES, TIMES * np.exp(-TIMES))


def many_peaks(t, *parameters):
    return sum(peak(t, *parameters[i : i + 3]) for i in range(0, len(parameters), 3))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("model", "truth", "p0"),
    [
        (stretched, [2, 1.5, 0.7], [1, 1, 1]),
        (hill, [2, 1.5, 2], [1, 1, 1]),
        (arrhenius, [2, 1.5], [1, 1]),
        (with_a_branch_and_a_loop, [2, 0.5], [1, 0.6]),
        (compartments, [4, 2, 0.5], [3, 3, 0.3]),
        (impedance, [2, 0.5], [1, 1]),
        (implicit, [1, 2], [2, 1]),
        (shifted, [2, 0.3], [1, 0]),
        (many_peaks, [2, 0.7, 0.3, 1, 2, 0.3, 2, 3.2, 0.3], [1, 0.8, 0.4, 1, 2, 0.4, 1, 3, 0.4]),
    ],
    ids=lambda x: getattr(x, "__name__", ""),
)
def test_models_as_they_are_written(model, truth, p0):
    y = np.random.default_rng(0).normal(model(TIMES, *truth), 0.01, (2, 32))
    assert_as_scipy(model, TIMES, y, p0)


def test_several_predictors():
    def plane(xy, a, b):
        return (a * xy[0] * np.exp(b * xy[1])).ravel()

    grid = tuple(np.meshgrid(np.arange(4), np.arange(8)))
    assert_as_scipy(plane, grid, plane(grid, 2, 0.1) + WHOLE / 9, [1, 0])


def test_every_back_end_gives_the_same(backend):
    y = np.vstack([Y[:4], np.full(32, np.nan), Y[0] * 1e200, np.zeros(32)])
    (popt, pcov), info = fit(decay, TIMES, y, GUESS, backend=backend)
    expected = fit(decay, TIMES, y[:4], GUESS, backend="python").result
    assert info.tolist() == [0, 0, 0, 0, -1, 0, 0]
    assert_allclose(popt[:4], expected.popt, 1e-5)
    assert_allclose(pcov[:4], expected.pcov, 1e-3)
    assert_allclose(popt[5] / [1e200, 1, 1e200], popt[0], 1e-5)


@pytest.mark.slow
def test_bad_series_cost_only_themselves_and_chunks_change_no_bit():
    y, p0 = Y.copy(), np.tile(GUESS, (12, 1))
    y[1], y[2, 2:], y[3, 5], y[4], p0[5, 1], p0[6, 0] = np.nan, np.nan, np.inf, 7, -900, np.nan
    with never_computing():
        lazy = dl.curve_fit(decay, TIMES, da.from_array(y, (5, 9)), p0, return_info=True)
    (popt, pcov), info = lazy.compute()
    assert info.tolist() == [0, -1, -1, -1, 0, 2, -1, 0, 0, 0, 0, 0]
    assert np.isnan(popt[info != 0]).all() and np.isnan(pcov[info != 0]).all()
    clean = eager.curve_fit(decay, TIMES, Y[7:], p0[7:], return_info=True).result
    assert_array_equal(popt[7:], clean.popt)
    assert_array_equal(pcov[7:], clean.pcov)
    assert_allclose(decay(TIMES, *popt[4]), 7)
    assert pcov[4, 1, 1] == np.inf


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_each_failure_has_its_code_and_its_cause(backend):
    for code, cause, model, options in [
        (1, "not converged", decay, {"max_nfev": 2}),
        (2, "not finite", decay, {"p0": [1, -900, 1]}),
        (3, "outside the bounds", decay, {"p0": [[1, 3, 1]], "bounds": (0, 2)}),
        (4, "no parameter changes", peak, {"p0": [1, 900, 1]}),
    ]:
        (popt, _), info = fit(model, TIMES, WHOLE, backend=backend, **options)
        assert (info == code).all() and np.isnan(popt).all()
        with pytest.raises(
            dl.BatchError, match=rf"curve_fit failed at batch index \(0,\).*{cause}"
        ):
            eager.curve_fit(model, TIMES, WHOLE, backend=backend, **options)


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_parameters_that_the_data_cannot_tell_apart_have_no_variance(backend):
    def redundant(t, a, b, rate, offset, unused):
        return decay(t, a * b, rate, offset)

    (_, pcov), info = fit(redundant, TIMES, WHOLE[0], backend=backend)
    assert info == 0
    assert np.isinf(pcov.diagonal()).tolist() == [True, True, False, False, True]
    assert_allclose(pcov[2:4, 2:4], fit(decay, TIMES, WHOLE[0]).result.pcov[1:, 1:] * 29 / 27, 1e-3)


def test_as_many_points_as_parameters_leave_no_covariance():
    y = decay(TIMES[:24:8], 2, 1, 3)
    popt, pcov = fit(decay, TIMES[:24:8], y).result
    assert_allclose(popt, [2, 1, 3], 1e-10)
    assert np.isinf(pcov).all()
    assert np.isfinite(fit(decay, TIMES[:24:8], y, absolute_sigma=True).result.pcov).all()


@pytest.mark.parametrize("unit", [1e-30, 1e9, 1e15])
def test_a_guess_of_another_magnitude_finds_the_same_minimum(unit):
    expected = fit(decay, TIMES, WHOLE).result.popt
    assert_allclose(fit(decay, TIMES, WHOLE * unit).result.popt, expected * [unit, 1, unit], 1e-5)


def test_a_bold_step_onto_a_plateau_is_taken_back():
    """SciPy ends on a constant here."""
    popt = fit(logistic, TIMES, logistic(TIMES, 3, 6, 1.05), [1, 1, 2]).result.popt
    assert_allclose(popt, [3, 6, 1.05], 1e-9)


def test_a_height_that_has_reached_its_bound_does_not_end_the_fit():
    def pulse(x, base, height, centre, width):
        return base + peak(x, height, centre, width)

    y = np.array([46, 19, -4, 18, 4, 10, 4, -14, -43, -35, -41, -21, -13, 24, 31, 71, 78, 73]) / 100
    bounds = [-np.inf, 0, -9, 1], [np.inf, 6, 9, 8]
    assert_as_scipy(pulse, np.arange(-8.5, 9), y[None], [0, 1, 0, 3], bounds=bounds)


def test_at_a_cusp_the_other_parameters_are_the_best():
    def onset(t, height, end):
        return height * np.sqrt(np.maximum(end - t, 0))

    y = np.random.default_rng(0).normal(onset(TIMES, 1, TIMES[20] - 0.004), 0.03, (16, 32))
    (popt, _), info = fit(onset, TIMES, y, [1, 3], backend="simd")
    shapes = onset(TIMES, 1, popt[:, 1:])
    assert not info.any() and (abs(popt[:, 1] - TIMES[20]) < 1e-6).any()
    assert_allclose(popt[:, 0], (shapes * y).sum(1) / (shapes * shapes).sum(1), 1e-4)


def test_a_polynomial_in_years_keeps_its_digits():
    years = np.arange(1990, 2022)
    popt = fit(lambda t, *c: np.polyval(c, t), years, WHOLE[0], np.zeros(4)).result.popt
    expected = np.polynomial.Polynomial.fit(years, WHOLE[0], 3).convert().coef[::-1]
    assert_allclose(popt, expected, 1e-4)


def test_gaps_in_x_and_sigma_are_dropped_and_can_be_refused():
    x, sigma = np.where(TIMES[3] == TIMES, np.nan, TIMES), np.where(TIMES > 3.5, np.nan, 2)
    kept = np.isfinite(x + sigma)
    found, expected = fit(decay, x, WHOLE, sigma=sigma), fit(decay, x[kept], WHOLE[:, kept])
    for ours, theirs in zip(found.result, expected.result, strict=True):
        assert_allclose(ours, theirs, 1e-5)
    assert fit(decay, x, WHOLE, nan_policy="propagate").info.tolist() == [-1] * 3
    assert fit(decay, TIMES, [Y[0], WHOLE[0]], nan_policy="propagate").info.tolist() == [-1, 0]


@pytest.mark.parametrize(
    "form",
    [
        lambda x, y: (np.ma.masked_invalid(x), np.ma.array(np.nan_to_num(y), mask=np.isnan(y))),
        lambda x, y: (x.astype(">f8"), y.astype(">f8")),
        lambda x, y: (x.tolist(), np.asfortranarray(y)),
        lambda x, y: (pd.Series(x), pd.DataFrame(y)),
        lambda x, y: (da.from_array(x, 9), da.from_array(y, 5)),
    ],
)
def test_data_as_users_hold_it(form):
    found = dl.curve_fit(decay, *form(TIMES, Y), GUESS, backend="lapack").popt.compute()
    assert_allclose(found, fit(decay, TIMES, Y, GUESS).result.popt, 1e-9)


def test_single_precision_is_fitted_in_double():
    x, y = TIMES.astype("f4"), (WHOLE + 1e4).astype("f4")
    found, expected = (fit(decay, x, z, [1, 1, 1e4]).result for z in (y, y.astype("f8")))
    assert found.popt.dtype == found.pcov.dtype == np.float32
    assert_array_equal(found.popt, expected.popt.astype("f4"))


def test_a_model_that_cannot_be_compiled_runs_as_a_plain_loop():
    def bessel(t, height, rate):
        return height * scipy.special.j0(struct.unpack("d", struct.pack("d", rate))[0] * t)

    with pytest.raises(TypeError, match=r'pack.*backend="python"'):
        dl.curve_fit(bessel, TIMES, Y)
    lazy = dl.curve_fit(bessel, TIMES, [bessel(TIMES, 2, 1.2)] * 2, backend="python")
    assert_allclose(lazy.popt.compute(), [[2, 1.2]] * 2)


def test_each_series_with_its_own_x_and_selection():
    @eager.vectorize(signature="(m),(m)->(3),(3)")
    def own(x, y):
        is_kept = np.isfinite(y)
        selected = dl.curve_fit(
            decay,
            x[is_kept],
            y[is_kept],
            [y[is_kept][0], 1, 0],
            bounds=(-9, [y[is_kept].max() * 9, 9, 9]),
        )
        return dl.curve_fit(decay, x, y, GUESS).popt, selected.popt

    stretches = np.linspace(1, 2, len(Y))[:, None]
    for found in own(TIMES * stretches, Y, backend="lapack"):
        expected = fit(decay, TIMES, Y, GUESS).result.popt / stretches ** [0, 1, 0]
        assert_allclose(found, expected, 1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"f": 3}, "f must be a function"),
        ({"f": many_peaks}, "p0 is needed"),
        ({"p0": [1, 1]}, "does not take the 2 parameters"),
        ({"p0": {"rate": 1}}, "takes a dictionary"),
        ({"p0": [Y[:, 0], 1, 1]}, "mixes numbers and arrays"),
        ({"p0": [1, 3, 1], "bounds": (0, 2)}, r"p0\[1\] is 3"),
        ({"bounds": ([0, 2, 0], 2)}, "parameter 1 is not below"),
        ({"bounds": [(0, 1)] * 3}, "the pair"),
        ({"bounds": ([0, 0], 1)}, "the 3 parameters"),
        ({"bounds": ([0, None, 0], 1)}, "give an infinity"),
        ({"sigma": np.eye(32)}, "covariance matrix"),
        ({"sigma": np.ones(5)}, "does not fit"),
        ({"ydata": Y.T}, "along the last axis"),
        ({"xdata": Y}, "in a vectorized function"),
        ({"ydata": Y * 1j}, "must be real"),
        ({"xdata": np.arange(32).astype("M8[D]")}, "Count the times"),
        ({"xdata": pd.Series(TIMES)[::-1], "ydata": pd.DataFrame(Y)}, "different places"),
        ({"loss": "l1"}, "loss must be one of"),
        ({"f_scale": 0}, "positive"),
        ({"max_nfev": 0}, "at least 1"),
        ({"f": lambda t, a: a * math.exp(t[0]) * 1j}, "the model must be real"),
    ],
)
def test_a_mistake_is_named_at_the_call(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dl.curve_fit(**{"f": decay, "xdata": TIMES, "ydata": Y} | arguments)

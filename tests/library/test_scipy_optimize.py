"""SciPy's solvers in a vectorized function, beside the plain loop, which calls SciPy's own."""

import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq, curve_fit, least_squares, nnls

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.plain_loop import Cases
from tests.linalg.fits.soak import FAMILIES, TIMES, decay

GAPPY = FAMILIES[0].draw(6)
WHOLE = np.where(np.isnan(GAPPY), 1, GAPPY)
BASIS = np.exp(-np.outer(TIMES, [0, 0.5, 2, 6]))
on_whole, on_gaps = Cases(), Cases()


def run(function, y, backend="lapack"):
    return eager.vectorize(function, signature="(m)->(k)")(y, backend=backend, return_info=True)


def misfit(p, t, y, scale=1):
    return (decay(t, *p) - y) * scale


@on_whole
def guess_fit_and_what_follows(y):
    popt, pcov = curve_fit(decay, TIMES, y, p0=[y[0] - y[-1], 1, y[-1]], maxfev=5000)
    return np.append(np.sqrt(np.diag(pcov)), math.log(2) / popt[1])


@on_whole
def bounds_from_the_data(y):
    bounds = (0, [2 * y.max(), 1.5, np.inf])
    return curve_fit(decay, TIMES, y, sigma=1 + abs(y), bounds=bounds, method="trf", ftol=1e-12)[0]


@on_gaps
def selected_points(y):
    is_kept = np.isfinite(y)
    popt, pcov = curve_fit(lambda t, *p: decay(t - t[0], *p), TIMES[is_kept], y[is_kept], [1, 1, 0])
    return np.append(popt, pcov)


@on_gaps
def omitted_points(y):
    return curve_fit(lambda t, *p: decay(t - t[0], *p), TIMES, y, [1, 1, 0], nan_policy="omit")[0]


@on_gaps
def a_fallback(y):
    try:
        return curve_fit(decay, TIMES[:9], y[:9], maxfev=1 if len(y) else 999)[0]
    except RuntimeError:
        return np.ones(3)
    except ValueError:
        return np.zeros(3)


@on_whole
def every_field(y):
    found = least_squares(
        misfit, [1, 1, 0], args=(TIMES, y), kwargs={"scale": 2}, loss="soft_l1", ftol=1e-13
    )
    return np.concatenate([found.x, [found.cost, found["success"]], found.fun, found.jac.ravel()])


@on_gaps
def a_closure_over_a_selection(y):
    is_kept = y > 0.3
    found = least_squares(lambda p: misfit(p, TIMES[is_kept], y[is_kept]), [1, 1, 0], ftol=1e-13)
    return np.append(found.x, [found.fun.std(), (found.jac.T @ found.jac)[0, 1]])


@on_whole
def success_is_looked_at(y):
    found = least_squares(misfit, [1, 1, 0], args=(TIMES, y), max_nfev=2)
    cost = found.cost
    return np.array([cost if found.success else -1.0])


@on_whole
def projected_out(y):
    def left(rate):
        basis = np.exp(-np.outer(TIMES, [0, rate[0]]))
        return basis @ nnls(basis, y)[0] - y

    return least_squares(left, 1.0, ftol=1e-13).x


@on_gaps
def a_mixture(y):
    x, rnorm = nnls(BASIS[np.isfinite(y)], y[np.isfinite(y)])
    return np.append(x, rnorm)


@on_whole
def roots(y):
    anomaly = brentq(lambda e: e - 0.6 * math.sin(e) - y[0], 0, 2 * math.pi)
    jump = brentq(lambda x, level: 1.0 if x > level else -1.0, -9, 9, args=(y[1],))
    return np.array(
        [
            anomaly,
            jump,
            brentq(lambda x: x * y[2], 0, 1),
            brentq(lambda x: (x - y[3]) ** 3, -9, y[3] + 1, maxiter=500),
        ]
    )


@on_whole
def no_root_between(y):
    try:
        return np.array([brentq(lambda x: x - y[0], 0, 2.5)])
    except ValueError:
        return np.array([-1.0])


@on_whole
def scipys_own_where_no_data_is_involved(y):
    return y[: int(brentq(scipy.special.j0, 2, 3))]


@pytest.mark.parametrize(
    ("function", "y"),
    [
        pytest.param(*x.values, y, id=x.id)
        for cases, y in ((on_whole, WHOLE), (on_gaps, GAPPY))
        for x in cases
    ],
)
def test_as_in_a_plain_loop(function, y):
    found, info = run(function, y)
    assert not info.any()
    assert_allclose(found, list(map(function, y)), 3e-4, 2e-5)


def test_a_root_on_every_back_end(backend):
    assert_allclose(run(roots, WHOLE, backend).result, list(map(roots, WHOLE)), 0, 1e-11)


def test_a_fit_that_has_not_converged_fails_unless_success_is_looked_at():
    found, info = run(
        lambda y: least_squares(misfit, [1, 1, 0], args=(TIMES, y), max_nfev=2).x, WHOLE
    )
    assert (info == 1).all() and np.isnan(found).all()


def slow_fit(y, limit=2):
    return least_squares(lambda p: decay(TIMES, *p) - y, [1, 1, 0], max_nfev=limit)


def only_the_other_is_asked(y):
    first, second = slow_fit(y, 99), slow_fit(y)
    return second.x if first.success else -second.x


def only_the_later_is_asked(y):
    later = slow_fit(y + slow_fit(y).x[2], 99)
    return later.x * later.success


def the_chosen_one_is_asked(y):
    found = slow_fit(y) if y[0] > 2 else slow_fit(y, 3)
    return np.ones(1) * found.success


def the_last_of_a_loop_is_asked(y):
    found, iterations = slow_fit(y), 0
    while iterations < y[0] - 2:
        found, iterations = slow_fit(y * 2), iterations + 1
    return np.ones(1) * found.success


def that_of_the_iteration_before_is_asked(y):
    found, iterations = slow_fit(y), 0
    while iterations < y[0]:
        iterations += 1 + found.success
        found = slow_fit(y * 2)
    return np.ones(1) * iterations


@pytest.mark.parametrize("function", [only_the_other_is_asked, only_the_later_is_asked])
def test_to_ask_one_fit_for_success_excuses_no_other(function):
    found, info = run(function, WHOLE)
    assert (info == 1).all() and np.isnan(found).all()


@pytest.mark.parametrize(
    "function",
    [the_chosen_one_is_asked, the_last_of_a_loop_is_asked, that_of_the_iteration_before_is_asked],
)
def test_each_fit_that_a_result_may_come_from_is_excused(function):
    found, info = run(function, WHOLE)
    assert not info.any()
    assert_array_equal(found, list(map(function, WHOLE)))


@pytest.mark.parametrize("backend", ["lapack", "python"])
@pytest.mark.parametrize(
    "solver",
    [
        lambda y: curve_fit(decay, TIMES, y)[0][0],
        lambda y: 1.0 * least_squares(misfit, [1, 1, 0], args=(TIMES, y)).success,
        lambda y: nnls(BASIS, y)[1],
        lambda y: brentq(lambda x: x - y.sum(), -99, 99),
    ],
    ids=["curve_fit", "least_squares", "nnls", "brentq"],
)
def test_nothing_is_left_of_a_series_for_which_scipy_would_raise(backend, solver):
    @eager.vectorize(signature="(m)->(),()")
    def clamped(y):
        return max(0.0, solver(y)), 7.0

    found, info = clamped(np.stack([GAPPY[0], WHOLE[0]]), backend=backend, return_info=True)
    assert info.tolist() == [-1, 0]
    assert_allclose(found, [[np.nan, solver(WHOLE[0])], [np.nan, 7]], 1e-5)


def first_points(*counts):
    return np.where(np.arange(32) < np.c_[[*counts]], decay(TIMES, 2, 3, 1), np.nan)


@pytest.mark.filterwarnings("ignore::scipy.optimize.OptimizeWarning")
def test_too_few_points_raise_what_scipy_raises():
    def by_the_error(y):
        try:
            return curve_fit(decay, TIMES[y > 0], y[y > 0])[0]
        except TypeError:
            return np.full(3, -1.0)
        except ValueError:
            return np.full(3, -2.0)

    found, info = run(by_the_error, y := first_points(0, 1, 2, 32))
    assert not info.any()
    assert_allclose(found, list(map(by_the_error, y)), 1e-6)
    assert found[:3, 0].tolist() == [-2, -1, -1]


@pytest.mark.parametrize("options", [{}, {"bounds": (0, 9)}], ids=["free", "bounded"])
def test_too_few_points_that_nothing_catches_are_missing_data(options):
    def clamped(y):
        return np.fmax(curve_fit(decay, TIMES[y > 0], y[y > 0], **options)[0], 0)

    found, info = run(clamped, first_points(0, 2, 32))
    assert info.tolist() == [-1, -1, 0]
    assert_allclose(found, [[np.nan] * 3, [np.nan] * 3, [2, 3, 1]])


def test_gaps_that_nothing_catches_are_missing_data():
    found, info = run(lambda y: curve_fit(decay, TIMES, y)[0], np.stack([GAPPY[0], WHOLE[0]]))
    assert info.tolist() == [-1, 0]
    assert_array_equal(np.isnan(found), [[True] * 3, [False] * 3])


def test_the_derivatives_of_a_root_are_those_that_the_equation_implies():
    def cube_root(a):
        return brentq(lambda x: x**3 - a, 0, 4)

    slope = dl.jacobian(cube_root)
    assert_allclose([slope(8.0), dl.jacobian(slope)(8.0)], [1 / 12, -1 / 144])


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda y: curve_fit(decay, TIMES, y, full_output=True), "full_output"),
        (lambda y: curve_fit(decay, TIMES, y, epsfcn=1e-3), "epsfcn"),
        (lambda y: curve_fit(decay, TIMES, y, sigma=np.eye(32)), "sigma"),
        (lambda y: least_squares(lambda p: p - y, 0.0, tr_solver="lsmr"), "tr_solver"),
        (lambda y: least_squares(lambda p: p - y, 0.0, loss=np.sqrt), "loss"),
        (lambda y: least_squares(lambda p: p - y, 0.0).nfev, "nfev"),
        (dl.jacobian(lambda y: curve_fit(decay, TIMES, y)[0]), "derivative of what curve_fit"),
    ],
)
def test_what_we_lack_is_refused_by_name(function, name):
    with pytest.raises(TypeError, match=name):
        run(function, WHOLE)


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_a_series_with_too_few_points_is_missing_data_in_the_plain_loop_too(backend):
    def slope(y):
        seen, t = np.isfinite(y), np.arange(4.0)
        return scipy.optimize.curve_fit(lambda t, a, b: a * t + b, t[seen], y[seen])[0][0]

    series = np.array([[0, 2.1, 3.9, 6], [1, np.nan, np.nan, np.nan], [np.nan] * 4])
    found = eager.vectorize(slope, signature="(n)->()")(series, backend=backend, return_info=True)
    assert found.info.tolist() == [0, -1, -1]

"""`solve_ivp` in a vectorized function, beside the plain loop, which calls SciPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import RK23, solve_ivp
from scipy.optimize import curve_fit

import dasklinalg as dl
from tests.frontend.plain_loop import Cases
from tests.library.solving import SERIES, assert_as_scipy, run

TIMES = np.linspace(0, 4, 20)
cases = Cases()


def hunting(t, y, rate):
    prey, hunters = y
    return [rate * prey - prey * hunters, prey * hunters - hunters]


def hunt(x, span=(0, 4), **options):
    return solve_ivp(hunting, span, 1 + x[:2] ** 2, args=(1 + x[2] ** 2,), **options)


@pytest.mark.parametrize("method", ["RK45", RK23, "DOP853"])
def test_the_steps_are_scipys(method):
    def both(x):
        dense, steps = hunt(x, method=method, t_eval=TIMES), hunt(x, (3, x[3]), method=method)
        ends = steps.y[:, -1], steps.t[-1], len(steps.t), steps.y[0].max()
        return dense.y.ravel(), dense.t, dense.nfev, dense.status, dense.success, steps.nfev, *ends

    assert_as_scipy(both)


@cases
def backwards_with_options(x):
    options = {"rtol": 1e-5, "atol": [1e-7, 1e-3], "first_step": 0.1, "max_step": 0.2 + x[4] ** 2}
    found = hunt(x, [4, 0], t_eval=TIMES[::-1], **options)
    return *found.y, found.nfev


@cases
def times_that_the_data_select(x):
    found = hunt(x, t_eval=TIMES[x > 0])
    return (found.y[0] * x[x > 0]).sum(), found.t[0], found.y.shape[1]


@cases
def complex_numbers(x):
    y = solve_ivp(lambda t, y: 1j * x[0] * y, (0, 4), [1 + 0j, x[1]], t_eval=[1, 4]).y
    return *y.real, *y.imag


@cases
def a_forcing_and_a_branch(x):
    def store(t, level):
        if level[0] > 1:
            return -level
        return np.interp(t, TIMES, abs(x)) - level / 9

    return solve_ivp(store, (0, 2), [0], t_eval=TIMES[:10]).y[0], 0


@cases
def other_shapes_and_nothing_to_do(x):
    row = solve_ivp(lambda t, y: [np.ravel(-y)], (0, 1), x[:1])
    still = solve_ivp(lambda t, y: 0, (0, 9), x[:2].astype(np.float32))
    columns = solve_ivp(lambda t, y: y[::-1, :], (0, 1), x[:2], vectorized=True)
    return still.y[:, -1], len(still.t), hunt(x, (1, 1)).y[:, -1], columns.y[:, -1], row.t[-1]


@cases
def a_blow_up(x):
    found = solve_ivp(lambda t, y: y * y, (0, 2), x[:1] ** 2 + 0.3, t_eval=[2])
    return found.status, found.y[0, 0] if found.success else -1


@cases.each
def test_a_solution_is_scipys(function):
    assert_as_scipy(function, tolerance=1e-8)


def test_kernels_agree(backend):
    assert_as_scipy(lambda x: (*hunt(x, t_eval=TIMES).y, hunt(x).y[:, -1]), backend=backend)


def test_an_item_fails_alone():
    def end(x):
        return solve_ivp(lambda t, y: y * y + 0 * x[2], (0, x[1]), x[:1], t_eval=[1]).y[0], 0

    fine, outside, blown_up, gap = [0.5, 1, 0], [0.5, 0.9, 0], [2, 1, 0], [np.nan, 1, 0]
    found, info = run(end, np.array([fine, outside, blown_up, [0.5, 1, np.nan], gap]))
    assert np.sign(info).tolist() == [0, 1, 1, 1, -1]
    assert_allclose(found[:, 0], [1] + 4 * [np.nan], rtol=1e-2)


def test_a_run_with_too_many_steps_fails():
    def end(x):
        return solve_ivp(lambda t, y: -x[0] * y, (0, 1), [1.0]).y[:, -1], 0

    found, info = run(end, np.array([[1], [1e4]]), max_iterations=30)
    assert info[0] == 0 < info[1] and np.isnan(found[1]).all()


def test_the_derivatives_by_a_rate_a_start_and_an_end():
    def end(p):
        return solve_ivp(lambda t, y: -p[0] * y, (0, p[2]), p[1:2], rtol=1e-9, atol=1e-9).y[0, -1]

    found, _ = run(lambda x: [dl.jacobian(end)(x)], np.array([[0.5, 3, 2]]), max_iterations=99)
    assert_allclose(found, np.exp(-1) * np.array([[-6, 1, -1.5]]), rtol=1e-7)


@pytest.mark.parametrize(("method", "rtol"), [("RK45", 1e-8), ("RK23", 1e-3), ("DOP853", 1e-3)])
def test_the_derivative_of_a_solution_at_rest_meets_the_tolerance(method, rtol):
    def swing(start):
        options = {"method": method, "t_eval": 5 * TIMES, "rtol": rtol, "atol": rtol / 1000}
        return solve_ivp(lambda t, y: [y[1], -4 * y[0]], (0, 20), [start, 0], **options).y[0]

    found, _ = run(lambda x: [dl.jacobian(swing)(x[0])], np.array([[0], [1e-9], [1]]))
    assert_allclose(found, np.tile(np.cos(10 * TIMES), (3, 1)), atol=30 * rtol)


def test_the_second_derivative_of_a_solution_whose_first_is_at_rest():
    def end(p):
        return solve_ivp(lambda t, y: [y[1], -4 * y[0]], (0, 20), [p * p, 0], rtol=1e-6).y[0, -1]

    second = dl.jacobian(dl.jacobian(end))
    found, _ = run(lambda x: [second(x[0])], np.zeros((1, 1)), max_iterations=400)
    assert_allclose(found, 2 * np.cos(40), atol=1e-3)


def test_a_fit_of_a_differential_equation():
    def model(t, rate, start):
        return solve_ivp(lambda _, y: -rate * y, (0, 4), [start], t_eval=t).y[0]

    def fit(x):
        return curve_fit(model, TIMES[x > -1], (2 * np.exp(-TIMES) + x / 99)[x > -1], [0.7, 1.5])[0]

    assert_as_scipy(fit, SERIES[:1], tolerance=1e-4)


@pytest.mark.parametrize(
    "options", [{"method": "BDF"}, {"events": hunting}, {"dense_output": True}, {"min_step": 0.1}]
)
def test_what_we_lack_is_refused_by_name(options):
    with pytest.raises(TypeError, match=f"the (option|method) ({next(iter(options))}|BDF)"):
        run(lambda x: hunt(x, **options).y[:, -1])

"""SciPy's minimizers in a vectorized function, beside the plain loop, which calls SciPy's own."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.optimize import Bounds, minimize, minimize_scalar

import dasklinalg as dl
from tests.frontend.plain_loop import Cases
from tests.library.solving import SERIES, assert_as_scipy, by_scipy, run

same_steps, same_minimum, of_one_variable = Cases(), Cases(), Cases()


def gumbel(p, x):
    if p[1] <= 0:
        return np.inf
    z = (x - p[0]) / p[1]
    return len(x) * math.log(p[1]) + (z + np.exp(-z)).sum()


def rosenbrock(p, x):
    return (100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 + x[0] / 9 - p[:-1]) ** 2).sum()


def simplex(*arguments, **keywords):
    found = minimize(*arguments, method="Nelder-Mead", **keywords)
    return found.x, found.fun, found["nit"], found.nfev, found.status, found.success


@same_steps
def a_selection(x):
    return simplex(gumbel, [0, x.std()], (x[x > -1],), tol=1e-3)


@same_steps
def bounds_and_a_limit(x):
    options = {"adaptive": True, "maxfev": 60}
    return simplex(rosenbrock, [0, 0.5, 2], x, bounds=Bounds(-1, [1, 0.5, 3]), options=options)


@same_steps
def a_simplex_that_shrinks(x):
    options = {"initial_simplex": x[:6].reshape(3, 2), "maxiter": 25}
    return simplex(lambda p: np.sin(40 * p).sum() + p @ p, [0, 0], options=options)


@same_steps
def the_older_form(x):
    return optimize.fmin(lambda p: (p - x[0]) ** 2, 1, full_output=True, disp=False)


@same_steps
def no_number_anywhere(x):
    return simplex(lambda p: p[0] * x[0] * np.nan, [1.0], options={"maxfev": 9})[1:]


@same_steps.each
def test_nelder_and_mead_take_scipys_steps(function):
    assert_as_scipy(function)


def outcome(found):
    return found.fun, found.success, found.x


@same_minimum
def a_valley(x):
    return outcome(minimize(rosenbrock, [-1.2, 1], args=(x,)))


@same_minimum
def bounds_from_the_data(x):
    bounds = [(x.mean() - 0.4, None), (0.01, 1)]
    return outcome(minimize(gumbel, [2, 2], args=(x[x > -1.5],), bounds=bounds))


@same_minimum
def a_fixed_parameter_and_a_bounds_object(x):
    bounds = Bounds([0, x[1] / 9, 0], [2, x[1] / 9, np.inf])
    return outcome(minimize(rosenbrock, [1, 1, 1], (x,), "l-bfgs-b", bounds=bounds, tol=1e-12))


@same_minimum
def a_gradient_of_the_users(x):
    def both(p):
        return np.cosh(p - x[:3]).sum(), list(np.sinh(p - x[:3]))

    apart = minimize(lambda p: both(p)[0], np.zeros(3), jac=lambda p: both(p)[1])
    return *outcome(minimize(both, np.zeros(3), jac=True)), apart.x, apart.jac


@same_minimum
def an_infinite_slope_on_the_bound(x):
    return outcome(minimize(lambda p: np.sqrt(p[0]) + (p[1] - x[0]) ** 2, [1, 3], bounds=Bounds(0)))


@same_minimum
def a_profile(x):
    def least(p):
        return minimize_scalar(lambda c: np.cosh(c - p[0]) + (c - x[0]) ** 2, bounds=(-9, 9)).fun

    return outcome(minimize(least, 1.0))


@same_minimum
def a_staircase_and_long_differences(x):
    def f(p):
        return (np.round(p[0], 6) - x[0]) ** 2

    return outcome(minimize(f, 3, options={"eps": 1e-4}))


@same_minimum.each
def test_the_minimum_is_scipys_or_lower(function):
    (found, info), expected = run(function), by_scipy(function)
    assert not info.any() and found[:, 1].all()
    assert (found[:, 0] <= expected[:, 0] + 1e-9).all()
    assert_allclose(found[:, 2:], expected[:, 2:], atol=1e-3)


def by_bisection(level):
    low, high = 0.0, 8.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if middle**3 < level else (low, middle)
    return low


#: Each has a start at which its derivatives vanish, and its least value.
MISLEADING = {
    "a saddle between the axes": (lambda p: p[0] * p[1] + (p**4).sum(), [0, 0], None, -1 / 8),
    "a tie": (lambda p: (p.sum() - 3) ** 2 + (p.prod() - 2) ** 2, [1, 1], None, 0),
    "a special case": (lambda p: 4.0 if p[0] == 1 else (p[0] - 3) ** 2, [1], None, 0),
    "a kink on a bound": (lambda p: (abs(p[0]) - 1) ** 2, [0], [(0, 5)], 0),
    "a solver of its own": (lambda p: (by_bisection(p[0]) - 2) ** 2, [3], None, 0),
    "uneven units": (lambda p: (p[0] / 1e9 - 3) ** 2 + (p[1] * 1e9 - 2) ** 2, [1e9, 1e-9], None, 0),
    "small units": (lambda p: 1e-9 * (p[0] - 3) ** 2, [0], None, 0),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_success_means_a_minimum(name):
    f, start, bounds, least = MISLEADING[name]
    found, _ = run(lambda x: outcome(minimize(f, start + 0 * x[0], bounds=bounds)), SERIES[:1])
    assert_allclose(found[0, :2], [least, True], atol=1e-11)


def test_a_search_without_a_minimum_has_no_success_and_fails_no_item():
    def search(x):
        def f(p):
            return np.inf if p[0] < x[1] else x[0] * p[0] + (p[1] - 1) ** 2

        found = minimize(f, [1, 3], options={"maxiter": 20})
        return found.success, found.status

    found, info = run(search, np.array([[1, -np.inf], [1, 0], [np.nan, 0], [0, 0]]))
    assert found.tolist() == [[0, 1], [0, 2], [0, 3], [1, 0]] and not info.any()


def test_the_inverse_hessian_of_a_parabola():
    def spread(x):
        def f(p):
            return ((x - p[0]) ** 2).sum() / 2

        operator = minimize(f, 9, bounds=[(-9, 9)]).hess_inv
        return minimize(f, 9).hess_inv[0], operator.todense()[0], operator * np.ones(1)

    assert_allclose(run(spread).result, 1 / 20)


@pytest.mark.parametrize("method", ["L-BFGS-B", "Nelder-Mead"])
def test_an_item_fails_alone_where_scipy_raises(method):
    def search(x):
        found = minimize(lambda p: 1 / float(x[0]) + p @ p, 1, (), method, bounds=[(x[1], 2)])
        return [found.fun]

    found, info = run(search, np.array([[1.0, 1], [0, 1], [1, 3]]))
    assert found[0] == 2 and (info > 0).tolist() == [False, True, True]


@of_one_variable
def by_brent(x):
    found = minimize_scalar(lambda c, x: (abs(x - c) ** 3).sum(), args=(x[x > -1],))
    return found.x, found.fun, found.success, optimize.brent(lambda c: np.cosh(c - x[0]))


@of_one_variable
def between_bounds(x):
    found = minimize_scalar(lambda c: np.cosh(c - x[0]), bounds=(x[1] - 3, 0.5))
    return found.x, found.fun, found.status, optimize.fminbound(lambda c: abs(c - x[0]), -1, 1)


@of_one_variable
def by_golden_sections(x):
    found = minimize_scalar(lambda c: np.cosh(c - x[0]), (-9, 0, 9), method="golden")
    return found.x, found.success, optimize.golden(lambda c: (c - x[0]) ** 2)


@of_one_variable.each
def test_the_minimizers_of_one_variable(function):
    assert_as_scipy(function, tolerance=1e-6)


def test_kernels_agree_and_neighbours_change_no_bit(backend):
    def both(x):
        bounded = minimize(gumbel, [0, 1], (x,), bounds=[(-0.5, None), (0.1, 9)])
        return bounded.fun, optimize.fmin(gumbel, [-0.5, 1], (x,), disp=False)

    found, _ = run(both, backend=backend)
    assert_allclose(found, by_scipy(both), rtol=1e-7)
    assert_array_equal(run(both, SERIES[3:4], backend).result, found[3:4])


def test_the_function_passes_over_the_gaps_of_masked_data():
    def centres(x):
        def f(p):
            return np.cosh(x - p).sum()

        by_roots = optimize.brentq(lambda c: np.sinh(x - c).sum(), -3, 3)
        by_simplex = optimize.fmin(lambda p, y: np.mean((y - p) ** 2), 1, (x,), disp=False)
        return minimize(f, 1).x, minimize_scalar(f, bounds=(-3, 3)).x, by_simplex, by_roots

    assert_as_scipy(centres, np.ma.masked_less(SERIES, -1), tolerance=1e-5)


def test_explain_allows_for_where_a_search_stops():
    def centre(x):
        return minimize(lambda p: np.cosh(x - p[0]).sum(), 0, bounds=[(-3, 3)]).x[0]

    assert dl.explain(
        dl.vectorize(centre, signature="(m)->()"), SERIES, backend="lapack"
    ).matches_loop


def square(x):
    return lambda p: ((p - x[0]) ** 2).sum()


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: minimize(square(x), 1, method="SLSQP"), "method SLSQP"),
        (lambda x: minimize(square(x), 1, constraints={"type": "eq", "fun": sum}), "constraints"),
        (lambda x: minimize(square(x), 1, callback=print), "callback"),
        (lambda x: minimize(square(x), 1, options={"c2": 0.5}), "c2"),
        (lambda x: minimize(square(x), 1, options={"maxiter": x[1]}), "maxiter"),
        (lambda x: minimize(square(x), x[1], method="BFGS", bounds=[(0, 1)]), "bounds"),
        (lambda x: optimize.fmin(square(x), 1, retall=True), "retall"),
        (dl.jacobian(lambda x: minimize(square(x), 1).x), "derivative of what minimize"),
        (dl.jacobian(lambda x: optimize.fmin(square(x), 1)), "derivative of what minimize"),
        (dl.jacobian(lambda x: optimize.fminbound(square(x), 0, 1)), "what fminbound"),
    ],
)
def test_what_we_lack_is_refused_by_name(function, name):
    with pytest.raises(TypeError, match=name):
        run(function, SERIES[:, :2])

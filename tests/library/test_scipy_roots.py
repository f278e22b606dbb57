"""SciPy's root finders in a vectorized function, beside the plain loop, which calls SciPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import bisect, brentq, fsolve, newton, root, root_scalar

import dasklinalg as dl
from tests.frontend.plain_loop import Cases
from tests.library.solving import SERIES, assert_as_scipy, run

cases = Cases()


def with_many_roots(p, x):
    return [p[0] * np.cos(p[1]) - 4 - x[0], p[0] * p[1] - p[1] - 5 * x[1]]


def its_jacobian(p, x):
    return [[np.cos(p[1]), -p[0] * np.sin(p[1])], [p[1], p[0] - 1]]


@cases
def the_root_that_scipy_finds(x):
    found, details, status, _ = fsolve(with_many_roots, [1, 1], x, full_output=True)
    return found, details["fvec"], status


@cases
def a_jacobian_of_the_users(x):
    by_columns = fsolve(
        with_many_roots, [4, 0], (x,), lambda *z: np.transpose(its_jacobian(*z)), col_deriv=True
    )
    found = root(lambda p: (with_many_roots(p, x), its_jacobian(p, x)), [4, 0], jac=True, tol=1e-9)
    return by_columns, found.x, found.fun, found.success, found.njev


@cases
def a_number_and_a_selection(x):
    return fsolve(lambda c: np.tanh(x[x > -1] - c).sum(), 0), fsolve(lambda c: c - x[0], x[0])


@cases
def no_slope_at_the_guess(x):
    return [abs(fsolve(lambda c: c * c - 9 - x[0], 0))]


@cases
def no_root(x):
    lost = root(lambda c: c * x[0] * np.nan, 1)
    return root(lambda c: c * c + 1 + x[0] ** 2, 2).success, lost.success, lost.x


@cases
def many_unknowns(x):
    return [fsolve(lambda p: p**3 + 4 * p - np.roll(p, 1) - x[:9], np.zeros(9))]


@cases
def between_two_points(x):
    def f(c, level):
        return np.sin(c) - level / 9

    at, found = bisect(f, -2, 20, x[0], full_output=True)
    _, short = brentq(f, -1, 1, (x[0],), maxiter=2, full_output=True, disp=False)
    quick = root_scalar(f, x[0], bracket=[-1, 1])
    return at, found.iterations, found.function_calls, short.converged, quick.root, quick.converged


@cases
def from_a_guess(x):
    def f(c):
        return c**3 - 9 - x[0]

    slope, bend = (lambda c: 3 * c * c), (lambda c: 6 * c)
    ways = {}, {"x1": 3}, {"fprime": slope, "xtol": 1e-10}, {"fprime": slope, "fprime2": bend}
    return newton(f, 2), *(root_scalar(f, x0=2, **way).root for way in ways)


@cases.each
def test_a_root_is_scipys(function):
    assert_as_scipy(function, tolerance=1e-7)


def test_kernels_agree(backend):
    assert_as_scipy(the_root_that_scipy_finds, backend=backend, tolerance=1e-7)


@pytest.mark.parametrize(
    "cube_root",
    [
        lambda a: fsolve(lambda p: [p[0] * p[1] - a, p[0] ** 2 - p[1]], [2, 4])[0],
        lambda a: bisect(lambda x: x**3 - a, 0, 4),
        lambda a: newton(lambda x: x**3 - a, 2.0, lambda x: 3 * x * x),
        lambda a: root_scalar(lambda x: x**3 - a, x0=2.0).root,
    ],
    ids=["fsolve", "bisect", "newton", "root_scalar"],
)
def test_derivatives_hold_where_the_guess_is_the_root(cube_root):
    slope = dl.jacobian(cube_root)
    found, _ = run(lambda x: (slope(x[0]), dl.jacobian(slope)(x[0])), np.array([[8.0]]))
    assert_allclose(found, [[1 / 12, -1 / 144]])


def test_what_is_no_root_has_no_derivative():
    slope = dl.jacobian(lambda a: fsolve(lambda c: c * c + a, 2)[0])
    assert_allclose(
        run(lambda x: [slope(x[0])], np.array([[1.0], [-1]])).result, [[np.nan], [-0.5]]
    )


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: fsolve(with_many_roots, [1, 1], x, band=(0, 1)), "band"),
        (lambda x: fsolve(with_many_roots, [1, 1], x, full_output=True)[1]["fjac"][0], "fjac"),
        (lambda x: root(with_many_roots, [1, 1], x, "lm"), "method lm"),
        (lambda x: root_scalar(np.sin, bracket=(x[0], 9), method="ridder"), "method ridder"),
    ],
)
def test_what_we_lack_is_refused_by_name(function, name):
    with pytest.raises(TypeError, match=name):
        run(function, SERIES)

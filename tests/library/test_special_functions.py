"""The special functions of the distributions: far into their tails, at their edges, and slopes."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import dasklinalg as dl
from dasklinalg import eager

COUNT = 400


def run(function, *operands, backend="lapack"):
    signature = f"{','.join(['()'] * len(operands))}->()"
    return eager.vectorize(lambda *x: function(*x), signature=signature)(*operands, backend=backend)


def powers(rng, low, high):
    return 10 ** rng.uniform(low, high, COUNT)


def assert_close_in_the_tails(found, expected):
    """The rounding of an exponent counts for as much as the exponent is."""
    kept = expected > 1e-290
    errors = abs(found[kept] / expected[kept] - 1) / (1 - np.log(expected[kept]))
    assert errors.max() < 1e-13


@pytest.mark.parametrize(
    ("ufunc", "points"),
    [
        (special.ndtri, lambda rng: [powers(rng, -320, 0), powers(rng, -8, 0), rng.random(COUNT)]),
        (special.erfinv, lambda rng: [-powers(rng, -300, 0), 1 - powers(rng, -16, 0)]),
        (special.digamma, lambda rng: [powers(rng, -300, 300), 1.4616 + powers(rng, -9, 2)]),
        (special.log_ndtr, lambda rng: [-powers(rng, -9, 150), powers(rng, -3, 0.3)]),
    ],
)
def test_those_of_one_argument_keep_their_digits(ufunc, points):
    x = np.concatenate(points(np.random.default_rng(0)))
    assert_allclose(run(ufunc, x), ufunc(x), 2e-15)


def parameters_and_levels(low, high):
    rng = np.random.default_rng(1)
    level = np.where(rng.random(COUNT) < 0.6, rng.random(COUNT), powers(rng, -250, 0))
    return powers(rng, low, high), powers(rng, -2, 4), level, rng.random(COUNT) < 0.5


@pytest.mark.parametrize("sizes", [(-12, -1), (-1, 1.3), (1, 4)])
def test_the_incomplete_functions_keep_the_digits_of_both_tails(sizes):
    a, b, level, is_low = parameters_and_levels(*sizes)
    x = np.where(is_low, special.gammaincinv(a, level), special.gammainccinv(a, level))
    for ufunc in special.gammainc, special.gammaincc:
        assert_close_in_the_tails(run(ufunc, a, x), ufunc(a, x))
    x = np.where(is_low, special.betaincinv(a, b, level), special.betainccinv(a, b, level))
    x = np.where(x > 1e-290, x, np.minimum(1 / b, 0.5))
    for ufunc in special.betainc, special.betaincc:
        assert_close_in_the_tails(run(ufunc, a, b, x), ufunc(a, b, x))


def test_a_huge_shape_for_which_scipy_stops_its_series_early():
    a, x = 9e6, 8_985_000.0
    term = (
        math.exp(-(x - a - a * math.log1p((x - a) / a)) - 1 / (12 * a)) / (2 * math.pi * a) ** 0.5
    )
    expected = term * (1 + np.cumprod(x / (a + np.arange(1, 50_000))).sum())
    assert_allclose(run(special.gammainc, [a], [x]), expected, 1e-10)


@pytest.mark.parametrize(
    "name", ["ndtri", "erfinv", "digamma", "log_ndtr", "gammainc", "gammaincc", "stdtr", "xlog1py"]
)
def test_the_edges_are_scipys(name):
    ufunc, edges = getattr(special, name), [np.nan, -np.inf, -1, 0, 1e-300, 0.3, 1, 50, np.inf]
    operands = np.transpose(list(itertools.product(edges, repeat=ufunc.nin)))
    assert_allclose(run(ufunc, *operands), ufunc(*operands), 1e-12, 1e-320)


def tails(a, x):
    return np.array([special.gammaincc(a, x), special.stdtr(a, x - a), special.ndtri(x / 99)])


def test_kernels_agree_and_no_item_moves_the_bits_of_another(backend):
    rng = np.random.default_rng(2)
    a, x = 10 ** rng.uniform(-1.5, 2, 21), 10 ** rng.uniform(-1, 1.7, (21, 12))
    a[3], x[5, 2] = np.nan, np.inf
    function = eager.vectorize(tails, signature="(),(n)->(3,n)")
    found = function(a, x, backend=backend)
    assert_allclose(found, list(map(tails, a, x)), 1e-12)
    assert_array_equal(function(a[::-2], x[::-2], backend=backend), found[::-2])


@pytest.mark.parametrize(
    ("function", "slope", "points"),
    [
        (special.ndtri, lambda p: 1 / stats.norm.pdf(special.ndtri(p)), [1e-200, 1e-4, 0.5, 0.9]),
        (special.digamma, lambda x: special.polygamma(1, x), [-2.3, 1e-9, 1.46, 30, 1e9]),
        (lambda x: special.gammainc(1, x), stats.expon.pdf, [0, 1e-9, 2, 5, 300]),
        (lambda x: special.gammaincc(20, x), lambda x: -stats.gamma.pdf(x, 20), [1, 20, 21, 99]),
        (lambda x: special.betainc(30, 30, x), stats.beta(30, 30).pdf, [0, 0.01, 0.5, 0.6, 1]),
        (lambda t: special.stdtr(3, t), stats.t(3).pdf, [-1e9, -1, 0, 1e-12, 1e-7, 4]),
        (
            lambda p: special.stdtrit(3, p),
            lambda p: 1 / stats.t.pdf(stats.t.ppf(p, 3), 3),
            [1e-9, 0.5, 0.6],
        ),
    ],
)
def test_slopes_in_the_point(function, slope, points):
    points = np.array(points, float)
    assert_allclose(run(dl.jacobian(function), points), slope(points), 1e-11)


@pytest.mark.parametrize(
    "function", [lambda a: special.gammaincc(a, 0.8 * a), lambda a: special.betainc(a, 2 * a, 0.3)]
)
def test_slopes_in_the_parameters(function):
    a = np.array([0.01, 0.5, 1, 2, 10, 15, 200])
    differences = (function(a * (1 + 1e-5)) - function(a * (1 - 1e-5))) / (2e-5 * a)
    assert_allclose(run(dl.jacobian(function), a), differences, 1e-6)


def test_scipys_error_state_is_heeded():
    def function(p):
        with special.errstate(all="raise"):
            try:
                return special.ndtri(p)
            except special.SpecialFunctionError:
                return -9.0

    assert_array_equal(run(function, np.array([0.5, 2])), [0, -9])


@pytest.mark.parametrize("ufunc", [special.gammainccinv, special.betaincinv])
def test_the_inverses_in_the_lanes(ufunc):
    a, b, level, is_low = parameters_and_levels(-1, 3)
    level = np.where(is_low, np.maximum(level, 1e-20), 1 - level / 2)
    operands = [x.reshape(-1, 20) for x in (*(a, b)[: ufunc.nin - 1], level)]
    operands[0] = operands[0][:, :1]
    signature = f"(1),{','.join(['(n)'] * (ufunc.nin - 1))}->(n)"
    found = eager.vectorize(lambda *x: ufunc(*x), signature=signature)(*operands, backend="simd")
    is_inside = operands[-1] < 1
    assert_allclose(found[is_inside], ufunc(*operands)[is_inside], 1e-11)

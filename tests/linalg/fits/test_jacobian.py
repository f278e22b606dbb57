"""``jacobian`` through Python's own constructs."""

import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.oracle import draw
from tests.frontend.plain_loop import Cases
from tests.linalg.fits.differences import assert_as_differences

cases = Cases()


@cases
def a_branch_and_a_while(t):
    x, root = 2 + t, 1.0
    while abs(root * root - x) > 1e-15:
        root = (root + x / root) / 2
    if root > 1.4:
        return np.array([math.exp(root), 1])
    return np.zeros(2)


@cases
def a_state_that_the_argument_reaches_late(t):
    a, b, c, path = 1.0, 1.0, 1.0, np.zeros(300)
    for i in range(300):
        a, b, c = (a + b) / 2, np.sin(c), c * np.cos(t + 0.05)
        path[i] = a
        if a < 0.7:
            break
    return path[[3, 50, 299]]


@cases
def assignment_lists_and_selections(t):
    x = np.sin(np.arange(9.0) + t)
    x[x.argmax()] *= x[0]
    x[1:4] += x[4:7] ** 2
    return np.array([sum(v * v for v in x if v > 0.1), x[x < -0.1].prod()])


@cases
def an_exception_that_it_catches(t):
    try:
        return np.linalg.cholesky([[1, 2], [2, 1 + t]])[0]
    except np.linalg.LinAlgError:
        return np.linalg.solve([[1, 2], [2, 1 + t]], [1, t])


@cases
def equal_largest_terms(t):
    x = np.array([t, -t, -1])
    sums = [scipy.special.logsumexp(x), scipy.special.logsumexp(x, b=x * x)]
    return np.append(scipy.special.softmax(x), sums)


@cases
def fits(t):
    a, b = abs(draw((9, 3), float)) + t * draw((9, 3), float, 1), draw(9, float, 2) + 1
    return np.append(*dl.nnls(a, b))


@cases.each
def test_as_differences(function):
    assert_as_differences(function, step=1e-4, tolerance=1e-5)


def test_a_kernel(backend):
    assert_as_differences(a_branch_and_a_while, backend=backend)


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (50,)])
def test_output_axes_come_first(shape):
    x, weights = draw(shape, float), draw((4, 2), float, 1)
    found = dl.jacobian(lambda x: weights * np.sum(np.sin(x)))(x)
    assert_allclose(found, np.multiply.outer(weights, np.cos(x)), strict=True)


def test_arguments_are_told_apart_from_the_same_value_elsewhere():
    @eager.vectorize(signature="()->(),(),(),()")
    def slopes(x):
        both = dl.jacobian(lambda a, b, *, c: a * b * b * c, argnums=(0, -1))(x, x, c=x)
        inner = dl.jacobian(lambda a: a * dl.jacobian(lambda b: a * b)(a))(x)
        return *both, inner, dl.jacobian(lambda a: x)(x)

    assert_array_equal(slopes(3, backend="lapack"), [27, 54, 6, 0])


def test_single_precision_stays_and_nan_spreads():
    found = eager.vectorize(dl.jacobian(np.log), signature="()->()")(
        np.float32([2, -1]), backend="lapack"
    )
    assert_array_equal(found, np.float32([0.5, np.nan]), strict=True)


def test_a_second_derivative_that_is_lost_is_not_zero():
    hessian = dl.jacobian(dl.jacobian(lambda p: np.linalg.norm(p) ** 2))
    assert np.isnan(hessian(np.zeros(2)).diagonal()).all()


@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_a_matrix_fails_where_the_function_would(backend):
    slope = dl.jacobian(lambda a: np.linalg.inv(a).sum())
    found, info = eager.vectorize(slope, signature="(n,n)->(n,n)")(
        [[[2.0]], [[0]]], backend=backend, return_info=True
    )
    assert_array_equal(found.ravel(), [-0.25, np.nan])
    assert info.tolist() == [0, 1]


def test_the_caller_can_catch_what_the_function_raises():
    @eager.vectorize(signature="()->()")
    def slope(x):
        try:
            return dl.jacobian(math.sqrt)(x)
        except ValueError:
            return -1.0

    assert_array_equal(slope([4, -4], backend="lapack"), [0.25, -1])


def test_an_inner_vectorized_function_can_catch_its_own_failures():
    inner = dl.vectorize(an_exception_that_it_catches, signature="()->(k)")
    outer = eager.vectorize(lambda t: inner(t, on_error="nan"), signature="()->(k)")
    assert_allclose(outer(0.0, backend="lapack"), an_exception_that_it_catches(0.0))


def writes_outside(x):
    seen = x * 0

    def square(y):
        seen[0] = y[0]
        return y * y

    return dl.jacobian(square)(x)


def counts_its_calls(x):
    calls = 0

    def square(y):
        nonlocal calls
        calls += 1
        return y * y

    return dl.jacobian(square)(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (writes_outside, "changes something outside"),
        (counts_its_calls, "changes something outside"),
        (dl.jacobian(lambda x: x[x > 0]), "length depends on its argument"),
        (dl.jacobian(lambda x: x * 1j), "function must be real"),
        (lambda x: dl.jacobian(abs)(x * 1j), "argument must be real"),
        (dl.jacobian(np.sin, 1), "argnums is 1"),
    ],
)
def test_what_has_no_derivative_here_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        eager.vectorize(function, signature="(n)->(n,n)")(np.ones((2, 3)), backend="lapack")

"""A callback sees the items that take its path and no others, and fails them one by one."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend import spies

#: Not a whole number of packs.
X = np.linspace(-2, 2, 37)

wary = spies.CALLED_BACK["wary"]
halved, fussy = spies.CALLED_BACK["halved"], spies.CALLED_BACK["fussy"]


def in_a_branch(x):
    return wary(x) if x > 0.5 else x


def in_loops(x):
    while x < 1:
        for _ in range(12):
            x = x + wary(x / 2) / 16 + 0.125
    return x


def after_a_return(x):
    if x < 0:
        return -1.0
    return wary(x)


def after_a_failure(x):
    assert x < 1
    return wary(x)


def in_a_handler(x):
    try:
        return wary(x)
    except IndexError:
        return wary(x / 4) + 10


def twice_alike(x):
    return wary(x) + wary(x)


def of_a_selection(x):
    row = x + np.arange(-2.0, 3.0)
    return float(wary(row[row > -1]).sum())


def unused(x):
    wary(x)
    return x


def plain_loop(function, *operands):
    """The results, with NaN for what raises."""
    results = []
    for item in zip(*operands, strict=True):
        try:
            results.append(function(*item))
        except Exception:
            results.append(np.nan)
    return results


@pytest.mark.parametrize(
    "function",
    [
        *(in_a_branch, in_loops, after_a_return, after_a_failure, in_a_handler, twice_alike),
        *(of_a_selection, unused),
    ],
)
def test_it_is_called_exactly_as_in_the_plain_loop(function, backend):
    for x in X, X[:3]:
        spies.SEEN.clear()
        expected, calls = plain_loop(function, x), collections.Counter(spies.SEEN)
        spies.SEEN.clear()
        found = eager.vectorize(function, signature="()->()")(x, on_error="nan", backend=backend)
        assert_array_equal(found, expected)
        assert collections.Counter(spies.SEEN) == calls


def test_learning_its_outputs_shows_it_no_constants_of_a_path_that_no_item_takes():
    def function(x):
        b = 0.0
        for count in range(3):
            try:
                b = fussy(b, count) + 0.5
            except KeyError:
                x = -x
        return x + b

    spies.SEEN.clear()
    assert_array_equal(eager.vectorize(function, signature="()->()")(X), X + 1.5)
    assert {seen[1:] for seen in spies.SEEN} == {("0.0", "0.0"), ("0.5", "1.0"), ("1.0", "2.0")}


def test_it_sees_no_item_outside_the_mask(cpu_backend):
    spies.SEEN.clear()
    is_chosen = X > -1.5
    run = eager.vectorize(lambda x: wary(x + 1) * 2, signature="()->()")
    found = run(X, where=is_chosen, backend=cpu_backend)
    assert_array_equal(found, np.where(is_chosen, 2 * abs(X + 1), np.nan))
    assert len(spies.SEEN) == is_chosen.sum()


def test_python_runs_for_each_item_though_all_share_its_inputs(cpu_backend):
    spies.SEEN.clear()
    run = eager.vectorize(lambda x, shared: x + wary(shared), signature="(),()->()")
    assert_array_equal(run(X, 0.5, backend=cpu_backend), X + 0.5)
    assert len(spies.SEEN) == len(X)


@pytest.mark.falls_back
def test_it_sees_nothing_of_a_lane_that_has_fallen_back():
    spies.SEEN.clear()
    x = np.array([0.0, 1e300, 3e200])
    found = eager.vectorize(lambda x: wary(np.sin(x)), signature="()->()")(x, backend="simd")
    assert_allclose(found, abs(np.sin(x)))
    assert_allclose(sorted(float(seen) for _, seen in spies.SEEN), np.sort(np.sin(x)))


def test_the_first_handler_of_its_class_takes_an_error(backend):
    def function(x, k):
        try:
            try:
                return fussy(x, k)
            except ValueError:
                return -5.0
            except Exception:
                raise
        except LookupError:
            return -7.0

    k = np.arange(len(X))
    expected = np.where(k % 4 == 3, -7, np.where(X > 1, np.nan, X % 2))
    run = eager.vectorize(function, signature="(),()->()")
    found, info = run(X, k, return_info=True, backend=backend)
    assert_array_equal(found, expected)
    assert_array_equal(info > 0, np.isnan(expected))


def test_the_error_of_the_first_item_is_the_cause(cpu_backend):
    run = dl.vectorize(lambda x: wary(x) + 1, signature="()->()")
    with pytest.raises(dl.BatchError, match=r"(?s)index \(1,\).*IndexError: too small") as caught:
        run(np.array([1, -2, 0, -3.0]), backend=cpu_backend).compute()
    assert caught.value.indices == [(1,), (3,)]
    assert isinstance(caught.value.__cause__, IndexError)


def asks_for_the_class(x):
    try:
        return wary(x)
    except Exception as error:
        return 1.0 if isinstance(error, IndexError) else 2.0


def reads_an_attribute(x):
    try:
        return wary(x)
    except OSError as error:
        return 1.0 if error.errno else 2.0


def reads_the_arguments(x):
    try:
        return wary(x)
    except IndexError as error:
        return float(len(error.args))


@pytest.mark.parametrize("function", [asks_for_the_class, reads_an_attribute, reads_the_arguments])
def test_what_only_the_run_knows_of_an_error_is_refused(function):
    with pytest.raises(TypeError, match="cannot be used"):
        eager.vectorize(function, signature="()->()")(X)


def test_an_interrupt_ends_the_call_and_the_kernel_serves_again(cpu_backend):
    def interrupted(x):
        if x == 2:
            raise KeyboardInterrupt
        return x

    ufunc = np.frompyfunc(interrupted, 1, 1)
    run = eager.vectorize(lambda x: ufunc(x) + 1, signature="()->()")
    with pytest.raises(KeyboardInterrupt):
        run(X, backend=cpu_backend)
    assert_array_equal(run(X[:-1], backend=cpu_backend), X[:-1] + 1)


def test_another_function_of_the_same_name_and_shapes_is_not_taken_for_it(cpu_backend):
    for factor in 2, 3:
        ufunc = np.frompyfunc(lambda x, factor=factor: x * factor, 1, 1)
        run = dl.vectorize(lambda x, ufunc=ufunc: ufunc(x) + 1, signature="()->()")
        assert_array_equal(run(X, backend=cpu_backend).compute(), X * factor + 1)


def test_a_function_that_is_traced_twice_may_have_callbacks():
    log = []

    def logging(x):
        log.append("called")
        return special.j0(x) + halved(x, backend="python") + dl.jacobian(special.i0)(x)

    def counting(x):
        log.append("called")
        return special.j0(x + len(log))

    halved = eager.vectorize(spies.halved, signature="()->()")
    without_source = eval("lambda x: special.j0(x)")
    expected = special.j0(X) + X // 2 + special.i1(X)
    assert_allclose(eager.vectorize(logging, signature="()->()")(X), expected, atol=1e-8)
    assert_array_equal(eager.vectorize(without_source, signature="()->()")(X), special.j0(X))
    with pytest.raises(TypeError, match="from one call to the next"):
        eager.vectorize(counting, signature="()->()")(X)


POINTS = np.array([0, 1e-12, 1e-6, 0.01, 1, 7.5, 300, 1e5])


@pytest.mark.parametrize(
    ("function", "derivative", "x"),
    [
        (special.j0, lambda x: -special.j1(x), POINTS),
        (special.dawsn, lambda x: 1 - 2 * x * special.dawsn(x), POINTS[:6]),
        (special.rgamma, lambda x: -special.digamma(x) * special.rgamma(x), POINTS[1:6]),
        (special.k0, lambda x: -special.k1(x), POINTS[1:7]),
        (lambda x: special.gdtr(1.0, 2.0, x), lambda x: x * np.exp(-x), POINTS[:6]),
        (lambda x: special.beta(x, x + 1), None, POINTS[3:6]),
        (lambda x: wary(x) ** 2, lambda x: 2 * x, POINTS[1:]),
    ],
)
def test_its_derivative_has_six_digits_at_any_scale(function, derivative, x, cpu_backend):
    def of_beta(x):
        terms = special.digamma(x) + special.digamma(x + 1) - 2 * special.digamma(2 * x + 1)
        return special.beta(x, x + 1) * terms

    run = eager.vectorize(lambda x: dl.jacobian(function)(x), signature="()->()")
    assert_allclose(run(x, backend=cpu_backend), (derivative or of_beta)(x), 1e-6, 1e-9)


def test_second_derivatives_of_a_ufunc():
    found = dl.jacobian(dl.jacobian(lambda x: special.j0(x[0] * x[1])))(np.array([1.0, 2.0]))
    first, second = special.jvp(0, 2), special.jvp(0, 2, 2)
    mixed = first + 2 * second
    assert_allclose(found, [[4 * second, mixed], [mixed, second]], 1e-5)


def test_the_derivative_of_python_on_arrays():
    norm = eager.vectorize(lambda v: np.sqrt(v @ v), signature="(n)->()")
    found = dl.jacobian(lambda v: norm(v * v, backend="python"))(v := np.array([1.0, 2e-3, 30]))
    # Differences lose a third of the digits of the value itself, which is 900.
    assert_allclose(found, 2 * v**3 / np.sqrt((v**4).sum()), 1e-7, 900 * 1e-10)


@pytest.mark.slow
def test_a_model_with_an_unknown_ufunc_is_fitted(cpu_backend):
    def peak(t, area, sigma, gamma):
        return area * special.voigt_profile(t, sigma, gamma)

    t, truth = np.linspace(-5, 5, 41), np.array([[2, 1, 0.5], [3, 0.7, 0.9], [1, 1.2, 0.3]])
    series = np.array([peak(t, *row) for row in truth])
    fit = eager.curve_fit(peak, t, series, p0=[1, 1, 1], backend=cpu_backend)
    assert_allclose(fit[0], truth, 1e-6)


def a_bessel_iteration(x):
    while abs(special.j0(x)) > 1e-9:
        x = x + special.j0(x) / special.j1(x)
    return x


def a_filter(x):
    for _ in range(200):
        x = 0.9 * x + 0.1
    return special.i0e(x)


@pytest.mark.parametrize(
    ("function", "chosen"),
    [(lambda x: special.i0e(x), "lapack"), (a_bessel_iteration, "lapack"), (a_filter, "simd")],
)
def test_a_kernel_is_chosen_only_where_its_own_steps_outweigh_the_callbacks(function, chosen):
    report = dl.explain(dl.vectorize(function, signature="()->()"), X / 10 + 2, backend="cpu")
    assert (report.backend, report.matches_loop) == (chosen, True)

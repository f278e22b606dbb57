"""A function of NumPy or SciPy that is written in Python is traced, or refused with its remedy."""

import numpy as np
import pytest
from numpy.polynomial import chebyshev, legendre
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, signal, spatial, special, stats

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._frontend.tracers.registry import implementation_of
from tests.frontend.oracle import assert_as_numpy, by_numpy, draw

#: Each function, with what makes its arguments of a series, a positive series and a matrix.
CASES = {
    np.rollaxis: lambda x, p, a: (a, 1),
    np.i0: lambda x, p, a: (5 * x,),
    np.resize: lambda x, p, a: (x, (2, 5)),
    np.apply_over_axes: lambda x, p, a: (np.sum, a, [0]),
    np.atleast_3d: lambda x, p, a: (a,),
    np.sort_complex: lambda x, p, a: (x,),
    np.fft.fftshift: lambda x, p, a: (x,),
    np.linalg.tensorinv: lambda x, p, a: (a, 1),
    np.histogram_bin_edges: lambda x, p, a: (x, 3),
    chebyshev.chebval: lambda x, p, a: (x, p),
    legendre.legvander: lambda x, p, a: (x, 3),
    linalg.khatri_rao: lambda x, p, a: (a, a),
    linalg.cosm: lambda x, p, a: (a,),
    linalg.leslie: lambda x, p, a: (x, p[1:]),
    linalg.orthogonal_procrustes: lambda x, p, a: (a, a @ a),
    integrate.simpson: lambda x, p, a: (x, np.cumsum(p)),
    integrate.cumulative_trapezoid: lambda x, p, a: (x,),
    integrate.romb: lambda x, p, a: (x[:5],),
    special.log_softmax: lambda x, p, a: (x,),
    signal.sawtooth: lambda x, p, a: (9 * x, 0.3),
    signal.vectorstrength: lambda x, p, a: (x, 2.0),
    spatial.procrustes: lambda x, p, a: (a, a @ a),
    stats.kstatvar: lambda x, p, a: (x,),
    stats.zmap: lambda x, p, a: (x, p),
    stats.tmax: lambda x, p, a: (x, 9.0),
}
OPERANDS = draw((7, 6), float), abs(draw((7, 6), float, 1)) + 0.1, draw((7, 3, 3), float, 2)


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_it_is_traced_like_the_users_own(function):
    assert implementation_of(function) is None
    arguments = CASES[function]
    assert_as_numpy(
        lambda *own: function(*arguments(*own)), *OPERANDS, backend="lapack", roundings=1e4
    )


def test_a_decorated_statistic_keeps_its_rule_for_nan(cpu_backend):
    x = OPERANDS[0].copy()
    x[2, 3] = np.nan
    assert_as_numpy(lambda x: stats.sem(x), x, backend=cpu_backend)


def test_place_takes_its_values_in_order_and_starts_over(cpu_backend):
    def placed(x, p):
        x, y = x.copy(), np.zeros((2, 3))
        np.place(x, x > -0.5, p[:2])
        np.place(y, p > 0.7, 3 * p[p > 0.7])
        return x, y

    assert_as_numpy(placed, *OPERANDS[:2], backend=cpu_backend)


def test_a_string_that_the_data_choose_may_go_into_a_message_or_be_compared():
    def complaining(x):
        why = "too low" if x < 0 else "too high"
        if abs(x) > 1:
            raise ValueError(why)
        return x

    def comparing(x):
        return float(("low" if x < 0 else "high") == "low")

    x = np.array([-2, 0.5, 2])
    found = eager.vectorize(complaining, signature="()->()")(x, on_error="nan")
    assert_array_equal(found, [np.nan, 0.5, np.nan])
    assert_array_equal(eager.vectorize(comparing, signature="()->()")(x), [1, 0, 0])


def test_only_the_flag_that_does_not_depend_on_memory_is_known():
    def writeable(x):
        return x.copy()[1:].flags.writeable, x[0].flags.writeable

    assert_as_numpy(writeable, OPERANDS[0], backend="lapack")
    for function in lambda x: x.flags.owndata, lambda x: (np.outer(x, x).T + 1).flags.c_contiguous:
        with pytest.raises(TypeError, match=r"The attribute flags\.\w+ cannot"):
            eager.vectorize(function, signature="(n)->()")(OPERANDS[0])


def test_a_refusal_shows_how_to_wrap_the_call(cpu_backend):
    remedy = r'dl\.vectorize\(scipy\.linalg\.hessenberg, signature=\.\.\.\)\(x, backend="python"\)'
    square = "(n,n)->(n,n)"
    with pytest.raises(TypeError, match=remedy):
        eager.vectorize(lambda x: linalg.hessenberg(x) + 1, signature=square)(OPERANDS[2])

    def wrapped(x):
        return dl.vectorize(linalg.hessenberg, signature=square)(x, backend="python") + 1

    found = eager.vectorize(wrapped, signature=square)(OPERANDS[2], backend=cpu_backend)
    assert_allclose(found, by_numpy(linalg.hessenberg, square, OPERANDS[2])[0] + 1)


def test_a_refusal_names_the_option_that_stopped_the_trace():
    def spectrum(x):
        return signal.welch(x, nperseg=4, detrend=lambda part: part)[1]

    message = r"^scipy\.signal\.welch cannot .* a function as detrend\. Give 'constant'"
    with pytest.raises(TypeError, match=message):
        eager.vectorize(spectrum, signature="(n)->(3)")(OPERANDS[0])


def test_an_assigned_shape_is_refused_where_others_would_not_see_it():
    def under_a_view(x):
        row = (y := x + 1)[:3]
        y.shape = 2, 3
        return row[0]

    def in_a_branch(x):
        y = x + 1
        if x[0] > 0:
            y.shape = 2, 3
        return y.ndim

    for function in under_a_view, in_a_branch:
        with pytest.raises(TypeError, match=r"shape.* Use reshape"):
            eager.vectorize(function, signature="(n)->()")(OPERANDS[0])


def test_a_product_of_polynomials_can_be_an_output(cpu_backend):
    assert_as_numpy(lambda x, p: np.polymul(x, p[:2]), *OPERANDS[:2], backend=cpu_backend)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: integrate.simpson(x),
        lambda x: spatial.distance.cityblock(x, x[::-1]),
        lambda x: np.apply_over_axes(np.sum, x, [0])[0],
    ],
)
@pytest.mark.parametrize("backend", ["lapack", "python"])
def test_the_gap_of_a_masked_operand_flows_through_it_as_nan(function, backend):
    x = np.ma.masked_greater(OPERANDS[0], 1)
    found = eager.vectorize(function, signature="(n)->()")(x, backend=backend)
    assert_allclose(found, [function(row) for row in x.filled(np.nan)])
    assert 0 < np.isnan(found).sum() < len(x)


def test_an_attribute_that_a_module_lacks_has_its_default():
    def scaled(x):
        return x * getattr(np, "no_such_name", 2) + hasattr(np, "no_such_name")

    assert eager.vectorize(scaled, signature="()->()")([3.0], backend="lapack") == [6]

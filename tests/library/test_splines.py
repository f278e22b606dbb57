"""What the tables of cases leave out of interpolation: kernels, few points, gaps and refusals."""

import contextlib

import numpy as np
import pytest
from scipy import interpolate
from scipy.spatial import distance

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.expressions import assert_as_plain_loop
from tests.runtime.cuda.emulation import emulated_gpu

TIME = np.array([0.0, 0.5, 2, 2.25, 4, 7])
ASKED = np.linspace(-1, 8, 7)


@pytest.mark.parametrize("kernel", ["simd", "ptx"])
def test_kernels_agree(kernel):
    cases = ["interpolate.CubicSpline(W, x)(y)", "distance.pdist(a)"]
    backend = "cuda" if kernel == "ptx" else kernel
    with emulated_gpu(kernels=True) if kernel == "ptx" else contextlib.nullcontext():
        assert_as_plain_loop(cases, backend=backend, is_finite=True, roundings=1e4)


def test_kernels_agree_on_selections():
    cases = [
        "g = np.cumsum(1 + abs(k) / 2); interpolate.CubicSpline(g, x)(W)",
        "interpolate.interp1d(g, x, 'quadratic', fill_value='extrapolate')(W)",
        "distance.pdist(a)",
    ]
    options = {"selection": "mask", "is_finite": True, "fewest": 3, "roundings": 1e4}
    assert_as_plain_loop(cases, backend="simd", **options)


@pytest.mark.parametrize("ends", ["not-a-knot", "periodic", ("natural", "not-a-knot")], ids=str)
def test_every_count_of_points(ends):
    def filled(y):
        is_known = np.isfinite(y)
        y = y[is_known]
        y[-1:] = y[:1] if ends == "periodic" else y[-1:]
        return interpolate.CubicSpline(TIME[is_known], y, bc_type=ends)(ASKED)

    series = np.where(np.tri(7, 6, -1, bool), np.cos(TIME), np.nan)
    ours = eager.vectorize(filled, signature="(n)->(m)")
    found, info = ours(series, backend="lapack", return_info=True)
    assert (info > 0).tolist() == [True, True, False, False, False, False, False]
    np.testing.assert_allclose(found[2:], list(map(filled, series[2:])), atol=1e-12)


@pytest.mark.parametrize("kind", [interpolate.CubicSpline, interpolate.PchipInterpolator])
def test_nan_is_missing_data_and_disorder_is_a_failure(kind):
    ours = eager.vectorize(lambda x, y: kind(x, y)(1.0), signature="(n),(n)->()")
    x, y = np.array([TIME, TIME, TIME[::-1]]), np.array([TIME, TIME * np.nan, TIME])
    found, info = ours(x, y, backend="lapack", return_info=True)
    assert found[0] == pytest.approx(1) and np.sign(info).tolist() == [0, -1, 1]


def test_nan_spoils_a_whole_spline_of_interp1d_but_not_its_filling():
    def spline(y):
        return interpolate.interp1d(TIME, y, "cubic", bounds_error=False, fill_value=9)(ASKED)

    y = np.where(TIME == 2, np.nan, TIME)
    found = eager.vectorize(spline, signature="(n)->(m)")(y, backend="lapack")
    np.testing.assert_array_equal(found, spline(y))


def test_a_spline_from_outside_the_function_has_a_derivative():
    table = interpolate.CubicSpline(TIME, np.sin(TIME))
    slope = eager.vectorize(dl.jacobian(lambda x: table(x)), signature="()->()")
    np.testing.assert_allclose(slope(ASKED, backend="lapack"), table(ASKED, 1), atol=1e-13)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda a: interpolate.interp1d(TIME, a[:, 0], kind=5)(1.0), "kind=5"),
        (lambda a: interpolate.CubicSpline(TIME, a[:, 0]).roots()[0], "roots"),
        (lambda a: distance.pdist(a, "yule")[0], "yule"),
        (lambda a: distance.pdist(a, "cosine", w=[1, 2])[0], "keyword w"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_what_is_lacking_is_refused_by_name(function, named):
    with pytest.raises(TypeError, match=named):
        eager.vectorize(function, signature="(n,k)->()")(np.ones((2, 6, 2)))

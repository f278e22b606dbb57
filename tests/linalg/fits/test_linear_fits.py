"""``nnls`` beside SciPy's, and ``robust_regress`` beside statsmodels' ``RLM``."""

import dask.array as da
import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.robust import norms
from statsmodels.robust.robust_linear_model import RLM

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.oracle import draw

EPS = np.finfo(float).eps
DECAYS = np.exp(-np.arange(20)[:, None] / np.geomspace(0.5, 60, 24))
DESIGNS = {
    "tall": draw((20, 6), float),
    "square": draw((5, 5), float),
    "one column": draw((4, 1), float),
    "one row": draw((1, 3), float),
    "wide": draw((5, 12), float),
    "many columns": abs(draw((40, 18), float)),
    "repeated, opposite and zero columns": draw((9, 3), float)[:, [0, 1, 0, 2, 1, 2]]
    * [1, 1, 1, 1, -2, 0],
    "of low rank": abs(draw((12, 3), float)) @ abs(draw((3, 8), float)),
    "in mixed units": draw((12, 4), float) * [1e-9, 1, 1e9, 1e3],
    "a spectrum of decays": DECAYS,
    "nearly dependent": DECAYS[:, ::3],
}


@pytest.mark.parametrize("name", DESIGNS)
def test_nnls_is_optimal_and_as_scipys(name):
    a = DESIGNS[name]
    norms, sparse = np.linalg.norm(a, axis=0), draw((40, a.shape[1]), float, 1).clip(0.5) - 0.5
    exact = sparse / np.where(norms, norms, 1) @ a.T
    b = np.vstack([exact, exact + 0.01 * draw(exact.shape, float, 2), draw(exact.shape, float, 3)])
    x, rnorm = eager.nnls(a, b, backend="lapack")
    residuals, sizes = b - x @ a.T, np.linalg.norm(b, axis=1) + x @ norms
    gradient, rounding = residuals @ a, 200 * EPS * sizes[:, None] * norms
    assert (x >= 0).all() and (gradient <= rounding).all()
    assert (abs(gradient) <= rounding)[x > 0].all()
    assert (abs(rnorm - np.linalg.norm(residuals, axis=1)) <= 50 * EPS * sizes).all()
    theirs = np.array([scipy.optimize.nnls(a, side, maxiter=999)[0] for side in b])
    assert (rnorm <= np.linalg.norm(b - theirs @ a.T, axis=1) + 1e-11 * sizes).all()
    if np.linalg.cond(a / np.where(norms, norms, 1)) < 1e3 and len(a) >= len(norms):
        assert_allclose(x * norms, theirs * norms, atol=1e-11)


def test_nnls_on_every_back_end_with_bad_vectors(backend):
    a, b = draw((7, 6, 3), float), draw((7, 6), float, 1)
    expected = np.array([scipy.optimize.nnls(*pair)[0] for pair in zip(a, b, strict=True)])
    a[1, 0, 0], b[2, 3], b[3], a[4], b[4], b[5] = (
        np.nan,
        np.inf,
        0,
        a[4] * 1e-200,
        b[4] * 1e90,
        b[5] * 1e300,
    )
    (x, rnorm), info = eager.nnls(a, b, backend=backend, return_info=True)
    assert info.tolist() == [0, -1, -1, 0, 0, 0, 0]
    assert_allclose(x, expected * np.array([1, np.nan, np.nan, 0, 1e290, 1e300, 1])[:, None], 1e-12)
    assert_array_equal(np.isfinite(rnorm), info == 0)


def test_nnls_takes_no_rounding_error_for_a_direction(backend):
    a = np.array([[0, 0, 0, 0], [-8, 8, 9, 4], [-1, -4, 1, 6]])
    x, rnorm = eager.nnls(a, [-2, -7, 6], backend=backend)
    assert_allclose([rnorm, *a @ x], [2, 0, -7, 6], atol=1e-12)


@pytest.mark.parametrize("shape", [(3, 4), (4, 4), (6, 5), (7, 12)], ids=str)
def test_nnls_of_integer_matrices_of_low_rank(shape):
    rng, (m, n), count = np.random.default_rng(0), shape, 1000
    rank = min(shape) - 1
    a = rng.integers(-4, 5, (count, m, rank)) @ rng.integers(-4, 5, (count, rank, n))
    a[::2] = rng.integers(-9, 10, (count // 2, m, n)) * (np.arange(m) >= m - rank)[:, None]
    b = rng.integers(-9, 10, (count, m))
    x, rnorm = eager.nnls(a, b, backend="lapack")
    residuals = b - (a @ x[..., None])[..., 0]
    gradient = (residuals[:, None] @ a)[:, 0]
    assert x.min() >= 0 and x.max() < 1e6
    assert gradient.max() < 1e-6 and abs(gradient[x > 0]).max() < 1e-6
    assert_allclose(rnorm, np.linalg.norm(residuals, axis=1), atol=1e-8)


def test_nnls_fits_exact_mixtures_of_many_decays():
    rng, a = np.random.default_rng(0), np.exp(-np.arange(32)[:, None] / np.geomspace(0.5, 60, 60))
    b = rng.random((6, 60)) * (rng.random((6, 60)) < np.c_[np.linspace(0.2, 1, 6)]) @ a.T
    x, rnorm = eager.nnls(a, b, maxiter=300, backend="simd")
    assert x.min() >= 0 and rnorm.max() < 1e-10
    assert_allclose(x @ a.T, b, atol=1e-10)


def test_nnls_fails_when_out_of_iterations():
    with pytest.raises(dl.BatchError, match=r"nnls failed.*maxiter"):
        eager.nnls(DECAYS[:6, :8], np.ones(6), maxiter=1, backend="lapack")


def contaminated(a, count):
    b = draw((count, a.shape[1]), float, 1) @ a.T + draw((count, len(a)), float, 2)
    return b + 9 * (draw(b.shape, float, 3) > 1.3)


LINE = np.stack([np.ones(30), np.arange(1990.0, 2020)], axis=1)


@pytest.mark.parametrize("a", [LINE, draw((90, 7), float), np.ones((9, 1))], ids=np.shape)
@pytest.mark.parametrize(
    ("norm", "theirs"), [("huber", norms.HuberT()), ("bisquare", norms.TukeyBiweight())]
)
def test_robust_regress_is_statsmodels(a, norm, theirs):
    b = contaminated(a, 8)
    b[::2, 3] = np.nan
    found = eager.robust_regress(a, b, norm=norm, backend="lapack")
    for i, series in enumerate(b):
        kept = np.isfinite(series)
        fit = RLM(series[kept], a[kept], theirs).fit(maxiter=999, conv="coefs", tol=1e-11)
        for name, ours in found._asdict().items():
            own = ours[i][kept] if name == "weights" else ours[i]
            assert_allclose(own, getattr(fit, name), 1e-5, 1e-6, err_msg=name)
        assert np.isnan(found.weights[i][~kept]).all()


def test_robust_regress_on_every_back_end_with_bad_series(backend):
    b = contaminated(LINE[:12], 8)
    b[1], b[2, 2:], b[3, 0], b[4], b[5], b[6] = (
        np.nan,
        np.nan,
        np.inf,
        7,
        2 * LINE[:12, 1],
        b[0] * 1e200,
    )
    b[5, 4] = -9e20
    fit, info = eager.robust_regress(LINE[:12], b, backend=backend, return_info=True)
    assert info.tolist() == [0, -1, -1, -1, 0, 0, 0, 0]
    assert fit.nobs.tolist() == [12, 0, 2, -1, 12, 12, 12, 12]
    assert all(np.isnan(x[1:4]).all() for x in fit[:-1])
    assert_allclose(fit.params[0], RLM(b[0], LINE[:12]).fit(tol=1e-12).params, 1e-5)
    assert_allclose(fit.params[4:7], [[7, 0], [0, 2], fit.params[0] * 1e200], 1e-7, 1e-6)
    assert not fit.scale[4:6].any() and not fit.bse[4:6].any()
    assert_array_equal(fit.pvalues[4:6], [[np.nan, np.nan], [1, 0]])
    assert_array_equal(fit.weights[5], np.arange(12) != 4)


def test_counts_whose_scale_creeps_to_zero_converge():
    fit = eager.robust_regress(np.ones((12, 1)), [0] * 8 + [1, 1, 2, 3], backend="lapack")
    assert fit.scale == 0 and abs(fit.params) < 1e-10


def test_a_dependent_column_fails_with_its_number():
    a, b = np.c_[LINE, LINE[:, 1] > 2015], contaminated(LINE, 2)
    b[1, 26:] = np.nan
    assert eager.robust_regress(a, b, backend="lapack", return_info=True).info.tolist() == [0, 3]
    with pytest.raises(dl.BatchError, match=r"\(1,\).*column 3"):
        eager.robust_regress(a, b, backend="lapack")
    options = {"backend": "lapack", "return_info": True}
    assert eager.robust_regress(LINE, b, nan_policy="propagate", **options).info.tolist() == [0, -1]
    assert eager.robust_regress(LINE, b, min_count=27, **options).info.tolist() == [0, -1]


def test_a_column_whose_rows_are_all_outliers_fails(backend):
    is_late = np.arange(30) >= 28
    a, b = np.c_[LINE, is_late], np.tile(draw((30,), float), (4, 1))
    b[:, is_late] += [[40, 41], [20, 90], [-50, 50], [20, 90]]
    b[3, ~is_late] = 0
    fit, info = eager.robust_regress(a, b, norm="bisquare", backend=backend, return_info=True)
    assert info.tolist() == [0, 3, 3, 3]
    assert fit.pvalues[0, 2] < 1e-9 and np.isnan(fit.pvalues[1:]).all()
    with pytest.raises(dl.BatchError, match=r"column 3.*outliers"):
        eager.robust_regress(a, b, norm="bisquare", backend=backend)


def test_so_does_a_level_that_has_no_column_of_its_own():
    is_late = np.arange(30) >= 28
    b = draw((30,), float) + np.r_[np.zeros(28), 20, 90]
    options = {"norm": "bisquare", "backend": "lapack", "return_info": True}
    assert eager.robust_regress(np.c_[np.ones(30), ~is_late], b, **options).info == 2


@pytest.mark.parametrize("name", ["nnls", "robust_regress"])
def test_lazy_single_masked_and_inner_calls_agree(name):
    a, b = abs(draw((12, 2), "f4")), contaminated(abs(draw((12, 2), float)), 9).astype("f4")
    expected = getattr(eager, name)(a, b, backend="lapack")
    assert expected[0].dtype == np.float32
    for form in da.from_array(b, 4), np.ma.array(b, mask=False), b.astype(">f4"):
        for ours, theirs in zip(
            getattr(dl, name)(a, form, backend="lapack").compute(), expected, strict=True
        ):
            assert_array_equal(ours, theirs, strict=True)

    @eager.vectorize(signature="(m)->(n)")
    def of_selected_rows(y):
        return getattr(dl, name)(a[y < y.max()], y[y < y.max()])[0]

    assert_allclose(
        of_selected_rows(b, backend="lapack"), of_selected_rows(b, backend="python"), 1e-5
    )


@pytest.mark.parametrize("name", ["nnls", "robust_regress"])
@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (LINE, np.ones(5), "b does not fit"),
        (LINE[0], LINE[0], "a must be"),
        (LINE * 1j, LINE[:, 0], "real"),
    ],
)
def test_a_mistake_is_named_at_the_call(name, a, b, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(dl, name)(a, b)

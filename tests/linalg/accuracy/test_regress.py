"""`regress` against statsmodels, and on the designs that users get wrong by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.regression.linear_model import WLS

import dasklinalg as dl
from dasklinalg._linalg.operations.student import two_sided_p_values
from tests.linalg.accuracy.running import assert_same, run

TIME = np.arange(24.0)
LINE = np.stack([np.ones(24), TIME, np.cos(TIME)], axis=1)
DESIGNS = {
    "a constant": LINE,
    "a constant of another size, last": LINE[:, ::-1] * [1, 1, -7],
    "no constant": np.stack([TIME + 1, np.sin(TIME), np.cos(TIME)], axis=1),
    "dummies that imply a constant": np.stack([TIME % 2, 1 - TIME % 2, TIME], axis=1),
}


def _series(count=11, gaps=0.2):
    rng = np.random.default_rng(0)
    b = 5 + 0.1 * TIME + rng.normal(size=(count, 24)) * np.logspace(-3, 1, count)[:, None]
    return np.where(rng.random(b.shape) < gaps, np.nan, b)


def _assert_as_statsmodels(results, a, b, weights, rtol):
    *fields, info = results
    assert not info.any()
    for i, series in enumerate(b):
        fit = WLS(series, a, np.where(weights[i] == 0, np.nan, weights[i]), missing="drop").fit(
            method="qr"
        )
        for name, field in zip(dl.regress(a, b)._fields, fields, strict=True):
            # A relative error in t becomes up to nobs times that in its tail.
            tolerance = rtol * (30 if name == "pvalues" else 1)
            tiny = np.finfo(fields[0].dtype).tiny
            assert_allclose(field[i], getattr(fit, name), tolerance, tiny, err_msg=name)


@pytest.mark.parametrize("design", DESIGNS)
def test_every_field_is_that_of_statsmodels(backend, design):
    a, b = DESIGNS[design].copy(), _series()
    weights = np.random.default_rng(1).uniform(0.1, 3, b.shape)
    a[3, 1], weights[2, 5], weights[4, 6:8] = np.nan, np.nan, 0
    results = run(dl.regress, a, b, weights=weights, backend=backend)
    _assert_as_statsmodels(results, a, b, weights, rtol=1e-9)


@pytest.mark.parametrize("degree", [1, 2])
def test_calendar_years_in_single_precision(backend, degree):
    a, b = np.vander(1990 + TIME, degree + 1).astype("f4"), _series()[8:].astype("f4")
    results = run(dl.regress, a, b, backend=backend)
    assert [x.dtype for x in results] == ["f4"] * 5 + ["i8", "i4"]
    _assert_as_statsmodels(results, a.astype("f8"), b.astype("f8"), np.ones(b.shape), rtol=2e-3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_units_of_a_column_never_change_the_fit(backend, dtype):
    a, b, reach = LINE.astype(dtype), _series().astype(dtype), np.finfo(dtype).maxexp * 3 // 4
    units = np.ldexp(1.0, [-reach, reach, 0]).astype(dtype)
    params, bse, *others = run(dl.regress, a * units, b, backend=backend)
    expected = run(dl.regress, a, b, backend=backend)
    assert_same([params * units, bse * units, *others], expected, backend)


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_data_and_weights_whose_squares_leave_the_range(backend, scale):
    b = _series()
    params, bse, *others = run(
        dl.regress, LINE, b * scale, weights=np.full(24, scale), backend=backend
    )
    expected = run(dl.regress, LINE, b, backend=backend)
    for found, wanted in zip([params / scale, bse / scale, *others], expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-8)


def test_a_trend_over_nanoseconds(backend):
    t = np.arange("2020-01", "2022-01", dtype="datetime64[M]").astype("M8[ns]").astype("i8")
    a, b = np.stack([np.ones_like(t), t], axis=1), 3 + 2e-17 * (t - t[0])
    params, *_, info = run(dl.regress, a, b, backend=backend)
    assert info == 0
    assert_allclose(params, [3 - 2e-17 * t[0], 2e-17], rtol=1e-12)


def test_a_polynomial_of_degree_ten_far_from_the_origin_is_not_dependent(backend):
    x = np.linspace(-8.8, -3.1, 82)
    coefficients = np.poly(np.linspace(-8, -4, 10))
    params, *_, info = run(
        dl.regress, np.vander(x, 11), np.polyval(coefficients, x), backend=backend
    )
    assert info == 0
    assert_allclose(params, coefficients, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_dependent_column_fails_with_its_number(backend, dtype):
    one, t, wave = LINE.T.astype(dtype)
    columns = [
        [one, t, wave, t * t],
        [0 * t, t, wave, one],
        [one, t, t / 3, wave],
        [t % 2, 1 - t % 2, wave, one],
        [1000 + wave, 1000 + t / 100, wave - t / 100, t * t],
        [one, t, t == 7, wave],
    ]
    b = np.tile(np.where(t == 7, np.nan, np.sin(t)), (6, 1))
    a = np.array(columns, dtype).mT
    *fields, nobs, info = run(dl.regress, a, b, backend=backend)
    assert info.tolist() == [0, 1, 3, 4, 3, 3]
    assert nobs.tolist() == [23] + [-1] * 5
    assert all(np.isnan(x[1:]).all() and np.isfinite(x[0]).all() for x in fields)
    with pytest.raises(dl.BatchError, match=r"index \(1,\): column 1 .* depends on earlier ones"):
        dl.regress(a, b, backend=backend).compute()


@pytest.mark.parametrize(
    ("min_count", "codes"), [(None, [-1, -1, -1, 0]), (3, [-1, -1, 0, 0]), (0, [-1, 3, 0, 0])]
)
def test_too_few_rows_are_missing_data_with_a_true_count(backend, min_count, codes):
    counts = np.array([0, 2, 3, 4])
    b = np.where(counts[:, None] > TIME, np.sin(TIME), np.nan)
    params, bse, *_, nobs, info = run(dl.regress, LINE, b, min_count=min_count, backend=backend)
    assert info.tolist() == codes
    assert_array_equal(nobs, np.where(info > 0, -1, counts))
    assert_array_equal(np.isfinite(params).all(1), info == 0)
    assert np.isfinite(bse).all(1).tolist() == [False, False, False, True]


@pytest.mark.parametrize("rows", [0, 2])
def test_a_design_with_fewer_rows_than_terms(rows):
    fit, info = dl.regress(np.eye(rows, 4), np.ones((3, rows)), return_info=True).compute()
    assert (info.tolist(), fit.nobs.tolist()) == ([-1] * 3, [rows] * 3)
    assert np.isnan(fit.params).all()


def test_a_negative_weight_fails_and_a_gap_can_propagate(backend):
    weights = np.ones((3, 24))
    weights[1, 4] = -1
    b = _series(3, gaps=0)
    b[2, 0] = np.nan
    *_, info = run(dl.regress, LINE, b, weights=weights, nan_policy="propagate", backend=backend)
    assert info.tolist() == [0, 5, -1]


def test_a_flat_series_has_no_significant_trend(backend):
    b = np.where(np.isnan(_series()), np.nan, -1.8)
    params, bse, t, p, rsquared, _, info = run(dl.regress, LINE, b, backend=backend)
    assert_allclose(params, [[-1.8, 0, 0]] * len(b), atol=1e-14)
    assert not (bse.any() or info.any())
    assert all(np.isnan(x).all() for x in (t, p, rsquared))


def test_p_values_far_into_the_tails(backend):
    t = np.concatenate([np.linspace(0, 6, 49), np.geomspace(6, 1e9, 40), [np.inf]])
    freedom = np.array([1, 2, 3, 4, 5, 7, 10, 17, 31, 50, 100, 400, 1e4, 1e7])
    function = dl.eager.vectorize(two_sided_p_values, signature="(n),()->(n)")
    found = function(-t.reshape(-1, 1, 3), freedom, backend=backend)
    expected = 2 * stats.t.sf(t.reshape(-1, 1, 3), freedom[:, None])
    assert_allclose(found, expected, rtol=2e-12, atol=1e-300)


@pytest.mark.parametrize(
    ("a", "keywords", "error", "message"),
    [
        (LINE * 1j, {}, TypeError, "must be real"),
        (LINE[:, :0], {}, ValueError, "no columns"),
        (LINE[1:], {}, ValueError, "b does not fit"),
        (LINE, {"min_count": 2.5}, TypeError, "min_count must be an integer"),
        (LINE, {"min_count": -1}, ValueError, "min_count must not be negative"),
        (LINE, {"nan_policy": "drop"}, ValueError, "nan_policy must be one of"),
    ],
)
def test_refusals(a, keywords, error, message):
    with pytest.raises(error, match=message):
        dl.regress(a, TIME, **keywords)

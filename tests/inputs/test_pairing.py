"""The plain functions pair entries by position, and refuse labels that say otherwise."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg import eager

DAYS = pd.date_range("2020-01-01", periods=5)
DESIGN = pd.DataFrame({"one": 1.0, "t": np.arange(5.0)}, DAYS)
SERIES = 2 * DESIGN.t
COVARIANCE = pd.DataFrame([[4.0, 1], [1, 9]], list("ab"), list("ab"))
WEIGHTS = pd.Series([1.0, 2], list("ab"))
dot = eager.vectorize(np.dot, signature="(n),(n)->()")
difference = eager.vectorize(np.subtract, signature="(),()->()")

#: Each with an operand that it pairs rightly.
CALLS = {
    "regress": (lambda y: dl.regress(DESIGN, y).params.compute(), SERIES),
    "many series": (lambda y: eager.regress(DESIGN, y.to_frame().T).params, SERIES),
    "a list of series": (lambda y: eager.regress(DESIGN, [SERIES, y]).params, SERIES),
    "weights": (lambda w: eager.lstsq(DESIGN, SERIES**2, weights=w).x, SERIES + 1),
    "xarray": (lambda y: eager.lstsq(DESIGN, y.to_xarray()).x, SERIES),
    "solve": (lambda b: eager.solve(COVARIANCE, b), WEIGHTS),
    "cho_solve": (lambda b: eager.cho_solve((COVARIANCE, True), b), WEIGHTS),
    "matmul": (lambda b: eager.matmul(COVARIANCE.set_axis([7, 8]), b), WEIGHTS),
    "a core axis": (lambda y: dot(SERIES, y), SERIES),
    "a batch axis": (lambda y: difference(SERIES, y), SERIES),
}


@pytest.mark.parametrize("name", CALLS)
def test_labels_in_another_order_are_refused(name):
    call, operand = CALLS[name]
    with pytest.raises(ValueError, match=r"same labels in different places.*reindex"):
        call(operand[::-1])
    assert_allclose(call(operand[::-1].reindex(operand.index)), call(operand))


def test_shifted_labels_are_refused_but_unrelated_ones_are_not():
    with pytest.raises(ValueError, match="to_numpy"):
        dl.regress(DESIGN[:-1], SERIES[1:])
    assert_allclose(eager.regress(DESIGN[:-1], SERIES[1:].to_numpy()).params, [2, 2])
    assert_allclose(eager.regress(DESIGN.reset_index(drop=True), SERIES).params, [0, 2], atol=1e-14)


def test_batch_dimensions_in_another_order_are_refused():
    a = xr.DataArray(np.arange(4.0).reshape(2, 2), dims=("y", "x"))
    with pytest.raises(ValueError, match="dimension 'y' in different places"):
        difference(a, a.T)


@pytest.mark.parametrize("name", ["eigvalsh", "cholesky", "det", "expm", "eigvals"])
def test_columns_with_the_labels_of_the_rows_in_another_order_are_refused(name):
    swapped, expected = COVARIANCE[["b", "a"]], getattr(eager, name)(COVARIANCE.to_numpy())
    a = xr.DataArray(swapped, dims=("i", "j"))
    for call in lambda: getattr(dl, name)(swapped), lambda: getattr(dlx, name)(a, dims=("i", "j")):
        with pytest.raises(ValueError, match="labels of its rows in another order"):
            call()
    assert_allclose(getattr(eager, name)(swapped[swapped.index]), expected)
    assert_allclose(getattr(dlx, name)(a.sel(j=a.i.values), dims=("i", "j")), expected)


def test_that_order_is_free_where_results_follow_it():
    a = xr.DataArray(COVARIANCE[["b", "a"]], dims=("i", "j"))
    assert_allclose(dlx.inv(a, dims=("i", "j")).sel(j=list("ab")), np.linalg.inv(COVARIANCE))
    assert_allclose(dlx.svdvals(a, dims=("i", "j")), np.linalg.svdvals(COVARIANCE))
    with pytest.raises(ValueError, match="another order"):
        dlx.pinv(a, hermitian=True, dims=("i", "j"))

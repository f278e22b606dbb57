"""The fits on DataArrays."""

import dask
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import dasklinalg.xarray as dlx
from dasklinalg import eager
from tests.api.calls.helpers import never_computing
from tests.linalg.fits.soak import FAMILIES, TIMES, decay

Y = FAMILIES[0].draw(6)
DATA = xr.DataArray(Y.T.reshape(32, 2, 3), {"t": TIMES, "x": [5, 6, 7]}, ("t", "y", "x"))


@pytest.fixture(autouse=True)
def without_compiling():
    with dask.config.set({"dasklinalg.backend": "lapack"}):
        yield


def test_as_xarrays_curvefit():
    options = {"p0": {"height": DATA.max("t"), "offset": 0.1}, "bounds": {"rate": (0.1, 1.5)}}
    with never_computing():
        lazy = dlx.curve_fit(decay, "t", DATA.chunk(x=2), "t", return_info=True, **options)
    found = lazy.to_dataset().compute()
    theirs = DATA.curvefit("t", decay, kwargs={"ftol": 1e-13}, **options)
    xr.testing.assert_allclose(found.popt, theirs.curvefit_coefficients, 1e-4)
    xr.testing.assert_allclose(found.pcov, theirs.curvefit_covariance, 1e-3)
    assert found["info"].dims == ("y", "x") and not found["info"].any()


@pytest.mark.slow
def test_the_forms_of_a_guess_and_of_x():
    first = dlx.curve_fit(decay, DATA.t, DATA, "t").popt.compute()
    assert_allclose(first.values.reshape(6, 3), eager.curve_fit(decay, TIMES, Y).popt)
    backwards = first.isel(param=[2, 1, 0], x=[2, 1, 0])
    for x, p0 in (TIMES, backwards), (DATA.t[::-1], [1, 1, 0]), (["t"], {"rate": first[..., 1]}):
        again = dlx.curve_fit(decay, x, DATA, "t", p0, sigma=2, bounds=(-9, None)).popt
        xr.testing.assert_allclose(again.compute(), first, 1e-4)
    own = dlx.curve_fit(decay, DATA.t * DATA.x, DATA, "t", {"rate": 0.2}).popt.sel(param="rate")
    xr.testing.assert_allclose((own * DATA.x).compute(), first.sel(param="rate"), 1e-4)


def test_a_default_of_the_model_is_the_guess():
    def wave(t, frequency=9.0):
        return np.sin(frequency * t)

    assert_allclose(dlx.curve_fit(wave, "t", np.sin(9.1 * DATA.t), "t").popt, [9.1])


def test_a_surface_over_two_dimensions_in_a_dataset():
    def surface(xy, *p):
        return p[0] * xy[0] + np.exp(p[1] * xy[1])

    grid = xr.Dataset(coords={"x": [1.0, 2, 3], "y": [0, 0.5]})
    data = xr.Dataset({"u": 2 * grid.x + np.exp(grid.y), "v": np.exp(-grid.y) - grid.x, "other": 1})
    found = dlx.curve_fit(
        surface, ["x", "y"], data, ["y", "x"], sigma=1 + data**2, param_names=["a", "b"]
    ).popt
    assert found.param.values.tolist() == ["a", "b"]
    assert_allclose(found.to_dataarray(), [[2, 1], [-1, -1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p0": {"rat": 1}}, r"p0 has \['rat'\]"),
        ({"p0": {"rate": DATA}}, "cannot vary along 't'"),
        ({"bounds": {"rate": 5}}, "must be the pair"),
        ({"skipna": True}, "nan_policy"),
        ({"x": "time"}, "no such coordinate"),
        ({"dim": "time"}, "needs dimensions"),
        ({"data": Y}, "must be a DataArray"),
        ({"data": DATA.rename(x="param")}, "'param'"),
        ({"data": DATA.assign_coords(t=np.arange(32).astype("M8[D]"))}, "Count the times"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dlx.curve_fit(**{"f": decay, "x": "t", "data": DATA, "dim": "t"} | options)


@pytest.mark.parametrize("name", ["nnls", "robust_regress"])
def test_the_linear_fits_match_rows_by_label(name):
    a = xr.DataArray(np.exp(-np.outer(TIMES, [0, 1])), {"t": TIMES, "term": ["a", "b"]})
    found = getattr(dlx, name)(a, DATA.fillna(1)[::-1], dims=("t", "term")).compute()
    assert found[0].dims == ("y", "x", "term") and found[0].term.values.tolist() == ["a", "b"]
    for ours, theirs in zip(
        found, getattr(eager, name)(a.values, np.nan_to_num(Y, nan=1)), strict=True
    ):
        assert_allclose(ours.values.reshape(theirs.shape), theirs)

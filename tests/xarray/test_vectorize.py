"""Vectorized functions whose signature names dimensions."""

import collections

import dask.array as da
import numpy as np
import pandas as pd
import pint
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from xarray.testing import assert_allclose, assert_equal, assert_identical

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.api.calls.conftest import on_lapack  # noqa: F401 (a fixture for every test)
from tests.api.calls.helpers import never_computing

CUBE = xr.DataArray(
    np.random.default_rng(0).integers(0, 99, (5, 3, 4)).astype(float),
    dims=("time", "y", "x"),
    coords={
        "time": ("time", np.arange(5), {"units": "d"}),
        "season": ("time", list("wwsss")),
        "y": [10, 20, 30],
        "x": [1, 2, 3, 4],
        "area": (("y", "x"), np.ones((3, 4))),
        "crs": 0,
    },
    attrs={"units": "K", "grid_mapping": "crs"},
)
total = dlx.vectorize(lambda series: series.sum(), signature="(time)->()")
weighted = dlx.vectorize(lambda series, weights: series @ weights, signature="(time),(time)->()")


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_dimensions_are_found_by_name_and_coordinates_kept(route):
    @dlx.vectorize(signature="(time)->(time),(),(end)")
    def describe(series, power):
        return series**power, series.sum(), series[np.array([0, -1])]

    with never_computing():
        result = describe(CUBE.chunk(time=2, x=3), power=2, backend=route)
    assert all(type(output.data) is da.Array for output in result)
    squares, sums, ends = result.compute()
    assert_equal(squares, (CUBE**2).transpose(..., "time"))
    assert squares.time.attrs == {"units": "d"}
    assert_equal(sums, CUBE.sum("time"))
    assert ends.dims == ("y", "x", "end") and set(ends.coords) == set(sums.coords)
    assert_array_equal(ends, CUBE[[0, -1]].transpose(..., "time"))


def test_core_axes_come_in_the_order_of_the_signature():
    corner = dlx.vectorize(lambda image: image[3, 0], signature="(x,y)->()")
    assert_array_equal(corner(CUBE), CUBE.isel(x=3, y=0))


@pytest.mark.parametrize("route", ["lapack", "python"])
@pytest.mark.parametrize(
    "holder",
    [
        collections.namedtuple("Named", "info time x"),
        lambda a, b, c: {"info": a, "time": b, "x": c},
    ],
)
def test_named_outputs_are_a_dataset(holder, route):
    @dlx.vectorize(signature="(time)->(),(),()")
    def peak(series):
        return holder(series.max(), series.argmax(), series.min())

    dataset = peak(CUBE, backend=route)
    assert list(dataset) == ["info", "time", "peak_x"]
    assert_array_equal(dataset.time, CUBE.argmax("time"))
    assert_equal(dataset.peak_x.reset_coords(drop=True), CUBE.min("time").reset_coords(drop=True))
    assert dataset.peak_x.attrs == {"grid_mapping": "crs"} and not dataset.attrs
    result = peak(CUBE, return_info=True, backend=route).compute()
    assert_identical(result.result, dataset)
    assert list(result.to_dataset()) == [*dataset, "peak_info"]
    assert result.info.dims == ("y", "x")


def test_a_single_named_output_is_a_dataset():
    assert list(dlx.vectorize(lambda s: {"a b": s.sum()}, signature="(time)->()")(CUBE)) == ["a b"]


def test_operands_are_matched_by_label():
    weights = CUBE.isel(y=0, drop=True).isel(time=[4, 2, 0, 1, 3], x=[2, 0])
    assert_allclose(weighted(CUBE, weights), (CUBE * weights).sum("time"))
    with pytest.raises(ValueError, match="different labels along 'time'"):
        weighted(CUBE, weights.isel(time=slice(3)))


def test_plain_operands_are_shared():
    scaled = dlx.vectorize(lambda s, w, k: k * (s @ w[:, 0]), signature="(time),(time,2),()->()")
    assert_equal(scaled(CUBE, np.ones((5, 2)), 3), 3 * CUBE.sum("time"))
    for unnamed in np.ones((4, 5)), pd.Series(np.ones(5)), CUBE.variable:
        with pytest.raises(TypeError, match="operand 2 must be a DataArray"):
            weighted(CUBE, unnamed)


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_a_mask_is_matched_by_label(route):
    land = (CUBE[0] > 40).drop_vars(["time", "season"])
    result, info = total(CUBE, where=land.T[::-1].chunk(2), return_info=True, backend=route)
    assert_equal(result, CUBE.sum("time").where(land))
    assert_array_equal(info, np.where(land, 0, -1))
    with xr.set_options(arithmetic_join="outer"):
        partial = total(CUBE, where=land.isel(x=[0, 1]), backend=route)
    assert_array_equal(partial, result.where(CUBE.x < 3))


@pytest.mark.parametrize(
    ("mask", "error", "message"),
    [
        (np.ones((3, 4), bool), TypeError, "where must be a DataArray"),
        (CUBE[0], TypeError, "must be a boolean mask"),
        (CUBE > 0, ValueError, "where has 'time' as a batch dimension"),
    ],
)
def test_masks_that_do_not_fit(mask, error, message):
    with pytest.raises(error, match=message):
        total(CUBE, where=mask)


def test_names_need_not_be_words():
    first = dlx.vectorize(lambda s: s[:2], signature="( lead-time [h] ) -> (two ends)")
    assert first(CUBE.rename(time="lead-time [h]")).dims == ("y", "x", "two ends")


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("(depth)->()", r"needs dimensions \['depth'\]"),
        ("(4)->()", "needs the name of a dimension"),
        ("(time)->(5)", "needs the name of a dimension"),
        ("(time,time)->()", "'time' twice"),
        ("(time)->(p,p)", "'p' twice"),
        ("(time)->(x)", "'x' as a batch dimension"),
        ("(time,)->()", "is not like"),
    ],
)
def test_signatures_that_do_not_fit(signature, message):
    with pytest.raises(ValueError, match=message):
        dlx.vectorize(lambda s: s, signature=signature)(CUBE)


def test_columns_in_another_order_than_the_rows_are_refused():
    a = xr.DataArray(np.eye(2), {"i": ["u", "v"], "j": ["v", "u"]})
    with pytest.raises(ValueError, match="in another order"):
        dlx.vectorize(np.trace, signature="(i,j)->()")(a)


def test_attributes_and_units():
    assert total(CUBE).attrs == {"grid_mapping": "crs"}
    with xr.set_options(keep_attrs=True):
        assert total(CUBE).attrs == CUBE.attrs
    with pytest.raises(ValueError, match="degree"):
        total(CUBE.copy(data=pint.UnitRegistry().Quantity(CUBE.values, "degree")))


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_packed_data_stays_in_its_file_and_results_can_be_saved(route, tmp_path):
    cube, packing = CUBE.where(CUBE > 9), {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    cube.to_dataset(name="heat").to_netcdf(tmp_path / "in.nc", encoding={"heat": packing})
    mean = dlx.vectorize(lambda s: {"mean": np.nansum(s) / 7}, signature="(time)->()")
    with xr.open_dataset(tmp_path / "in.nc") as opened:
        result = mean(opened.heat, backend=route)
        assert not opened.heat.variable._in_memory
        result.to_netcdf(tmp_path / "out.nc")
    assert_allclose(xr.load_dataset(tmp_path / "out.nc")["mean"], cube.sum("time") / 7)


def test_a_method_and_its_failures():
    class Model:
        level = 50

        @dlx.vectorize(signature="(time)->()")
        def root(self, series):
            return np.linalg.cholesky((series[:1] - self.level)[None])[0, 0]

    with pytest.raises(dl.BatchError) as caught:
        Model().root(CUBE).compute()
    assert caught.value.indices == [tuple(index) for index in np.argwhere(CUBE[0].values <= 50)]

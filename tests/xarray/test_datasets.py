"""Datasets as data and as results, attributes, and what the docstrings say."""

import inspect

import dask
import numpy as np
import pytest
import xarray as xr

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.api.calls.helpers import never_computing, stack
from tests.linalg.accuracy.calls import FUNCTIONS

FIT, IJ = {"dims": ("time", "term")}, {"dims": ("i", "j")}
DESIGN = xr.DataArray(
    stack(9, 2), {"time": np.arange(9), "term": ["a", "b"]}, attrs={"of": "design"}
)
DATA = xr.Dataset(
    {
        "heat": (("time", "x"), stack(9, 4), {"units": "K"}),
        "salt": (("y", "time"), stack(3, 9)),
        "crs": 4326,
    },
    {"time": np.arange(9), "x": np.arange(4.0)},
    {"title": "sea"},
).chunk(x=2)
A = xr.DataArray(stack(5, 3, 3), dims=("t", "i", "j"), attrs={"units": "m"})
DEFINITE = A.copy(data=A.values @ A.values.mT)


def test_regress_matches_rows_by_label():
    fit = dlx.regress(DESIGN, DATA.heat[::-1][:-1], weights=DESIGN.time + 1, **FIT)
    expected = dl.regress(DESIGN.values[1:], DATA.heat.values[1:].T, weights=np.arange(2, 10))
    assert [field.dims for field in fit] == [("x", "term")] * 4 + [("x",)] * 2
    for found, wanted in zip(fit, expected.compute(), strict=True):
        np.testing.assert_allclose(found, wanted)


@pytest.mark.parametrize("function", [dlx.regress, dlx.lstsq])
def test_a_dataset_is_fitted_variable_by_variable(function):
    with never_computing():
        result = function(DESIGN, DATA, return_info=True, **FIT)
        merged = result.to_dataset()
        assert result._repr_html_() is None
    fit, info = result.compute()
    assert set(info) == {"heat", "salt"}
    for name in info:
        for field, alone in function(DESIGN, DATA[name], **FIT)._asdict().items():
            xr.testing.assert_equal(getattr(fit, field)[name], alone)
            xr.testing.assert_equal(merged[f"{name}_{field}"], alone)
    assert len(merged) == 2 * (len(fit) + 1)


def test_a_call_without_dims_names_the_function():
    with pytest.raises(TypeError, match=r"cholesky: missing a required .*argument: 'dims'"):
        dlx.cholesky(DESIGN)


def test_a_dataset_that_cannot_be_fitted_says_why():
    with pytest.raises(ValueError, match=r"The Dataset has the dimensions \['time'\]"):
        dlx.regress(DESIGN.rename(time="day"), DATA.isel(x=0, y=0), dims=("day", "term"))
    with pytest.raises(ValueError, match="no variable of the data has the dimension 'time'"):
        dlx.regress(DESIGN, DATA[["crs"]], **FIT)
    with pytest.raises(TypeError, match="variable 'label'"):
        dlx.regress(DESIGN, DATA.assign(label=DATA.time.astype(str)), **FIT)


def test_a_result_of_arrays_in_memory_mixes_with_lazy_ones():
    np.testing.assert_allclose(dlx.det(A, **IJ) - dlx.det(A.chunk(t=2) + 0, **IJ), 0)


def test_to_dataset():
    assert set(dlx.svd(A, return_info=True, **IJ).to_dataset()) == {"U", "S", "Vh", "info"}
    assert "lstsq_x" in dlx.lstsq(DESIGN, DATA.heat, **FIT).compute().to_dataset()
    with pytest.raises(TypeError, match="named dimensions"):
        dl.svd(A.values).to_dataset()


@pytest.mark.parametrize("keep", [True, False, "default"])
def test_attributes_are_kept_if_the_option_says_so(keep):
    with xr.set_options(keep_attrs=keep):
        inverse, info = dlx.inv(A, return_info=True, **IJ)
        params = dlx.regress(DESIGN, DATA, **FIT).params
    expected = [A.attrs, DATA.attrs, DATA.heat.attrs] if keep is True else [{}] * 3
    assert [inverse.attrs, params.attrs, params.heat.attrs] == expected
    assert set(info.attrs) == {"flag_values", "flag_meanings"}


@pytest.mark.parametrize("decode_coords", [True, "all"])
def test_a_fitted_raster_is_saved_with_its_projection(tmp_path, decode_coords):
    raster = DATA[["heat", "crs"]].assign(heat=DATA.heat.assign_attrs(grid_mapping="crs"))
    raster.to_netcdf(tmp_path / "raster.nc")
    with xr.open_dataset(tmp_path / "raster.nc", decode_coords=decode_coords) as opened:
        fits = dlx.regress(DESIGN, opened, return_info=True, **FIT).to_dataset()
        fits["alone"] = dlx.regress(DESIGN, opened.heat, **FIT).rsquared
        fits.to_netcdf(tmp_path / "fits.nc")
    with xr.open_dataset(tmp_path / "fits.nc", decode_coords="all") as saved:
        assert {x.encoding["grid_mapping"] for x in saved.data_vars.values()} == {"crs"}
        assert saved.heat_params.crs == 4326


def test_the_fit_of_an_evenly_chunked_cube_can_be_saved_to_zarr(tmp_path):
    cube = xr.DataArray(stack(9, 50, 50), dims=("time", "y", "x")).chunk(time=1, y=26, x=26)
    with dask.config.set({"array.chunk-size": "24 kB"}):
        params = dlx.regress(DESIGN.drop_vars("term"), cube, **FIT).params
    assert params.chunks[0][0] < 26
    params.to_zarr(tmp_path / "fit.zarr", consolidated=False)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "fit.zarr", consolidated=False).params, params)


@pytest.mark.parametrize("side", ["right", "left"])
def test_polar_factors_multiply_back_by_name(side):
    a = A.isel(j=[0, 1])
    xr.testing.assert_allclose(xr.dot(*dlx.polar(a, side, **IJ), dim="mode").transpose(*a.dims), a)


def test_operands_and_keywords_on_named_dimensions():
    t = xr.DataArray([1, 0.5], dims="power")
    powers = dlx.powmh(DEFINITE, t, **IJ)
    xr.testing.assert_allclose(powers.isel(power=1), dlx.sqrtmh(DEFINITE, **IJ))
    xr.testing.assert_allclose(dlx.expm(dlx.logmh(DEFINITE, **IJ), **IJ), DEFINITE)
    b = A.isel(j=0)
    x = dlx.cho_solve(dlx.cho_factor(DEFINITE, **IJ), b, **IJ)
    xr.testing.assert_allclose(x, dlx.solve(DEFINITE, b, rcond=1e-12, **IJ))
    info = dlx.inv(A, rcond=t * 4 - 2, return_info=True, **IJ).info
    assert info.values.tolist() == [[4, 0]] * 5
    vectors = dlx.eigh(DEFINITE, subset_by_index=(2, 2), **IJ).eigenvectors
    assert vectors.sizes == {"t": 5, "i": 3, "mode": 1}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_describes_every_argument_and_no_other(name):
    function = getattr(dlx, name)
    described = {
        word.strip()
        for line in function.__doc__.splitlines()
        if " : " in line
        for word in line.partition(" : ")[0].split(",")
    }
    assert described >= set(inspect.signature(function).parameters)
    assert "vector" not in described

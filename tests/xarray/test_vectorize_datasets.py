"""Vectorized functions on Datasets."""

import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import stats
from xarray.testing import assert_allclose, assert_equal, assert_identical

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.api.calls.conftest import on_lapack  # noqa: F401 (a fixture for every test)
from tests.api.calls.helpers import never_computing, stack

DATA = xr.Dataset(
    {
        "heat": (("time", "x"), stack(6, 4), {"units": "K", "grid_mapping": "crs"}),
        "salt": (("y", "time"), stack(3, 6)),
        "depth": ("x", np.arange(4.0)),
        "time_bnds": (("time", "end"), np.zeros((6, 2), "datetime64[s]")),
        "crs": 4326,
    },
    {"time": ("time", np.arange(6.0), {"bounds": "time_bnds"}), "x": np.arange(4)},
    {"title": "sea"},
)
SERIES = DATA[["heat", "salt"]].assign_coords(crs=4326)
total = dlx.vectorize(lambda series: series.sum(), signature="(time)->()")
weighted = dlx.vectorize(lambda series, weights: series @ weights, signature="(time),(time)->()")


@pytest.mark.parametrize("route", ["lapack", "python"])
@pytest.mark.parametrize("data", [DATA, DATA.chunk(x=2, time=3)], ids=["in memory", "lazy"])
def test_each_variable_with_the_core_dimension_is_taken(data, route):
    with never_computing():
        result = total(data, backend=route)
    assert_allclose(result, SERIES.sum("time"))
    assert result.heat.attrs == {"grid_mapping": "crs"} and not result.attrs


def test_attributes_are_kept_if_the_option_says_so():
    with xr.set_options(keep_attrs=True):
        result = total(DATA)
    assert (result.attrs, result.heat.attrs) == (DATA.attrs, DATA.heat.attrs)


def test_several_outputs_are_datasets():
    ends = dlx.vectorize(lambda s: (s[0], s[1:3]), signature="(time)->(),(salt)")
    first, following = ends(DATA).compute()
    assert_equal(first.heat, SERIES.heat.isel(time=0, drop=True))
    assert list(following) == ["heat", "lambda_salt"]
    assert_array_equal(following.lambda_salt, DATA.salt[:, 1:3])


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_named_outputs_are_fields_as_in_regress(route):
    line = dlx.vectorize(stats.linregress, signature="(time),(time)->(),(),(),(),()")
    result = line(DATA.time, DATA, return_info=True, backend=route)
    fit, info = pickle.loads(pickle.dumps(result.compute()))
    merged = result.to_dataset()
    for name in "heat", "salt":
        alone = line(DATA.time, SERIES[name], backend=route)
        assert (
            list(alone) == list(fit._fields) == ["slope", "intercept", "rvalue", "pvalue", "stderr"]
        )
        assert_equal(fit.slope[name], alone.slope)
        assert_equal(merged[f"{name}_pvalue"], alone.pvalue)
        assert not info[name].any() and "no_failure" in merged[f"{name}_info"].flag_meanings
    assert len(merged) == 12


def test_no_key_is_lost_in_to_dataset():
    function = dlx.vectorize(
        lambda s: {"info": s[0], "p.value": s[1], "result": s[2]}, signature="(time)->(),(),()"
    )
    result = function(DATA[["heat"]], return_info=True)
    assert_array_equal(result.result["p.value"].heat, DATA.heat[1])
    assert list(result.to_dataset()) == ["heat_info", "heat_p.value", "heat_result", "heat_info_"]


def test_datasets_are_paired_by_name():
    weights = (
        (2 * SERIES[["salt", "heat"]]).assign(other=DATA.time).isel(time=slice(None, None, -1))
    )
    assert_allclose(weighted(DATA, weights), (2 * SERIES**2).sum("time"))
    with pytest.raises(ValueError, match="operand 2 has no variable 'salt'"):
        weighted(DATA, DATA[["heat"]])


def test_a_dataset_of_settings_does_not_choose_the_variables():
    scaled = dlx.vectorize(lambda k, s: k * s.sum(), signature="(),(time)->()")
    factors = xr.Dataset({"salt": 2.0, "heat": 3.0, "other": 4.0})
    assert_allclose(scaled(factors, DATA), SERIES.sum("time") * factors)


def test_a_mask_for_each_variable():
    chosen = SERIES.isel(time=0, drop=True) > 0
    assert_allclose(total(DATA, where=chosen), SERIES.sum("time").where(chosen))


def test_failures_and_their_integers_are_saved_for_each_variable(tmp_path):
    @dlx.vectorize(signature="(time)->()")
    def when(series):
        if series[0] < 0:
            raise ValueError("negative")
        return series.argmax()

    when(DATA, return_info=True).to_dataset().to_netcdf(tmp_path / "when.nc")
    saved, fails = xr.load_dataset(tmp_path / "when.nc"), SERIES.isel(time=0, drop=True) < 0
    assert_equal(saved[["heat", "salt"]], SERIES.argmax("time").where(~fails))
    assert_array_equal(saved.salt_info > 0, fails.salt)
    with pytest.raises(dl.BatchError, match="Failed at x="):
        when(DATA).heat.compute()


def test_a_dataset_that_does_not_fit_says_why():
    with pytest.raises(ValueError, match="no variable of the data has the dimension 'time'"):
        total(DATA[["depth"]])
    with pytest.raises(ValueError, match=r"has the dimensions \['x', 'y'\]"):
        dlx.vectorize(np.sum, signature="(x,y)->()")(DATA)
    with pytest.raises(TypeError, match="variable 'label'"):
        total(DATA.assign(label=DATA.time.astype(str)))


def test_a_fit_skips_the_bounds_of_cells_too():
    design = xr.DataArray(stack(6, 2), dims=("time", "term"))
    fits = (dlx.lstsq(design, data, dims=("time", "term")).x for data in (DATA, SERIES))
    assert_identical(*fits)

"""The flags of ``info``, and the coordinates in a `BatchError`."""

import pickle
import re

import cloudpickle
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.runtime.cluster.clusters import worker_processes

IJ = {"dims": ("i", "j"), "backend": "lapack"}
TIMES = pd.date_range("2020-01-01", periods=3)


def stack():
    """Singular at the site c, on the second and the third day."""
    a = xr.DataArray(
        np.tile(np.eye(2), (4, 3, 1, 1)),
        {"site": list("abcd"), "time": TIMES},
        ("site", "time", "i", "j"),
    )
    a[2, 1:] = 0
    return a


@dlx.vectorize(signature="(i,j)->()")
def corner(a):
    if a[0, 0] == 0:
        raise ValueError("<b>zéro</b>\n\t'100 %' {x}")
    assert a[0, 1] == 0
    return a[0, 0]


def fitted(a, **options):
    def line(t, slope):
        return slope * t

    data = a.isel(j=0)
    return dlx.curve_fit(line, [1, 2], data, "i", sigma=data.isel(i=0), backend="lapack", **options)


CALLS = {
    "operation": lambda a, **options: dlx.inv(a, **IJ, **options),
    "fit": lambda a, **options: dlx.robust_regress(a, a.isel(j=0), min_count=0, **IJ, **options),
    "curve_fit": fitted,
    "vectorized": lambda a, **options: corner(a, backend="lapack", **options),
    "plain loop": lambda a, **options: corner(a, backend="python", **options),
}


def meanings(info):
    values, words = info.attrs["flag_values"], info.attrs["flag_meanings"].split(" ")
    return dict(zip(np.asarray(values).tolist(), words, strict=True))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_info_has_flags_as_cf_wants_them(call):
    result = call(stack().chunk(site=2), return_info=True)
    flags = meanings(result.info)
    assert result.info.attrs["flag_values"].dtype == result.info.dtype
    assert list(flags) == list(result.causes) and len(set(flags.values())) == len(flags)
    assert all(re.fullmatch(r"[A-Za-z0-9_.+@-]+", word) for word in flags.values())
    assert flags[0] == "no_failure" and flags[-1] == "missing_data"
    computed = result.compute()
    assert computed.info.max() > 0 and set(np.unique(computed.info)) <= flags.keys()
    assert meanings(computed.info) == flags and computed.causes == result.causes


def test_flags_survive_files(tmp_path):
    result = corner(stack(), return_info=True, backend="lapack")
    code = int(result.info.max())
    assert re.fullmatch(r"ValueError_b_z_ro_b_100_x_at_line_\d+", meanings(result.info)[code])
    assert result.causes[code].text == "ValueError: <b>zéro</b>\n\t'100 %' {x}"
    data = result.to_dataset().drop_vars("site")
    assert not data.corner.attrs
    data.to_netcdf(tmp_path / "a.nc")
    data.to_zarr(tmp_path / "a.zarr", consolidated=False)
    with (
        xr.open_dataset(tmp_path / "a.nc") as netcdf,
        xr.open_zarr(tmp_path / "a.zarr", consolidated=False) as zarr,
    ):
        for stored in netcdf, zarr:
            assert meanings(stored["info"]) == meanings(result.info)
            assert stored["info"].dtype == np.int32 and stored["info"].max() == code


def test_each_variable_of_a_dataset_has_flags():
    a = stack()
    data = xr.Dataset({"heat": a.isel(j=0), "salt": a.isel(j=1)})
    result = dlx.regress(a, data, min_count=0, return_info=True, **IJ).compute()
    assert "column_1" in meanings(result.info.salt)[1] and "column 1" in result.causes[1]


@pytest.mark.parametrize("chunks", [{}, {"site": 1}, {"site": 3}])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_error_gives_coordinates(call, chunks):
    a = stack().chunk(chunks) if chunks else stack()
    with pytest.raises(dl.BatchError, match=r"index \(2, 1\)") as caught:
        call(a).compute()
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert error.coords == [{"site": "c", "time": time} for time in TIMES[1:]]
        assert "site='c', time=2020-01-02 00:00:00; site='c', time=2020-01-03" in str(error)
    assert (a.sel(error.coords[0]) == 0).all()


def failure_of(a):
    with pytest.raises(dl.BatchError) as caught:
        dlx.inv(a, **IJ).variable.compute()
    return caught.value


def test_coordinates_of_other_kinds():
    def never(block):
        raise AssertionError("a lazy coordinate was computed")

    lazy = da.zeros(4).map_blocks(never, meta=np.empty(0))
    a = stack().drop_vars("site").assign_coords(time=[30, 20, 10]).chunk(site=2)[:, :2]
    a = a.assign_coords(height=("site", [5.0, 6, 7, 8]), lazy=("site", lazy))
    assert failure_of(a).coords == [{"site": 2, "height": 7.0, "time": 20}]
    stacked = stack().stack(point=("site", "time")).chunk(point=8).isel(point=slice(8))
    assert failure_of(stacked).coords == [{"point": ("c", TIMES[1])}]
    assert failure_of(stack()[2, 2]).coords == []
    assert "and more" in str(error := failure_of(stack() * 0)) and len(error.coords) == 12


def test_coordinates_follow_the_join_and_the_labels():
    a = stack()
    b = xr.DataArray(np.ones((2, 2)), {"site": ["d", "c"]}, ("site", "i"))
    with pytest.raises(dl.BatchError, match="site='c'"):
        dlx.solve(a, b, **IJ).compute()
    a = a.chunk(site=2)
    same, other = dlx.inv(a, **IJ), dlx.inv(a.assign_coords(site=list("wxyz")), **IJ)
    assert dlx.inv(a, **IJ).data.name == same.data.name != other.data.name


def test_a_task_carries_only_the_labels_of_its_block():
    count = 200_000
    labels = {"site": np.random.default_rng(0).random(count)}
    a = xr.DataArray(da.zeros((count, 2, 2), chunks=(2000, 2, 2)), labels, ("site", "i", "j"))

    def largest_task(x):
        data = dlx.inv(x, **IJ).data
        return max(len(cloudpickle.dumps(x)) for x in data.dask.layers[data.name].values())

    without = largest_task(a.drop_vars("site"))
    assert largest_task(a) < without + labels["site"].nbytes / 50
    assert largest_task(a.assign_coords(site=np.arange(count) * 3)) < without + 100


@pytest.mark.unwitnessed
def test_coordinates_come_back_from_a_worker_process():
    with worker_processes(1):
        for call in CALLS["operation"], CALLS["plain loop"]:
            with pytest.raises(dl.BatchError, match="site='c'") as caught:
                call(stack().chunk(site=1)[:, :2]).compute()
            assert caught.value.coords == [{"site": "c", "time": TIMES[1]}]
    assert type(caught.value.__cause__) is ValueError

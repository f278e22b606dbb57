"""Integers of items without a result come back from a file as gaps, and no others do."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.api.calls.conftest import on_lapack  # noqa: F401 (a fixture for every test)

NAN, IJ = np.nan, {"dims": ("i", "j")}
#: The series at the second site fails.
SERIES = xr.DataArray([[1.0, 5, 2], [-1, 0, 0], [3, 1, 2]], dims=("site", "time"))
STACK = xr.DataArray([np.eye(2), np.full((2, 2), NAN)], dims=("site", "i", "j"))


@pytest.fixture(params=["netcdf4", "h5netcdf", 2, 3])
def saved(request, tmp_path):
    def round_trip(data):
        if isinstance(request.param, str):
            data.to_netcdf(tmp_path / "saved.nc", engine=request.param)
            return xr.load_dataset(tmp_path / "saved.nc", engine=request.param)
        data.to_zarr(tmp_path / "saved.zarr", zarr_format=request.param, consolidated=False)
        return xr.load_dataset(tmp_path / "saved.zarr", engine="zarr", consolidated=False)

    return round_trip


def checked(function, signature="(time)->()", **options):
    def on_one(series):
        if series[0] < 0:
            raise ValueError("negative")
        return function(series)

    return dlx.vectorize(on_one, signature=signature, **options)


def halvings(series):
    x, count = series.max(), 0
    while x > 1:
        x, count = x / 2, count + 1
    return count


def last_rise(series):
    place = 0
    for i in range(1, min(int(series.max()), len(series))):
        if series[i] > series[i - 1]:
            place = i
    return place


def countdown(series):
    x, count = series.max(), 2
    while x > 1:
        x, count = x / 2, count - 1
    return count


def direction(series):
    return int(np.sign(series[-1] - series[0]))


def test_ranks_and_counts_of_the_functions(saved):
    design = xr.DataArray(np.vander(np.arange(4.0), 2), dims=("i", "j"))
    data = xr.DataArray([[1, 2, 4, 3], [1, np.inf, 2, 3]], dims=("site", "i"))
    rank, info = dlx.matrix_rank(STACK, return_info=True, **IJ)
    counts = xr.Dataset(
        {
            "rank": rank,
            "lstsq": dlx.lstsq(design, data, weights=data, **IJ).rank,
            "regress": dlx.regress(design, data.to_dataset(name="heat"), **IJ).nobs.heat,
            "robust": dlx.robust_regress(design, data, **IJ).compute().nobs,
            "sdim": dlx.schur(STACK, sort="rhp", **IJ).sdim,
        }
    )
    assert counts.to_array().dtype == np.int64
    assert_array_equal(counts.to_array()[:, 1], -1)
    found = saved(counts.assign(info=info))
    assert_array_equal(found[list(counts)].to_array(), [[n, NAN] for n in (2, 2, 4, 4, 2)])
    assert found["info"].dtype == np.int32 and found["info"].values.tolist() == [0, -1]


def test_saved_pivots_still_serve_to_solve(saved):
    factors = saved(dlx.lu_factor(STACK, **IJ).to_dataset())
    assert factors.piv.dtype == np.int32
    x = dlx.lu_solve((factors.lu, factors.piv), xr.DataArray([1.0, 2], dims="i"), **IJ)
    assert_array_equal(x, [[1, 2], [NAN, NAN]])


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_indices_are_gaps_and_a_valid_minus_one_is_not(saved, route):
    describe = checked(
        lambda s: {"when": s.argmax(), "order": s.argsort(), "direction": direction(s)},
        "(time)->(),(time),()",
    )
    result = describe(SERIES.chunk(site=2), return_info=True, backend=route).to_dataset()
    assert_array_equal(result.when, [1, -1, 0])
    found = saved(result)
    assert_array_equal(found.when, [1, NAN, 0])
    assert_array_equal(found.order, [[0, 2, 1], [NAN] * 3, [1, 2, 0]])
    assert_array_equal(found.direction, [1, -1, -1])
    assert found["info"].dtype == np.int32


@pytest.mark.parametrize("route", ["lapack", "python"])
@pytest.mark.parametrize(
    ("function", "marker"),
    [
        (halvings, -1),
        (last_rise, -1),
        (lambda s: len(s[s > 1]), -1),
        (lambda s: np.count_nonzero(s) + 2000, -1),
        (lambda s: np.searchsorted(s, 2), -1),
        (lambda s: np.array([10, 20, 30], np.int16)[s.argmax()], -1),
        (lambda s: s.argmax().astype(np.int8), -1),
        (lambda s: s.argmax().astype(np.uint8), 255),
        (lambda s: np.int8(halvings(s)), None),
        (lambda s: s.max().astype(np.uint8), None),
        (lambda s: s.max().astype(np.uint64).astype(np.int64), None),
        (lambda s: s.argmax() if s.max() > 3 else -1, None),
        (lambda s: s.argmax() - 1, None),
        (countdown, None),
        (direction, None),
        (lambda s: s.max() > 3, None),
        (np.mean, None),
    ],
)
def test_a_fill_value_is_set_only_if_no_result_can_equal_it(function, marker, route):
    result = checked(function)(SERIES, on_error="nan", backend=route)
    assert result.encoding.get("_FillValue") == marker
    assert_array_equal(result[::2], [function(series) for series in SERIES.values[::2]])
    assert marker is None or result[1] == marker


def test_integers_stay_integers_in_a_file_unless_there_can_be_gaps():
    when = checked(np.argmax)
    assert not when(SERIES).encoding
    assert not dlx.vectorize(np.argmax, signature="(time)->()")(SERIES, on_error="nan").encoding
    assert when(SERIES, where=SERIES.min("time") > 0).compute().encoding == {"_FillValue": -1}


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_a_chosen_fill_value_serves_every_dtype(saved, route):
    dtypes = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4"]
    function = checked(
        lambda s: {f"as_{i}": np.array(s[0] > 2).astype(x) for i, x in enumerate(dtypes)},
        "(time)->" + ",".join(["()"] * len(dtypes)),
        fill_value=200,
    )
    result = function(SERIES, on_error="nan", backend=route)
    assert [x.dtype for x in result.values()] == ["u1", "i2", *dtypes[2:]]
    assert_array_equal(result.to_array()[:-1], [[0, 200, 1]] * 9)
    assert_array_equal(saved(result).to_array(), [[0, NAN, 1]] * 10)


@pytest.mark.parametrize("route", ["simd", "lapack", "python"])
def test_a_chosen_fill_value_marks_failures_and_what_a_mask_leaves_out(route):
    function = checked(direction, fill_value=-99)
    assert_array_equal(function(SERIES, on_error="nan", backend=route), [1, -99, -1])
    chosen = xr.DataArray([False, True, True], dims="site")
    result, info = function(SERIES, where=chosen, return_info=True, backend=route)
    assert_array_equal(result, [-99, -99, -1])
    assert_array_equal(np.sign(info), [-1, 1, 0])
    assert result.encoding == {"_FillValue": -99} and not info.encoding


def test_a_chosen_fill_value_marks_missing_data():
    function = dlx.vectorize(
        lambda s: np.asarray_chkfinite(s).argmax(), signature="(time)->()", fill_value=-9
    )
    assert_array_equal(function(SERIES.where(SERIES > 0)), [1, -9, 0])


@pytest.mark.parametrize("route", ["lapack", "python"])
def test_an_item_that_gives_the_chosen_fill_value_fails(route):
    function = dlx.vectorize(direction, signature="(time)->()", fill_value=-1)
    with pytest.raises(dl.BatchError, match="equals the fill value -1") as caught:
        function(SERIES, backend=route).compute()
    assert caught.value.indices == [(2,)]
    info = function(SERIES, return_info=True, backend=route).info
    assert_array_equal(info > 0, [False, False, True])
    assert "equals_the_fill_value" in info.flag_meanings


def test_fill_values_that_cannot_serve():
    for value, error in (NAN, TypeError), (True, TypeError), (2**63, ValueError):
        with pytest.raises(error, match="fill_value must"):
            checked(np.argmax, fill_value=value)
    with pytest.raises(ValueError, match="uint64 cannot hold fill_value=-1"):
        checked(lambda s: s.argmax().astype(np.uint64), fill_value=-1)(SERIES)

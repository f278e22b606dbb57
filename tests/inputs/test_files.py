"""Variables in NetCDF, HDF5, zarr and FITS files: fill values, packing, and lists of them."""

import contextlib

import dask
import dask.array as da
import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray as xr
import zarr
from astropy.io import fits

import dasklinalg as dl
import dasklinalg.xarray as dlx
from tests.api.calls.helpers import assert_same, lazy, never_computing, stack

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RAW = (40 * stack(4, 3, 3)).astype("i2")
RAW[2, 1, 0] = -999
GAPPY = np.where(RAW == -999, np.nan, RAW)
PACKING = {"scale_factor": 0.25, "add_offset": 1.0}


def write_netcdf(path, raw=RAW, **attributes):
    with scipy.io.netcdf_file(path, "w") as file:
        for dim, length in zip("tij", raw.shape, strict=True):
            file.createDimension(dim, length)
        variable = file.createVariable("a", raw.dtype, tuple("tij"))
        variable[:] = raw
        for name, value in attributes.items():
            setattr(variable, name, value)
    return path


@pytest.fixture(params=["netCDF4", "scipy", "scipy decoding"])
def netcdf(request, tmp_path):
    """Makes a variable, as one of the libraries opens it."""
    with contextlib.ExitStack() as files:

        def variable(raw=RAW, **attributes):
            path = write_netcdf(tmp_path / "a.nc", raw, **attributes)
            if request.param == "netCDF4":
                return files.enter_context(netCDF4.Dataset(path))["a"]
            decodes = request.param != "scipy"
            file = scipy.io.netcdf_file(path, mmap=False, maskandscale=decodes)
            return files.enter_context(file).variables["a"]

        yield variable


@pytest.mark.parametrize(
    "form", [lambda a: a, lambda a: [[a, a]], lambda a: [a, lazy(np.ones(RAW.shape, "i4"), 2)]]
)
def test_netcdf_variables_are_masked_and_unpacked(netcdf, form, backend):
    variable = netcdf(_FillValue=np.int16(-999), **PACKING)
    with never_computing():
        result = dl.inv(form(variable), on_error="nan", backend=backend)
    assert_same(result, dl.inv(form(GAPPY / 4 + 1), on_error="nan", backend=backend))


@pytest.mark.parametrize(
    ("dtype", "fill", "attributes"),
    [
        ("i2", -999, {"missing_value": np.array([-998, -999], "i2")}),
        ("i2", -999, {"_FillValue": np.int16(-998), "missing_value": np.int16(-999)}),
        ("f4", 1e20, {"_FillValue": np.float32(1e20)}),
        *((code, netCDF4.default_fillvals[code], {}) for code in ("i2", "i4", "f4", "f8")),
    ],
)
def test_every_kind_of_fill_value(netcdf, dtype, fill, attributes):
    variable = netcdf(np.nan_to_num(GAPPY, nan=fill).astype(dtype), **attributes)
    assert np.isnan(dl.det(variable).compute()).tolist() == [False, False, True, False]


SIGNED = np.array([200, 255, 100, 7], "u1").reshape(4, 1, 1).view("i1")
SMALL = np.float32([1, 2, 3, 4]).reshape(4, 1, 1)
#: The stored numbers, their attributes, and what they stand for.
ENCODED = {
    "packed": (RAW, {"_FillValue": np.int16(-999), **PACKING}, GAPPY / 4 + 1),
    "unsigned": (SIGNED, {"_Unsigned": "true", "_FillValue": np.int8(-1)}, [200, np.nan, 100, 7]),
    "Unsigned": (SIGNED, {"_Unsigned": "True"}, [200, 255, 100, 7]),
    "a range": (SMALL, {"valid_range": np.float32([2, 3])}, [np.nan, 2, 3, np.nan]),
    "a least value, packed": (
        SMALL.astype("i2"),
        {"valid_min": np.int16(2), "scale_factor": np.float64(-0.5)},
        [np.nan, -1, -1.5, -2],
    ),
    "an unsigned range": (
        SIGNED,
        {"_Unsigned": "true", "valid_range": np.int8([10, -6])},
        [200, np.nan, 100, np.nan],
    ),
    "packed floats": (
        SMALL,
        {"scale_factor": np.float64(1e-3), "add_offset": np.float64(1e5)},
        1e5 + np.arange(1, 5) / 1000,
    ),
}


def assert_means(operand, expected):
    with never_computing():
        result = dl.det(operand)
    matrices = np.reshape(expected, operand.shape)
    np.testing.assert_allclose(result.compute(), dl.det(matrices).compute(), rtol=1e-14)


@pytest.mark.parametrize("case", ENCODED)
def test_a_netcdf_variable_is_decoded(netcdf, case):
    raw, attributes, expected = ENCODED[case]
    assert_means(netcdf(raw, **attributes), expected)


@pytest.mark.parametrize("case", ENCODED)
def test_hdf5_and_zarr_are_decoded(tmp_path, case):
    raw, attributes, expected = ENCODED[case]
    as_json = {name: np.asarray(value).tolist() for name, value in attributes.items()}
    assert_means(zarr.create_array({}, data=raw, attributes=as_json), expected)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=raw).attrs.update(attributes)
        assert_means(file["a"], expected)


@pytest.mark.parametrize("form", ["netcdf", "zarr 2", "zarr 3"])
def test_the_fill_value_that_xarray_wrote(tmp_path, form, backend):
    dataset = xr.Dataset({"a": (tuple("tij"), GAPPY), "b": (tuple("tij"), GAPPY)})
    path, encoding = tmp_path / "file", {"a": {"_FillValue": -9999.0}}
    with contextlib.ExitStack() as files:
        if form == "netcdf":
            dataset.to_netcdf(path, engine="h5netcdf", encoding=encoding)
            group = files.enter_context(h5py.File(path))
        else:
            dataset.to_zarr(path, encoding=encoding, consolidated=False, zarr_format=int(form[-1]))
            group = zarr.open_group(path)
        assert group["a"][2, 1, 0] == -9999
        for name in "ab":
            assert_same(dl.inv(group[name], backend=backend), dl.inv(GAPPY, backend=backend))


def test_the_fill_value_of_any_other_store_is_data():
    assert_means(zarr.create_array({}, data=SMALL, fill_value=1, zarr_format=2), SMALL)


def test_decoding_that_was_switched_off_is_refused(tmp_path):
    path = write_netcdf(tmp_path / "a.nc", _FillValue=np.int16(-999), **PACKING)
    with netCDF4.Dataset(path) as file, xr.open_dataset(path, mask_and_scale=False) as raw:
        file.set_auto_maskandscale(False)
        with pytest.raises(ValueError, match=r"set_auto_maskandscale\(True\)"):
            dl.det(file["a"])
        file["a"].set_auto_maskandscale(True)
        assert_means(file["a"], GAPPY / 4 + 1)
        for call in (
            dl.det,
            dl.eager.det,
            lambda a: dl.det([a]),
            lambda a: dlx.det(a, dims=("i", "j")),
        ):
            with pytest.raises(ValueError, match=r"scale_factor.*decode_cf"):
                call(raw.a)
        assert_means(xr.decode_cf(raw).a, GAPPY / 4 + 1)
        assert_means(raw.a.drop_attrs(), RAW)


def test_a_fill_value_among_the_attributes_of_a_data_array():
    a = xr.DataArray(
        RAW, dims=tuple("tij"), attrs={"_FillValue": -999, "scale_factor": 1.0, "of": "x"}
    )
    assert_means(a.chunk(t=2), GAPPY)
    np.testing.assert_array_equal(dl.eager.det(a), dl.eager.det(GAPPY))
    with xr.set_options(keep_attrs=True):
        result = dlx.det(a, dims=("i", "j"))
    assert_same(result.data, dl.det(GAPPY))
    assert result.attrs == {"of": "x"}


def test_the_spelling_of_unsigned_that_xarray_overlooks(tmp_path):
    path = write_netcdf(tmp_path / "a.nc", SIGNED, _Unsigned="True")
    with (
        xr.open_dataarray(path) as signed,
        pytest.raises(ValueError, match="read an operand as signed"),
    ):
        dl.det(signed)
    with xr.open_dataset(path, mask_and_scale=False) as raw:
        raw.a.attrs["_Unsigned"] = "true"
        assert_means(xr.decode_cf(raw).a, [200, 255, 100, 7])


@pytest.mark.parametrize("case", ["a range", "a least value, packed", "an unsigned range"])
def test_values_outside_the_range_of_a_data_array_are_refused_with_a_remedy(tmp_path, case):
    raw, attributes, expected = ENCODED[case]
    with xr.open_dataarray(write_netcdf(tmp_path / "a.nc", raw, **attributes)) as x:
        with pytest.raises(ValueError, match="outside the valid range") as caught:
            dlx.det(x, dims=("i", "j")).compute()
        remedy = str(caught.value).partition("pass ")[2].partition(". If")[0]
        assert_means(eval(remedy, {"x": x, "inf": np.inf}), expected)
        is_valid = ~np.isnan(expected)
        assert_means(x[is_valid], np.array(expected)[is_valid])


def test_a_store_whose_chunks_have_no_one_size():
    class Rectilinear:
        shape, ndim, dtype = RAW.shape, RAW.ndim, RAW.dtype
        __getitem__ = RAW.__getitem__

        @property
        def chunks(self):
            raise NotImplementedError

    assert_means(Rectilinear(), RAW)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({}, RAW),
        ({"BLANK": -999}, GAPPY),
        ({"BLANK": -999, "BZERO": 32768}, GAPPY + 32768),
        ({"BLANK": -999, "BSCALE": 0.25}, GAPPY / 4),
    ],
)
def test_fits_sections(kind, header, expected, tmp_path, backend):
    hdu = kind(RAW)
    hdu.header.update(header)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(tmp_path / "a.fits")
    with fits.open(tmp_path / "a.fits") as file:
        section = file[1].section
        for form in section, [section], [section, lazy(RAW)]:
            inverse = dl.inv(form, backend=backend).compute().reshape(-1, *RAW.shape)[0]
            np.testing.assert_allclose(inverse, np.linalg.inv(expected), rtol=5e-3)


def test_threads_take_turns_at_a_file(tmp_path):
    a = stack(6000, 3, 3)
    fits.PrimaryHDU(a).writeto(tmp_path / "a.fits")
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(dim, n) for dim, n in zip("tij", a.shape, strict=True)]
        file.createVariable("a", "f8", dims, zlib=True, chunksizes=(7, 3, 3))[:] = a
    b = da.ones((6000, 3, 1), chunks=(20, 3, 1))
    with (
        fits.open(tmp_path / "a.fits", memmap=False) as images,
        netCDF4.Dataset(tmp_path / "a.nc") as file,
        dask.config.set(scheduler="threads", num_workers=8),
    ):
        for stored in images[0].section, file["a"]:
            assert_same(dl.solve(stored, b), dl.solve(a, b))


@pytest.mark.parametrize("store", ["zarr", "h5py", "memmap"])
@pytest.mark.parametrize(
    "form",
    [
        lambda a: [a, a],
        lambda a: ([a, np.ma.masked_equal(RAW, -999)], [RAW.tolist(), a]),
        lambda a: [a, lazy(GAPPY, 3)],
    ],
)
def test_a_list_of_stored_arrays_is_read_when_computed(store, form, tmp_path, backend):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = {
            "zarr": zarr.zeros(RAW.shape, chunks=(2, 2, 3), dtype=float),
            "h5py": file.create_dataset("a", RAW.shape, float),
            "memmap": np.memmap(tmp_path / "a", float, "w+", shape=RAW.shape),
        }[store]
        result = dl.inv(form(array), backend=backend)
        array[...] = GAPPY
        assert_same(result, dl.inv(form(GAPPY), backend=backend))


def test_a_list_of_stored_arrays_is_cut_by_size_and_along_their_chunks():
    with dask.config.set(num_workers=4):
        assert dl.det([zarr.zeros((3, 3))] * 50).chunks == ((50,),)
        chunks = dl.inv([zarr.zeros((100_000, 4, 4), chunks=(7_000, 2, 4))] * 2).chunks
    assert chunks[0] == (1, 1)
    assert len(chunks[1]) > 1
    assert not any(length % 7_000 for length in chunks[1][:-1])


def test_stored_arrays_in_a_list_must_have_one_shape():
    with pytest.raises(ValueError, match="one shape"):
        dl.det([zarr.zeros((3, 3)), zarr.zeros((2, 2))])

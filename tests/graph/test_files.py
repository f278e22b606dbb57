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
from tests.graph.helpers import assert_same, lazy, never_computing, stack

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


def test_unsigned_integers_in_a_classic_file(netcdf):
    raw = np.array([200, 255], "u1").reshape(2, 1, 1).view("i1")
    variable = netcdf(raw, _Unsigned="true", _FillValue=np.int8(-1))
    np.testing.assert_array_equal(dl.det(variable).compute(), [200, np.nan])


def test_decoding_that_was_switched_off_is_warned_of(tmp_path):
    path = write_netcdf(tmp_path / "a.nc", _FillValue=np.int16(-999), **PACKING)
    with netCDF4.Dataset(path) as file, xr.open_dataarray(path, mask_and_scale=False) as raw:
        file.set_auto_maskandscale(False)
        for call in (
            lambda: dl.det(file["a"]),
            lambda: dl.det([raw])[0],
            lambda: dlx.det(raw, dims=("i", "j")).data,
        ):
            with pytest.warns(UserWarning, match="_FillValue=-999, scale_factor=0.25") as caught:
                result = call()
            assert len(caught) == 1
            assert_same(result, dl.det(RAW))


def test_hdf5_and_zarr_mask_a_declared_fill_value_and_warn_of_packing(tmp_path, backend):
    dataset = xr.Dataset({"a": (tuple("tij"), GAPPY), "b": (tuple("tij"), GAPPY)})
    encoding = {"a": {"_FillValue": -999.0}}
    dataset.to_netcdf(tmp_path / "a.nc", engine="h5netcdf", encoding=encoding)
    dataset.to_zarr(tmp_path / "a.zarr", encoding=encoding, consolidated=False)
    with h5py.File(tmp_path / "a.nc", "r+") as file:
        for group in file, zarr.open_group(tmp_path / "a.zarr"):
            assert group["a"][2, 1, 0] == -999
            for name in "ab":
                assert_same(dl.inv(group[name], backend=backend), dl.inv(GAPPY, backend=backend))
            group["a"].attrs["scale_factor"] = 2.0
            with pytest.warns(UserWarning, match="scale_factor=2.0"):
                dl.inv(group["a"])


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

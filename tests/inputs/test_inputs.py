"""The forms and dtypes that operands may have."""

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import dasklinalg as dl
from dasklinalg._api.results import unpacked
from tests.api.calls.helpers import assert_as_declared, assert_same, lazy, never_computing, stack

A = stack(6, 5, 3, 3)


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


def misaligned(a):
    shifted = np.empty(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    shifted[...] = a
    return shifted


def from_components(a):
    rows = [da.stack([lazy(a[..., i, j], 2) for j in range(3)], axis=-1) for i in range(3)]
    return da.stack(rows, axis=-2)


FORMS = {
    "lists": lambda a: a.tolist(),
    "list of arrays": list,
    "list of dask arrays": lambda a: [lazy(a[0], 2), *a[1:]],
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "big-endian": lambda a: a.astype(">f8"),
    "lazy big-endian": lambda a: lazy(a.astype(">f8"), 2),
    "read-only": read_only,
    "misaligned": misaligned,
    "nothing masked": lambda a: np.ma.array(a, mask=np.zeros(a.shape)),
    "stacked components": from_components,
    "xarray": xr.DataArray,
    "chunked xarray": lambda a: xr.DataArray(a).chunk(2),
    "xarray variable": lambda a: xr.DataArray(a).chunk(2).variable,
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form, blocks):
    with never_computing():
        result = dl.svd(FORMS[form](A))
    assert_same(result.compute(), dl.svd(A))


def test_dask_arrays_in_a_list_keep_their_chunks():
    assert dl.det([lazy(A[0], 2), A[1]]).chunks == ((1, 1), (2, 2, 1))


def test_a_numpy_matrix_is_a_plain_array():
    assert type(dl.inv(A[0, 0].view(np.matrix)).compute()) is np.ndarray


@pytest.fixture(params=["zarr", "h5py", "memmap", "unchunked xarray"])
def stored(request, tmp_path):
    """An array on disk, and the same as something that can be written to."""
    path = tmp_path / "stack"
    if request.param == "zarr":
        array = zarr.open_array(path, mode="w", shape=A.shape, chunks=(2, 2, 1, 3), dtype=A.dtype)
        yield array, array
    elif request.param == "memmap":
        array = np.memmap(path, A.dtype, "w+", shape=A.shape)
        yield array, array
    elif request.param == "h5py":
        with h5py.File(path, "w") as file:
            yield (file.create_dataset("a", A.shape, ">f8"),) * 2
    else:
        xr.DataArray(np.zeros_like(A), name="a").to_dataset().to_zarr(path, zarr_format=2)
        yield xr.open_zarr(path, chunks=None).a, zarr.open_array(path / "a", mode="r+")


def test_stored_arrays_are_read_when_computed_and_new_contents_get_a_new_name(stored):
    array, writable = stored
    result = dl.det(array)
    writable[...] = A
    assert_same(result, dl.det(A))
    assert dl.det(array).name != result.name


def test_blocks_of_a_stored_array_end_where_its_chunks_do():
    array = zarr.zeros((100_000, 4, 4), chunks=(7_000, 2, 4), dtype=float)
    with dask.config.set(num_workers=4):
        chunks = dl.inv(array).chunks[0]
    assert len(chunks) >= 4
    assert not any(length % 7_000 for length in chunks[:-1])


@pytest.mark.parametrize("form", [np.ma.asarray, list, lambda a: lazy(a, 4)])
@pytest.mark.parametrize("dtype", ["float32", "int16", "complex128"])
def test_masked_entries_are_nan(form, dtype):
    a = (10 * A).astype(dtype)
    spoiled = a.copy()
    spoiled[4, 1, 2, 0] = -999
    inverse, info = dl.inv(form(np.ma.masked_equal(spoiled, -999)), return_info=True).compute()
    expected = dl.inv(a).compute()
    expected[4, 1] = np.nan
    assert type(inverse) is np.ndarray
    np.testing.assert_array_equal(inverse, expected)
    assert np.argwhere(info).tolist() == [[4, 1]]


def test_a_mask_on_a_shared_operand_and_on_a_tolerance():
    b = np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])
    assert np.isnan(dl.solve(A, b).compute()).all()
    assert (dl.matrix_rank(A, np.ma.masked, on_error="nan").compute() == -1).all()


def test_calls_on_different_data_never_share_keys():
    a = A.copy()
    first = dl.det(a).persist()
    a *= 2
    before, after = dask.compute(first, dl.det(a))
    np.testing.assert_allclose(after, 8 * before)


def test_equal_calls_on_one_dask_array_share_keys_and_others_do_not():
    a = lazy(A, 2)
    assert dl.matrix_rank(a, 0.5).name == dl.matrix_rank(a, 0.5).name
    variants = [
        dl.matrix_rank(a, 0.5),
        dl.matrix_rank(a, 0.5 + 1e-16),
        dl.matrix_rank(a, rtol=0.5),
        dl.matrix_rank(a, 0.5, hermitian=True),
        dl.matrix_rank(a, 0.5, on_error="nan"),
        dl.matrix_rank(a, 0.5, return_info=True).result,
        dl.matrix_rank(a, 0.5, backend="cpu"),
        dl.matrix_rank(a + 1, 0.5),
    ]
    assert len({variant.name for variant in variants}) == len(variants)


@pytest.mark.parametrize(
    ("given", "working", "real", "complex_"),
    [
        ("?", "f8", "f8", "c16"),
        ("u1", "f8", "f8", "c16"),
        (">i8", "f8", "f8", "c16"),
        ("f2", "f2", "f2", "c8"),
        (">f4", "f4", "f4", "c8"),
        ("f8", "f8", "f8", "c16"),
        ("c8", "c8", "f4", "c8"),
        (">c16", "c16", "f8", "c16"),
    ],
)
def test_result_dtypes(given, working, real, complex_):
    a = lazy(np.abs(A).astype(given), 4)
    for result, expected in [
        (dl.svd(a), [working, real, working]),
        (dl.lu_factor(a), [working, "i4"]),
        (dl.lu(a), [real, working, working]),
        (dl.eig(a), [complex_, complex_]),
        (dl.lstsq(a, a), [working, real, "i8", real]),
    ]:
        assert [array.dtype for array in result] == [np.dtype(code) for code in expected]
        assert_as_declared(result)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [("f2", "f4", "f4"), ("f4", "i1", "f8"), ("f8", "c8", "c16"), ("f2", "c8", "c8")],
)
def test_operands_promote_each_other(a, b, expected):
    a, b = A.astype(a), A.astype(b)
    assert_same(dl.solve(a, b), dl.solve(a.astype(expected), b.astype(expected)))


def test_tolerances_and_weights_do_not_promote():
    a = A.astype("f4")
    assert dl.pinv(a, np.float64(0.1)).compute().dtype == "f4"
    assert dl.lstsq(a, a, weights=np.arange(1, 4)).x.compute().dtype == "f4"
    assert not dl.matrix_rank(a, 1e300).compute().any()


def test_float16_overflows_quietly_on_the_way_out():
    assert dl.det(np.diag([1000, 1000]).astype("f2")).compute() == np.inf


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble, object, "U3", "m8[s]", "f4,f4"])
@pytest.mark.parametrize("function", [dl.det, dl.pinv, lambda b: dl.lstsq(np.eye(2), b)])
def test_other_dtypes_are_refused_at_the_call(function, dtype):
    with pytest.raises(TypeError, match="has dtype"):
        function(np.zeros((2, 2), dtype))


def test_operands_of_the_wrong_kind_are_refused_at_the_call():
    with pytest.raises(TypeError, match="tol has dtype complex128"):
        dl.matrix_rank(A, 1j)
    with pytest.raises(TypeError, match="piv has dtype float64"):
        dl.lu_unpack(A, [0.0, 1.0, 2.0])
    with never_computing(), pytest.raises(TypeError, match="lazy Delayed"):
        dl.det(dask.delayed(A))


@pytest.mark.parametrize("pivot", [-1, 3, 2**32 + 1, np.ma.masked])
def test_pivots_out_of_range(pivot):
    piv = np.ma.array([0, 1, 2])
    piv[1] = pivot
    for result in dl.lu_unpack(A, piv, on_error="nan"), dl.lu_solve((A, piv), A):
        with pytest.raises(ValueError, match="from 0 to 2"):
            result.compute()


@pytest.mark.parametrize("dtype", ["u1", ">i8"])
def test_pivots_of_any_integer_dtype(dtype):
    lu, piv = dl.lu_factor(A[..., ::-1, :2]).compute()
    assert_same(dl.lu_unpack(lu, piv.astype(dtype)), dl.lu(A[..., ::-1, :2]))


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda x: x[..., :2], ValueError),
        (lambda x: x[None], ValueError),
        (lambda x: 1j * x, TypeError),
    ],
)
def test_blocks_that_belie_their_dask_array_never_reach_a_back_end(change, error, blocks):
    a = lazy(A, 3)
    with pytest.raises(error, match="promised"):
        dl.det(a.map_blocks(change, meta=a._meta)).compute()
    assert not blocks


def test_a_lone_matrix_gives_numpy_scalars():
    for value in dl.det(A[0, 0]).compute(), *unpacked(dl.slogdet(A[0, 0]).compute()):
        assert type(value) is np.float64

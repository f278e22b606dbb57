"""The functions on DataArrays."""

import inspect

import numpy as np
import pytest
import xarray as xr

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg._api.results import unpacked
from tests.api.calls.conftest import on_lapack  # noqa: F401 (a fixture for every test)
from tests.api.calls.helpers import never_computing, stack
from tests.linalg.accuracy.calls import FUNCTIONS

IJ = {"dims": ("i", "j")}


def matrices(m=3, n=3):
    """A stack over time, whose matrix dimensions come first and in reverse."""
    coords = {
        "time": ("time", np.arange(5), {"units": "s"}),
        "season": ("time", list("wwsss")),
        "i": np.arange(m) + 10,
        "j": np.arange(n) + 20,
        "depth": 7,
    }
    array = xr.DataArray(stack(5, m, n), dims=("time", "i", "j"), coords=coords)
    return array.transpose("j", "time", "i").chunk(time=2, i=2)


def plain(array, *dims):
    return array.transpose(..., *dims).values


def assert_close(actual, expected):
    xr.testing.assert_allclose(actual.transpose(*expected.dims), expected, atol=1e-12)


A, TALL = matrices(), matrices(4, 2)
B = xr.DataArray(stack(2, 3), dims=("site", "i"), coords={"site": ["x", "y"], "i": A.i.values})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_is_there_with_its_arguments(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (dlx, dl))
    assert theirs.keys() - ours.keys() <= {"vector"}
    assert ours["dims"].default is inspect.Parameter.empty


@pytest.mark.parametrize(
    ("name", "a", "options", "dims"),
    [
        ("svd", TALL, {}, ["i mode_full", "mode", "mode j"]),
        ("svd", matrices(2, 4), {}, ["i mode", "mode", "mode_full j"]),
        ("svd", TALL, {"full_matrices": False}, ["i mode", "mode", "mode j"]),
        ("svd", TALL, {"compute_uv": False}, ["mode"]),
        ("svdvals", TALL, {}, ["mode"]),
        ("lu_factor", TALL, {}, ["i j", "mode"]),
        ("lu", TALL, {}, ["i i_permuted", "i_permuted mode", "mode j"]),
        ("lu", TALL, {"p_indices": True}, ["i", "i_permuted mode", "mode j"]),
        ("lu", TALL, {"permute_l": True}, ["i mode", "mode j"]),
        ("qr", TALL, {}, ["i mode", "mode j"]),
        ("qr", TALL, {"mode": "complete"}, ["i mode_full", "mode_full j"]),
        ("qr", TALL, {"mode": "r"}, ["mode j"]),
        ("cholesky", A, {}, ["i j"]),
        ("det", A, {}, [""]),
        ("slogdet", A, {"return_info": True}, ["", "", ""]),
        ("matrix_rank", TALL, {"tol": 1.9}, [""]),
        ("inv", A, {}, ["j i"]),
        ("pinv", TALL, {}, ["j i"]),
        ("eigh", A, {}, ["mode", "i mode"]),
        ("eigvalsh", A, {"UPLO": "U"}, ["mode"]),
        ("eig", A, {}, ["mode", "i mode"]),
        ("eigvals", A, {}, ["mode"]),
        ("cond", A, {"p": 1}, [""]),
        ("matrix_norm", TALL, {"keepdims": True, "return_info": True}, ["i j", ""]),
        ("matrix_power", A, {"n": 2}, ["i j"]),
    ],
)
def test_values_dimensions_and_coordinates(name, a, options, dims):
    with never_computing():
        result = getattr(dlx, name)(a, **options, **IJ)
    expected = getattr(dl, name)(plain(a, "i", "j"), **options).compute()
    if isinstance(expected, tuple):
        assert type(result) is type(result.compute()) is type(expected)
    for array, values, core in zip(unpacked(result), unpacked(expected), dims, strict=True):
        assert array.dims == ("time", *core.split())
        np.testing.assert_array_equal(array, values)
        kept = {"i", "j"} & set(array.dims) if name != "matrix_norm" else set()
        assert set(array.coords) == {"time", "season", "depth"} | kept
        for coordinate in array.coords:
            xr.testing.assert_identical(array[coordinate].variable, a[coordinate].variable)


def test_factors_multiply_back_by_name():
    U, S, Vh = dlx.svd(TALL, full_matrices=False, new_dim="component", **IJ)
    assert_close(xr.dot(U, S, Vh, dim="component"), TALL)
    assert_close(xr.dot(*dlx.qr(TALL, "complete", **IJ), dim="mode_full"), TALL)
    factors = dlx.lu_unpack(*dlx.lu_factor(TALL, **IJ), **IJ)
    assert_close(xr.dot(*factors, dim=["i_permuted", "mode"]), TALL)


def test_operands_broadcast_by_name_and_align_by_label():
    b = B.isel(i=[2, 0, 1]).T
    for x in dlx.solve(A, b, **IJ), dlx.lu_solve(dlx.lu_factor(A, **IJ), b, **IJ):
        assert x.dims == ("time", "site", "j")
        assert_close(dlx.matmul(A, x, **IJ).isel(time=3, drop=True).drop_vars("depth"), B)


def test_labels_are_joined_as_in_arithmetic():
    b = B.expand_dims(time=[3, 1, 9])
    assert dlx.solve(A, b, **IJ).time.values.tolist() == [1, 3]
    with xr.set_options(arithmetic_join="exact"), pytest.raises(ValueError, match="align"):
        dlx.solve(A, b, **IJ)


def test_a_transposed_system_swaps_the_dimensions():
    b = xr.DataArray([1.0, 2.0, 3.0], dims="j")
    x = dlx.solve_triangular(A, b, "T", **IJ)
    assert x.dims == ("time", "i")
    np.testing.assert_array_equal(x, dl.solve_triangular(plain(A, "i", "j"), b.values, "T"))


def test_right_hand_sides_as_columns():
    factor = dlx.cholesky(A, **IJ)
    x = dlx.cho_solve((factor, True), B, rhs_dim="site", **IJ)
    assert x.dims == ("time", "j", "site")
    assert_close(x, dlx.cho_solve((factor, True), B, **IJ))
    assert dlx.matmul(A, x, rhs_dim="site", **IJ).dims == ("time", "i", "site")


def test_a_regression_per_site_with_gaps_and_weights():
    design = TALL.isel(time=0, drop=True)
    series = xr.DataArray([[1, 2], [np.nan, 1], [4, 0], [3, 5]], dims=("i", "site"))
    weights = xr.DataArray([1, 2, 3, 4], dims="i")
    fit = dlx.lstsq(design, series, weights=weights, nan_policy="omit", **IJ)
    assert [a.dims for a in fit] == [("site", "j"), ("site",), ("site",), ("site", "mode")]
    expected = dl.lstsq(design.T, series.T, weights=weights, nan_policy="omit", vector=True)
    for array, values in zip(fit.compute(), expected.compute(), strict=True):
        np.testing.assert_array_equal(array, values.squeeze())
    assert dlx.lstsq(design, series, rhs_dim="site", **IJ).rank.dims == ()


def test_tolerances_and_second_matrices_broadcast_by_name():
    cut = xr.DataArray([0.0, 1e9], dims="level")
    assert dlx.matrix_rank(A, cut, **IJ).values.tolist() == [[3, 0]] * 5
    assert dlx.pinv(A, cut, **IJ).dims == ("time", "level", "j", "i")
    doubled = xr.DataArray(2 * np.eye(3), dims=("j", "i"))
    assert_close(dlx.eigvalsh(A, b=doubled, **IJ), dlx.eigvalsh(A, **IJ) / 2)


@pytest.mark.parametrize("full_matrices", [False, True])
def test_the_gradient_takes_the_factors_as_they_come(full_matrices):
    U, S, Vh = dlx.svd(TALL, full_matrices, **IJ)
    assert_close(dlx.svd_vjp(U, S, Vh, dU=0 * U, dS=S, **IJ), TALL)


def test_a_scalar_coordinate_gives_way_to_a_new_dimension():
    assert "mode" not in dlx.svdvals(A.assign_coords(mode=1), **IJ).coords


def test_a_stacked_batch_keeps_its_index():
    a = A.expand_dims(run=[1, 2]).stack(case=["run", "time"])
    assert dlx.det(a, **IJ).unstack().dims == ("run", "time")


def test_a_variable_in_a_file_is_not_read_at_the_call(tmp_path):
    A.drop_vars("season").to_dataset(name="a").to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with xr.open_dataarray(tmp_path / "a.nc", engine="h5netcdf") as a:
        x = dlx.solve(a, B, **IJ)
        assert not a._in_memory
        np.testing.assert_array_equal(x, dlx.solve(A, B, **IJ))


def test_the_html_table_names_dimensions():
    assert "(time: 5, mode: 2)" in dlx.svd(TALL, **IJ)._repr_html_()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: dlx.det(A), TypeError, "dims"),
        (lambda: dlx.det(A, dims="ij"), ValueError, "dims must name rows and columns"),
        (lambda: dlx.det(A, dims=("i", "k")), ValueError, "a needs dimensions"),
        (lambda: dlx.det(A, dims=("i", "i")), ValueError, "twice"),
        (lambda: dlx.svd(A, new_dim="time", **IJ), ValueError, "another new_dim"),
        (lambda: dlx.solve(A, B.rename(i="k"), **IJ), ValueError, "b needs dimensions"),
        (lambda: dlx.solve(A, A, **IJ), ValueError, "twice"),
        (lambda: dlx.solve(A, B.values, **IJ), TypeError, "b must be a DataArray"),
        (lambda: dlx.matrix_rank(A, np.ones(5), **IJ), TypeError, "tol must be a DataArray"),
        (lambda: dlx.lu_solve(A[:2], B, **IJ), TypeError, "pair"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()

"""Masks and missing values in other libraries' containers, and what is refused."""

import pickle
from collections import deque

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from astropy.nddata import CCDData, NDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked

import dasklinalg as dl
from tests.api.calls.helpers import assert_same, lazy, never_computing, stack

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

A = stack(4, 3, 3)
MASK = np.zeros(A.shape, bool)
MASK[2, 1, 0] = True
GAPPY = np.where(MASK, np.nan, A)


def in_blocks(array, **options):
    """Every matrix is cut in two, so that blocks have to be merged."""
    return da.from_array(array, (2, 2, 3), name=False, asarray=False, **options)


def undeclared(array):
    """A dask array that claims plain blocks, and has those of this array's type."""
    return in_blocks(array, meta=np.empty((0, 0, 0)))


def entries(array):
    return [[list(row) for row in matrix] for matrix in array]


MASKED = {
    "Masked": lambda: Masked(A, MASK),
    "NDData": lambda: NDData(A, mask=MASK),
    "NDData with flags": lambda: NDData(A, mask=4 * MASK),
    "NDData around dask": lambda: NDData(lazy(A, 2), mask=MASK),
    "NDData with a lazy mask": lambda: NDData(A, mask=lazy(MASK, 3)),
    "column": lambda: MaskedColumn(A, mask=MASK),
    "list": lambda: list(Masked(A, MASK)),
    "deque": lambda: deque(np.ma.array(A, mask=MASK)),
    "mixed list": lambda: [A[0].tolist(), lazy(A[1]), NDData(A[2], mask=MASK[2]), A[3]],
    "NumPy's masked scalars": lambda: entries(np.ma.array(A, mask=MASK)),
    "astropy's masked scalars": lambda: entries(Masked(A, MASK)),
    "pandas' missing scalars": lambda: np.where(MASK, pd.NA, A).tolist(),
    "blocks": lambda: in_blocks(Masked(A, MASK)),
    "undeclared blocks": lambda: undeclared(Masked(A, MASK)),
    "DataArray": lambda: xr.DataArray(Masked(A, MASK)),
    "nullable frames": lambda: [pd.DataFrame(matrix).astype("Float64") for matrix in GAPPY],
    "nullable series": lambda: [[pd.Series(row, dtype="Float64") for row in m] for m in GAPPY],
}


@pytest.mark.parametrize("form", MASKED)
def test_masked_entries_are_nan(form, backend):
    a = MASKED[form]()
    with never_computing():
        result = dl.inv(a, return_info=True, backend=backend)
    assert_same(result.compute(), dl.inv(GAPPY, return_info=True, backend=backend))


def test_two_masks_add_up_and_neither_is_overwritten():
    inner, outer = MASK.copy(), MASK[::-1].copy()
    a = NDData(lazy(np.ma.array(A, mask=inner), 2), mask=outer)
    assert np.isnan(dl.det(a).compute()).tolist() == [False, True, True, False]
    assert inner.sum() == outer.sum() == 1


@pytest.mark.parametrize("masked", [Masked, lambda a, mask: list(np.ma.array(a, mask=mask))])
def test_masks_on_b_weights_and_tolerances(masked, backend):
    options = {"nan_policy": "omit", "backend": backend}
    values, gappy = masked([1.0, -999.0, 3.0], [False, True, False]), [1.0, np.nan, 3.0]
    assert_same(
        dl.lstsq(A, values, weights=np.ones(3), **options),
        dl.lstsq(A, gappy, weights=np.ones(3), **options),
    )
    assert_same(
        dl.lstsq(A, np.ones(3), weights=values, **options),
        dl.lstsq(A, np.ones(3), weights=gappy, **options),
    )
    ranks = dl.matrix_rank(np.diag([2.0, 4, 6]), values, on_error="nan", backend=backend)
    assert ranks.compute().tolist() == [3, -1, 2]


def test_a_masked_scalar_tolerance():
    assert np.isnan(dl.pinv(A, Masked(0.1, True)).compute()).all()


def test_a_mask_that_dask_took_off_is_an_error():
    result = dl.det(da.from_array(CCDData(A, mask=MASK, unit="m"), 2))
    with pytest.raises(TypeError, match="asarray=False"):
        result.compute()


def test_a_design_with_nullable_and_boolean_columns(backend):
    frame = pd.DataFrame(
        {
            "mask": [True, False, True, False, True],
            "unit": pd.array([1, 2, None, 4, 7], "Int64"),
            "data": pd.array([True, True, False, None, False], "boolean"),
        }
    )
    y = pd.Series([1, 2, 3, 4, 5], dtype="Int8")
    design = [[1, 1, 1], [0, 2, 1], [1, np.nan, 0], [0, 4, np.nan], [1, 7, 0]]
    options = {"nan_policy": "omit", "backend": backend}
    assert_same(dl.lstsq(frame, y, **options), dl.lstsq(design, [1, 2, 3, 4, 5], **options))


def test_pandas_keeps_float32_and_integer_pivots():
    frame = pd.DataFrame({"x": pd.array([1, None], "Float32"), "y": [True, False]})
    assert dl.det(frame).dtype == np.float32
    lu, piv = dl.lu_factor(A[0, ::-1]).compute()
    assert_same(dl.lu_unpack(lu, pd.Series(piv, dtype="Int32")), dl.lu(A[0, ::-1]))
    assert np.isnan(dl.solve(np.eye(2), pd.Series([True, None], dtype="boolean")).compute()).all()


DAYS = np.arange(4).reshape(2, 2).astype("M8[D]")
SPARSE = scipy.sparse.csr_array(np.eye(2))


@pytest.mark.parametrize(
    ("a", "message"),
    [
        (SPARSE, r"sparse csr_array.*\.toarray\(\)"),
        (scipy.sparse.dok_matrix(SPARSE), r"sparse dok_matrix.*\.toarray\(\)"),
        ([SPARSE, SPARSE], "sparse"),
        (da.from_array(SPARSE, 1), "sparse.*map_blocks"),
        (DAYS, r"datetime64.*t - t\.min\(\)"),
        (lazy(DAYS - DAYS), r"timedelta64.*t / np\.timedelta64"),
        (pd.DataFrame({"t": DAYS[0], "y": [1.0, 2.0]}), "'t': 'datetime64.*Timedelta"),
        ([[1.0, None], [0.0, 1.0]], "object.*NaN for what is missing"),
    ],
)
def test_refusals_name_cause_and_remedy(a, message):
    with never_computing(), pytest.raises(TypeError, match=message):
        dl.det(a)


def test_sparse_blocks_that_a_dask_array_does_not_declare():
    result = dl.det(da.from_delayed(dask.delayed(SPARSE), (2, 2), float))
    with pytest.raises(TypeError, match=r"sparse.*map_blocks"):
        result.compute()


def test_an_array_given_twice_is_in_the_graph_once(tmp_path, backend):
    a = stack(2000, 3, 3)
    np.save(tmp_path / "a.npy", a)
    for form in a, np.load(tmp_path / "a.npy", mmap_mode="r"):
        x = dl.solve(form, form, backend=backend)
        assert len(pickle.dumps(x.dask)) < 1.2 * a.nbytes
        assert_same(x, dl.solve(a, a.copy(), backend=backend))


def test_different_views_of_one_array_stay_apart():
    np.testing.assert_allclose(dl.matmul(A, A.swapaxes(1, 2)).compute(), A @ A.swapaxes(1, 2))


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_the_remedy_for_dates_of_cftime_works(calendar):
    index = xr.date_range("2000-02-25", periods=4, freq="36h", calendar=calendar)
    for t in index.values, xr.DataArray(index):
        with pytest.raises(TypeError, match="cftime") as caught:
            dl.regress(np.ones((4, 1)), t)
        days = eval(str(caught.value).rpartition("as by ")[2].removesuffix("."))
        assert dl.regress(np.ones((4, 1)), days).params.compute() == pytest.approx(2.25)

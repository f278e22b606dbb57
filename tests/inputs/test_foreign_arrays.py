"""Arrays whose memory or whose graph belongs to another library."""

import array
import copy
import ctypes

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg._inputs.snapshots import snapshot
from tests.api.calls.helpers import never_computing, stack
from tests.api.calls.test_schedulers import run_python

A = stack(6, 3, 3)
DETERMINANTS = np.linalg.det(A)


class OwnBase:
    """As Cython's arrays are."""

    def __init__(self, values):
        self.values, self.__array_interface__ = values, values.__array_interface__

    @property
    def base(self):
        return self


class EndlessBases(OwnBase):
    @property
    def base(self):
        return EndlessBases(self.values)


class BaseOfItsView(OwnBase):
    @property
    def base(self):
        return np.asarray(self)


OWNED = {
    "its own base": lambda a: np.asarray(OwnBase(a)),
    "endless bases": lambda a: np.asarray(EndlessBases(a)),
    "its view as base": lambda a: np.asarray(BaseOfItsView(a)),
    "bytes": lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
    "array": lambda a: np.frombuffer(array.array("d", a.flat)).reshape(a.shape),
    "ctypes": lambda a: np.ctypeslib.as_array((ctypes.c_double * 3 * 3 * 6).from_buffer(a)),
    "DLPack": np.from_dlpack,
    "memoryview": memoryview,
}


def test_the_rotation_matrices_of_scipy(backend):
    a = Rotation.random(20, np.random.default_rng(0)).as_matrix()
    assert_allclose(dl.det(a, backend=backend).compute(), np.ones(20))
    assert_allclose(dl.eager.det(a[::2].mT, backend=backend), np.ones(10))
    labelled = xr.DataArray(a, dims=("s", "i", "j"))
    assert_allclose(dlx.det(labelled, dims=("i", "j"), backend=backend), np.ones(20))


@pytest.mark.parametrize("owner", OWNED)
def test_memory_of_any_owner_is_copied_at_the_call(owner):
    source = A.copy()
    a = OWNED[owner](source)
    alone, listed = dl.det(a), dl.det([a, a])
    source[...] = 0
    assert_allclose(alone.compute(), DETERMINANTS)
    assert_allclose(listed.compute(), [DETERMINANTS] * 2)


def test_a_memory_map_behind_another_owner_is_not_read(tmp_path):
    mapped = np.memmap(tmp_path / "a", float, "w+", shape=A.shape)
    lent = np.asarray(memoryview(mapped))
    assert np.shares_memory(snapshot(lent), mapped)


@pytest.fixture
def x():
    # Importing it changes dask's defaults, such as the threshold of rechunk.
    with dask.config.set(array=copy.deepcopy(dask.config.get("array"))):
        yield pytest.importorskip("dask_array").from_array(A, chunks=(2, 2, 3))


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: (x + x.mean(axis=0))[1:, ::-1],
        lambda x: x[x[:, 0, 0] > 3],
        lambda x: [x, A],
        lambda x: xr.DataArray(x),
    ],
    ids=["plain", "optimized", "of unknown size", "in a list", "in a DataArray"],
)
def test_an_array_of_dask_array(x, form):
    with never_computing():
        result = dl.det(form(x))
    assert isinstance(result, da.Array)
    assert_allclose(result.compute(), np.linalg.det(form(A)))


def test_dask_array_persisted_and_as_a_mask(x):
    total = dl.vectorize(lambda a: a.sum(), signature="(n,n)->()")
    found = total(x.persist(), where=x[:, 0, 0] > 3).compute()
    assert_allclose(found, np.where(A[:, 0, 0] > 3, A.sum((1, 2)), np.nan))


def test_dask_array_in_labelled_data_and_coordinates(x):
    a = xr.DataArray(x, dims=("s", "i", "j"), coords={"height": ("s", x[:, 0, 0])})
    b = a.isel(j=0).assign_coords(height=("s", x[:, 0, 0] * 1))
    with never_computing():
        determinants, solution = dlx.det(a, dims=("i", "j")), dlx.solve(a, b, dims=("i", "j"))
        line = dlx.curve_fit(lambda t, p, q: p * t + q, np.arange(3.0), a, "j").popt
    assert_allclose(determinants.compute(), DETERMINANTS)
    assert_allclose(solution.compute(), [[1, 0, 0]] * 6, atol=1e-15)
    assert_allclose(solution.compute().height, A[:, 0, 0])
    assert_allclose(line.compute()[..., 0], (A[..., 2] - A[..., 0]) / 2, atol=1e-7)


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this dask cannot plan queries")
def test_dask_array_beside_query_planning_is_refused_with_the_remedy(x):
    run_python(
        """
        import dask_array, pytest, dasklinalg as dl
        with pytest.raises(TypeError, match="Switch that off, or make the array with dask.array"):
            dl.det(dask_array.ones((4, 2, 2)))
        """,
        DASK_ARRAY__QUERY_PLANNING="True",
    )

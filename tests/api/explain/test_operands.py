"""Any function of ours, with operands in any form, of which only a sample is touched."""

import functools
import subprocess
import sys
import tracemalloc

import dask.array as da
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import dasklinalg as dl
import dasklinalg.xarray as dlx
from dasklinalg._runtime import BlockTask
from tests.api.calls.helpers import lazy, never_computing, selected, stack
from tests.api.calls.test_schedulers import run_python
from tests.api.explain.helpers import normal, text_of

pytestmark = pytest.mark.usefixtures("on_lapack")

X = normal(6, 5, 4)


def _weighted(x, w, power=1):
    if x[0] == 77:
        raise ValueError("marked")
    x *= w
    return x.sum() ** power


weighted = dl.vectorize(_weighted, signature="(n),(n)->()")


def marked():
    x = X.copy()
    x[3, 2, 0] = 77
    return x


def in_zarr(x, folder):
    stored = zarr.create_array(folder / "x.zarr", shape=x.shape, dtype=x.dtype, chunks=(2, 5, 4))
    stored[...] = x
    return stored


def in_hdf5(x, folder):
    return h5py.File(folder / "x.h5", "w", driver="core").create_dataset("x", data=x)


FORMS = {
    "numpy": lambda x, folder: x,
    "lists": lambda x, folder: x.tolist(),
    "bands first": lambda x, folder: np.asfortranarray(x),
    "big-endian": lambda x, folder: x.astype(">f8"),
    "masked": lambda x, folder: np.ma.masked_less(x, -1.5),
    "dask": lambda x, folder: da.from_array(x, (3, 5, 2)) + 0,
    "masked dask": lambda x, folder: da.ma.masked_less(lazy(x, 2), -1.5),
    "labelled": lambda x, folder: xr.DataArray(x, dims=("y", "x", "n")),
    "zarr": in_zarr,
    "hdf5": in_hdf5,
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form, tmp_path):
    operand = FORMS[form](x := marked(), tmp_path)
    report = dl.explain(weighted, operand, np.arange(4.0), power=2)
    assert report.matches_loop is True, report
    assert "At item [3, 2]: ValueError: marked" in text_of(report)
    np.testing.assert_array_equal(x, marked())


@pytest.mark.parametrize(
    ("x", "w", "count"),
    [
        (X[:, :1], X[:1], 30),
        (np.broadcast_to(X[:, :1], X.shape), X, 30),
        (X[0, 0], X[1, 1], 1),
        (X[:1, :1], X[0, 0], 1),
        (lazy(X[0, 0]), X[1, 1], 1),
        (lazy(X, 6), X[0], 30),
    ],
)
@pytest.mark.parametrize("name", ["lapack", "python"])
def test_operands_that_broadcast(x, w, count, name):
    report = dl.explain(weighted, x, w, backend=name)
    assert report.matches_loop is True and report.seconds > 0
    assert f"{count} item{'s' * (count > 1)} compared" in text_of(report)


@pytest.mark.parametrize("a", [stack(3, 3), np.broadcast_to(stack(3, 3), (500, 3, 3))])
def test_what_all_items_share_is_shared_in_the_sample_too(a, monkeypatch):
    shapes, run = [], BlockTask.__call__

    def noting(task, place, *blocks):
        shapes.append([x.shape for x in blocks])
        return run(task, place, *blocks)

    monkeypatch.setattr(BlockTask, "__call__", noting)
    assert dl.explain(dl.solve, a, normal(500, 3), vector=True).matches_loop
    assert shapes[-1] == [(1, 3, 3), (64, 3)]


@pytest.mark.parametrize("make", [np.lib.stride_tricks, da.lib.stride_tricks])
def test_windows(make):
    image = normal(12, 12) if make is np.lib.stride_tricks else lazy(normal(12, 12), 6)
    windows = make.sliding_window_view(image, (3, 3))
    report = dl.explain(dl.vectorize(np.std, signature="(h,w)->()"), windows)
    assert report.matches_loop is True and "100 items in" in text_of(report)
    assert "It rechunks" not in text_of(report)


def counting(x, chunk):
    """A dask array, and the numbers of its blocks that have been computed."""
    computed = []

    def note(block, block_id):
        computed.append(block_id[0])
        return block

    return lazy(x, chunk).map_blocks(note, meta=x[:0]), computed


@pytest.mark.parametrize("name", ["lapack", "python"])
def test_one_block_is_computed(name):
    x, computed = counting(normal(200, 4), 10)
    assert dl.explain(weighted, x, np.ones(4), backend=name).matches_loop is True
    assert computed == [10]


def test_blocks_without_data_are_passed_over():
    values = normal(200, 4)
    values[10:] = np.nan
    x, computed = counting(values, 10)
    assert dl.explain(weighted, x, np.ones(4)).matches_loop is True
    assert computed == [10, 0]


def test_blocks_of_unknown_size():
    values = marked().reshape(30, 4)
    x, computed = counting(values, 5)
    report = dl.explain(weighted, x[lazy(np.arange(30) != 15, 5)], np.ones(4))
    assert report.matches_loop is True and computed == [3]
    assert "At item [1 of block 3]" in text_of(report)
    assert "an unknown number of items in 6 blocks" in text_of(report)


@pytest.mark.parametrize("form", [np.asarray, lambda mask: lazy(mask, 200)])
def test_only_wanted_items_are_run(form):
    values, mask = np.full((200, 4), 77.0), np.arange(200) % 200 == 105
    values[mask] = 1
    report = dl.explain(weighted, lazy(values, 10) + 0, np.ones(4), where=form(mask))
    assert report.matches_loop is True
    assert "1 item compared" in text_of(report) and "Failures None" in text_of(report)


def test_a_mask_in_memory_leads_to_its_block():
    x, computed = counting(normal(200, 4), 10)
    assert dl.explain(weighted, x, np.ones(4), where=np.arange(200) == 33).matches_loop is True
    assert computed == [3]


@pytest.mark.parametrize(
    ("x", "keywords"),
    [(X[:0], {}), (lazy(X, 2)[:0], {}), (X, {"where": False}), (selected(X, [0] * 6, 2), {})],
)
def test_a_call_without_items(x, keywords):
    report = dl.explain(weighted, x, np.ones(4), **keywords)
    assert report.backend == "lapack"
    assert (report.seconds, report.loop_seconds, report.matches_loop) == (None, None, None)
    assert "Nothing was run" in text_of(report)


def test_a_large_array_is_not_copied():
    x = np.zeros((2_000_000, 4))
    dl.explain(weighted, X, np.ones(4))
    tracemalloc.start()
    try:
        dl.explain(weighted, x, np.ones(4))
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    finally:
        tracemalloc.stop()


class Model:
    power = 3

    @dl.vectorize(signature="(n)->()")
    def method(self, x):
        return (x**self.power).sum()

    @classmethod
    @dl.eager.vectorize(signature="(n)->()")
    def of_class(cls, x):
        return {"total": (x**cls.power).sum()}


CUBE = xr.DataArray(X, dims=("time", "y", "x"), coords={"time": np.arange(6.0)})
SQUARES = xr.DataArray(stack(4, 3, 3), dims=("site", "i", "j"))
DESIGN = xr.DataArray(normal(6, 2), dims=("time", "term"))
CALLS = {
    "bound method": (Model().method, [X], {}),
    "method of the class": (Model.method, [Model(), X], {}),
    "class method": (Model.of_class, [X], {}),
    "partial": (functools.partial(weighted, power=2), [X, X], {}),
    "eager": (dl.eager.vectorize(_weighted, signature="(n),(n)->()"), [X, X], {}),
    "eager fit": (dl.eager.nnls, [normal(4, 2), X], {}),
    "pair": (dl.cho_solve, [(np.triu(stack(5, 4, 4)), False)], {"b": X, "vector": True}),
    "keyword named function": (
        dl.vectorize(lambda x, function: function(x), signature="(n)->()"),
        [X],
        {"function": np.max},
    ),
    "xarray": (dlx.vectorize(np.ptp, signature="(time)->()"), [CUBE], {"where": CUBE[0] > 0}),
    "xarray operation": (dlx.eigh, [SQUARES.T], {"dims": ("i", "j")}),
    "xarray fit": (dlx.regress, [DESIGN, CUBE.chunk(y=2)], {"dims": ("time", "term")}),
    "xarray curve": (dlx.curve_fit, [lambda t, a, b: a * t + b, "time", CUBE, "time"], {}),
    "dataset": (dlx.regress, [DESIGN, CUBE.to_dataset(name="v")], {"dims": ("time", "term")}),
}


@pytest.mark.parametrize("name", CALLS)
def test_kinds_of_function(name):
    function, operands, keywords = CALLS[name]
    report = dl.explain(function, *operands, **keywords)
    assert report.backend == "lapack" and report.matches_loop is True, report


def test_an_eager_call_that_was_made_before_is_not_run_again():
    function = dl.eager.vectorize(np.ptp, signature="(n)->()")
    function(X), function(X)
    assert dl.explain(function, X).matches_loop is True


@pytest.mark.parametrize(
    "function", [np.linalg.det, lambda a: dl.det(a).compute(), dl.vectorize, 3]
)
def test_anything_else_is_a_type_error_and_is_not_called(function):
    with never_computing(), pytest.raises(TypeError, match=r"dl\.vectorize\(function, signature="):
        dl.explain(function, lazy(stack(4, 2, 2), 2))


@pytest.mark.parametrize(
    ("function", "operands", "error"),
    [
        (dl.inv, [X], dl.LinAlgError),
        (weighted, [X], TypeError),
        (weighted, [X, X[:4]], ValueError),
        (dl.eager.svd, [lazy(X, 2)], TypeError),
    ],
)
def test_wrong_arguments_raise_as_in_the_call(function, operands, error):
    with pytest.raises(error) as of_call:
        function(*operands)
    with pytest.raises(error) as of_explain:
        dl.explain(function, *operands)
    assert str(of_explain.value) == str(of_call.value)


def test_importing_the_package_loads_none_of_it():
    code = "import sys, dasklinalg; print([x for x in sys.modules if '.explain.' in x])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this dask cannot plan queries")
def test_with_query_planning():
    run_python(
        """
        import dask.array as da, numpy as np, dasklinalg as dl
        a = np.random.default_rng(0).random((6, 3, 3))
        for x in a, da.from_array(a, chunks=2) * 1:
            assert dl.explain(dl.svd, x).matches_loop is not False
            assert "The call has 6 items" in str(dl.explain(dl.det, x))
        """,
        DASK_ARRAY__QUERY_PLANNING="True",
        DASK_DASKLINALG__BACKEND="lapack",
    )

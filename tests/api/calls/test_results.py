"""The named tuples of results."""

import pickle

import dask
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.utils import key_split

import dasklinalg as dl
from tests.api.calls.helpers import assert_same, lazy, never_computing, stack

A = stack(6, 4, 3)


def test_the_html_table_has_fields_shapes_dtypes_and_chunks():
    result = dl.svd(lazy(A.astype("c8"), 2), return_info=True)
    with never_computing():
        table = result._repr_html_()
    for cell in "result.Vh", "(6, 4, 4)", "(2, 4, 4)", "complex64", "float32", "info", "int32":
        assert f">{cell}</td>" in table
    assert result.compute()._repr_html_() is None


@pytest.mark.parametrize("form", [np.asarray, lazy])
def test_compute_uses_the_scheduler_that_is_set_or_given(form):
    result = dl.qr(form(A))
    with never_computing():
        result.compute(scheduler="sync")
        with pytest.raises(AssertionError, match="computed"):
            result.compute()


def test_a_compute_from_memory_is_seen_by_progress_bars():
    names = []
    with Callback(posttask=lambda key, *_: names.append(key_split(key))):
        dl.svd(A).compute()
    assert names == ["svd"]


def test_threads_fill_one_result_together():
    a = stack(2, 20_000, 2, 2)
    with dask.config.set(scheduler="threads", num_workers=6):
        result = dl.lu_factor(a, return_info=True)
        assert result.info.npartitions > 2
        assert_same(result.compute(), dl.lu_factor(lazy(a), return_info=True))


def test_each_compute_gives_new_arrays():
    result = dl.qr(A)
    assert not np.shares_memory(result.compute().R, result.compute().R)


def test_changed_fields_are_what_is_computed():
    result = dl.svd(A)
    assert_same(result._replace(S=2 * result.S).compute().S, 2 * result.S)
    result.S[0] = -1
    assert (result.compute().S[0] == -1).all()


def test_a_pickle_holds_the_operand_once():
    a = stack(2000, 4, 4)
    with dask.config.set(num_workers=2):
        assert len(pickle.dumps(dl.svd(a))) < 1.2 * a.nbytes

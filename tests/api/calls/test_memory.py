"""A task needs its inputs, its outputs and a small workspace."""

import contextlib
import tracemalloc

import dask
import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._api.results import unpacked
from dasklinalg._runtime.backends import lapack
from tests.api.calls.helpers import assert_same, lazy, stack

A = stack(64, 128, 16, 16)
FORMS = {
    "plain": lambda a: a,
    "big-endian": lambda a: a.astype(">f8"),
    "integer": lambda a: (100 * a).astype("i4"),
    "float16": lambda a: a.astype("f2"),
    "fortran": np.asfortranarray,
    "masked": lambda a: np.ma.masked_greater(a, 16.999),
    "partly broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
}


def bytes_beyond_results(call):
    result = call()  # This copies the operands, which is no part of a task.
    tracemalloc.start()
    try:
        values = result.compute(scheduler="sync")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak - sum(array.nbytes for array in unpacked(values))


@pytest.fixture
def idle_backend(monkeypatch):
    """A back end that asks for whole blocks and needs no memory, so that all we see is ours."""

    def solve(operands, outputs, info):
        for array in (*outputs, info):
            array.fill(0)

    monkeypatch.setattr(lapack, "solver", lambda problem, count: contextlib.nullcontext(solve))
    monkeypatch.setattr(lapack, "SLAB_BYTES", None)


@pytest.mark.unwitnessed
@pytest.mark.parametrize("form", FORMS)
def test_no_temporary_has_the_size_of_a_block(form, idle_backend):
    a = FORMS[form](A)
    with dask.config.set(num_workers=1):
        dl.lu_factor(a[0, 0]).compute()  # Its imports would count as temporaries.
        assert bytes_beyond_results(lambda: dl.lu_factor(a)) < A.nbytes / 10


@pytest.mark.parametrize("name", ["lapack", "simd"])
def test_a_real_back_end_adds_a_small_workspace(name):
    dl.lu_factor(A[0], backend=name).compute()
    assert bytes_beyond_results(lambda: dl.lu_factor(A, backend=name)) < A.nbytes / 2


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_many_right_sides_of_one_fit_go_in_panels(nan_policy):
    a, b = stack(300, 4), np.random.default_rng(0).random((300, 30_000))
    b[7, 29_000] = np.nan if nan_policy == "omit" else 0
    dl.lstsq(a, a, backend="lapack").compute()
    assert bytes_beyond_results(lambda: dl.lstsq(a, b, nan_policy=nan_policy)) < b.nbytes / 3
    x, _, _, _ = dl.lstsq(a, b, nan_policy=nan_policy).compute()
    rows = np.isfinite(b).all(1)
    np.testing.assert_allclose(x, np.linalg.lstsq(a[rows], b[rows])[0], atol=1e-12)


@pytest.mark.parametrize("function", [dl.pinv, dl.svd, dl.eigh, dl.qr, dl.inv])
def test_the_workspace_of_a_large_matrix_is_as_documented(function):
    a = stack(600, 600)
    outputs = sum(output.nbytes for output in unpacked(function(a)))
    function(a[:2, :2], backend="lapack").compute()
    assert bytes_beyond_results(lambda: function(a)) < 6 * (a.nbytes + outputs)


def test_a_call_does_not_hash_numpy_input(monkeypatch):
    monkeypatch.setattr("dask.hashing.hashers", [lambda data: pytest.fail("data was hashed")])
    dl.svd(A)


def test_contiguous_blocks_reach_the_back_end_whole_and_uncopied(blocks, monkeypatch):
    monkeypatch.setattr(lapack, "SLAB_BYTES", None)
    a = A[:8]
    dl.eager.det(a)
    assert all(len(block.slabs) == 1 for block in blocks)
    assert all(np.shares_memory(block.slabs[0][0], a) for block in blocks)


@pytest.mark.parametrize(
    "form", [lambda a: a, lambda a: a.astype(">f4"), lambda a: np.broadcast_to(a, (900, 16, 16))]
)
def test_a_shared_matrix_is_one_object_for_the_whole_block(form, blocks, monkeypatch):
    monkeypatch.setattr(lapack, "SLAB_BYTES", 10_000)
    b = lazy(stack(900, 16), -1)
    dl.solve(form(A[0, 0]), b, vector=True).compute()
    (block,) = blocks
    assert len(block.slabs) > 1
    assert len({id(slab[0]) for slab in block.slabs}) == 1
    assert len(block.slabs[0][0]) == 1


def test_a_matrix_that_a_long_run_shares_is_not_copied_for_each(blocks, monkeypatch):
    monkeypatch.setattr(lapack, "SLAB_BYTES", None)
    a, b = stack(3, 1, 32, 32), lazy(stack(300, 32), -1)
    x = dl.solve(lazy(a, -1), b, vector=True).compute()
    assert [block.count for block in blocks] == [300] * 3
    assert all(len(slab[0]) == 1 for block in blocks for slab in block.slabs)
    assert_same(x, dl.solve(a.repeat(300, axis=1), b, vector=True))


def test_empty_blocks_reach_no_back_end(blocks):
    dl.inv(lazy(A[0, :4], (0, 4, 0))).compute()
    assert [block.count for block in blocks] == [4]

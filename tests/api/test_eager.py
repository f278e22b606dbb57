"""The eager functions are the lazy ones, computed at once."""

import inspect
import pickle
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._api.results import unpacked
from dasklinalg._runtime import chooser
from tests.api.calls.helpers import never_computing, stack
from tests.linalg.accuracy.calls import SETTINGS, for_calls
from tests.runtime.cuda.emulation import emulated_gpu

A = stack(10, 3, 3)


def test_every_function_is_there_with_its_signature():
    assert set(dl.__all__) - set(eager.__all__) <= {
        "BackendError",
        "BatchError",
        "LinAlgError",
        "backends",
        "explain",
    }
    for name in eager.__all__:
        function = getattr(eager, name)
        ours, lazy = (inspect.signature(f).parameters for f in (function, getattr(dl, name)))
        assert [(p.name, p.kind, p.default) for p in ours.values()] == [
            (p.name, p.kind, p.default) for p in lazy.values()
        ]
        assert pickle.loads(pickle.dumps(function)) is function


@for_calls()
def test_the_bits_are_those_of_the_lazy_function(call):
    operands = call.draw(SETTINGS[0], 37)
    positional, keywords = call.arrange(**operands, **call.options)
    with never_computing():
        found = getattr(eager, call.function)(*positional, **keywords, return_info=True)
    expected = call(operands, return_info=True).compute()
    assert type(found.result) is type(expected.result)
    for ours, theirs in zip(unpacked(found), unpacked(expected), strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_inside_map_blocks():
    inverse = da.from_array(A, (4, 3, 3)).map_blocks(eager.inv).compute()
    assert type(inverse) is np.ndarray
    assert_array_equal(inverse, dl.inv(A).compute())


def test_a_lone_matrix_gives_a_numpy_scalar_and_failures_raise_at_once():
    assert type(eager.det([[2, 0], [0, 3]])) is np.float64
    with pytest.raises(dl.BatchError, match=r"inv failed at batch index \(1, 0\)"):
        eager.inv([[[[1.0]]], [[[0.0]]]])


@pytest.mark.parametrize("form", [da.from_array, zarr.array, lambda a: list(da.from_array(a))])
def test_a_lazy_operand_is_refused(form):
    with never_computing(), pytest.raises(TypeError, match=r"solve: b is lazy .* Compute or read"):
        eager.solve(A, form(A))


def test_the_configuration_is_read_at_every_call():
    eager.eigvals(A)
    with (
        dask.config.set({"dasklinalg.max-matrix-bytes": 8}),
        pytest.raises(ValueError, match="limit"),
    ):
        eager.eigvals(A)
    with dask.config.set({"dasklinalg.backend": "cuda"}), emulated_gpu() as gpu:
        eager.eigvals(A)
        assert gpu.calls


def test_cupy_in_gives_cupy_out():
    with emulated_gpu():
        cupy = sys.modules["cupy"]
        for function in eager.det, eager.vectorize(np.trace, signature="(n,n)->()"):
            result = function(cupy.asarray(A))
            assert type(result) is cupy.ndarray
            np.testing.assert_allclose(result.get(), function(A))


def test_a_large_stack_keeps_its_executable_in_any_layout(monkeypatch):
    a = np.random.default_rng(0).standard_normal((100_000, 2, 2))
    expected = eager.det(a, backend="simd")
    monkeypatch.setattr(chooser, "choose_backend", None)
    for again in a, np.asfortranarray(a), np.repeat(a, 2, axis=0)[::2]:
        np.testing.assert_array_equal(eager.det(again, backend="simd"), expected)

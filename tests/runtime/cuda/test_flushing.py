"""CuPy's array code flushes subnormal singles. No result may be wrong for that."""

import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from dasklinalg import eager
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import run
from tests.runtime.cuda.emulation import emulated_gpu

N = 12
ONE = np.eye(N, dtype=np.float32)


@pytest.fixture(
    params=["emulated", pytest.param("real", marks=[pytest.mark.gpu, pytest.mark.first_tier])]
)
def cupy(request):
    if request.param == "real":
        yield importlib.import_module("cupy")
    else:
        with emulated_gpu():
            yield importlib.import_module("cupy")


def test_the_device_does_flush(cupy):
    tiny = cupy.asarray(np.full(3, 1e-39, np.float32))
    assert tiny.copy().get().all()
    assert not (tiny * 2).get().any()


def vectorized(function):
    return dl.vectorize(function, signature="(n,n)->()")


@pytest.mark.parametrize(
    ("function", "matrix"),
    [
        (dl.matrix_rank, 1e-39 * (ONE + 1)),
        (dl.svdvals, 1e-39j * (ONE + 1)),
        (dl.det, 5e-4 * ONE),
        (dl.inv, 3e38 * ONE),
        (dl.expm, -95 * ONE),
        (lambda a, **policy: dl.matrix_power(a, 10, **policy), 1e-4 * ONE),
        (vectorized(lambda a: np.log(np.exp(a[0, 0]))), -95 * ONE),
        (vectorized(lambda a: np.diagonal(a).prod() * 1e30), 5e-4 * ONE),
        (vectorized(lambda a: np.sqrt(a[0, 0] ** 4)), 1e-10 * ONE),
    ],
)
def test_a_subnormal_input_step_or_result(cupy, function, matrix):
    a = stack(5, N, N).astype(matrix.dtype) / 4
    a[3] = matrix
    found, info = run(function, a, backend="cuda")
    expected, _ = run(function, a, backend="lapack")
    assert not info.any()
    assert expected[3].any() and np.isfinite(expected[3]).all()
    assert_allclose(found[3], expected[3], rtol=1e-4)


def test_subnormal_singles_beside_doubles(cupy):
    a = (ONE * np.float32(-1e-40))[None]
    found = eager.matmul(cupy.asarray(a), cupy.asarray(np.ones(N))).get()
    assert (found == a[0, 0, 0]).all()

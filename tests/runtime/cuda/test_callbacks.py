"""A callback runs on the host, whatever device its block is on."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.cuda import offload
from tests.api.calls.helpers import stack

A = stack(40, 3, 3)
SEEN = []


@pytest.fixture
def kernels():
    return True


@eager.vectorize(signature="(n,n)->()")
def bessel(a):
    return special.i0e(np.linalg.det(a))


@eager.vectorize(signature="()->()")
def noted(x):
    SEEN.append(float(x))
    return x


@eager.vectorize(signature="(n,n)->()")
def noting(a):
    return np.linalg.det(a) * noted(a[0, 0], backend="python")


@pytest.mark.parametrize("is_resident", [False, True])
def test_auto_keeps_a_callback_on_the_cpu(gpu, is_resident, monkeypatch):
    monkeypatch.setattr(offload, "MARGIN", 1e-9)
    cupy = sys.modules["cupy"]
    found = bessel(cupy.asarray(A) if is_resident else A, backend="auto")
    assert isinstance(found, cupy.ndarray) == is_resident
    assert not (gpu.launches or gpu.calls)
    assert_allclose(cupy.asnumpy(found), special.i0e(np.linalg.det(A)))


def test_a_forced_gpu_runs_the_other_steps_as_array_code(gpu):
    assert_allclose(bessel(A), special.i0e(np.linalg.det(A)))
    assert gpu.batches("getrfBatched")[-1] == len(A)
    assert not gpu.launches


@pytest.mark.unwitnessed
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_python_sees_each_item_once_though_a_gpu_flushes(gpu, dtype):
    a = (np.eye(3) * np.array([1, 1e-13, 2])[:, None, None]).astype(dtype)
    noting(a)
    SEEN.clear()
    assert_allclose(noting(a), (a[:, 0, 0].astype("f8") ** 4).astype(dtype), rtol=1e-5)
    assert a[:, 0, 0].tolist() == SEEN


def test_python_is_not_called_again_when_memory_runs_out(gpu, monkeypatch):
    def without_room(*arguments):
        raise MemoryError

    noting(A)
    monkeypatch.setattr(sys.modules["cupy"].cuda.cublas, "dgetrfBatched", without_room)
    with pytest.raises(dl.BackendError, match="a second time"):
        noting(A)

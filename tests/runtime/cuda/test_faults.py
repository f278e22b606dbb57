"""No CuPy, no GPU, and bindings that no longer do what they did."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime import chooser
from dasklinalg._runtime.backends import cuda
from dasklinalg._runtime.backends.cuda import kernel, offload, self_checks
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import run
from tests.runtime.cuda.emulation.memory import CUDADriverError

LARGE_ENOUGH = stack(40, 32, 32)


@pytest.fixture(autouse=True)
def any_block_repays_its_transfer(monkeypatch):
    monkeypatch.setattr(offload, "repays_transfer", lambda *block: True)


def remove_cupy(gpu):
    sys.modules["cupy"] = None


def remove_device(gpu):
    gpu.devices = 0


def remove_binding(gpu):
    del sys.modules["cupy"].cuda.cublas.dgetrfBatched


def ignore_pivots(gpu):
    cublas = sys.modules["cupy"].cuda.cublas
    binding = cublas.dgetrfBatched
    cublas.dgetrfBatched = lambda *given: binding(*given[:4], 0, *given[5:])


def fail_on_real_work(gpu):
    cublas = sys.modules["cupy"].cuda.cublas
    binding = cublas.dgetrfBatched

    def failing(*given):
        if given[-1] > 2:
            raise RuntimeError("CUBLAS_STATUS_EXECUTION_FAILED")
        binding(*given)

    cublas.dgetrfBatched = failing


def fill_memory(gpu):
    gpu.capacity = 0


ABSENCES = {remove_cupy: "cuda12 or cuda13 extra", remove_device: "finds no GPU"}
BREAKDOWNS = {
    remove_binding: "failed with AttributeError",
    ignore_pivots: "getrf_batched failed its self-check for float64 with a wrong answer",
    fail_on_real_work: "EXECUTION_FAILED",
    fill_memory: "out of memory",
}


@pytest.mark.parametrize(("harm", "message"), (ABSENCES | BREAKDOWNS).items())
def test_a_forced_gpu_raises(gpu, harm, message):
    harm(gpu)
    with pytest.raises(dl.BackendError, match=message):
        run(dl.det, LARGE_ENOUGH)


@pytest.mark.parametrize("harm", ABSENCES | BREAKDOWNS)
def test_auto_uses_the_cpu_and_logs_a_breakdown_once(gpu, harm, caplog, monkeypatch):
    monkeypatch.setattr(chooser, "_logged_causes", {})
    harm(gpu)
    for _ in range(2):
        assert_allclose(run(dl.det, LARGE_ENOUGH, backend="auto")[0], np.linalg.det(LARGE_ENOUGH))
    logged = [BREAKDOWNS.get(harm, "") in message for message in caplog.messages]
    assert logged == [True] * (harm in BREAKDOWNS)


def test_a_routine_is_checked_once_per_dtype(gpu):
    for dtype in ("float64", "float64", "float32"):
        run(dl.cholesky, stack(5, 3, 3, dtype=dtype))
    assert gpu.batches("potrfBatched") == [2, 5, 5, 2, 5]


@pytest.mark.parametrize("routine", self_checks.TRIALS, ids=lambda routine: routine.__name__)
def test_each_trial_notices_a_transposed_layout(gpu, routine):
    def transposing(a, *arguments):
        a[...] = a.swapaxes(1, 2).copy()
        return routine(a, *arguments)

    a = np.array([[[1, 2 + 1j], [4, 3]], [[5, 1j], [2, 3]]])
    assert self_checks.TRIALS[routine](routine, a)
    assert not self_checks.TRIALS[routine](transposing, a)


def test_the_description_names_the_device_or_the_remedy(gpu):
    assert cuda.describe() == "Emulated GPU (16 GiB), CuPy 14.2.0, CUDA 13.0"
    cuda.device.absence.cache_clear()
    remove_device(gpu)
    with pytest.raises(dl.BackendError, match="NVIDIA driver"):
        cuda.describe()


def test_the_description_says_if_cusolver_is_missing(gpu):
    def missing():
        raise ImportError("libcusolver.so.12: cannot open shared object file")

    sys.modules["cupy"].cuda.device.get_cusolver_handle = missing
    (status,) = (status for status in dl.backends() if status.backend == "cuda")
    assert not status.available
    assert "install the CUDA toolkit" in status.details


@pytest.mark.parametrize("status", [3, 2])
def test_an_error_that_passes_is_not_held_against_a_routine(gpu, status):
    device, errors = sys.modules["cupy"].cuda.device, [CUDADriverError(status)]
    handle = device.get_cublas_handle

    def failing_once():
        if errors:
            raise errors.pop()
        return handle()

    device.get_cublas_handle = failing_once
    if status == 3:
        with pytest.raises(dl.BackendError, match="NOT_INITIALIZED"):
            run(dl.det, LARGE_ENOUGH)
    assert_allclose(run(dl.det, LARGE_ENOUGH)[0], np.linalg.det(LARGE_ENOUGH))


def test_no_room_for_the_outputs_of_a_resident_block(gpu):
    resident, gpu.capacity = sys.modules["cupy"].asarray(LARGE_ENOUGH), LARGE_ENOUGH.nbytes + 1000
    with pytest.raises(dl.BackendError, match="out of memory"):
        eager.inv(resident)
    assert_allclose(eager.inv(resident, backend="auto"), np.linalg.inv(LARGE_ENOUGH), atol=1e-15)


@pytest.mark.parametrize("kernels", [True])
def test_a_gpu_from_before_turing_goes_straight_to_cusolver(gpu, caplog):
    gpu.capability, a = (7, 0), stack(5, 3, 3)
    assert_allclose(run(dl.inv, a)[0], np.linalg.inv(a))
    assert gpu.batches("getrfBatched")[-1] == 5
    assert not (kernel.LOADED or caplog.messages)


@pytest.mark.parametrize("kernels", [True])
def test_a_kernel_that_the_driver_refuses_is_tried_once(gpu, caplog):
    tries, a = [], stack(5, 3, 3)

    def refuse(text):
        tries.append(text)
        raise RuntimeError("CUDA_ERROR_UNSUPPORTED_PTX_VERSION")

    gpu.compiles = refuse
    for _ in range(2):
        assert_allclose(run(dl.inv, a)[0], np.linalg.inv(a))
    assert gpu.batches("getrfBatched")[-2:] == [5, 5]
    assert len(tries) == len(caplog.messages) == 1


@pytest.mark.unwitnessed
def test_eig_goes_to_the_cpu_where_cusolver_has_no_xgeev(gpu):
    cupy, tries, a = sys.modules["cupy"], [], np.triu(stack(5, 3, 3))

    def unsupported(*arguments):
        tries.append(arguments)
        raise RuntimeError("CUSOLVER_STATUS_NOT_SUPPORTED")

    cupy.cuda.cusolver.xgeev_bufferSize = unsupported
    assert_allclose(eager.eigvals(a), np.linalg.diagonal(a))
    assert_allclose(eager.eig(cupy.asarray(a)).eigenvalues.get(), np.linalg.diagonal(a))
    assert len(tries) == 1

"""What a device has to spare for a kernel: memory for the frames of its threads, and time."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._common.caches import LRU
from dasklinalg._runtime import chooser
from dasklinalg._runtime.backends.cuda import kernel, offload, slicing, thresholds
from tests.api.calls.helpers import stack
from tests.runtime.cuda.emulation.memory import RESIDENT_THREADS

A = stack(200, 3, 3)


@pytest.fixture
def kernels():
    return True


def gaussian(x, height, middle, width):
    return height * np.exp(-((x - middle) ** 2) / (2 * width**2))


@eager.vectorize(signature="()->()")
def halvings(x):
    count = 0
    while x > 1:
        x, count = x / 2, count + 1
    return count


def test_a_fit_whose_frame_is_too_large_is_not_launched(gpu):
    x, truth = np.linspace(-3, 3, 400), [[2, 0.5, 1.2], [1.5, 0.8, 0.7]]
    y = np.array([gaussian(x, *parameters) for parameters in truth])
    assert_allclose(eager.curve_fit(gaussian, x, y).popt, truth, rtol=1e-6)
    assert not gpu.launches


@pytest.mark.parametrize("excess", [0, 1])
@pytest.mark.parametrize(("free", "largest"), [(1 << 20, 32_768), (80_000, 20_000), (9000, 8192)])
def test_the_frame_that_the_driver_reports_must_suit_the_free_memory(gpu, free, largest, excess):
    gpu.spilled_bytes, gpu.reported_free = largest + excess, free * RESIDENT_THREADS
    assert_allclose(eager.det(A), np.linalg.det(A))
    assert bool(gpu.launches) == (not excess)


def test_frames_that_find_no_room_are_not_tried_on_shorter_slices(gpu, caplog):
    gpu.spilled_bytes, gpu.reported_free = 4096, 4095 * RESIDENT_THREADS
    for _ in range(3):
        assert_allclose(eager.det(A), np.linalg.det(A))
    assert gpu.refused_launches == 2  # The second time, the pool has given back what it kept.
    assert gpu.batches("getrfBatched")[-3:] == [len(A)] * 3
    assert ["no room for the frames" in message for message in caplog.messages] == [True]


def test_frames_get_the_memory_that_the_pool_has_kept(gpu):
    gpu.spilled_bytes, gpu.reported_free = 4096, 4095 * RESIDENT_THREADS
    pool = sys.modules["cupy"].get_default_memory_pool()
    pool.free_all_blocks = lambda: setattr(gpu, "reported_free", 1 << 34)
    assert_allclose(eager.det(A), np.linalg.det(A))
    assert (gpu.refused_launches, gpu.launches) == (1, [256])


def test_only_the_latest_kernels_stay_loaded(gpu, monkeypatch):
    monkeypatch.setattr(kernel, "LOADED", LRU(1))
    for a in A, A[:, :2, :2], A:
        assert_allclose(eager.det(a), np.linalg.det(a))
        assert len(kernel.LOADED) == 1


def test_a_shared_operand_that_finds_no_room_is_not_tried_on_shorter_slices(gpu):
    a, gpu.capacity = stack(40, 40), 10_000
    with pytest.raises(dl.BackendError, match="out of memory"):
        eager.solve(a, stack(64, 40, 1))
    assert gpu.uploaded_bytes == a.nbytes  # One attempt.


@pytest.mark.parametrize(
    "call",
    [
        lambda y, **policy: halvings(y * 100, **policy),
        lambda y, **policy: eager.curve_fit(gaussian, np.arange(5.0), y, **policy),
        lambda y, **policy: eager.nnls(stack(5, 2), y, **policy),
        lambda y, **policy: eager.robust_regress(stack(5, 2), y, **policy),
    ],
    ids=["while", "curve_fit", "nnls", "robust_regress"],
)
def test_auto_keeps_host_blocks_of_loops_on_the_cpu(gpu, call, monkeypatch):
    monkeypatch.setattr(offload, "MARGIN", 1e-9)
    monkeypatch.setattr(chooser, "choose_cpu", lambda *block: chooser.Choice("lapack", ""))
    call(gaussian(np.arange(5.0), np.array([[1], [2]]), 2, 1), backend="auto")
    assert not (gpu.launches or gpu.array_launches or gpu.uploaded_bytes)
    eager.det(A, backend="auto")
    assert gpu.launches


def test_a_loop_on_the_device_stays_there(gpu):
    found = halvings(sys.modules["cupy"].asarray(np.array([8.0, 3])), backend="auto")
    assert_array_equal(found.get(), [3, 2])
    assert gpu.launches


@pytest.mark.parametrize(("count", "stays"), [(2, False), (2_000_000, True)])
def test_a_loop_without_a_kernel_leaves_the_device_unless_the_block_is_long(gpu, count, stays):
    gpu.spilled_bytes = thresholds.FRAME_BYTES + 1
    found = halvings(sys.modules["cupy"].asarray(np.resize([4.0, 2], count)), backend="auto")
    assert_array_equal(found.get()[-2:], [2, 1])
    assert bool(gpu.array_launches) == stays


def test_under_a_watchdog_each_iteration_of_a_loop_is_a_launch(gpu):
    gpu.watchdog = 10_000
    assert_array_equal(halvings(np.full(50, 2.0**100)), np.full(50, 100))
    assert not gpu.launches


@pytest.mark.parametrize("is_resident", [False, True])
def test_under_a_watchdog_a_block_goes_in_short_launches(gpu, is_resident, monkeypatch):
    monkeypatch.setattr(slicing, "_WATCHED_NANOSECONDS", 500)
    gpu.watchdog, cupy = 20_000, sys.modules["cupy"]
    found = eager.det(cupy.asarray(A) if is_resident else A)
    assert_allclose(cupy.asnumpy(found), np.linalg.det(A))
    assert len(gpu.launches) > 1


@pytest.mark.parametrize("is_ours", [True, False])
def test_after_a_time_out_host_blocks_use_the_cpu(gpu, is_ours, caplog, monkeypatch):
    monkeypatch.setattr(offload, "MARGIN", 1e-9)
    monkeypatch.setattr(chooser, "_logged_causes", {})
    gpu.watchdog = 1
    gpu.sticky_error = None if is_ours else "cudaErrorLaunchTimeout: the launch timed out"
    for _ in range(3):
        assert_allclose(eager.det(A, backend="auto"), np.linalg.det(A))
    assert len(gpu.launches) == is_ours
    assert ["lost its context" in message for message in caplog.messages] == [True]
    with pytest.raises(dl.BackendError, match=r"timed out.*Restart the process"):
        eager.det(A)
    assert not next(status for status in dl.backends() if status.backend == "cuda").available


@pytest.mark.unwitnessed
@pytest.mark.parametrize("requested", ["auto", "cuda"])
@pytest.mark.parametrize("is_ours", [True, False])
def test_a_block_that_is_lost_with_the_context_says_so(gpu, requested, is_ours):
    a = sys.modules["cupy"].asarray(A)
    if is_ours:
        gpu.watchdog = 1
    else:
        gpu.sticky_error = "cudaErrorIllegalAddress: an illegal memory access was encountered"
    for route in requested, requested, "cpu":
        with pytest.raises(dl.BackendError, match=r"lost its context.*Restart the process"):
            eager.det(a, backend=route)

"""Our own GPU kernels: their PTX in the interpreter, and in NVIDIA's assembler."""

import importlib.metadata
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.cuda import kernel, routes, threads, thresholds
from tests.api.calls.helpers import stack
from tests.linalg.accuracy.running import assert_same, run
from tests.runtime.cuda.kernel_cases import CASES, COUNT, rounding_as_on_a_gpu

#: Bytes that a thread may spill: none up to 4 x 4 in float32, and a few registers' worth beyond.
MOST_SPILLED = {"4x3-float32": 0, "": 1024}


@pytest.fixture
def kernels():
    return True


@pytest.fixture
def texts(monkeypatch):
    """The PTX of the kernels that a test loads."""
    seen, assembly = [], threads.assembly
    monkeypatch.setattr(threads, "assembly", lambda *a: seen.append(assembly(*a)) or seen[-1])
    return seen


def spilled_bytes(text, architecture, folder):
    files = importlib.metadata.files("nvidia-cuda-nvcc-cu12")
    (assembler,) = (file.locate() for file in files if file.name == "ptxas")
    (folder / "kernel.ptx").write_bytes(text)
    command = [assembler, "-v", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return int(re.search(r"(\d+) bytes spill stores", report)[1])


def assert_the_bits_of_simd(case, monkeypatch):
    """For the matrices that the kernel finishes. The others agree in their codes."""
    unfinished, redo = np.zeros(COUNT, bool), routes.redo

    def noting(program, solve, chosen, *arrays):
        if len(chosen) == COUNT:
            unfinished[chosen.get()] = True
        else:
            unfinished[25:] = True  # Among those that are redone in double precision.
        redo(program, solve, chosen, *arrays)

    monkeypatch.setattr(routes, "redo", noting)
    # A device with less to spare would leave the largest of these kernels to cuSOLVER.
    monkeypatch.setattr(thresholds, "largest_frame", lambda *device: thresholds.FRAME_BYTES)
    found = CASES[case]("cuda")
    with rounding_as_on_a_gpu():
        expected = CASES[case]("simd")
    assert not unfinished[:25].any()
    assert_same(*([x[~unfinished] for x in results] for results in (found, expected)), "simd")
    assert_array_equal(found[-1] < 0, expected[-1] < 0)


@pytest.mark.parametrize("case", CASES)
def test_a_kernel_gives_the_bits_of_simd_and_assembles(gpu, case, texts, monkeypatch, tmp_path):
    assert_the_bits_of_simd(case, monkeypatch)
    assert gpu.launches[0] == 128
    if sys.platform == "linux":
        most = next(most for ending, most in MOST_SPILLED.items() if case.endswith(ending))
        assert all(spilled_bytes(texts[0], name, tmp_path) <= most for name in ("sm_75", "sm_90"))


@pytest.mark.gpu
@pytest.mark.first_tier
@pytest.mark.parametrize("case", CASES)
def test_a_kernel_gives_the_bits_of_simd_on_hardware(case, monkeypatch):
    assert_the_bits_of_simd(case, monkeypatch)


def resident(*arrays):
    return map(sys.modules["cupy"].asarray, arrays)


def gapped(a):
    a[1, 0, 0] = np.nan
    return a


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b, pivots: eager.cholesky(a),
        lambda a, b, pivots: eager.svd(a, return_info=True),
        lambda a, b, pivots: eager.solve(a[0], b),
        lambda a, b, pivots: eager.pinv(a, rtol=1e-3),
        lambda a, b, pivots: eager.lstsq(a, b),
        lambda a, b, pivots: eager.lu_solve((a, pivots), b),
        lambda a, b, pivots: eager.vectorize(
            lambda a: np.linalg.inv(a) * 3.5, signature="(n,n)->(n,n)"
        )(a),
    ],
)
def test_a_resident_block_takes_one_launch_and_one_wait(gpu, call):
    a, b = gapped(stack(COUNT, 3, 3, dtype="f4")), stack(COUNT, 3, 2, dtype="f4")
    operands = list(resident(a @ a.mT, b, np.full((COUNT, 3), 2, np.int32)))
    call(*operands)
    gpu.launches, gpu.array_launches, gpu.synchronizations = [], 0, 0
    call(*operands)
    assert (len(gpu.launches), gpu.array_launches, gpu.synchronizations) == (1, 0, 1)
    assert not gpu.calls


def test_a_long_block_is_not_sliced_and_a_shared_matrix_is_sent_once(gpu):
    a, b = stack(2, 2), stack(70_000, 2, 1)
    run(dl.solve, a, b[:9])
    gpu.launches, gpu.uploaded_bytes = [], 0
    assert_allclose(run(dl.solve, a, b)[0], np.linalg.solve(a, b))
    assert (len(gpu.launches), gpu.uploaded_bytes) == (1, a.nbytes + b.nbytes)


def test_failures_raise_and_wrong_pivots_are_refused(gpu):
    a = stack(COUNT, 3, 3)
    a[66] = 0
    with pytest.raises(dl.BatchError, match=r"index \(66,\)"):
        eager.inv(*resident(a))
    with pytest.raises(dl.BatchError, match=r"index \(1,\): the input holds NaN"):
        eager.matrix_rank(*resident(gapped(a)))
    lu, pivots = resident(stack(3, 3), np.array([0, 7, 2], np.int32))
    with pytest.raises(ValueError, match="pivots must be row numbers from 0 to 2"):
        eager.lu_unpack(lu, pivots, backend="auto")


def test_an_operand_at_an_odd_address(gpu):
    (flat,) = resident(stack(1, 4 * COUNT + 1)[0])
    a = flat[1:].reshape(COUNT, 2, 2)
    assert_allclose(eager.det(a).get(), np.linalg.det(a.get()))


def test_subnormals_are_kept_and_unfinished_matrices_go_to_the_vendor(gpu):
    a = np.float32(1e-39) * np.array([[2, 1], [1, 2]], np.float32)
    assert_allclose(run(dl.svdvals, a)[0], [3e-39, 1e-39], rtol=1e-5)
    assert not gpu.calls
    b = stack(9, 4, 4)
    b[4] *= 1e-300
    assert_allclose(run(dl.inv, b)[0], np.linalg.inv(b))
    assert gpu.batches("getrfBatched")[-1] == 1


def test_a_kernel_is_filed_as_ptx_and_checked_once(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path))
    verdicts, agrees = [], kernel.agrees_with_the_cpu
    monkeypatch.setattr(
        kernel, "agrees_with_the_cpu", lambda *a: verdicts.append(agrees(*a)) or verdicts[-1]
    )
    for a in np.full((5, 2, 2), np.nan), stack(5, 2, 2), stack(5, 2, 2):
        run(dl.det, a)
    assert verdicts == [None, True]
    (file,) = tmp_path.glob("det-*.ptx")
    assert sys.platform != "linux" or spilled_bytes(file.read_bytes(), "sm_90", tmp_path) == 0


def test_a_kernel_that_the_driver_spoils_is_a_fault(gpu, caplog):
    gpu.compiles = lambda text: text.replace("sqrt.rn", "abs")
    a = stack(3000, 4, 4)
    for _ in range(2):
        with pytest.raises(dl.BackendError, match="svdvals failed its self-check"):
            run(dl.svdvals, a[:9])
    a = np.tile(a, (5, 1, 1))
    gpu.launches.clear()
    assert_allclose(run(dl.svdvals, a, backend="auto")[0], np.linalg.svdvals(a))
    assert not gpu.launches


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda text: text.replace("setp.ge.s64", "setp.gt.s64", 1), "out of bounds"),
        (lambda text: re.sub(r"(ld\.global.*\[%\w+)\]", r"\1+4]", text, count=1), "misaligned"),
        (lambda text: text.replace("div.rn", "div.full"), "the instruction div.full"),
    ],
)
def test_the_interpreter_faults(gpu, harm, message):
    gpu.compiles = harm
    with pytest.raises(dl.BackendError, match=message):
        run(dl.inv, stack(5, 2, 2))


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "expected"),
    [
        (dl.svd, (100, 3, 3), "f8", False),
        (dl.svd, (60_000, 3, 3), "f4", True),
        (dl.eigh, (25_000, 4, 4), "f8", True),
        (dl.eigvals, (8_000, 4, 4), "f8", True),
        (dl.inv, (200_000, 3, 3), "f4", False),
        (dl.det, (20_000, 8, 8), "f8", False),
    ],
)
def test_auto_sends_host_blocks_whose_work_outweighs_the_transfers(
    gpu, function, shape, dtype, expected
):
    run(function, np.resize(stack(10, *shape[1:], dtype=dtype), shape), backend="auto")
    assert bool(gpu.launches) == expected

"""A pause changes no bit, runs the handlers of signals, and passes on what they raise."""

import signal
import time

import numpy as np
import pytest

from dasklinalg import eager
from dasklinalg._api import modes
from dasklinalg._codegen import llvm
from dasklinalg._codegen.llvm import pauses
from dasklinalg._runtime.backends.lapack import loop
from dasklinalg._runtime.backends.simd import kernel
from tests.frontend.oracle import draw
from tests.runtime.cluster.interrupting import counting, interrupt_after

TRANSITION = draw((3, 3), "f8") / 4


def filtered(series):
    state = np.zeros(3)
    for value in series:
        state = TRANSITION @ state + value
    return state


def forget_kernels():
    kernel._code.cache_clear()
    loop._loop.cache_clear()
    modes._prepared.clear()


@pytest.mark.parametrize(
    ("function", "shapes", "backend"),
    [
        (eager.vectorize(filtered, signature="(n)->(k)"), [(300,)], "simd"),
        (eager.det, [(12, 12)], "simd"),
        (eager.matmul, [(20, 20)] * 2, "simd"),
        (eager.det, [(12, 12)], "lapack"),
    ],
)
def test_pauses_change_no_bit(function, shapes, backend, monkeypatch, tmp_path, request):
    operands = [draw((300, *shape), "f8") for shape in shapes]
    expected = function(*operands, backend=backend)

    seen = []
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(llvm, "_loaded", {})
    monkeypatch.setattr(pauses, "WORK_BETWEEN_PAUSES", 10)
    monkeypatch.setattr(pauses, "stop_if_abandoned", lambda: seen.append(np.ones(99).sum()))
    forget_kernels()
    request.addfinalizer(forget_kernels)

    assert function(*operands, backend=backend).tobytes() == expected.tobytes()
    assert len(seen) > 3


def test_a_handler_runs_during_a_kernel_and_may_call_it_and_raise(request):
    count_to = counting(eager)
    found = [count_to(np.array([2.0, 3.0]), backend="simd")[0]]

    def handler(*_):
        found.append(count_to(np.array([3.0, 4.0]), backend="simd")[0])
        if len(found) == 3:
            raise TimeoutError
        interrupt_after(0.05, time.process_time)

    inherited = signal.signal(signal.SIGINT, handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    interrupt_after(0.05, time.process_time)
    with pytest.raises(TimeoutError):
        count_to(np.array([1e9, 1e9]), backend="simd")
    assert found == [2, 3, 3]

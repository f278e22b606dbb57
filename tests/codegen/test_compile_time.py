"""Compiling a user's function is bounded, and holds nobody else up."""

import signal
import subprocess
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dasklinalg import BackendError, eager
from dasklinalg._codegen import llvm
from dasklinalg._codegen.llvm import cache, objects
from dasklinalg._runtime.backends.simd import kernel
from tests.frontend.oracle import draw
from tests.platforms import IS_WINDOWS


@pytest.fixture
def children(monkeypatch, tmp_path):
    """Every module goes to a child process, on an empty cache. Gives the list of those started."""
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(objects, "_MOST_INSTRUCTIONS_IN_PROCESS", 0)
    monkeypatch.setattr(llvm, "_loaded", {})
    monkeypatch.setattr(cache, "_given_up", {})
    kernel._code.cache_clear()
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    return started


def written_out(x):
    return np.stack([np.sort(x[i : i + 11])[5] for i in iter(range(len(x) - 12))])


def medians(x):
    return np.median(np.lib.stride_tricks.sliding_window_view(x, 11, -1), -1)[:, :-2]


def test_a_child_process_gives_a_kernel(children):
    x = draw((20, 14), "f8")
    assert_allclose(eager.vectorize(written_out, signature="(n)->(k)")(x), medians(x))
    assert [child.returncode for child in children] == [0]


def test_the_graph_decides_against_a_kernel_before_any_compiler_runs(children, monkeypatch):
    monkeypatch.setattr(kernel, "compiled", None)
    x, vectorized = draw((20, 365), "f8"), eager.vectorize(written_out, signature="(n)->(k)")
    assert_allclose(vectorized(x), medians(x))
    assert not children


def test_the_last_resort_is_logged_once_and_leaves_no_file(children, monkeypatch, tmp_path, caplog):
    x, vectorized = draw((20, 15), "f8"), eager.vectorize(written_out, signature="(n)->(k)")
    with monkeypatch.context() as hurried:
        hurried.setattr(objects, "MOST_SECONDS", 0)
        for _ in range(2):
            assert_allclose(vectorized(x), medians(x))
        with pytest.raises(BackendError, match="backend='simd': compiling it took over"):
            vectorized(x, backend="simd")
    assert len(children) == 1 and not list(tmp_path.glob("vectorized*"))
    assert [record.levelname for record in caplog.records] == ["WARNING"]

    cache._given_up.clear()  # As in another process.
    assert_allclose(vectorized(x, backend="simd"), medians(x))


def test_a_compiler_that_is_always_killed_ends_in_an_error(children, monkeypatch):
    monkeypatch.setattr(objects, "_CHILD", "import os; os.kill(os.getpid(), 9)")
    with pytest.raises(RuntimeError, match=r"failed 3 times, at last with the status -?9"):
        eager.vectorize(written_out, signature="(n)->(k)")(draw((20, 200), "f8"))
    assert len(children) == 3


def test_a_compiler_that_aborts_is_not_taken_for_a_slow_one(children, monkeypatch):
    monkeypatch.setattr(objects, "_CHILD", "raise SystemExit(3)")  # As `abort` ends on Windows.
    with pytest.raises(RuntimeError, match="failed 3 times, at last with the status 3"):
        eager.vectorize(written_out, signature="(n)->(k)")(draw((20, 200), "f8"))


def test_an_interrupt_ends_the_compiler(children, request):
    # A shell starts its background jobs with interrupts ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt_once_started():
        while not children:
            threading.Event().wait(0.05)
        threading.Event().wait(0.2)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        eager.vectorize(written_out, signature="(n)->(k)")(draw((20, 200), "f8"))
    assert children[0].wait(5) == (1 if IS_WINDOWS else -signal.SIGKILL)


def test_a_thread_waits_only_for_its_own_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path))
    has_begun, may_end = threading.Event(), threading.Event()

    def slow():
        has_begun.set()
        return b"in time" if may_end.wait(20) else b"too late"

    thread = threading.Thread(target=cache.fetch, args=("slow", (), "", ".kernel", slow))
    thread.start()
    has_begun.wait()
    assert cache.fetch("quick", (), "", ".kernel", lambda: b"code") == b"code"
    may_end.set()
    thread.join()
    assert cache.fetch("slow", (), "", ".kernel", bytes) == b"in time"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.stack([np.sort(x[i : i + 11])[5] for i in range(len(x) - 12)]),
        lambda x: np.array([x[i : i + 11].mean() for i in range(len(x) - 12)]),
        lambda x: np.array([sum(x), sum(v * v for v in x)]),
    ],
)
def test_the_code_does_not_grow_with_a_series(function, monkeypatch, children):
    sizes, translated = [], objects.translated

    def measured(module, *others):
        sizes.append(len(str(module).splitlines()))
        return translated(module, others[0], False)

    monkeypatch.setattr(llvm.cpu, "translated", measured)
    for length in 500, 5000:
        x = draw((9, length), "f8")
        found = eager.vectorize(function, signature="(n)->(k)")(x)
        assert_allclose(found[3], function(x[3]), atol=1e-12)
    assert sizes[1] < 1.3 * sizes[0]

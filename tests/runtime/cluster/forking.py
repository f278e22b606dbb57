"""``python -m tests.runtime.cluster.forking SCENARIO`` forks while another thread is held up.

Parent and child must both go on to compute, with kernels that they have yet to compile.
"""

import importlib.abc
import importlib.machinery
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import dasklinalg as dl
from dasklinalg._runtime import chooser

held_up, forking, forked = threading.Event(), threading.Event(), threading.Event()
PARENT = os.getpid()
#: What a scenario wants the child to do first.
CHILD_CHECKS = []


def hold_up(until):
    """Only the first caller in the parent waits."""
    if os.getpid() == PARENT and not held_up.is_set():
        held_up.set()
        until.wait()


def compute(backend, shape=(9, 3, 3)):
    a = np.random.default_rng(0).random(shape)
    found = dl.det(a, backend=backend).compute(scheduler="sync")
    np.testing.assert_allclose(found, np.linalg.det(a))


def blas_threads():
    from dasklinalg._runtime.backends.lapack.threads import blas_libraries

    return [blas["num_threads"] for blas in blas_libraries().info()]


def hold_up_import_of(module):
    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name, path, target=None):
            # Finders run under a lock that every fork waits for, so hold up the loader.
            if name == module:
                spec = importlib.machinery.PathFinder.find_spec(name, path)
                run = spec.loader.exec_module
                spec.loader.exec_module = lambda loaded: (hold_up(forking), run(loaded))
                return spec
            return None

    sys.meta_path.insert(0, Finder())


def importing_simd():
    hold_up_import_of("dasklinalg._runtime.backends.simd.kernel")
    compute("simd")


def importing_lapack():
    hold_up_import_of("dasklinalg._runtime.backends.lapack.bindings")
    compute("lapack")


def importing_lapack_for_simd():
    simd = chooser.load_backend("simd")
    real_run = simd.Kernel.run

    def leave_unfinished(kernel, operands, outputs, info):
        codes, _ = real_run(kernel, operands, outputs, info)
        info[...] = simd.UNFINISHED
        return codes, True

    simd.Kernel.run = leave_unfinished
    hold_up_import_of("dasklinalg._runtime.backends.lapack.bindings")
    compute("simd")


def importing_the_rest_of_cuda():
    from tests.runtime.cuda.emulation import emulated_gpu

    hold_up_import_of("dasklinalg._runtime.backends.cuda.slicing")
    CHILD_CHECKS.append(
        lambda: sys.modules["dasklinalg._runtime.backends.cuda.slicing"].SlicingSolver
    )
    with emulated_gpu():
        compute("cuda")


def compiling():
    from dasklinalg._codegen import llvm as jit

    assert jit.compiled("held", (), lambda arguments: hold_up(forked) or 7)() == 7


def inside_llvm():
    from llvmlite.binding import ffi, get_process_triple

    chooser.load_backend("simd")
    ffi.register_lock_callback(lambda: hold_up(forking), lambda: None)
    get_process_triple()


def between_lapack_slabs():
    from dasklinalg._runtime.backends.lapack.threads import BLAS_THREADS

    chooser.load_backend("lapack")
    unlimited = blas_threads()
    CHILD_CHECKS.append(lambda: np.testing.assert_equal(blas_threads(), unlimited))
    with BLAS_THREADS.task(may_use_threads=False):
        hold_up(forked)


def inside_lapack():
    from dasklinalg._runtime.backends.lapack import bindings

    real_loop, running = bindings.call_for_each, []

    def loop(*arguments):
        running.append(arguments)
        hold_up(forking)
        real_loop(*arguments)
        running.pop()

    bindings.call_for_each = loop
    CHILD_CHECKS.append(lambda: np.testing.assert_equal(len(running), 0))
    compute("lapack", (1, 200, 200))


def limiting_blas():
    from threadpoolctl import ThreadpoolController

    real_limit, lock = ThreadpoolController.limit, threading.Lock()

    def limit(self, **options):
        with lock:  # Stands for the one that threadpoolctl keeps to itself.
            hold_up(forking)
            return real_limit(self, **options)

    ThreadpoolController.limit = limit
    compute("lapack")


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        importing_simd,
        importing_lapack,
        importing_lapack_for_simd,
        importing_the_rest_of_cuda,
        compiling,
        inside_llvm,
        between_lapack_slabs,
        inside_lapack,
        limiting_blas,
    )
}


def carry_on(checks=()):
    for check in checks:
        check()
    # Reentrant locks let a thread pass that owns them, or that took over a lost owner's number.
    compute("simd", (9, 2, 2))
    compute("lapack", (1, 200, 200))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(compute, "simd", (9, 1, 1)).result()
        pool.submit(compute, "lapack").result()


def main(scenario):
    # No thread runs unless another blocks, so a fork that does not wait finds ours held up.
    sys.setswitchinterval(1000)
    child = multiprocessing.get_context("fork").Process(target=carry_on, args=[CHILD_CHECKS])
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(SCENARIOS[scenario])
        work.add_done_callback(lambda _: held_up.set())
        held_up.wait()
        assert not work.done(), work.result()
        os.register_at_fork(before=forking.set)
        child.start()
        forked.set()
        work.result()
    child.join()
    assert child.exitcode == 0
    carry_on()


if __name__ == "__main__":
    main(sys.argv[1])

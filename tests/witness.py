"""A plugin that fails a test if a back end that it names did not do the work.

Array code takes over wherever a kernel is missing, and gives the same numbers, so the results alone
cannot tell. A test names a back end by a parameter, as the fixtures ``backend`` and ``cpu_backend``
have one, or by asking for it in a call or in dask's configuration. Two markers make exceptions:

- ``falls_back``: the kernels of ``simd`` run, but may leave every item to array code.
- ``unwitnessed``: the back end is not meant to run, or runs in another process.
"""

import functools

import pytest

from dasklinalg._codegen.arrays.evaluation import ArraySolver
from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._frontend.tracers.expansion import expanded
from dasklinalg._runtime.backends import simd
from dasklinalg._runtime.backends.cuda import for_kernel
from dasklinalg._runtime.backends.cuda import kernel as cuda_kernel
from dasklinalg._runtime.backends.simd.large_steps import for_lanes
from dasklinalg._runtime.chooser import BACKENDS
from dasklinalg._runtime.plain_loop.loop import PlainLoop
from dasklinalg._runtime.task import BlockTask

#: "ptx" is ``cuda`` by our own kernels.
_BY_PARAMETER = {name: name for name in (*BACKENDS, "python", "ptx")} | {"cuda-emulated": "cuda"}
#: Tests that count as marked, by how their name starts. It can single out cases.
_MARKED = {
    "falls_back": (),
    "unwitnessed": ("test_masks_that_a_dask_array_of_integers_does_not_declare",),
}


class Record:
    """Of one test, on all its threads."""

    def __init__(self):
        #: Pairs of a back end and a program, as `_key` gives it.
        self.asked, self.ran = set(), set()
        #: Whether a kernel of simd finished any item: of operations, and of vectorized functions.
        self.finished = {}

    def complaints(self, named, may_fall_back):
        asked, ran = self.asked.copy(), self.ran.copy()
        for backend in sorted(named - {backend for backend, _ in ran}):
            yield f"the test names {backend}, which never ran"
        for backend, name in sorted({(x, name) for x, (name, _) in asked - ran}):
            yield f"{name} was asked of {backend}, which did not run it"
        if not may_fall_back and "simd" in named | {backend for backend, _ in asked}:
            for kind in (kind for kind, any_item in self.finished.items() if not any_item):
                yield f"the kernels of the {kind} left every item to array code"


_record = Record()


def _key(program):
    """The same whether a GPU has its routines written out or calls them back."""
    return program.name, for_kernel(program).graph


def after(owner, method):
    """Has the decorated function see a record, the result and the arguments of each call."""

    def install(observer):
        real = getattr(owner, method)

        @functools.wraps(real)
        def observed(*arguments, **keywords):
            record = _record  # A task may outlive its test, if another has raised.
            result = real(*arguments, **keywords)
            observer(record, result, *arguments)
            return result

        setattr(owner, method, observed)
        return observer

    return install


@after(BlockTask, "_solve")
def note_request(record, result, task, block):
    if 0 in block.batch or not (block.chosen is None or block.chosen.any()):
        record.ran.add((task.backend, None))  # All that there was to do.
    elif task.backend in BACKENDS:
        program = expanded(task.program)
        program = for_lanes(program) if task.backend == "simd" else program
        record.asked.add((task.backend, _key(program)))


@after(simd.Kernel, "run")
def note_simd(record, result, kernel, operands, outputs, info):
    program, (_, any_unfinished) = kernel._program, result
    if kernel._code is not None:
        record.ran.add(("simd", _key(program)))
    kind = "operations" if program.as_traced.sole_call else "vectorized functions"
    if not record.finished.setdefault(kind, False) and (
        not any_unfinished or (info != UNFINISHED).any()
    ):
        record.finished[kind] = True


@after(cuda_kernel.Kernel, "run")
def note_ptx(record, result, kernel, *arrays):
    if result is not None:
        record.ran.update((backend, _key(kernel._program)) for backend in ("cuda", "ptx"))


@after(ArraySolver, "__call__")
def note_array_code(record, result, solver, *arrays):
    backend = {"Lapack": "lapack", "Cusolver": "cuda"}.get(type(solver._library).__name__)
    record.ran.add((backend, _key(solver.program)))


@after(PlainLoop, "run")
def note_plain_loop(record, result, loop, *arrays):
    record.ran.add(("python", None))


def _is_marked(item, marker):
    return item.get_closest_marker(marker) or item.name.startswith(_MARKED[marker])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    global _record
    _record = Record()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if not _is_marked(item, "unwitnessed"):
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        named = {_BY_PARAMETER[x] for x in parameters if isinstance(x, str) and x in _BY_PARAMETER}
        if complaints := list(_record.complaints(named, _is_marked(item, "falls_back"))):
            pytest.fail(f"{'; '.join(complaints)} (see tests/witness.py)", pytrace=False)
    return result

"""The calls whose kernels are tested, and what is asked of each."""

import contextlib
import functools
from unittest import mock

import numpy as np

import dasklinalg as dl
from benchmarks.jobs import JOBS
from dasklinalg._runtime.backends.simd import tuning
from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.calls import CALLS, Setting
from tests.linalg.accuracy.running import run

#: A whole block of threads, and a partial warp.
COUNT = 64 + 7

_SETTINGS = [Setting(4, 3, dtype) for dtype in ("float32", "float64", "complex64", "complex128")]
#: For the matrix equations. At 3 x 3 a Riccati kernel spills, and takes very long to assemble.
_COSTLY = Setting(2, 2, "float64")
_LARGEST = {
    "cholesky": Setting(8, 8, "float64"),
    "solve-b": Setting(8, 8, "float32"),
    "inv": Setting(7, 7, "complex128"),
    "eigh": Setting(8, 8, "float32"),
    "svd": Setting(8, 6, "float32"),
    "eig": Setting(6, 6, "float64"),
    "lstsq-b": Setting(40, 3, "float64"),
}


def motley(call, setting):
    """Operands whose first holds every family of the accuracy tests, and missing data."""
    operands, rng = call.draw(setting, COUNT), np.random.default_rng(0)
    name, stack = next(iter(operands.items()))
    families = matrices.GENERAL.standard | matrices.GENERAL.awkward
    families |= {"NaN": lambda source: np.nan, "Inf": lambda source: np.inf}
    awkward = np.atleast_3d(stack[25:])
    awkward[...] = matrices.mix(families, matrices.Source(rng, *awkward.shape, stack.dtype))[0]
    return operands | {name: stack}


def _run_call(call, setting, backend):
    return call.run(motley(call, setting), backend)


def _run_job(job, backend):
    operands = job.operands(np.random.default_rng(0), COUNT)
    operands[0][3], operands[0][COUNT - 1] = np.nan, 0
    return run(job.ours, *operands, backend=backend)


@dl.vectorize(signature="(n),()->(n),(),(n),(),(n)")
def vocabulary(x, is_chosen):
    waves = np.sin(x) + np.tanh(x) * np.arctan2(x, x[::-1]) + abs(x) ** x % 0.7
    steps = np.cumsum((x * 9).astype(np.int16)) // (x[0] * 3).astype(np.int16)
    z = np.exp(1j * x).astype(np.complex64)
    return np.sort(waves), x.argmax(), steps, (x > 0).any() & is_chosen, z / (z + 2)


def _run_vocabulary(backend):
    x = np.random.default_rng(0).normal(size=(COUNT, 11))
    return run(vocabulary, x, x[:, 0] > x[:, 1], backend=backend)


def _cases():
    for number, call in enumerate(CALLS):
        usual = _COSTLY if call.only else _SETTINGS[number % 4]
        for setting in filter(None, [usual, _LARGEST.get(str(call))]):
            yield f"{call}-{setting}", functools.partial(_run_call, call, setting)
    for job in JOBS:
        # The two that are left out hold far more than fits the registers.
        if job.order <= 8 and job.name not in ("Kabsch, 214 points", "weighted lstsq"):
            yield job.name, functools.partial(_run_job, job)
    yield "vocabulary", _run_vocabulary


#: Each takes a back end, and gives the outputs and then info.
CASES = dict(_cases())


@contextlib.contextmanager
def rounding_as_on_a_gpu():
    """On Intel's CPUs, simd avoids the divider, which changes its last bits."""
    with mock.patch.object(tuning, "target", lambda real=tuning.target, **_: real(False)):
        yield

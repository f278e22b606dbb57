"""Launching our own kernels, and checking each one's first results against the CPU."""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._backends import Codes, simd
from dasklinalg._backends.cuda import threads
from dasklinalg._backends.cuda.device import cupy, is_out_of_memory
from dasklinalg._devices import Array, to_host
from dasklinalg._errors import IN_DOUBT, NON_FINITE, BackendError
from dasklinalg._jit.codegen import TooSlow
from dasklinalg._jit.tracing import ENTRY_POINT
from dasklinalg._language.program import Program
from dasklinalg._lowering.lanes.handover import UNFINISHED
from dasklinalg._lowering.lanes.sharing import constant_bytes

#: Small enough that a block fits however many registers its threads take.
_BLOCK_THREADS = 64
_CHECKED_MATRICES = 16
_KINDS = {0: Codes.POSITIVE, -NON_FINITE: Codes.MISSING, -IN_DOUBT: Codes.DOUBT}


class _Loaded:
    """A kernel on one device."""

    def __init__(self, title: str, program: Program) -> None:
        self._module = cupy().cuda.Module()
        #: None if it takes too long to compile, or the driver has refused it.
        self.function: Any = None
        try:
            self._module.load(threads.assembly(title, program.graph, program.pivots))
            self.function = self._module.get_function(ENTRY_POINT)
        except TooSlow:
            pass
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            logging.getLogger("dasklinalg").warning(
                "Using cuSOLVER in place of the kernel of %s, which the driver refuses: %s",
                *(title, error),
            )
        #: Whether it agreed with the CPU. None until that is known.
        self.is_right: bool | None = None


#: By the number of the device and the kernel's name. A loaded module must outlive its launches.
LOADED: dict[tuple[int, str], _Loaded] = {}


class Kernel:
    """Takes slabs on the device through one launch each."""

    def __init__(self, program: Program) -> None:
        self._program, title = program, program.name if program.is_one_operation else "vectorized"
        key = cupy().cuda.runtime.getDevice(), threads.kernel_name(title, program.graph)
        self._loaded = LOADED.get(key) or LOADED.setdefault(key, _Loaded(title, program))
        constants = np.frombuffer(constant_bytes(program), np.uint8)
        self._constants = cupy().asarray(constants) if constants.size else np.int64(0)

    @property
    def is_loaded(self) -> bool:
        return self._loaded.function is not None

    def run(self, operands: Sequence[Array], results: Sequence[Array]) -> tuple[Codes, bool]:
        """Fill the outputs and codes. Returns their kinds, and whether any matrix is unfinished."""
        if self._loaded.is_right is False:
            raise self._fault()
        count, flags = len(results[-1]), cupy().zeros(threads.FLAGS, np.int32)
        arguments = [np.int64(count), flags, self._constants]
        for x in operands:
            arguments += [
                x if _is_aligned(x) else x.copy(),
                np.int64(x.nbytes // len(x) * (len(x) > 1)),
            ]
        assert all(map(_is_aligned, results))
        blocks = -(-count // _BLOCK_THREADS)
        self._loaded.function((blocks,), (_BLOCK_THREADS,), (*arguments, *results))
        raised = flags.get()
        if self._loaded.is_right is None:
            self._loaded.is_right = _agrees_with_the_cpu(self._program, operands, results)
            if self._loaded.is_right is False:
                raise self._fault()
        kinds = (kind for flag, kind in _KINDS.items() if raised[flag])
        return functools.reduce(operator.or_, kinds, Codes(0)), bool(raised[-UNFINISHED])

    def _fault(self) -> BackendError:
        return BackendError(
            f"the GPU kernel of {self._program.name} failed its self-check: its results are not "
            "those of the CPU. Update the NVIDIA driver, or pass backend='cpu'."
        )


def _is_aligned(stack: Array) -> bool:
    return not stack.data.ptr % threads.alignment(stack.nbytes // len(stack))


def _agrees_with_the_cpu(
    program: Program, operands: Sequence[Array], results: Sequence[Array]
) -> bool | None:
    """On a few matrices from the first to the last. None if they all lack a result.

    The CPU runs the same arithmetic, so even ill-determined results must come out alike.
    """
    count = len(results[-1])
    rows = cupy().asarray(np.linspace(0, count - 1, min(count, _CHECKED_MATRICES), dtype=np.int64))
    given = [to_host(x if len(x) == 1 else x[rows]) for x in operands]
    *found, codes = (to_host(result[rows]) for result in results)
    if program.has_wrong_pivots(given):
        return None
    *expected, expected_codes = (np.empty_like(x) for x in (*found, codes))
    try:
        kernel = simd.Kernel(program, simd.tuning.target(has_slow_divider=False))
        kernel.run(given, expected, expected_codes)
    except TooSlow:
        return None
    is_finished = expected_codes != UNFINISHED
    pairs = zip(found, expected, strict=True)
    if (codes != expected_codes).any() or not all(
        _close(x[is_finished], y[is_finished]) for x, y in pairs
    ):
        return False
    return True if (codes == 0).any() else None


def _close(found: Any, expected: Any) -> bool:
    if found.dtype.kind not in "fc":
        return bool((found == expected).all())
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(expected), abs(expected), 0)
        largest = sizes.max(axis=tuple(range(1, found.ndim)), keepdims=True, initial=0)
        is_near = abs(found - expected) <= largest * np.finfo(found.dtype).eps ** 0.5
    return bool((is_near | (found == expected) | np.isnan(found) & np.isnan(expected)).all())

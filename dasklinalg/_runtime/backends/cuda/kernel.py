"""Launching our own kernels, and giving up those that the device cannot run or gets wrong."""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._codegen.lanes.sharing import constant_bytes
from dasklinalg._codegen.llvm.builder import ENTRY_POINT
from dasklinalg._common.caches import LRU
from dasklinalg._common.devices import Array
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE, BackendError, TooSlow
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes
from dasklinalg._runtime.backends.cuda import threads, thresholds
from dasklinalg._runtime.backends.cuda.device import (
    check_context,
    cupy,
    free_bytes,
    is_out_of_memory,
    resident_threads,
    with_room,
)
from dasklinalg._runtime.backends.cuda.spot_checks import agrees_with_the_cpu

#: Small enough that a block fits however many registers its threads take.
_BLOCK_THREADS = 64
_KINDS = {0: Codes.POSITIVE, -NON_FINITE: Codes.MISSING, -IN_DOUBT: Codes.DOUBT}


class _Loaded:
    """A kernel on one device."""

    def __init__(self, program: Program) -> None:
        self._title, self._module = program.title, cupy().cuda.Module()
        #: None if it takes too long to compile, or the device cannot run it.
        self.function: Any = None
        #: Whether it agrees with the CPU. None until that is settled, and each launch is checked.
        self.is_right: bool | None = None
        self.is_new = True
        try:
            text = threads.assembly(program.title, program.graph, program.pivots)
        except TooSlow:
            return
        try:
            with_room(lambda: self._module.load(text))
            function = self._module.get_function(ENTRY_POINT)
        except RuntimeError as error:
            check_context(error)
            self.give_up(f"the driver refuses: {error}")
            return
        driver = cupy().cuda.driver
        frame = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function.ptr)
        if frame <= thresholds.largest_frame(free_bytes(), resident_threads()):
            self.function = function
        else:
            self.give_up(f"needs {frame} bytes for each thread that the device can hold")

    def launch(self, count: int, arguments: tuple[Any, ...]) -> bool:
        """Whether it could."""
        function, blocks = self.function, -(-count // _BLOCK_THREADS)
        if function is None:
            return False
        try:
            with_room(lambda: function((blocks,), (_BLOCK_THREADS,), arguments))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            # The frames take as much for one item as for a million.
            self.give_up("finds no room for the frames of its threads")
            return False
        return True

    def give_up(self, reason: str) -> None:
        self.function = None
        logging.getLogger("dasklinalg").warning(
            "Using cuSOLVER in place of the kernel of %s, which %s", self._title, reason
        )


#: By the number of the device and the kernel's name. A module must outlive its launches, which it
#: does, since each `Kernel` holds its own and waits for them.
LOADED: LRU[tuple[int, str], _Loaded] = LRU(128)


def loaded(program: Program) -> _Loaded:
    key = cupy().cuda.runtime.getDevice(), threads.kernel_name(program.title, program.graph)
    return LOADED.get(key) or LOADED.setdefault(key, _Loaded(program))


class Kernel:
    """Takes slabs on the device through one launch each."""

    def __init__(self, program: Program) -> None:
        self._program, self._loaded = program, loaded(program)
        constants = np.frombuffer(constant_bytes(program), np.uint8)
        self._constants = cupy().asarray(constants) if constants.size else np.int64(0)

    def run(self, operands: Sequence[Array], results: Sequence[Array]) -> tuple[Codes, bool] | None:
        """Fill the outputs and codes. Returns their kinds, and whether any item is unfinished.

        None means that there is no kernel to run.
        """
        loaded = self._loaded
        if loaded.is_right is False:
            raise self._fault()
        if loaded.function is None:
            return None
        count, flags = len(results[-1]), cupy().zeros(threads.FLAGS, np.int32)
        arguments = [np.int64(count), flags, self._constants]
        for x in operands:
            arguments += [
                x if _is_aligned(x) else x.copy(),
                np.int64(x.nbytes // len(x) * (len(x) > 1)),
            ]
        assert all(map(_is_aligned, results))
        if not loaded.launch(count, (*arguments, *results)):
            return None
        raised = flags.get()
        if loaded.is_right is None:
            verdict = agrees_with_the_cpu(self._program, operands, results, loaded.is_new)
            loaded.is_new = False
            # Another thread may have found it wrong meanwhile.
            if verdict is not None and loaded.is_right is not False:
                loaded.is_right = verdict
        if loaded.is_right is False:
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

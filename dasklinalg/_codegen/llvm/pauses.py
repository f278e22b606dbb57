"""Pauses in machine code, in which Python handles signals and callbacks, and may end the call.

Traced code says how much work it does, and where it may pause. It counts that work down in a
register, so a short call never pauses. The unit is an instruction, by an estimate that errs high.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

from llvmlite import ir

from dasklinalg._codegen.llvm.builder import (
    INT64,
    Body,
    Cell,
    Integer,
    Size,
    at_run_time,
    builder,
    writing,
)
from dasklinalg._common.contexts import setting
from dasklinalg._common.interrupts import stop_if_abandoned

#: Between 5 ms and a quarter of a second. Each pause may have to wait for the GIL.
WORK_BETWEEN_PAUSES = 1 << 26
#: What a call returns that was ended in a pause.
ENDED = -(1 << 63)


class _Countdown(NamedTuple):
    work_left: Cell[Integer]
    work_done: Cell[Integer]
    #: The address of `Listener.entry`, and what to give it.
    entry: Integer
    answers: Integer


#: None for a GPU, whose code cannot pause.
_countdown: ContextVar[_Countdown | None] = ContextVar("countdown", default=None)


def pausable(body: Body) -> Body:
    """``body``, with the `Listener.arguments` before its own."""

    def with_countdown(arguments: Iterator[Integer]) -> Size:
        work = Cell(at_run_time(WORK_BETWEEN_PAUSES)), Cell(at_run_time(0))
        with setting(_countdown, _Countdown(*work, next(arguments), next(arguments))):
            return body(arguments)

    return with_countdown


def spend(work: Size) -> None:
    if countdown := _countdown.get():
        countdown.work_left.value = Integer(
            builder().sub(countdown.work_left.value.ir, at_run_time(work).ir)
        )
        countdown.work_done.value += work


def work_done() -> Integer:
    """In this call so far. LLVM drops the count from code that never asks."""
    countdown = _countdown.get()
    assert countdown, "the code of a GPU counts no work"
    return countdown.work_done.value


def pause_if_due() -> None:
    """Not for a subroutine, which could not end the whole call."""
    if not (countdown := _countdown.get()):
        return
    code = builder()
    due, onwards = code.append_basic_block(), code.append_basic_block()
    # The weights make LLVM save its registers in the pause, and not all through the loop.
    code.cbranch((countdown.work_left.value < 0).ir, due, onwards).set_weights([1, 1 << 20])
    code.position_at_end(due)
    # If it might write to memory, a loop would load its constants anew in each iteration.
    _write_pause(countdown, _asking("pause", "cold", "inaccessiblememonly"), onwards)


def pause() -> None:
    """One in which Python may read and write the code's memory. Not for a subroutine either."""
    countdown = _countdown.get()
    assert countdown, "the code of a GPU cannot pause"
    _write_pause(countdown, _asking("request"), builder().append_basic_block())


def _write_pause(countdown: _Countdown, asking: ir.Function, onwards: ir.Block) -> None:
    code = builder()
    ending = code.append_basic_block()
    countdown.work_left.value = at_run_time(WORK_BETWEEN_PAUSES)
    goes_on = Integer(code.call(asking, [countdown.entry.ir, countdown.answers.ir])) != 0
    code.cbranch(goes_on.ir, onwards, ending)
    code.position_at_end(ending)
    code.ret(INT64(ENDED))
    code.position_at_end(onwards)


def _asking(name: str, *attributes: str) -> ir.Function:
    """The function of this module that enters Python."""
    module = builder().module
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(INT64, [INT64, INT64]), name)
        function.linkage = "internal"
        for attribute in "noinline", *attributes:
            function.attributes.add(attribute)
        with writing(function) as code:
            address, answers = function.args
            entry = code.inttoptr(address, ir.FunctionType(INT64, [INT64]).as_pointer())
            code.ret(code.call(entry, [answers]))
    return module.globals[name]


def _answers(errors: list[BaseException], chores: list[Callable[[], None]]) -> Iterator[bool]:
    """For each pause, whether to go on.

    Python runs a signal's handler as soon as it gets control, and ctypes drops what is then
    raised. A function would get control before its ``try``, but a generator resumes inside.
    """
    try:
        while True:
            yield True
            stop_if_abandoned()
            for chore in chores:
                chore()
    except BaseException as error:
        # This generator is being closed, unless the error comes from the code of a chore.
        if isinstance(error, GeneratorExit) and not getattr(error.__traceback__, "tb_next", None):
            return
        errors.append(error)
    yield False


class Listener:
    """Answers the pauses of one call at a time."""

    _ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object)(next)

    def __init__(self) -> None:
        self._errors: list[BaseException] = []
        #: What else to do in each pause.
        self.chores: list[Callable[[], None]] = []
        self._answers = _answers(self._errors, self.chores)
        next(self._answers)
        # This reference keeps it alive for a daemon thread, while Python exits.
        self.entry = self._ENTRY
        self.arguments = ctypes.cast(self.entry, ctypes.c_void_p).value, id(self._answers)

    def reason(self) -> BaseException:
        """Why the call has `ENDED`. A second Ctrl-C can come before the first is noted."""
        return self._errors.pop() if self._errors else KeyboardInterrupt()

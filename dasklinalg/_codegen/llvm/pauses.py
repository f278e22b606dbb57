"""Pauses in long machine code, in which Python handles signals and may end the call.

Traced code says how much work it does, and where it may pause. It counts that work down in a
register, so a short call never pauses. The unit is an instruction, by an estimate that errs high.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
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
from dasklinalg._common.interrupts import stop_if_abandoned

#: Between 5 ms and a quarter of a second. Each pause may have to wait for the GIL.
WORK_BETWEEN_PAUSES = 1 << 26
#: What a call returns that was ended in a pause.
ENDED = -(1 << 63)


class _Countdown(NamedTuple):
    work_left: Cell[Integer]
    #: The address of `Listener.callback`, and what to give it.
    callback: Integer
    answers: Integer


#: None for a GPU, whose code cannot pause.
_countdown: ContextVar[_Countdown | None] = ContextVar("countdown", default=None)


def pausable(body: Body) -> Body:
    """``body``, with the `Listener.arguments` before its own."""

    def with_countdown(arguments: Iterator[Integer]) -> Size:
        work_left = Cell(at_run_time(WORK_BETWEEN_PAUSES))
        token = _countdown.set(_Countdown(work_left, next(arguments), next(arguments)))
        try:
            return body(arguments)
        finally:
            _countdown.reset(token)

    return with_countdown


def spend(work: Size) -> None:
    if countdown := _countdown.get():
        countdown.work_left.value = Integer(
            builder().sub(countdown.work_left.value.ir, at_run_time(work).ir)
        )


def pause_if_due() -> None:
    """Not for a subroutine, which could not end the whole call."""
    if not (countdown := _countdown.get()):
        return
    code = builder()
    pause, ending, onwards = (code.append_basic_block() for _ in range(3))
    # The weights make LLVM save its registers in the pause, and not all through the loop.
    code.cbranch((countdown.work_left.value < 0).ir, pause, onwards).set_weights([1, 1 << 20])
    code.position_at_end(pause)
    countdown.work_left.value = at_run_time(WORK_BETWEEN_PAUSES)
    goes_on = Integer(code.call(_asking(), [countdown.callback.ir, countdown.answers.ir])) != 0
    code.cbranch(goes_on.ir, onwards, ending)
    code.position_at_end(ending)
    code.ret(INT64(ENDED))
    code.position_at_end(onwards)


def _asking() -> ir.Function:
    """The function of this module that calls back."""
    module, name = builder().module, "pause"
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(INT64, [INT64, INT64]), name)
        function.linkage = "internal"
        # If it might write to memory, a loop would load its constants anew in each iteration.
        for attribute in "noinline", "cold", "inaccessiblememonly":
            function.attributes.add(attribute)
        with writing(function) as code:
            address, answers = function.args
            callback = code.inttoptr(address, ir.FunctionType(INT64, [INT64]).as_pointer())
            code.ret(code.call(callback, [answers]))
    return module.globals[name]


def _answers(errors: list[BaseException]) -> Iterator[bool]:
    """For each pause, whether to go on.

    Python runs a signal's handler as soon as it gets control, and ctypes drops what a callback
    raises. A function would get control before its ``try``, but a generator resumes inside.
    """
    try:
        while True:
            yield True
            stop_if_abandoned()
    except GeneratorExit:
        return
    except BaseException as error:
        errors.append(error)
    yield False


class Listener:
    """Answers the pauses of one call at a time."""

    _CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object)(next)

    def __init__(self) -> None:
        self._errors: list[BaseException] = []
        self._answers = _answers(self._errors)
        next(self._answers)
        # This reference keeps the callback alive for a daemon thread, while Python exits.
        self.callback = self._CALLBACK
        self.arguments = ctypes.cast(self.callback, ctypes.c_void_p).value, id(self._answers)

    def reason(self) -> BaseException:
        """Why the call has `ENDED`. A second Ctrl-C can come before the first is noted."""
        return self._errors.pop() if self._errors else KeyboardInterrupt()

"""Which back end serves a block, and why. Only the worker knows its hardware, so it chooses."""

from __future__ import annotations

import functools
import importlib
import logging
from typing import Any, NamedTuple

from dasklinalg._common.errors import BackendError, TooSlow
from dasklinalg._common.forks import delaying_forks
from dasklinalg._ir.graph import Line
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Objection

BACKENDS = ("simd", "lapack", "cuda")
BACKEND_CHOICES = ("auto", "cpu", *BACKENDS)

#: Why the GPU has given blocks up, each with a token of the one thread that logs it.
_logged_causes: dict[str, object] = {}


class Request(NamedTuple):
    #: The name of the public function, for messages.
    function: str
    #: One of `BACKEND_CHOICES`.
    backend: str
    #: Whether the block lies on a device.
    is_resident: bool
    item_count: int
    #: The operands that all items share.
    shared: frozenset[int]


class Choice(NamedTuple):
    backend: str
    #: For the user, as what follows "because".
    reason: str
    #: Of the step that decided, if one did.
    line: Line | None = None
    #: Why ``auto`` has not taken the block to a GPU.
    against_gpu: Objection | None = None


@functools.cache
def load_backend(name: str) -> Any:
    """The subpackage of that name, which fits `Backend`."""
    with delaying_forks():
        return importlib.import_module(f"dasklinalg._runtime.backends.{name}")


def choose_backend(request: Request, program: Program) -> Choice:
    """Raises if a back end is forced and cannot serve."""
    if request.backend == "cpu":
        return choose_cpu(request, program)
    if request.backend != "auto":
        if refusal := load_backend(request.backend).refusal(program):
            raise _refused(request, refusal)
        return Choice(request.backend, f"backend={request.backend!r} asks for it")
    objection = load_backend("cuda").objection(
        program, request.item_count, request.is_resident, request.shared
    )
    if objection is None:
        why = "lies on the GPU" if request.is_resident else "is worth taking to the GPU"
        return Choice("cuda", f"the block {why}")
    return choose_cpu(request, program)._replace(against_gpu=objection)


def reason_in_full(choice: Choice, program: Program) -> tuple[str, Line | None]:
    """With what spoke against the GPU, if there is one. The choice itself seldom has to look."""
    if choice.against_gpu is None or load_backend("cuda").refusal(program):
        return choice.reason, choice.line
    text, step = choice.against_gpu
    line = choice.line or program.graph.line_of(step)
    return f"{choice.reason}; the GPU is not used, since {text}", line


def choose_cpu(request: Request, program: Program) -> Choice:
    simd = load_backend("simd")
    if (objection := simd.objection(program, request.item_count, request.shared)) is None:
        return Choice("simd", simd.merit(program))
    if (refusal := load_backend("lapack").refusal(program)) and not simd.refusal(program):
        return Choice("simd", f"lapack cannot be used: {refusal}")
    line = program.graph.line_of(objection.step)
    return Choice("lapack", f"simd does not suit, as {objection.text}", line)


def choose_after(error: Exception, failed: Choice, request: Request, program: Program) -> Choice:
    """Where a block goes once its back end has raised. Raises if it goes nowhere."""
    if failed.backend == "simd" and isinstance(error, TooSlow):
        if request.backend == "simd":
            raise _refused(request, f'{error}; use backend="cpu" or "lapack"') from None
        return Choice("lapack", f"simd does not suit, as {error}")
    if failed.backend != "cuda":
        raise error
    is_ours = isinstance(error, BackendError)
    fault = BackendError(str(error) if is_ours else "the GPU is out of memory for a block")
    if request.backend != "auto":
        raise fault from error
    if _logged_causes.setdefault(str(fault), token := object()) is token:
        logging.getLogger("dasklinalg").warning("Using the CPU in place of the GPU: %s", fault)
    return choose_cpu(request, program)


def _refused(request: Request, refusal: str) -> BackendError:
    function, backend, *_ = request
    return BackendError(f"{function} cannot run with backend={backend!r}: {refusal}")


def for_second_pass(first: Choice, program: Program) -> Any:
    """The back end of the first pass, unless the second would take it too long to compile."""
    backend = load_backend(first.backend)
    if first.backend != "simd" or backend.is_affordable(program):
        return backend
    return backend if load_backend("lapack").refusal(program) else load_backend("lapack")

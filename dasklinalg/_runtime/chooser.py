"""Which back end serves a block. Only the worker knows its hardware, so the worker chooses."""

from __future__ import annotations

import functools
import importlib
import logging
import threading
from typing import Any

from dasklinalg._common.errors import BackendError
from dasklinalg._common.forks import delaying_forks
from dasklinalg._ir.program import Program

BACKENDS = ("simd", "lapack", "cuda")
BACKEND_CHOICES = ("auto", "cpu", *BACKENDS)

logger = logging.getLogger("dasklinalg")
_logged_causes: set[str] = set()
_logging_lock = threading.Lock()


@functools.cache
def load_backend(name: str) -> Any:
    """The subpackage of that name, which fits `Backend`."""
    with delaying_forks():
        return importlib.import_module(f"dasklinalg._runtime.backends.{name}")


def choose_backend(
    requested: str,
    function: str,
    program: Program,
    count: int,
    resident: bool,
    shared: frozenset[int],
) -> str:
    """The name of the back end for a block of ``count`` items, on a device if ``resident``."""
    if requested in BACKENDS:
        refusal = load_backend(requested).refusal(program)
        if refusal is not None:
            raise BackendError(f"{function} cannot run with backend={requested!r}: {refusal}")
        return requested
    if requested == "auto" and load_backend("cuda").preferred(program, count, resident, shared):
        return "cuda"
    return choose_cpu(program, count, shared)


def choose_cpu(program: Program, count: int, shared: frozenset[int]) -> str:
    simd = load_backend("simd")
    if simd.preferred(program, count, shared):
        return "simd"
    is_only_choice = load_backend("lapack").refusal(program) and not simd.refusal(program)
    return "simd" if is_only_choice else "lapack"


def for_second_pass(first: Any, program: Program) -> Any:
    """The back end of the first pass, unless the second would take it too long to compile."""
    if first is not load_backend("simd") or first.is_affordable(program):
        return first
    return first if load_backend("lapack").refusal(program) else load_backend("lapack")


def log_fallback(error: BackendError) -> None:
    """Say once per cause that the GPU gave a block up."""
    cause = str(error)
    with delaying_forks(), _logging_lock:
        is_new = cause not in _logged_causes
        _logged_causes.add(cause)
    if is_new:
        logger.warning("Using the CPU in place of the GPU: %s", cause)

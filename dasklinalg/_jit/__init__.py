"""Machine code for this host, from Python functions that are traced into LLVM IR."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from dasklinalg._jit import cache, llvm
from dasklinalg._jit.llvm import Compiled
from dasklinalg._jit.tracing import Body, trace

_loaded: dict[str, Compiled] = {}


def compiled(
    name: str, sources: tuple[Path, ...], body: Body, is_bounded: bool = False
) -> Callable[..., int]:
    """``body`` as a function of integers that runs without the GIL.

    ``name`` must tell apart everything that ``body`` can trace to, and ``sources`` are the files
    and folders whose edits change it. Code comes from memory, else from disk, else is compiled.
    If it ``is_bounded``, that may raise `TooSlow`.
    """
    if name not in _loaded:
        code = cache.fetch(
            name,
            sources,
            llvm.host().identity,
            ".kernel",
            lambda: llvm.compile_module(trace(body), is_bounded),
        )
        # Of two threads that get here, the first keeps its code, which may be running by now.
        _loaded.setdefault(name, Compiled(code))
    return _loaded[name]

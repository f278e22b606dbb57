"""Machine code for this host, from Python functions that are traced into LLVM IR."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from dasklinalg._codegen.llvm import cache
from dasklinalg._codegen.llvm.builder import Body, trace
from dasklinalg._codegen.llvm.cpu import Compiled, compile_module, host
from dasklinalg._codegen.llvm.pauses import pausable
from dasklinalg._common.caches import LRU

#: How many kernels a process keeps at hand. Another comes back from the disk in a millisecond.
MOST_LOADED = 64

_loaded: LRU[str, Compiled] = LRU(MOST_LOADED)


def compiled(
    name: str, sources: tuple[Path, ...], body: Body, is_bounded: bool = False
) -> Callable[..., int]:
    """``body`` as a function of integers that runs without the GIL.

    ``name`` must tell apart everything that ``body`` can trace to, and ``sources`` are the files
    and folders whose edits change it. Code comes from memory, else from disk, else is compiled.
    If it ``is_bounded``, that may raise `TooSlow`. It is freed with the last reference to it.
    """
    if (function := _loaded.get(name)) is None:
        code = cache.fetch(
            name,
            sources,
            host().identity,
            ".kernel",
            lambda: compile_module(trace(pausable(body)), is_bounded),
        )
        _loaded[name] = function = Compiled(code)
    return function

"""Machine code for this host, from Python functions that are traced into LLVM IR."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path

from dasklinalg._forks import delaying_forks, in_every_child
from dasklinalg._jit import cache, llvm
from dasklinalg._jit.llvm import Compiled
from dasklinalg._jit.tracing import Body, trace

_loaded: dict[str, Compiled] = {}
_loading = threading.Lock()


def compiled(name: str, sources: tuple[Path, ...], body: Body) -> Callable[..., int]:
    """``body`` as a function of integers that runs without the GIL.

    ``name`` must tell apart everything that ``body`` can trace to, and ``sources`` are the files
    and folders whose edits change it. Code comes from memory, else from disk, else is compiled.
    """
    if name not in _loaded:
        with delaying_forks():  # Reading a zip imports codecs.
            path = cache.path_for(name, (Path(__file__).parent, *sources), llvm.host().identity)
        with _loading:
            if name not in _loaded:
                code = cache.read(path) if path else None
                if code is None:
                    code = llvm.compile_module(trace(body))
                    if path:
                        cache.write(path, code)
                _loaded[name] = Compiled(code)
    return _loaded[name]


def _abandon_loading() -> None:
    """A kernel that another thread was compiling at a fork has left no trace but the lock."""
    global _loading
    _loading = threading.Lock()


in_every_child(_abandon_loading)

"""Machine code for this host, from Python functions that are traced into LLVM IR."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path

from dasklinalg._backends.jit import cache, llvm
from dasklinalg._backends.jit.llvm import Compiled
from dasklinalg._backends.jit.tracing import Body, trace

_loaded: dict[str, Compiled] = {}
_loading = threading.Lock()


def compiled(name: str, sources: tuple[Path, ...], body: Body) -> Callable[..., int]:
    """``body`` as a function of integers that runs without the GIL.

    ``name`` must tell apart everything that ``body`` can trace to, and ``sources`` are the files
    and folders whose edits change it. Code comes from memory, else from disk, else is compiled.
    """
    if name not in _loaded:
        with _loading:
            if name not in _loaded:
                path = cache.path_for(name, (Path(__file__).parent, *sources), llvm.host().identity)
                code = cache.read(path)
                if code is None:
                    code = llvm.compile_module(trace(body))
                    cache.write(path, code)
                _loaded[name] = Compiled(code)
    return _loaded[name]

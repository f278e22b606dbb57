"""PTX, NVIDIA's portable assembly, from the same traced functions. The driver compiles it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import llvmlite
from llvmlite import ir

from dasklinalg._codegen.llvm import (
    cache,
    cpu,  # noqa: F401  It keeps forks out of LLVM.
)
from dasklinalg._codegen.llvm.builder import (
    ENTRY_POINT,
    INT64,
    Integer,
    builder,
    call_intrinsic,
    writing,
)
from dasklinalg._codegen.llvm.objects import Machine, translated

_GLOBAL_MEMORY = 1


def thread_number() -> Integer:
    """Within the whole grid."""
    block, size, thread = (
        Integer(
            builder().zext(
                call_intrinsic(f"llvm.nvvm.read.ptx.sreg.{name}.x", ir.IntType(32)), INT64
            )
        )
        for name in ("ctaid", "ntid", "tid")
    )
    return block * size + thread


def _compile(body: Callable[[Iterator[Integer]], None], arity: int, architecture: str) -> bytes:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INT64] * arity), ENTRY_POINT)
    function.calling_convention = "ptx_kernel"
    with writing(function, _GLOBAL_MEMORY) as code:
        body(map(Integer, function.args))
        code.ret_void()
    return translated(
        module, Machine("nvptx64-nvidia-cuda", architecture, is_gpu=True), is_bounded=True
    )


def assembly(
    name: str,
    sources: tuple[Path, ...],
    body: Callable[[Iterator[Integer]], None],
    arity: int,
    capability: tuple[int, int],
) -> bytes:
    """The text of a kernel that takes this many 64-bit integers. Raises `TooSlow` at worst.

    See `compiled` for the name and the sources.
    """
    architecture = "sm_{}{}".format(*capability)
    identity = f"{llvmlite.__version__} {architecture}"
    return cache.fetch(name, sources, identity, ".ptx", lambda: _compile(body, arity, architecture))

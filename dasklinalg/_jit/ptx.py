"""PTX, NVIDIA's portable assembly, from the same traced functions. The driver compiles it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import llvmlite
from llvmlite import binding, ir

from dasklinalg._jit import cache, llvm
from dasklinalg._jit.tracing import ENTRY_POINT, INT64, Integer, builder, call_intrinsic, writing

_GLOBAL_MEMORY = 1


@functools.cache
def _target() -> binding.Target:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple("nvptx64-nvidia-cuda")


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
    machine = _target().create_target_machine(architecture, opt=2)
    return str(machine.emit_assembly(llvm.optimized(module, machine))).encode()


def assembly(
    name: str,
    sources: tuple[Path, ...],
    body: Callable[[Iterator[Integer]], None],
    arity: int,
    capability: tuple[int, int],
) -> bytes:
    """The text of a kernel that takes this many 64-bit integers. See `compiled` for the rest."""
    architecture = "sm_{}{}".format(*capability)
    identity = f"{llvmlite.__version__} {architecture}"
    return cache.fetch(name, sources, identity, ".ptx", lambda: _compile(body, arity, architecture))

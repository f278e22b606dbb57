"""The host CPU, and LLVM's way from IR to a function that can be called."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

import llvmlite
from llvmlite import binding, ir

from dasklinalg._codegen.llvm.builder import ENTRY_POINT
from dasklinalg._codegen.llvm.objects import Machine, translated
from dasklinalg._codegen.llvm.pauses import ENDED, Listener
from dasklinalg._common.forks import hold_during_forks

# llvmlite takes this around every call into LLVM: ours, Numba's and the garbage collector's.
hold_during_forks(binding.ffi.lib._lock)


@dataclass(frozen=True)
class Host:
    cpu: str
    features: str

    @functools.cached_property
    def vector_bytes(self) -> int:
        enabled = self.features.split(",")
        return 64 if "+avx512f" in enabled else 32 if "+avx" in enabled else 16

    @functools.cached_property
    def register_count(self) -> int:
        is_arm = binding.get_process_triple().startswith(("aarch64", "arm64"))
        return 32 if self.vector_bytes == 64 or is_arm else 16

    @functools.cached_property
    def has_fma(self) -> bool:
        """Every processor with 32 registers has."""
        return "+fma" in self.features.split(",") or self.register_count == 32

    @functools.cached_property
    def is_recent_intel(self) -> bool:
        """Haswell or later: the x86 cores with fused multiply-add that are not AMD's."""
        return "+fma" in self.features.split(",") and not self.cpu.startswith(("znver", "bdver"))

    @property
    def identity(self) -> str:
        """Everything about this process that machine code depends on."""
        return f"{llvmlite.__version__} {binding.get_process_triple()} {self.cpu} {self.features}"


@functools.cache
def host() -> Host:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    if os.environ.get("DASKLINALG_CPU") == "generic":
        return Host("generic", "")
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:
        # Some systems do not tell; LLVM then goes by the name of the CPU.
        features = ""
    if os.environ.get("DASKLINALG_CPU") == "avx2":
        features = re.sub(r"\+(?=avx512|avx10|evex512)", "-", features)
    return Host(binding.get_host_cpu_name(), features)


def _target_machine() -> binding.TargetMachine:
    cpu, features = host().cpu, host().features
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(cpu, features, opt=2, jit=True)


def compile_module(module: ir.Module, is_bounded: bool = False) -> bytes:
    """Optimized object code for the host."""
    machine = Machine(binding.get_process_triple(), host().cpu, host().features)
    return translated(module, machine, is_bounded)


class Compiled:
    """The object code of a `pausable` body, linked into this process.

    ctypes releases the GIL while it runs. The code goes with this object, which each call holds.
    """

    def __init__(self, code: bytes) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
        self._function = signature(self._engine.get_function_address(ENTRY_POINT))
        self._idle_listeners: list[Listener] = []

    def __call__(self, *arguments: int, in_pauses: Callable[[], None] | None = None) -> int:
        try:
            listener = self._idle_listeners.pop()
        except IndexError:
            listener = Listener()
        if in_pauses:
            listener.chores.append(in_pauses)
        result: int = self._function(
            struct.pack(f"{2 + len(arguments)}q", *listener.arguments, *arguments)
        )
        if result == ENDED:
            raise listener.reason()
        listener.chores.clear()
        self._idle_listeners.append(listener)
        return result

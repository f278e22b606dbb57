"""From the text of LLVM IR to object code or PTX, within a bound on the time.

LLVM's time grows as the square of some modules, no estimate foresees all of those, and it cannot be
interrupted. So a large module of a user's function is compiled in a process of its own.
"""

from __future__ import annotations

import marshal
import os
import subprocess
import sys
from typing import Any, NamedTuple

from llvmlite import ir

#: Of processor time, so that a busy machine decides as an idle one does.
MOST_SECONDS = 8.0
#: The slowest module of this size that we know takes about a second.
_MOST_INSTRUCTIONS_IN_PROCESS = 6000
_OUT_OF_TIME = 3

_CHILD = f"""
import marshal, os, signal, sys, threading, time, types
sys.path[:], seconds, code, arguments = marshal.load(sys.stdin.buffer)
signal.signal(signal.SIGINT, signal.SIG_DFL)
def watch():
    while time.process_time() < seconds:
        time.sleep(0.05)
    os._exit({_OUT_OF_TIME})
threading.Thread(target=watch, daemon=True).start()
sys.stdout.buffer.write(types.FunctionType(code, globals())(*arguments))
sys.stdout.flush()
os._exit(0)
"""


class TooSlow(Exception):
    """The module would take longer than `MOST_SECONDS`."""


class Machine(NamedTuple):
    triple: str
    cpu: str
    features: str = ""
    is_gpu: bool = False


def _translate(text: str, triple: str, cpu: str, features: str, is_gpu: bool) -> bytes:
    """It uses no global name, so that its code alone can be sent to another process."""
    from llvmlite import binding

    binding.initialize_all_targets() if is_gpu else binding.initialize_native_target()
    binding.initialize_all_asmprinters() if is_gpu else binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(triple)
    machine = target.create_target_machine(cpu, features, opt=2, jit=not is_gpu)
    layout = f'target datalayout = "{machine.target_data}"'
    module = binding.parse_assembly(
        text.replace('target datalayout = ""', layout, 1), binding.create_context()
    )
    module.triple = machine.triple
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    # Kernels are vectorized and unrolled by construction: these passes would only cost time.
    tuning.loop_vectorization = tuning.slp_vectorization = False
    tuning.loop_unrolling = tuning.loop_interleaving = False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_assembly(module).encode() if is_gpu else machine.emit_object(module)


def _has_interpreter() -> bool:
    """Inside an application, such as a GIS, the executable would start that application."""
    return os.path.basename(sys.executable or "").lower().startswith("python")


def translated(module: ir.Module, machine: Machine, is_bounded: bool) -> bytes:
    arguments: Any = (str(module), *machine)
    size = sum(len(block.instructions) for x in module.functions for block in x.blocks)
    if not is_bounded or size <= _MOST_INSTRUCTIONS_IN_PROCESS or not _has_interpreter():
        return _translate(*arguments)
    request = marshal.dumps(
        (list(map(str, sys.path)), MOST_SECONDS, _translate.__code__, arguments)
    )
    child = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _CHILD], input=request, capture_output=True
    )
    if child.returncode == _OUT_OF_TIME:
        raise TooSlow
    if child.returncode:
        reason = child.stderr.decode(errors="replace")
        raise RuntimeError(
            f"the compiler's process ended with the status {child.returncode}. {reason}"
        )
    return child.stdout

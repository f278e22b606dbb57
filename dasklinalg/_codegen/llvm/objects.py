"""From the text of LLVM IR to object code or PTX, within a bound on the time.

LLVM's time grows as the square of some modules, no estimate foresees all of those, and it cannot be
interrupted. So a large module that may be such is compiled in a process of its own.
"""

from __future__ import annotations

import contextlib
import logging
import marshal
import os
import subprocess
import sys
from typing import Any, NamedTuple

from llvmlite import ir

from dasklinalg._common.errors import TooSlow
from dasklinalg._common.interrupts import SECONDS_BETWEEN_LOOKS, stop_if_abandoned

#: A last resort, in processor time. The graph decides whether a kernel is made, and what it admits
#: takes about eight seconds at most on a fast machine. A slow one must come to the same bits.
MOST_SECONDS = 180.0
#: The slowest module of this size that we know takes about a second.
_MOST_INSTRUCTIONS_IN_PROCESS = 6000
#: Not 3, which is the status of a process that aborts on Windows.
_OUT_OF_TIME = 75
#: The system may kill a process for want of memory, and so may a user.
_ATTEMPTS = 3

_logger = logging.getLogger("dasklinalg")

_CHILD = f"""
import marshal, os, signal, sys, threading, time, types
parent = os.getppid()
sys.path[:], seconds, code, arguments = marshal.load(sys.stdin.buffer)
signal.signal(signal.SIGINT, signal.SIG_DFL)
def watch():
    while time.process_time() < seconds and os.getppid() == parent:
        time.sleep(0.05)
    os._exit({_OUT_OF_TIME})
threading.Thread(target=watch, daemon=True).start()
sys.stdout.buffer.write(types.FunctionType(code, globals())(*arguments))
sys.stdout.flush()
os._exit(0)
"""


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
    manager = passes.getModulePassManager()
    manager.run(module, passes)
    # llvmlite never frees a manager, whose passes keep the tables that they have grown.
    binding.ffi.lib.LLVMPY_DisposeNewModulePassManger(manager)
    manager.detach()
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
    for _ in range(_ATTEMPTS):
        status, code, complaint = _run_child(request)
        if status == _OUT_OF_TIME:
            raise TooSlow(f"compiling it took over {MOST_SECONDS:g} seconds of processor time")
        if not status:
            return code
        _logger.info("The compiler's process ended with the status %d. %s", status, complaint)
    raise RuntimeError(
        f"the compiler's process failed {_ATTEMPTS} times, at last with the status {status}. "
        + complaint
    )


def _run_child(request: bytes) -> tuple[int, bytes, str]:
    """Its exit status and its two outputs."""
    pipe, command = subprocess.PIPE, [sys.executable, "-I", "-S", "-c", _CHILD]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            # Once it has timed out, `communicate` would not send the rest.
            with contextlib.suppress(OSError):  # The child has ended, as its status will say.
                assert child.stdin
                child.stdin.write(request)
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    code, complaint = child.communicate(timeout=SECONDS_BETWEEN_LOOKS)
                    return child.returncode, code, complaint.decode(errors="replace")
                stop_if_abandoned()
        finally:
            child.kill()

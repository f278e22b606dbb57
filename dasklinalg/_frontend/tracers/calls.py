"""The call of an operation, as a step with several results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.operations import Operation, Options, Pass, Problem


def emit_call(problem: Problem, operands: Sequence[Value]) -> list[Any]:
    """The outputs and then the info code, for operands of the problem's shapes and dtypes."""
    call = emit("call", operands, (), np.int32, problem)
    forms = [(problem.shape_of(field), problem.dtype_of(field)) for field in problem.outputs]
    return [emit("pick", [call], *form, i) for i, form in enumerate([*forms, ((), np.int32)])]


def call(
    operation: Operation[Any], options: Options, stage: Pass = "only", /, **operands: Any
) -> list[Any]:
    """`emit_call` for a definition, whose operands are known to fit. None is left out."""
    fields = [field for field in operation.operands if operands.get(field.name) is not None]
    sizes: dict[str, int] = {}
    for field in fields:
        sizes.update(zip(field.axes, operands[field.name].shape, strict=True))
    if "m" in sizes and "n" in sizes:
        sizes["k"] = min(sizes["m"], sizes["n"])
    sizes.update(operation.further_sizes(options))
    dtype = np.result_type(*(operands[f.name].dtype for f in fields if f.kind == "working"))
    problem = Problem(operation.name, tuple(f.name for f in fields), sizes, dtype, options, stage)
    return emit_call(problem, [lifted(operands[f.name], problem.dtype_of(f)) for f in fields])

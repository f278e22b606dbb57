"""The one path that every public function takes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.utils import format_bytes, parse_bytes

from dasklinalg._block import BACKEND_CHOICES, BlockTask, OperandLayout, OutputLayout
from dasklinalg._graph.chunks import operand_chunks, plan_batch_chunks
from dasklinalg._graph.dask_arrays import Chunks, as_dask
from dasklinalg._graph.dtypes import check_dtype, common_dtype, working_dtype
from dasklinalg._graph.in_place import InPlacePlan
from dasklinalg._graph.inputs import as_array
from dasklinalg._graph.layers import build_layers
from dasklinalg._graph.shapes import Operand, batch_shape, core_sizes, visible_axes
from dasklinalg._operations import OPERATIONS, Options
from dasklinalg._problem import Problem


class Policy(NamedTuple):
    """The three keywords that every function takes."""

    on_error: str
    return_info: bool
    backend: str | None


def apply(
    function: str,
    values: Mapping[str, Any],
    options: Options,
    policy: Policy,
    *,
    operation: str | None = None,
    unit_axes: str = "",
    keepdims: bool = False,
) -> tuple[dict[str, da.Array], InPlacePlan | None]:
    """Check a call, and return its lazy outputs by name, with ``info`` last if it is asked for.

    If the operands are NumPy arrays, a faster way to compute all outputs comes with them.

    ``operation`` names the record, if that is not the function's own. ``unit_axes`` are the
    letters of the matrix axes that vectors lack. ``keepdims`` gives outputs two axes of length 1.
    """
    record = OPERATIONS[operation or function]
    backend = _checked_backend(function, policy)
    operands = [
        Operand(field, as_array(values[field.name]), visible_axes(field, unit_axes))
        for field in record.operands
        if field.name in values
    ]
    for operand in operands:
        check_dtype(function, operand.field, operand.array.dtype)
    deciding = [operand.array for operand in operands if operand.field.kind == "working"]
    problem = Problem(
        record.name,
        tuple(operand.field.name for operand in operands),
        core_sizes(function, operands, unit_axes),
        working_dtype(*deciding),
        options,
    )
    batch = batch_shape(function, operands)
    _check_matrix_bytes(function, problem)

    task = BlockTask(
        function,
        problem,
        tuple(OperandLayout(operand.core, operand.spans(batch)) for operand in operands),
        _output_layouts(problem, common_dtype(*deciding), unit_axes, keepdims),
        backend,
        policy.on_error,
        bool(policy.return_info),
        sizes_known=not any(map(math.isnan, batch)),
    )
    chunks = plan_batch_chunks(function, problem, operands, batch)
    arrays = build_layers(task, _lined_up(operands, batch, chunks), chunks)
    by_name = {result.name: array for result, array in zip(task.results, arrays, strict=True)}
    given = [operand.array for operand in operands]
    if not all(isinstance(array, np.ndarray) for array in given):
        return by_name, None
    return by_name, InPlacePlan(task, given, chunks, [array.name for array in arrays])


def _checked_backend(function: str, policy: Policy) -> str:
    if policy.on_error not in ("raise", "nan"):
        raise ValueError(f"{function}: on_error must be 'raise' or 'nan', not {policy.on_error!r}")
    backend, source = policy.backend, "backend"
    if backend is None:
        source = "dasklinalg.backend"
        backend = dask.config.get(source, "auto")
    if backend not in BACKEND_CHOICES:
        raise ValueError(f"{function}: {source} must be one of {BACKEND_CHOICES}, not {backend!r}")
    return backend


def _check_matrix_bytes(function: str, problem: Problem) -> None:
    key = "dasklinalg.max-matrix-bytes"
    limit = parse_bytes(dask.config.get(key, "8 GiB"))
    needed = problem.bytes_of(*problem.operands, *problem.outputs)
    if needed <= limit:
        return
    remedy = "For a matrix that must be spread over blocks, see dask.array.linalg"
    for option, full, thin in (("full_matrices", True, False), ("mode", "complete", "reduced")):
        if problem.options.get(option) == full:
            thin_outputs = problem.operation.outputs({**problem.options, option: thin})
            if problem.bytes_of(*problem.operands, *thin_outputs) <= limit:
                remedy = f"Pass {option}={thin!r} for thin factors"
    raise ValueError(
        f"{function}: one matrix of shape {problem.shape_of(problem.operands[0])} takes "
        f"{format_bytes(needed)} with its outputs, and {key} is {format_bytes(limit)}. "
        f"{remedy}, or raise that limit."
    )


def _output_layouts(
    problem: Problem, common: np.dtype[Any], unit_axes: str, keepdims: bool
) -> tuple[OutputLayout, ...]:
    layouts = []
    for field in problem.outputs:
        core = tuple(problem.sizes[axis] for axis in visible_axes(field, unit_axes))
        dtype = problem.dtype_of(field)
        if common == np.float16 and dtype.kind == "f":
            dtype = common
        layouts.append(OutputLayout(field.name, (1, 1) if keepdims else core, dtype))
    return tuple(layouts)


def _lined_up(
    operands: Sequence[Operand], batch: tuple[Any, ...], chunks: Chunks
) -> list[da.Array | float]:
    # An array that is given twice, as in matmul(a, a), enters the graph once.
    made: dict[tuple[Hashable, Chunks], da.Array] = {}
    lined_up: list[da.Array | float] = []
    for operand in operands:
        array = operand.array
        if type(array) is np.ndarray and not array.ndim and not operand.field.axes:
            # A plain tolerance travels inside the tasks.
            lined_up.append(float(array))
            continue
        own = operand_chunks(operand, batch, chunks)
        key = _identity(array), own
        if key not in made:
            made[key] = as_dask(array, own)
        lined_up.append(made[key])
    return lined_up


def _identity(array: Any) -> Hashable:
    if type(array) is not np.ndarray:
        return id(array)
    # A memory map or a DataArray gives a new view of the same memory each time it is asked.
    return array.__array_interface__["data"], array.shape, array.strides, array.dtype

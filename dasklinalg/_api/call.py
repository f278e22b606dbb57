"""A call as a public function describes it, and its checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from dask.utils import format_bytes, parse_bytes

from dasklinalg._common.dtypes import check_dtype, common_dtype, working_dtype
from dasklinalg._frontend.tracers.expansion import program_of
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.operations import Operation, Options, Problem
from dasklinalg._ir.program import Program
from dasklinalg._ir.shapes import Operand, batch_shape, core_sizes, visible_axes
from dasklinalg._runtime import BACKEND_CHOICES, BlockTask, Failures, OutputLayout

_Options = TypeVar("_Options", bound=Options)

_LIMIT_KEY = "dasklinalg.max-matrix-bytes"


class Policy(NamedTuple):
    """The three keywords that every function takes."""

    on_error: str = "raise"
    return_info: bool = False
    backend: str | None = None

    @property
    def raises(self) -> bool:
        return self.on_error == "raise" and not self.return_info

    def checked(self, function: str, is_vectorized: bool = False) -> Policy:
        """With the back end that the configuration names, if none is given."""
        if self.on_error not in ("raise", "nan"):
            raise ValueError(
                f"{function}: on_error must be 'raise' or 'nan', not {self.on_error!r}"
            )
        backend, source = self.backend, "backend"
        if backend is None:
            source = "dasklinalg.backend"
            backend = dask.config.get(source, "auto")
        if backend == "python" and not is_vectorized:
            if self.backend is not None:
                raise ValueError(
                    f"{function}: backend='python' is for vectorized functions. For a single "
                    f"operation, backend must be one of {BACKEND_CHOICES}."
                )
            backend = "auto"
        choices = (*BACKEND_CHOICES, "python") if is_vectorized else BACKEND_CHOICES
        if backend not in choices:
            raise ValueError(f"{function}: {source} must be one of {choices}, not {backend!r}")
        return Policy(self.on_error, bool(self.return_info), backend)


class Call:
    """``unit_axes`` are the letters of the matrix axes that vectors lack. ``keepdims`` gives the
    outputs two axes of length 1. ``finish`` makes the caller's result of the outputs."""

    def __init__(
        self,
        operation: Operation[_Options],
        operands: Mapping[str, Any],
        options: _Options,
        policy: Policy,
        *,
        unit_axes: str = "",
        keepdims: bool = False,
        finish: Callable[[Any], Any] | None = None,
    ) -> None:
        self.operation: Operation[Any] = operation
        self.options: Options = options
        self.finish = finish
        self.policy, self.unit_axes, self.keepdims = policy, unit_axes, keepdims
        self.operands = [
            Operand(field, as_array(operands[field.name]), visible_axes(field, unit_axes))
            for field in operation.operands
            if field.name in operands
        ]

    @property
    def _deciding(self) -> list[Any]:
        return [operand.array for operand in self.operands if operand.field.kind == "working"]

    def problem(self, function: str) -> Problem:
        for field, array, _ in self.operands:
            check_dtype(function, field.name, field.kind, array.dtype)
        given = tuple(operand.field.name for operand in self.operands)
        sizes = core_sizes(function, self.operands, self.unit_axes)
        sizes.update(self.operation.further_sizes(self.options))
        return Problem(
            self.operation.name, given, sizes, working_dtype(*self._deciding), self.options
        )

    def outputs(self, problem: Problem) -> tuple[OutputLayout, ...]:
        layouts, common = [], common_dtype(*self._deciding)
        for field in problem.outputs:
            core = tuple(problem.sizes[axis] for axis in visible_axes(field, self.unit_axes))
            dtype = problem.dtype_of(field)
            if common == np.float16 and dtype.kind == "f":
                dtype = common
            layouts.append(OutputLayout(field.name, (1, 1) if self.keepdims else core, dtype))
        return tuple(layouts)

    def task(self, function: str) -> BlockTask:
        """What each block of the call runs."""
        policy, problem = self.policy.checked(function), self.problem(function)
        batch, program = batch_shape(function, self.operands), program_of(problem)
        if not fits_size_limit(program):
            raise size_error(function, program, _thin_remedy(problem))
        failures = Failures.of_operation(Blame.of(function, problem), policy.raises)
        return BlockTask.of(
            function, program, self.operands, batch, self.outputs(problem), failures, policy
        )


def size_limit() -> Any:
    return dask.config.get(_LIMIT_KEY, 8 * 2**30)


def fits_size_limit(program: Program) -> bool:
    return bool(program.item_bytes <= parse_bytes(size_limit()))


def size_error(function: str, program: Program, remedy: str | None = None) -> ValueError:
    remedy = remedy or "For a matrix that must be spread over blocks, see dask.array.linalg"
    return ValueError(
        f"{function}: one matrix of shape {program.operands[0].shape} takes "
        f"{format_bytes(program.item_bytes)} with its outputs, and {_LIMIT_KEY} is "
        f"{format_bytes(parse_bytes(size_limit()))}. {remedy}, or raise that limit."
    )


def _thin_remedy(problem: Problem) -> str | None:
    for option, full, thin in (("full_matrices", True, False), ("mode", "complete", "reduced")):
        options = {**problem.options, option: thin}
        if problem.options.get(option) == full and fits_size_limit(
            program_of(replace(problem, options=options))
        ):
            return f"Pass {option}={thin!r} for thin factors"
    return None

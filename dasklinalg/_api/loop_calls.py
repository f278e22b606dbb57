"""A call of a vectorized function with ``backend="python"``."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.lazy.callers import is_dasks_probe
from dasklinalg._api.loop_functions import InLoop
from dasklinalg._api.probing import by_a_made_up_matrix, probed
from dasklinalg._api.raise_statements import foreseen_in
from dasklinalg._api.results import packed
from dasklinalg._api.user_function import UserFunction, dtype_inside
from dasklinalg._api.written_returns import with_room_for_fractions
from dasklinalg._common.devices import array_module
from dasklinalg._inputs.stored import may_be_masked
from dasklinalg._ir.shapes import Operand, batch_shape
from dasklinalg._runtime import Failures, OutputLayout
from dasklinalg._runtime.masks import chosen_by
from dasklinalg._runtime.names import output_names
from dasklinalg._runtime.plain_loop.closures import Closure
from dasklinalg._runtime.plain_loop.loop import LoopTask, PlainLoop
from dasklinalg._runtime.task import Block


class LoopCall:
    def __init__(
        self,
        function: UserFunction,
        operands: Sequence[Operand],
        mask: Operand | None,
        sizes: Mapping[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
    ) -> None:
        self._function, self._operands, self._mask, self._policy = function, operands, mask, policy
        self._every_operand = [*operands, mask] if mask else operands
        self._batch = batch_shape(function.name, self._every_operand)
        pyfunc = function.pyfunc
        inside = tuple((x.core, dtype_inside(x.array)) for x in operands)
        masked = tuple(number for number, x in enumerate(operands) if may_be_masked(x.array))
        self._with_keywords = InLoop(
            functools.partial(pyfunc, **keywords) if keywords else pyfunc,
            bool(masked) or any(dtype.kind in "iu" for _, dtype in inside),
        )
        self._loop = PlainLoop(
            function.name, inside, function.outputs, sizes, policy.raises, masked
        )

    def run_eagerly(self) -> Any:
        batch, loop = self._batch, self._loop
        if is_dasks_probe():
            loop = replace(loop, raises=False)
        xp = array_module(*(x.array for x in self._every_operand))
        chosen = chosen_by(self._mask.array, batch) if self._mask else None
        block = Block([x.array for x in self._operands], batch, (0,) * len(batch), chosen, xp, ())
        returns = loop.returns(batch)
        info = loop.run(self._with_keywords, block, returns, sizes_known=True)
        layouts = returns.layouts() or self._layouts(Closure(self._with_keywords), is_tried=True)
        results = dict(zip((x.name for x in layouts), returns.arrays(layouts), strict=True))
        if self._policy.return_info:
            results["info"] = info
        arrays = {name: xp.asarray(array)[()] for name, array in results.items()}
        return packed(arrays, None, self._failures())

    def _failures(self) -> Failures:
        blames, sites = foreseen_in([self._function.pyfunc] if self._policy.return_info else [])
        return Failures(tuple(blames), True, has_steps=True, open_sites=tuple(sites))

    def task(self) -> LoopTask:
        closure, sizes = Closure(self._with_keywords), dict(self._loop.sizes)
        layouts = self._layouts(closure)
        zeros = tuple(np.zeros(layout.core, layout.dtype) for layout in layouts)
        outline = replace(self._function, pyfunc=lambda *operands: zeros)
        # This also adds the lengths of new axes to the sizes.
        program = outline.traced(self._operands, sizes, {}, self._policy).program
        return LoopTask.of(
            *(self._function.name, program, self._every_operand, self._batch, layouts),
            # A task with failures is told its place, which also sets its random numbers apart.
            failures=self._failures(),
            policy=self._policy,
            loop=replace(self._loop, sizes=sizes),
            closure=closure,
        )

    def _layouts(self, closure: Closure, is_tried: bool = False) -> tuple[OutputLayout, ...]:
        """If it ``is_tried``, the function has run for all matrices, and none has returned."""
        trial: Any = closure.for_trials()
        if layouts := self._traced_layouts(trial.function):
            return layouts
        if not is_tried and (
            layouts := probed(self._loop, trial, self._every_operand, self._batch)
        ):
            return with_room_for_fractions(layouts, self._function.pyfunc)
        is_open = any(axis not in self._loop.sizes for axes in self._loop.outputs for axis in axes)
        if (is_open or not is_tried) and (layouts := by_a_made_up_matrix(self._loop, trial)):
            return with_room_for_fractions(layouts, self._function.pyfunc)
        return self._assumed_layouts()

    def _traced_layouts(self, trial: Callable[..., Any]) -> tuple[OutputLayout, ...]:
        function, sizes = replace(self._function, pyfunc=trial), dict(self._loop.sizes)
        # Whatever tracers make a function raise, it may still run on numbers.
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            return function.traced(self._operands, sizes, {}, self._policy).outputs
        return ()

    def _assumed_layouts(self) -> tuple[OutputLayout, ...]:
        """For a function that has only raised. What it returns later is checked against these."""
        outputs, sizes = self._function.outputs, self._loop.sizes
        if unknown := [axis for axes in outputs for axis in axes if axis not in sizes]:
            raise ValueError(
                f"{self._function.name} raised for every matrix that it was tried on, so the "
                f"length of {unknown[0]!r} is unknown. Write it as a number in the signature, or "
                "see the exception by an eager call with on_error='raise'."
            )
        return tuple(
            OutputLayout(name, tuple(sizes[axis] for axis in axes), np.dtype(np.float64))
            for name, axes in zip(output_names(len(outputs)), outputs, strict=True)
        )

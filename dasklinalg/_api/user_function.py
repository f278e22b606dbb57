"""The user's function for one matrix, run on stand-ins."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._api import inner_calls as modes
from dasklinalg._api.call import Policy
from dasklinalg._api.results import output_names
from dasklinalg._language import failure
from dasklinalg._language.constants import lifted
from dasklinalg._language.graph import pruned
from dasklinalg._language.program import Program
from dasklinalg._language.recording import active_recorder, recording
from dasklinalg._language.shapes import Operand
from dasklinalg._language.values import Refusal, operand
from dasklinalg._run import Failures, OutputLayout


class Traced(NamedTuple):
    program: Program
    outputs: tuple[OutputLayout, ...]
    #: None if nothing is raised.
    failures: Failures | None


@dataclass(frozen=True)
class UserFunction:
    pyfunc: Callable[..., Any]
    name: str
    #: The core axes of each output, by the signature.
    outputs: Sequence[tuple[str, ...]]
    max_iterations: int = 10_000

    def traced(
        self,
        operands: Sequence[Operand],
        sizes: dict[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
    ) -> Traced:
        with recording(self.name, is_users=True) as recorder:
            arrays = [operand(i, x.core, dtype_inside(x.array)) for i, x in enumerate(operands)]
            outputs, checks = self._run_once(arrays, sizes, keywords)
            recorder.lift_limit()
            if policy.raises:
                info, blames = failure.indictment(checks)
                failures = Failures(blames, names_steps=True) if blames else None
            else:
                outputs, failures = failure.filled(outputs, checks), None
                info = failure.info_of(checks if policy.return_info else [])
            graph = pruned(recorder.steps, [result.number for result in (*outputs, info)])
        layouts = tuple(
            OutputLayout(field, output.shape, output.dtype)
            for field, output in zip(output_names(len(outputs)), outputs, strict=True)
        )
        return Traced(Program(self.name, graph, tuple(recorder.constants)), layouts, failures)

    def inlined(
        self,
        operands: Sequence[Operand],
        sizes: dict[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
    ) -> Any:
        def for_one_matrix(*arrays: Any) -> list[Any]:
            arrays = tuple(lifted(x, dtype_inside(x)).as_view_of(x) for x in arrays)
            outputs, checks = self._run_once(arrays, sizes, keywords)
            if policy.raises:
                modes.add_checks(checks)
            else:
                outputs = failure.filled(outputs, checks)
            return [*(output.copy() for output in outputs), failure.info_of(checks)]

        names = output_names(len(self.outputs))
        return modes.record_for_each(self.name, operands, for_one_matrix, names, policy)

    def _run_once(
        self, arrays: Sequence[Any], sizes: dict[str, int], keywords: Mapping[str, Any]
    ) -> tuple[list[Any], list[failure.Check]]:
        """The function's outputs, and its steps that may fail."""
        recorder = active_recorder()
        assert recorder is not None
        recorder.checks.append([])
        try:
            returned = self.pyfunc(*arrays, **keywords)
        except ValueError as error:
            # When an entry of a NumPy array is assigned to, NumPy wraps our refusal.
            if isinstance(error.__cause__, Refusal):
                raise error.__cause__ from None
            raise
        finally:
            checks = recorder.checks.pop()
        if returned is None:
            raise TypeError(f"{self.name} returned None, and not its outputs")
        outputs = [lifted(x) for x in (returned if isinstance(returned, tuple) else [returned])]
        self._check_shapes(outputs, sizes)
        return outputs, checks

    def _check_shapes(self, outputs: Sequence[Any], sizes: dict[str, int]) -> None:
        if len(outputs) != len(self.outputs):
            raise ValueError(
                f"{self.name} returned {len(outputs)} outputs, but its signature has "
                f"{len(self.outputs)}"
            )
        for number, (output, axes) in enumerate(zip(outputs, self.outputs, strict=True), 1):
            promised = ", ".join(
                f"{a}={sizes[a]}" if a in sizes and not a.isdecimal() else a for a in axes
            )
            lengths = zip(axes, output.shape, strict=True)
            if len(axes) != output.ndim or any(sizes.setdefault(a, n) != n for a, n in lengths):
                raise ValueError(
                    f"{self.name}: output {number} has shape {output.shape}, but the signature "
                    f"promises ({promised})"
                )


def dtype_inside(array: Any) -> np.dtype[Any]:
    return np.dtype(np.float64 if array.dtype.kind in "iu" else array.dtype.char)

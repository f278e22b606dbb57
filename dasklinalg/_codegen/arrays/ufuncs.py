"""The steps that are one call of a NumPy ufunc, which writes where it is told to.

A plain loop finds the temporaries of a long item in the cache. To keep up with it, such a step
works in its destination, or in an input that nothing needs any more, before it takes new memory.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._codegen.arrays.sorting import sort_into
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS

#: Their results never share memory with their inputs.
_REDUCTIONS = ("sum", "max", "min", "argmax", "argmin")


class UfuncStep(NamedTuple):
    ufunc: np.ufunc
    #: For each input, the key that gives it as many axes as the step has.
    keys: tuple[Any, ...]
    #: Whether all of NumPy's loops round alike, so that strides cannot change a bit.
    takes_strides: bool
    #: The place of an input that it may overwrite.
    spare: int | None

    def __call__(self, inputs: Sequence[np.ndarray], out: np.ndarray) -> np.ndarray:
        aligned = [x[key] for x, key in zip(inputs, self.keys, strict=True)]
        if not self.takes_strides:
            spread = (x if x.shape == out.shape else np.broadcast_to(x, out.shape) for x in aligned)
            aligned = list(map(np.ascontiguousarray, spread))
        return self.ufunc(*aligned, out=out)


def _is_ufunc(step: Step, inputs: Sequence[Step]) -> bool:
    if KINDS[step.kind].family != "entrywise" or step.kind == "ldexp" or not step.size:
        return False
    is_real = all(x.dtype.kind != "c" for x in inputs)
    return is_real and isinstance(getattr(np, step.kind, None), np.ufunc)


@functools.lru_cache(maxsize=256)
def ufunc_steps(graph: Graph) -> dict[int, UfuncStep]:
    steps = graph.steps
    chosen = {i for i, step in enumerate(steps) if _is_ufunc(step, graph.inputs_of(step))}
    only_reading = chosen | {i for i, step in enumerate(steps) if step.kind in _REDUCTIONS}

    def is_spare(taken: int, number: int) -> bool:
        users, x, step = graph.users[taken], steps[taken], steps[number]
        is_ended = taken in chosen and users[-1] == number and only_reading.issuperset(users)
        return is_ended and (x.shape, x.dtype) == (step.shape, step.dtype)

    def prepared(number: int) -> UfuncStep:
        step = steps[number]
        lacking = (len(step.shape) - len(x.shape) for x in graph.inputs_of(step))
        is_exact = KINDS[step.kind].rounding in ("moved", "exact") or step.dtype.kind != "f"
        return UfuncStep(
            getattr(np, step.kind),
            tuple((slice(None), *[None] * count) for count in lacking),
            is_exact or step.kind in ("multiply", "absolute"),
            next((place for place, i in enumerate(step.inputs) if is_spare(i, number)), None),
        )

    return {number: prepared(number) for number in chosen}


def evaluate_into(out: np.ndarray, step: Step, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """For some steps that are no ufuncs, but can be told where to write too."""
    if step.kind == "astype":
        np.copyto(out, inputs[0], "unsafe")
    elif step.kind == "sort":
        sort_into(step, inputs[0], out)
    elif step.kind == "cumsum":
        inputs[0].cumsum(-1, step.dtype, out)
    else:
        parts = [np.broadcast_to(x, (len(out), *x.shape[1:])) for x in inputs]
        np.concatenate(parts, step.detail + 1, out)
    return out

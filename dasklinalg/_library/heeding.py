"""Which of its fits a function asks for ``success``. Those need not fail when they do not converge.

That shows only after the fit is traced. So each has a flag, a constant of the program that is
changed then. The flag travels with the result, through branches, lists and loops.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import emit

#: Neither a condition nor an index has it, so it tells what a flag has been chosen from.
_FLAG = np.dtype(np.float32)


def new_flag() -> Any:
    trace = the_trace()
    is_heeded = any(scope.is_open for scope in trace.loops_asking_success)
    place = trace.add_constant(np.array(is_heeded, _FLAG), _FLAG)
    flag = emit("constant", (), (), _FLAG, place)
    trace.success_flags[flag.number] = trace.constants[place]
    return flag


def heed(flag: Any) -> None:
    """Raise each flag that this may be."""
    for number in _sources(flag.number) & the_trace().success_flags.keys():
        the_trace().success_flags[number][...] = 1


def _sources(last: int) -> set[int]:
    found, waiting, carried = set[int](), [last], dict[int, tuple[int, int]]()
    while waiting:
        if (number := waiting.pop()) not in found:
            found.add(number)
            waiting += _inputs(number, carried)
    return found


def _inputs(number: int, carried: dict[int, tuple[int, int]]) -> Iterator[int]:
    """``carried`` has the start and the end of each state of the loops met so far."""
    nodes = the_trace().nodes
    step, scope = nodes[number].step, nodes[number].scope
    if step.kind == "pick" and (loop := nodes[step.inputs[0]].step).kind == "loop":
        ends = zip(loop.inputs, loop.detail.after, strict=True)
        carried.update(zip(loop.detail.before, ends, strict=True))
        yield loop.detail.before[step.detail]
    elif number in carried:
        yield from carried[number]
    elif step.kind == "state":
        # The loop is still open. What it starts from was asked when its state was inferred.
        the_trace().loops_asking_success.append(scope)
        yield from (flag for flag in the_trace().success_flags if flag > number)
    else:
        yield from (i for i in step.inputs if nodes[i].step.dtype == _FLAG)

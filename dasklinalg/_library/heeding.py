"""Which of its fits a function asks for ``success``. Those need not fail when they do not converge.

That shows only after the fit is traced. So each has a flag, a constant of the program that is
changed then. The flag travels with the result, through branches, lists and loops.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.scopes import Scope
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import emit

#: Neither a condition nor an index has it, so it tells what a flag has been chosen from.
_FLAG = np.dtype(np.float32)


class Heeding:
    def __init__(self) -> None:
        #: The constant of each flag, by the number of its step.
        self._constants: dict[int, Any] = {}
        #: The loops that ask a result from an earlier turn.
        self._asking: list[Scope] = []

    def new_flag(self) -> Any:
        trace = the_trace()
        is_heeded = any(scope.is_open for scope in self._asking)
        place = trace.add_constant(np.array(is_heeded, _FLAG), _FLAG)
        flag = emit("constant", (), (), _FLAG, place)
        self._constants[flag.number] = trace.constants[place]
        return flag

    def heed(self, flag: Any) -> None:
        """Raise each flag that this may be."""
        for number in self._sources(flag.number) & self._constants.keys():
            self._constants[number][...] = 1

    def _sources(self, last: int) -> set[int]:
        found, waiting, carried = set[int](), [last], dict[int, tuple[int, int]]()
        while waiting:
            if (number := waiting.pop()) not in found:
                found.add(number)
                waiting += self._inputs(number, carried)
        return found

    def _inputs(self, number: int, carried: dict[int, tuple[int, int]]) -> Iterator[int]:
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
            # The loop is still open. What it starts from was asked when its turn was rehearsed.
            self._asking.append(scope)
            yield from (flag for flag in self._constants if flag > number)
        else:
            yield from (i for i in step.inputs if nodes[i].step.dtype == _FLAG)

"""A callback in a kernel. The lanes say which items are active, and the target makes the call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes.entries import Entries, Stored, held
from dasklinalg._codegen.lanes.fallback import fallen_back
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._common.contexts import setting
from dasklinalg._ir.callbacks import Callback

#: ``call(callback, inputs, are_uniform, outputs)`` writes code that fills the outputs. The first
#: input says which lanes are active. A uniform input is the same in all lanes.
Call = Callable[[Callback, Sequence[Stored], Sequence[bool], Sequence[Stored]], None]

_call: ContextVar[Call] = ContextVar("call")


def calling_back(call: Call) -> setting[Any]:
    return setting(_call, call)


def call_back(
    storage: Storage, callback: Callback, inputs: Sequence[Entries], are_uniform: Sequence[bool]
) -> list[Stored]:
    stored = [storage.whole(x) for x in inputs[1:]]
    # A lane that has fallen back holds numbers that its item never has.
    is_active = storage.copy(held(inputs[0].at(()) & ~fallen_back(), np.dtype(bool)))
    outputs = [storage.empty(*output) for output in callback.outputs]
    _call.get()(callback, [is_active, *stored], [False, *are_uniform[1:]], outputs)
    return outputs

"""The jobs under ``numba.njit``, with a compiled loop over a block."""

import inspect

import numba
import numpy as np
from numba.extending import register_jitable

from . import imaging, materials, numba_changes

# A helper is compiled where compiled code calls it, and stays plain Python elsewhere.
for _module in (imaging, materials, numba_changes):
    for _, _helper in inspect.getmembers(_module, inspect.isfunction):
        if _helper.__module__ == _module.__name__:
            register_jitable(_helper)

_LOOP = """
def loop({arguments}):
    for i in range(len(x0)):
        {targets} = function({items})
"""


def on_blocks(job, batched, like):
    """A function of one block's operands. Its outputs have the cores and types of `like`."""
    function = job.function
    if job.changed_for_numba:
        function = getattr(numba_changes, function.__name__)
    xs, ys = [f"x{k}" for k in range(len(batched))], [f"y{k}" for k in range(len(like))]
    source = _LOOP.format(
        arguments=", ".join(xs + ys),
        targets=", ".join(f"{y}[i]" for y in ys),
        items=", ".join(f"{x}[i]" if b else x for x, b in zip(xs, batched, strict=True)),
    )
    names = {"function": numba.njit(function, nogil=True)}
    exec(source, names)
    loop = numba.njit(names["loop"], nogil=True)

    def run(*block):
        outputs = tuple(np.empty((len(block[0]), *y.shape[1:]), y.dtype) for y in like)
        loop(*block, *outputs)
        return outputs

    return run

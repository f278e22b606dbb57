"""The jobs as an expert writes them in Numba, from `experts`, each under the name of its original.

These have scalar loops, sizes compiled in, no allocation for an item, fast math wherever no NaN
is tested, and the best algorithm that we know, even where it is less stable than the original's.
"""

import re

import numpy as np

from .experts import estimation, imaging, materials, navigation, signals, trends, vegetation

_MODULES = (estimation, imaging, materials, navigation, signals, trends, vegetation)
_MAKERS = {name: maker for module in _MODULES for name, maker in vars(module).items()}


def on_blocks(job, operands, like):
    """A function of one block's operands. Its outputs have the cores and types of `like`.

    An expert's function takes the signature's sizes, and returns a kernel of inputs and outputs.
    """
    cores = [re.findall(r"\w+", core) for core in re.findall(r"\((.*?)\)", job.signature)]
    sizes = {
        name: size
        for core, x in zip(cores, [*operands, *like], strict=True)
        for name, size in zip(core[::-1], x.shape[::-1], strict=False)
    }
    kernel = _MAKERS[job.function.__name__](**sizes)

    def run(*block):
        outputs = tuple(np.empty((len(block[0]), *y.shape[1:]), y.dtype) for y in like)
        kernel(*block, *outputs)
        return outputs

    return run

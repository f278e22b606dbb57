"""Wanted items from all over a call's batch, along one axis."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._api.parts import Part, parts_of
from dasklinalg._common.devices import array_module, to_host
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.layouts import holds_windows
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime.masks import chosen_by

_MOST_ITEMS, _MOST_BYTES = 2048, 1 << 23
#: After this long, no further block is computed in search of items that have data.
_SECONDS_TO_SEARCH = 0.4


class Sample:
    """Its first items are spread over the part, however few are taken."""

    def __init__(self, operands: Sequence[Operand], part: Part, most: int) -> None:
        """An array of the part beyond the operands is the mask."""
        self.part, batch = part, part.batch or (1,)
        chosen = chosen_by(part.arrays[-1], batch) if len(part.arrays) > len(operands) else None
        wanted: Any = range(math.prod(batch)) if chosen is None else np.flatnonzero(chosen)
        picks = np.array([wanted[i] for i in _scattered(len(wanted), most)], int)
        self.size, self._places = len(picks), np.unravel_index(picks, batch)
        #: For each operand, whether it differs between items. If none does, all count as such.
        self.varies = [not _is_shared(x) for x in operands]
        self.varies = self.varies if any(self.varies) else [True] * len(operands)
        self._arrays, self.is_soa = [], list[bool]()
        for operand, array, varies in zip(operands, part.arrays, self.varies, strict=False):
            array = array[(None,) * (len(batch) - operand.batch_ndim) + (...,)]
            places = (
                x * (length > 1) for x, length in zip(self._places, array.shape, strict=False)
            )
            index = (array_module(array).asarray(x[: self.size if varies else 1]) for x in places)
            self._arrays.append(array[tuple(index)])
            self.is_soa.append(_is_soa(array, len(batch)))
        self._on_host = list(map(to_host, self._arrays))
        self.item_bytes = sum(x[:1].nbytes for x in itertools.compress(self._arrays, self.varies))

    def blocks(self, count: int) -> list[Any]:
        """Of the first items, repeated if there are too few, and laid out as the operands are."""
        blocks = []
        for array, varies, is_soa in zip(self._arrays, self.varies, self.is_soa, strict=True):
            block = array[array_module(array).arange(count) % self.size] if varies else array
            axes = [*range(1, block.ndim), 0] if is_soa else [*range(block.ndim)]
            blocks.append(block.transpose(axes).copy().transpose(np.argsort(axes).tolist()))
        return blocks

    def item(self, number: int) -> list[Any]:
        return [x[number * varies] for x, varies in zip(self._on_host, self.varies, strict=True)]

    def name(self, number: int) -> str:
        """The item's index in the batch of the call."""
        places = zip((x[number] for x in self._places), self.part.window, strict=False)
        words = (
            f"{i} of block {key}" if isinstance(key, int) else str(key[i]) for i, key in places
        )
        return f"[{', '.join(words)}]"

    def has_data(self) -> bool:
        own = itertools.compress(self._on_host, self.varies)
        return bool(self.size) and all(
            np.ma.filled(np.isfinite(x), False).any() for x in own if x.size
        )


def sample_of(operands: Sequence[Operand], mask: Operand | None, batch: tuple[Any, ...]) -> Sample:
    """From the first part that has data, since missing data say little about a function."""
    sizes = (math.prod(x.core) * x.array.dtype.itemsize for x in operands if not _is_shared(x))
    most = min(_MOST_ITEMS, 2 + _MOST_BYTES // max(1, sum(sizes)))
    first = None
    if mask and is_in_memory(mask.array) and not any(map(math.isnan, batch)):
        wanted = np.ma.filled(to_host(mask.array), False)[(None,) * (len(batch) - mask.batch_ndim)]
        first = [*map(int, np.unravel_index(wanted.argmax(), wanted.shape))]
    samples, start = [], time.perf_counter()
    for part in parts_of([*operands, mask] if mask else operands, batch, most, first):
        samples.append(Sample(operands, part, most))
        if samples[-1].has_data() or time.perf_counter() - start > _SECONDS_TO_SEARCH:
            break
    return max(samples, key=lambda sample: (sample.has_data(), sample.size))


def _is_shared(x: Operand) -> bool:
    """One item serves all, also if it has been broadcast."""
    strides = x.array.strides if type(x.array) is np.ndarray else [1] * x.batch_ndim
    return all(n == 1 or not stride for n, stride in zip(x.batch, strides, strict=False))


def _scattered(length: int, most: int) -> list[int]:
    """Distinct numbers below the length. Strides of its golden section never leave a wide gap."""
    stride = next(x for x in itertools.count(1 + int(0.618 * length)) if math.gcd(x, length) == 1)
    return [(length // 2 + i * stride) % length for i in range(min(length, most))]


def _is_soa(array: Any, batch_ndim: int) -> bool:
    """Whether neighbouring items lie closer together than an item's entries, or overlap."""
    steps = [
        abs(x) * (length > 1) or math.inf
        for x, length in zip(array.strides, array.shape, strict=True)
    ]
    core = min(steps[batch_ndim:], default=math.inf)
    return core < math.inf and (min(steps[:batch_ndim]) < core or holds_windows(array))

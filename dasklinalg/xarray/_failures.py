"""Failures in labelled form: flags for ``info``, and coordinates for an error."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from dasklinalg._api.lazy.coordinates import AxisLabels
from dasklinalg._runtime.causes import Cause

_LONGEST_MEANING = 80


def flags(causes: Mapping[int, Cause]) -> dict[str, Any]:
    """The attributes by which the CF conventions name the values of a status variable."""
    words = {code: _meaning(cause) for code, cause in causes.items()}
    counts = Counter(words.values())
    meanings = (word if counts[word] == 1 else f"{word}_{code}" for code, word in words.items())
    return {"flag_values": np.array([*causes], np.int32), "flag_meanings": " ".join(meanings)}


def _meaning(cause: Cause) -> str:
    """One word of the characters that CF allows. Advice after the first sentence is left out."""
    parts = re.findall(r"[A-Za-z0-9_.+@-]+", cause.text.partition(". ")[0])
    word = "_".join(parts)[:_LONGEST_MEANING].rstrip("_.") or "failure"
    return f"{word}_at_line_{cause.line.number}" if cause.line else word


def labels_along(
    batch: Sequence[Hashable], labels: xr.Dataset, operands: Iterable[xr.DataArray]
) -> list[AxisLabels]:
    """Each dimension's own coordinate. Else its places, and its other coordinates in memory."""
    sizes = {dim: length for x in operands for dim, length in x.sizes.items()}
    found: list[AxisLabels] = []
    for dim in batch:
        at_hand = {
            name: _compact(x.to_index_variable().to_index())
            for name, x in labels.coords.variables.items()
            if x.dims == (dim,) and (name in labels.xindexes or isinstance(x._data, np.ndarray))
        }
        found.append({dim: at_hand[dim]} if dim in at_hand else {dim: range(sizes[dim]), **at_hand})
    return found


def _compact(index: Any) -> Any:
    """Plain numbers are cut faster as an array, and evenly spaced integers travel as a range."""
    if not isinstance(index.dtype, np.dtype) or index.dtype.kind not in "iuf":
        return index
    labels = index.to_numpy()
    if labels.dtype.kind == "i" and len(labels) > 1:
        first, step = int(labels[0]), int(labels[1]) - int(labels[0])
        if step and (np.diff(labels) == step).all():
            return range(first, first + step * len(labels), step)
    return labels

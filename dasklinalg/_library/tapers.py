"""NumPy's window functions, for a length that depends on the data."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.registry import implementation_of, implements
from dasklinalg._frontend.tracers.trace import refuse

#: Each as a function of the place, which runs from -1 to 1.
_PROFILES: dict[Any, Callable[[Any], Any]] = {
    np.bartlett: lambda t: 1 - abs(t),
    np.hanning: lambda t: 0.5 + 0.5 * np.cos(math.pi * t),
    np.hamming: lambda t: 0.54 + 0.46 * np.cos(math.pi * t),
    np.blackman: lambda t: 0.42 + 0.5 * np.cos(math.pi * t) + 0.08 * np.cos(2 * math.pi * t),
}


def _taper(profile: Callable[[Any], Any], M: Any) -> Any:
    if M.dtype.kind not in "iu":
        refuse("A length that is no integer", "Convert it with int.")
    places, last = implementation_of(np.arange)(M), M.astype(np.float64) - 1
    return np.where(last == 0, 1.0, profile((2.0 * places - last) / last))


for _function, _profile in _PROFILES.items():
    implements(_function)(functools.partial(_taper, _profile))

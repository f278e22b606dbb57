"""cuSOLVER has nothing for band matrices or Schur forms, so LAPACK serves, by way of the host."""

from __future__ import annotations

import functools
from typing import Any

from dasklinalg._common.devices import to_host
from dasklinalg._common.forks import delaying_forks
from dasklinalg._runtime.backends.cuda.device import cupy


class OnHost:
    def _on_host(self, routine: str, *arguments: Any) -> Any:
        with delaying_forks():
            from dasklinalg._runtime.backends.lapack.library import Lapack

        given = (x if isinstance(x, int) else to_host(x) for x in arguments)
        found, to_device = getattr(Lapack(), routine)(*given), cupy().asarray
        return tuple(map(to_device, found)) if isinstance(found, tuple) else to_device(found)

    band_lu = functools.partialmethod(_on_host, "band_lu")
    band_lu_solve = functools.partialmethod(_on_host, "band_lu_solve")
    band_cholesky = functools.partialmethod(_on_host, "band_cholesky")
    band_cho_solve = functools.partialmethod(_on_host, "band_cho_solve")
    schur = functools.partialmethod(_on_host, "schur")
    reorder_schur = functools.partialmethod(_on_host, "reorder_schur")
    sylvester = functools.partialmethod(_on_host, "sylvester")

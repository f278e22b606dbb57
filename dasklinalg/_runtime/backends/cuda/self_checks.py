"""A trial of each routine on a tiny known batch, at its first use in a process.

CuPy's raw bindings are undocumented and may change. A change of layout or meaning would
otherwise give wrong numbers in silence.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import adjoint, transpose
from dasklinalg._common.devices import Array
from dasklinalg._common.errors import BackendError
from dasklinalg._runtime.backends.cuda import elimination, householder, spectral
from dasklinalg._runtime.backends.cuda.bindings import LOWER, UPPER
from dasklinalg._runtime.backends.cuda.device import cupy, is_out_of_memory

Routine = Callable[..., Any]

#: Whether each routine and dtype that has been tried gave the right answer.
VERDICTS: dict[tuple[Routine, np.dtype[Any]], bool] = {}


def _known_batch(dtype: np.dtype[Any]) -> np.ndarray:
    """Unsymmetric, with real eigenvalues if real, and in need of a swap."""
    real = np.array([[[1, 2], [4, 3]], [[5, 1], [2, 3]]])
    return (real + 1j * real[::-1] / 4 if dtype.kind == "c" else real).astype(dtype)


def _upload(a: np.ndarray) -> Array:
    return transpose(cupy().asarray(transpose(a).copy()))


def _download(*arrays: Array) -> list[np.ndarray]:
    return [cupy().asnumpy(array) for array in arrays]


def _close(found: Array, expected: Array) -> bool:
    return bool(np.allclose(found, expected, rtol=1e-4, atol=1e-4))


def _factorizes_lu(routine: Routine, a: np.ndarray) -> bool:
    pivoted, plain, pivots = _upload(a), _upload(a), cupy().zeros((2, 2), np.int32)
    routine(pivoted, pivots)
    routine(plain, None)
    packed = np.concatenate(_download(pivoted, plain))
    products = (np.tril(packed, -1) + np.eye(2)) @ np.triu(packed)
    swapped = _download(pivots)[0].tolist() == [[2, 2], [1, 2]]
    return swapped and _close(products, [a[0, ::-1], a[1], *a])


def _solves_lu(routine: Routine, lu: np.ndarray) -> bool:
    a = ((np.tril(lu, -1) + np.eye(2)) @ np.triu(lu))[:, ::-1]
    pivots, x = cupy().asarray(np.full((2, 2), 2, np.int32)), _upload(lu)
    routine(_upload(lu), pivots, x, 2)
    return _close(adjoint(a) @ _download(x)[0], lu)


def _solves_triangular(routine: Routine, a: np.ndarray) -> bool:
    x = _upload(a)
    routine(_upload(a), x, UPPER, 2)
    return _close(_download(x)[0] @ adjoint(np.triu(a)), a)


def _factorizes_cholesky(routine: Routine, a: np.ndarray) -> bool:
    gram = a @ adjoint(a)
    gram[1, 1, 1] = -1
    factor = _upload(np.triu(gram))
    status, factor = _download(routine(factor, UPPER), factor)
    upper = np.triu(factor[:1])
    return status.tolist() == [0, 2] and _close(adjoint(upper) @ upper, gram[:1])


def _factorizes_qr(routine: Routine, a: np.ndarray) -> bool:
    packed = _upload(a)
    q, packed = _download(routine(packed, 2), packed)
    return _close(q @ np.triu(packed), a) and _close(adjoint(q) @ q, np.eye(2))


def _factorizes_svd(routine: Routine, a: np.ndarray) -> bool:
    u, s, vh, status = _download(*routine(_upload(a), "thin"))
    rebuilt = _close(u * s[:, None] @ vh, a)
    return rebuilt and _close(s, np.linalg.svdvals(a)) and not status.any()


def _is_eigensystem(a: np.ndarray, values: Array, basis: Array, status: Array) -> bool:
    unit = _close(np.linalg.norm(basis, axis=1), 1)
    return unit and _close(a @ basis, basis * values[:, None]) and not status.any()


def _diagonalizes_hermitian(routine: Routine, a: np.ndarray) -> bool:
    a = a + adjoint(a)
    values, basis, status = _download(*routine(_upload(np.tril(a)), LOWER, True))
    return _is_eigensystem(a, values, basis, status) and bool((np.diff(values) > 0).all())


def _diagonalizes(routine: Routine, a: np.ndarray) -> bool:
    return _is_eigensystem(a, *_download(*routine(_upload(a), True)))


TRIALS: dict[Routine, Callable[[Routine, np.ndarray], bool]] = {
    elimination.getrf_batched: _factorizes_lu,
    elimination.getrf_looped: _factorizes_lu,
    elimination.getrs_batched: _solves_lu,
    elimination.getrs_looped: _solves_lu,
    elimination.trsm_batched: _solves_triangular,
    elimination.potrf_batched: _factorizes_cholesky,
    elimination.potrf_looped: _factorizes_cholesky,
    householder.geqrf_looped: _factorizes_qr,
    householder.reflect_batched: _factorizes_qr,
    spectral.gesvdj_batched: _factorizes_svd,
    spectral.gesvd_looped: _factorizes_svd,
    spectral.syevj_batched: _diagonalizes_hermitian,
    spectral.syev_batched: _diagonalizes_hermitian,
    spectral.syevd_looped: _diagonalizes_hermitian,
    spectral.geev_looped: _diagonalizes,
}


@functools.cache
def has_geev() -> bool:
    """cuSOLVER has it from CUDA 12.6.2. Before that, CuPy's binding raises when it is called."""
    try:
        spectral.geev_looped(_upload(_known_batch(np.dtype(float))), False)
    except (AttributeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        return False
    return True


def run_checked(routine: Routine, a: Array, *arguments: Any) -> Any:
    """``routine(a, *arguments)``, if the routine passes its trial for the dtype of ``a``."""
    key = (routine, a.dtype)
    if key not in VERDICTS:
        # An error may pass, as when a handle could not be made, so only an answer is remembered.
        VERDICTS[key] = TRIALS[routine](routine, _known_batch(a.dtype))
    if not VERDICTS[key]:
        raise BackendError(
            f"the GPU routine {routine.__name__} failed its self-check for {a.dtype} with a wrong "
            "answer. Check that CuPy matches the installed CUDA libraries, or pass backend='cpu'."
        )
    return routine(a, *arguments)

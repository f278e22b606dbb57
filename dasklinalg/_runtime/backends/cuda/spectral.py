"""Singular values and eigenvalues. Each routine overwrites matrices stored by columns."""

from __future__ import annotations

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import adjoint, real_dtype, squared_magnitude, transpose
from dasklinalg._codegen.arrays.library import SVD_JOBS, Vectors
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.cuda.bindings import (
    DATA_TYPES,
    MOST_MATRICES,
    cusolver,
    cusolver_batched,
    cusolver_for_each,
    parameters,
    unbound_batched,
    workspace,
)
from dasklinalg._runtime.backends.cuda.device import cupy
from dasklinalg._runtime.backends.cuda.elimination import new_status

_SYEV_WORKSPACE_BYTES = 1 << 30


def _new_vectors(a: Array, rows: int, columns: int) -> Array:
    return transpose(cupy().empty((len(a), columns, rows), a.dtype))


def _values(a: Array) -> Array:
    return cupy().empty((len(a), min(a.shape[1:])), real_dtype(a))


def gesvdj_batched(a: Array, vectors: Vectors) -> tuple[Array, ...]:
    """U, S, Vh and the status, for m >= n as in both routines. Unwanted vectors are undefined."""
    (count, m, n), s, status = a.shape, _values(a), new_status(len(a))
    # The routine knows only full factors, and uses them as scratch for values alone.
    u, v = _new_vectors(a, m, m), _new_vectors(a, n, n)
    problem = (vectors != "none", m, n, a, m, s, u, m, v, n)
    with parameters("GesvdjInfo") as settings:
        work = workspace("gesvdjBatched", a.dtype, *problem, settings, min(count, MOST_MATRICES))
        cusolver_batched("gesvdjBatched", a.dtype, count, *problem, *work, status, settings)
    return u if vectors == "full" else u[:, :, :n], s, adjoint(v), status


def gesvd_looped(a: Array, vectors: Vectors) -> tuple[Array, ...]:
    """gesvdj can be twice as fast, but its values are off by 500 roundings at n = 384."""
    (count, m, n), s, status = a.shape, _values(a), new_status(len(a))
    u, vh = _new_vectors(a, m, m if vectors == "full" else n), _new_vectors(a, n, n)
    job, work, no_rwork = ord(SVD_JOBS[vectors]), workspace("gesvd", a.dtype, m, n), 0
    problem = (job, job, m, n, a, m, s, u, m, vh, n)
    cusolver_for_each("gesvd", a.dtype, count, *problem, *work, no_rwork, status)
    return u, s, vh, status


def _ascending(values: Array, basis: Array, vectors: bool) -> tuple[Array, Array]:
    """The batched routines can leave values that are all but equal in the wrong order."""
    if not (values[:, 1:] < values[:, :-1]).any():
        return values, basis
    order = cupy().arange(len(values))[:, None], cupy().argsort(values, axis=1, kind="stable")
    return values[order], transpose(transpose(basis)[order]) if vectors else basis


def syevj_batched(a: Array, uplo: int, vectors: bool) -> tuple[Array, ...]:
    """The values, the vectors if they are wanted, and the status."""
    (count, n, _), values, status, xp = a.shape, _values(a), new_status(len(a)), cupy()
    problem = (True, uplo, n, a, n, values)
    with parameters("SyevjInfo") as settings:
        work = workspace("syevjBatched", a.dtype, *problem, settings, min(count, MOST_MATRICES))
        cusolver_batched("syevjBatched", a.dtype, count, *problem, *work, status, settings)
    # Its rotations are not quite unitary, which puts the values off by 50 roundings at n = 32.
    # They stretch each vector alike, so its length tells how far its value has drifted.
    rows = transpose(a)
    stretch = squared_magnitude(rows).sum(axis=2)
    values /= stretch
    if vectors:
        rows /= xp.sqrt(stretch)[:, :, None]
    return *_ascending(values, a, vectors), status


def syev_batched(a: Array, uplo: int, vectors: bool) -> tuple[Array, ...]:
    """LAPACK's method, which cuSOLVER has for batches from CUDA 12.6.2."""
    (count, n, _), values, status, xp = a.shape, _values(a), new_status(len(a)), cupy()
    length = max(1, min(count, _SYEV_WORKSPACE_BYTES // (a.itemsize * _syev_workspace_entries(n))))
    kind, sizes = DATA_TYPES[a.dtype.char], np.zeros(2, np.uintp)
    with parameters("Params") as settings:
        problem = (
            settings,
            vectors,
            uplo,
            n,
            kind,
            a,
            n,
            DATA_TYPES[values.dtype.char],
            values,
            kind,
        )
        unbound_batched("XsyevBatched_bufferSize", length, length, *problem, sizes[:1], sizes[1:])
        device_bytes, host_bytes = map(int, sizes)
        on_device = xp.empty((1, device_bytes), np.uint8)
        on_host = np.empty((1, host_bytes), np.uint8)
        work = (on_device, device_bytes, on_host, host_bytes)
        unbound_batched("XsyevBatched", count, length, *problem, *work, status)
        # The host workspace has to outlive the queued work.
        xp.cuda.get_current_stream().synchronize()
    return *_ascending(values, a, vectors), status


def _syev_workspace_entries(n: int) -> int:
    """About what the routine asks for each matrix, however small that is."""
    return 66_000 + 770 * n + 3 * n * n


def syevd_looped(a: Array, uplo: int, vectors: bool) -> tuple[Array, ...]:
    (count, n, _), values, status = a.shape, _values(a), new_status(len(a))
    problem = (vectors, uplo, n, a, n, values)
    work = workspace("syevd", a.dtype, *problem)
    cusolver_for_each("syevd", a.dtype, count, *problem, *work, status)
    return values, a, status


def geev_looped(a: Array, vectors: bool) -> tuple[Array, ...]:
    (count, n, _), status, xp = a.shape, new_status(len(a)), cupy()
    values = xp.empty((count, n), np.result_type(a.dtype, np.complex64))
    basis, kind = _new_vectors(a, n, n), DATA_TYPES[a.dtype.char]
    # The place for the left vectors, which are never computed, has to be valid all the same.
    outputs = (DATA_TYPES[values.dtype.char], values, kind, basis, n, kind, basis, n)
    with parameters("Params") as settings:
        problem = (settings, False, vectors, n, kind, a, n, *outputs, kind)
        device_bytes, host_bytes = cusolver("xgeev_bufferSize", None, *problem)
        on_device = xp.empty((1, device_bytes), np.uint8)
        on_host = np.empty((1, host_bytes), np.uint8)
        work = (on_device, device_bytes, on_host, host_bytes)
        cusolver_for_each("xgeev", None, count, *problem, *work, status)
        # The host workspace has to outlive the queued work.
        xp.cuda.get_current_stream().synchronize()
    return values, basis, status

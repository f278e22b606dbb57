"""cuBLAS and cuSOLVER as CuPy binds them: raw pointers, storage by columns, 1-based pivots.

A routine's first parameter is the dtype that its prefix stands for, and the rest are named as in
CuPy. Vectors come with other signs than LAPACK's, as they may on a GPU.
"""

import numpy as np
import scipy.linalg
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from tests.runtime.cuda.emulation.memory import GPU, on_host, require

_MOST_MATRICES = 65_534
_WORK = 7
_DATA_TYPES = {0: np.float32, 1: np.float64, 4: np.complex64, 5: np.complex128}


def _stack(pointer, dtype, m, n, lead, count):
    require(min(m, n) > 0 and lead >= m, "bad sizes or leading dimension")
    require(0 < count <= _MOST_MATRICES, f"a batch of {count} matrices")
    return GPU.on_device(pointer, dtype, count * n * lead).reshape(count, n, lead).mT[:, :m]


def _matrix(pointer, dtype, m, n, lead):
    return _stack(pointer, dtype, m, n, lead, 1)[0]


def _pointers(array, count):
    require(0 < count <= _MOST_MATRICES, f"a batch of {count} matrices")
    return GPU.on_device(array, np.uintp, count).tolist()


def _integers(pointer, count=1):
    return GPU.on_device(pointer, np.int32, count)


def _reals(pointer, dtype, count, length):
    return GPU.on_device(pointer, np.finfo(dtype).dtype, count * length).reshape(count, length)


def _use_work(pointer, dtype, length=_WORK):
    require(length >= _WORK, "the workspace is too short")
    GPU.on_device(pointer, dtype, length)[...] = np.nan


def _require_tame(a):
    largest = np.abs(a).max(axis=(-2, -1))
    require(np.isfinite(largest).all(), "NaN or Inf reached an iterative routine")
    limit = np.sqrt(np.finfo(a.dtype).max) / 256
    require((largest < limit).all(), "sums of squares would overflow")


def _phase(dtype):
    return np.dtype(dtype).type(0.6 + 0.8j if np.dtype(dtype).kind == "c" else -1)


def _stall(a, info, code, *results):
    """Give up on the chosen matrices, as a Jacobi routine does after its last sweep."""
    stalled = np.array([GPU.stalls(matrix) for matrix in a])
    _integers(info, len(a))[...] = np.where(stalled, code, 0)
    for result in results:
        result[stalled] = 42


def _eliminate(a):
    for j in range(min(a.shape)):
        if a[j, j] == 0:
            a[j + 1 :, j:] = np.nan
            return j + 1
        a[j + 1 :, j] /= a[j, j]
        a[j + 1 :, j + 1 :] -= np.outer(a[j + 1 :, j], a[j, j + 1 :])
    return 0


def _lu(a, pivots, info):
    if not pivots:
        _integers(info)[0] = _eliminate(a)
        return
    a[...], swaps, _integers(info)[0] = get_lapack_funcs("getrf", dtype=a.dtype)(a)
    _integers(pivots, len(swaps))[...] = swaps + 1


def _lu_of_cublas(a, pivots, info):
    """It goes by the modulus of complex entries, and its factors are wrong after a zero pivot."""
    if not pivots or a.dtype.kind != "c":
        _lu(a, pivots, info)
    else:
        for j in range(len(a)):
            row = j + abs(a[j:, j]).argmax()
            _integers(pivots, len(a))[j], a[[j, row]] = row + 1, a[[row, j]]
            a[j + 1 :, j] /= a[j, j] or 1
            a[j + 1 :, j + 1 :] -= np.outer(a[j + 1 :, j], a[j, j + 1 :])
    if pivots and (zeros := np.flatnonzero(a.diagonal() == 0)).size:
        a[zeros[0], zeros[0] + 1 :] = 0


def _lu_solve(trans, lu, pivots, b):
    swaps = _integers(pivots, len(lu))
    require(((swaps >= 1) & (swaps <= len(lu))).all(), "pivots are 1-based")
    b[...] = get_lapack_funcs("getrs", dtype=b.dtype)(lu, swaps - 1, b, trans)[0]


def _cholesky(a, uplo, info):
    factor, _integers(info)[0] = get_lapack_funcs("potrf", dtype=a.dtype)(a, uplo == 0, False)
    a[...] = factor
    (a if uplo == 1 else a.T)[np.tri(len(a), k=-1, dtype=bool)] = np.nan


def _svd(a, s, u, vh, wanted):
    """Writes V transposed but not conjugated, and returns a copy of the input."""
    _require_tame(a)
    given, full = a.copy(), u.shape[2] > a.shape[2] or vh.shape[1] > a.shape[1]
    left, s[...], right = np.linalg.svd(a, full_matrices=full)
    u[...] = left * _phase(a.dtype) if wanted else np.nan
    vh[...] = right / _phase(a.dtype) if wanted else np.nan
    a[...] = np.nan
    return given


def _eigh(a, values, uplo, jobz):
    _require_tame(np.triu(a) if uplo else np.tril(a))
    given = a.copy()
    values[...], vectors = np.linalg.eigh(a, "U" if uplo else "L")
    a[...] = vectors * _phase(a.dtype) if jobz else np.nan
    return given


def _jacobi_svd(dtype, jobz, m, n, A, lda, S, U, ldu, V, ldv, info, params, count):
    require(("GesvdjInfo", params) in GPU.open_parameters, "not a gesvdjInfo")
    k = min(m, n)
    a, s = _stack(A, dtype, m, n, lda, count), _reals(S, dtype, count, k)
    u = _stack(U, dtype, m, m, ldu, count)
    v = _stack(V, dtype, n, n, ldv, count)
    given = _svd(a, s, u, v.mT, jobz)
    v[...] = v.conj()
    _stall(given, info, k + 1, s, u, v)


class Cublas:
    def getrfBatched(dtype, n, Aarray, lda, PivotArray, infoArray, batchSize):
        for i, A in enumerate(_pointers(Aarray, batchSize)):
            pivots = PivotArray and PivotArray + 4 * n * i
            _lu_of_cublas(_matrix(A, dtype, n, n, lda), pivots, infoArray + 4 * i)

    def getrsBatched(dtype, trans, n, nrhs, Aarray, lda, devIpiv, Barray, ldb, info, batchSize):
        on_host(info, np.int32, 1)[0] = 0
        pairs = zip(_pointers(Aarray, batchSize), _pointers(Barray, batchSize), strict=True)
        for i, (A, B) in enumerate(pairs):
            lu, b = _matrix(A, dtype, n, n, lda), _matrix(B, dtype, n, nrhs, ldb)
            _lu_solve(trans, lu, devIpiv + 4 * n * i, b)

    def trsmBatched(
        dtype, side, uplo, trans, diag, m, n, alpha, Aarray, lda, Barray, ldb, batchCount
    ):
        trsm, factor = get_blas_funcs("trsm", dtype=dtype), on_host(alpha, dtype, 1)[0]
        size = n if side else m
        for A, B in zip(_pointers(Aarray, batchCount), _pointers(Barray, batchCount), strict=True):
            a, b = _matrix(A, dtype, size, size, lda), _matrix(B, dtype, m, n, ldb)
            b[...] = trsm(factor, a, b, side=side, lower=uplo == 0, trans_a=trans, diag=diag)


class Cusolver:
    def getrf(dtype, m, n, A, lda, work, devIpiv, devInfo):
        _use_work(work, dtype)
        _lu(_matrix(A, dtype, m, n, lda), devIpiv, devInfo)

    def getrs(dtype, trans, n, nrhs, A, lda, devIpiv, B, ldb, devInfo):
        _lu_solve(trans, _matrix(A, dtype, n, n, lda), devIpiv, _matrix(B, dtype, n, nrhs, ldb))
        _integers(devInfo)[0] = 0

    def potrf(dtype, uplo, n, A, lda, work, lwork, devInfo):
        _use_work(work, dtype, lwork)
        _cholesky(_matrix(A, dtype, n, n, lda), uplo, devInfo)

    def potrfBatched(dtype, uplo, n, Aarray, lda, infoArray, batchSize):
        for i, A in enumerate(_pointers(Aarray, batchSize)):
            _cholesky(_matrix(A, dtype, n, n, lda), uplo, infoArray + 4 * i)

    def geqrf(dtype, m, n, A, lda, tau, work, lwork, devInfo):
        _use_work(work, dtype, lwork)
        a, factors = _matrix(A, dtype, m, n, lda), GPU.on_device(tau, dtype, min(m, n))
        a[...], factors[...], _, _integers(devInfo)[0] = get_lapack_funcs("geqrf", (a,))(a)

    def orgqr(dtype, m, n, k, A, lda, tau, work, lwork, devInfo):
        _use_work(work, dtype, lwork)
        require(m >= n >= k, "orgqr needs m >= n >= k")
        a, factors = _matrix(A, dtype, m, n, lda), GPU.on_device(tau, dtype, k)
        a[...], _, _integers(devInfo)[0] = get_lapack_funcs("orgqr", (a,))(a, factors)

    def gesvd(dtype, jobu, jobvt, m, n, A, lda, S, U, ldu, VT, ldvt, Work, lwork, rwork, devInfo):
        _use_work(Work, dtype, lwork)
        require(m >= n and chr(jobu) in "ASN" and jobu == jobvt, "gesvd needs m >= n, and jobs")
        u = _stack(U, dtype, m, m if chr(jobu) == "A" else n, ldu, 1)
        a, vh = _stack(A, dtype, m, n, lda, 1), _stack(VT, dtype, n, n, ldvt, 1)
        _svd(a, _reals(S, dtype, 1, n), u, vh, chr(jobu) != "N")
        _integers(devInfo)[0] = 0

    def gesvdjBatched(
        dtype, jobz, m, n, A, lda, S, U, ldu, V, ldv, work, lwork, info, params, batchSize
    ):
        _use_work(work, dtype, lwork)
        require(max(m, n) <= 32, "gesvdjBatched ends at 32 x 32")
        _jacobi_svd(dtype, jobz, m, n, A, lda, S, U, ldu, V, ldv, info, params, batchSize)

    def syevd(dtype, jobz, uplo, n, A, lda, W, work, lwork, info):
        _use_work(work, dtype, lwork)
        _eigh(_stack(A, dtype, n, n, lda, 1), _reals(W, dtype, 1, n), uplo, jobz)
        _integers(info)[0] = 0

    def syevjBatched(dtype, jobz, uplo, n, A, lda, W, work, lwork, info, params, batchSize):
        _use_work(work, dtype, lwork)
        require(("SyevjInfo", params) in GPU.open_parameters, "not a syevjInfo")
        a, values = _stack(A, dtype, n, n, lda, batchSize), _reals(W, dtype, batchSize, n)
        given = _eigh(a, values, uplo, jobz)
        # Its rotations stretch each vector, and with it the value.
        stretch = 1 + 3 * n * np.finfo(dtype).eps * (np.arange(n) % 3)
        values *= stretch
        a *= np.sqrt(stretch)
        _stall(given, info, n + 1, a, values)


#: The parameters of each routine's workspace query.
BUFFER_SIZES = {
    "getrf": "m, n, A, lda",
    "potrf": "uplo, n, A, lda",
    "geqrf": "m, n, A, lda",
    "orgqr": "m, n, k, A, lda, tau",
    "gesvd": "m, n",
    "gesvdjBatched": "jobz, m, n, A, lda, S, U, ldu, V, ldv, params, batchSize",
    "syevd": "jobz, uplo, n, A, lda, W",
    "syevjBatched": "jobz, uplo, n, A, lda, W, params, batchSize",
}
GEEV_PROBLEM = (
    "params, jobvl, jobvr, n, dataTypeA, A, lda, dataTypeW, W, dataTypeVL, VL, ldvl, "
    "dataTypeVR, VR, ldvr, computeType"
)
GEEV_WORK = "bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost, info"


def buffer_size(**given):
    for name in given.keys() & {"A", "S", "U", "V", "W", "tau"}:
        GPU.on_device(given[name], np.uint8, 1)
    return _WORK


def geev_buffer_size(**given):
    return buffer_size(**given), 2 * _WORK


def geev(params, jobvl, jobvr, n, A, lda, W, VR, ldvr, info, **given):
    require(("Params", params) in GPU.open_parameters and not jobvl, "bad params or left vectors")
    (kind,) = {given[name] for name in ("dataTypeA", "dataTypeVL", "dataTypeVR", "computeType")}
    dtype, value_dtype = _DATA_TYPES[kind], _DATA_TYPES[given["dataTypeW"]]
    require(value_dtype == np.result_type(dtype, np.complex64), "the values are complex")
    GPU.on_device(given["bufferOnDevice"], np.uint8, given["workspaceInBytesOnDevice"])
    on_host(given["bufferOnHost"], np.uint8, given["workspaceInBytesOnHost"])
    a = _matrix(A, dtype, n, n, lda)
    _require_tame(a)
    values, vectors = scipy.linalg.eig(a)
    if a.dtype.kind == "f":
        vectors = np.where(values.imag < 0, -vectors.imag, vectors.real)
    GPU.on_device(W, value_dtype, n)[...] = values
    _matrix(VR, dtype, n, n, ldvr)[...] = vectors * _phase(dtype) if jobvr else np.nan
    a[...], _integers(info)[0] = np.nan, 0


def syev_buffer_size(params, jobz, uplo, n, type_a, A, lda, type_w, W, kind, device, host, count):
    on_host(device, np.uintp, 1)[0], on_host(host, np.uintp, 1)[0] = count * _WORK, 0


def syev_batched(params, jobz, uplo, n, type_a, A, lda, type_w, W, kind, *work_and_status):
    work, work_bytes, _, _, info, count = work_and_status
    require(("Params", params) in GPU.open_parameters and kind == type_a, "bad params or type")
    dtype = _DATA_TYPES[type_a]
    require(_DATA_TYPES[type_w] == np.finfo(dtype).dtype, "the values are real")
    require(work_bytes >= count * _WORK, "the workspace is too short")
    GPU.on_device(work, np.uint8, work_bytes)
    GPU.calls.append(("syevBatched", count))
    _eigh(_stack(A, dtype, n, n, lda, count), _reals(W, dtype, count, n), uplo, jobz)
    values = _reals(W, dtype, count, n)
    values[:, ::2] *= 1 + 2 * np.finfo(dtype).eps  # So that ties are out of order.
    _integers(info, count)[...] = 0

"""The libraries that we are measured against, each in every setting that may suit it best."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.system import CPU_COUNT

Functions = Mapping[str, Callable[..., Any]]

# Below this size, BLAS does not split one matrix among threads to any gain.
_THREADED_BLAS_FROM = 128
_LARGEST_SMALL = 128


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Peer:
    library: str
    functions: Functions
    #: Whether blocks run side by side on dask's threads, or one at a time on the library's own.
    dask_threads: bool = True
    blas_threads: int = 1
    #: Whether its functions take whole dask arrays, not blocks.
    lazy: bool = False
    load: Callable[[Any], Any] = _unchanged
    unload: Callable[[Any], Any] = np.asarray
    #: Returns once the outputs it is given are complete.
    wait: Callable[[Any], Any] = _unchanged
    #: Compiles a function for the shapes of the given operands.
    compiler: Callable[..., Callable[..., Any]] | None = None
    #: Sets the library's own threads, in the thread that runs a block.
    enter: Callable[[], None] = lambda: None
    #: The functions that it must not be given large matrices for.
    small_only: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        threads = "dask's" if self.dask_threads else "own" if self.blas_threads == 1 else "BLAS"
        return f"{self.library}, {threads} threads"

    def serves(self, function: str, columns: int) -> bool:
        if function in self.small_only and columns > _LARGEST_SMALL:
            return False
        worthwhile = self.blas_threads == 1 or columns >= _THREADED_BLAS_FROM
        return function in self.functions and worthwhile

    def counts(self, function: str, columns: int) -> bool:
        # JAX's closed form loses every digit on some well-conditioned matrices.
        return not (self.library == "jax" and function == "det" and columns <= 3)


def _through_factors(xp: Any) -> dict[str, Callable[..., Any]]:
    """What users write for the functions that a library has for one matrix at best."""

    def of_eigenvalues(function: Any, a: Any) -> Any:
        values, vectors = xp.linalg.eigh(a)
        return vectors * function(values)[:, None] @ vectors.conj().swapaxes(1, 2)

    def polar(a: Any) -> tuple[Any, Any]:
        u, s, vh = xp.linalg.svd(a, full_matrices=False)
        return u @ vh, vh.conj().swapaxes(1, 2) * s[:, None] @ vh

    sqrtmh, logmh = (partial(of_eigenvalues, function) for function in (xp.sqrt, xp.log))
    return {"sqrtmh": sqrtmh, "logmh": logmh, "polar": polar}


def _same_names(xp: Any) -> dict[str, Callable[..., Any]]:
    linalg, names = xp.linalg, "cholesky det solve inv qr svdvals matrix_rank eigh eig eigvals"
    functions = {name: getattr(linalg, name) for name in names.split() if hasattr(linalg, name)}
    return functions | _through_factors(xp) | {"svd": partial(linalg.svd, full_matrices=False)}


def _cut_off(a: Any) -> float:
    return float(np.finfo(a.dtype).eps) * max(a.shape[-2:])


def _like_numpy(xp: Any) -> dict[str, Callable[..., Any]]:
    linalg = xp.linalg
    return _same_names(xp) | {
        "pinv": lambda a: linalg.pinv(a, _cut_off(a)),
        # Its lstsq takes no stacks.
        "lstsq": lambda a, b: linalg.pinv(a, _cut_off(a)) @ b,
    }


def _with_blas_threads_too(peer: Peer) -> Iterator[Peer]:
    yield peer
    if CPU_COUNT > 1:
        yield replace(peer, dask_threads=False, blas_threads=CPU_COUNT)


def _numpy(gpu: bool) -> Iterator[Peer]:
    yield from _with_blas_threads_too(Peer("numpy", _like_numpy(np)))


def _dask(gpu: bool) -> Iterator[Peer]:
    yield Peer("dask", {"matmul": da.matmul}, lazy=True)


def _scipy(gpu: bool) -> Iterator[Peer]:
    from scipy import linalg

    functions: Functions = {
        "cholesky": partial(linalg.cholesky, lower=True),
        "lu_factor": linalg.lu_factor,
        "det": linalg.det,
        "solve": partial(linalg.solve, assume_a="general"),
        "inv": partial(linalg.inv, assume_a="general"),
        "qr": partial(linalg.qr, mode="economic"),
        "svd": partial(linalg.svd, full_matrices=False),
        "svdvals": linalg.svdvals,
        "eigh": partial(linalg.eigh, driver="evd"),
        "pinv": linalg.pinv,
        "cho_solve": lambda c, b, **keywords: linalg.cho_solve((c, True), b, **keywords),
        "solve_triangular": partial(linalg.solve_triangular, lower=True),
        "eig": linalg.eig,
        "lstsq": lambda a, b, **keywords: linalg.lstsq(a, b, lapack_driver="gelsy", **keywords)[0],
    }
    unchecked = {name: partial(call, check_finite=False) for name, call in functions.items()}
    yield from _with_blas_threads_too(Peer("scipy", unchecked | {"expm": linalg.expm}))


def _torch(gpu: bool) -> Iterator[Peer]:
    import torch
    from torch import linalg

    def lu_factor(a: Any) -> tuple[Any, Any]:
        lu, pivots, _ = linalg.lu_factor_ex(a)
        return lu, pivots.sub_(1)

    functions: dict[str, Any] = _same_names(torch) | {
        "expm": linalg.matrix_exp,
        "cholesky": lambda a: linalg.cholesky_ex(a).L,
        "lu_factor": lu_factor,
        "solve": lambda a, b: linalg.solve_ex(a, b).result,
        "inv": lambda a: linalg.inv_ex(a).inverse,
        "pinv": linalg.pinv,
        "cho_solve": lambda c, b: torch.cholesky_solve(b, c),
        "solve_triangular": partial(linalg.solve_triangular, upper=False),
        "lstsq": lambda a, b: linalg.lstsq(a, b, driver="gelsy").solution,
    }
    peer = Peer("torch", functions, load=torch.from_numpy, unload=lambda x: x.numpy(force=True))
    if gpu:
        if not torch.cuda.is_available():
            raise ImportError("it sees no GPU")
        peer = replace(
            peer,
            # Its only driver on a GPU does not reveal the rank.
            functions=functions | {"lstsq": lambda a, b: linalg.pinv(a) @ b},
            load=lambda a: torch.from_numpy(a).cuda(),
            wait=lambda outputs: torch.cuda.synchronize(),
        )
    linalg.svd(peer.load(np.eye(2)))  # Loads its LAPACK, which no timing should pay for.
    yield replace(peer, enter=partial(torch.set_num_threads, 1))
    yield replace(
        peer,
        enter=partial(torch.set_num_threads, CPU_COUNT),
        dask_threads=False,
        # On Intel CPUs, MKL's threaded LU never returns from inside PyTorch's threaded loop.
        small_only=() if gpu else ("lu_factor", "det", "solve", "inv"),
    )


def _jax(gpu: bool) -> Iterator[Peer]:
    import jax

    jax.config.update("jax_enable_x64", True)
    # With reduced-precision products, float32 results on a GPU would fail the check.
    jax.config.update("jax_default_matmul_precision", "highest")
    try:
        device = jax.devices("gpu" if gpu else "cpu")[0]
    except RuntimeError as error:
        raise ImportError("it sees no GPU") from error
    linalg = jax.numpy.linalg
    functions: dict[str, Any] = _like_numpy(jax.numpy) | {
        "expm": jax.scipy.linalg.expm,
        "cholesky": partial(linalg.cholesky, symmetrize_input=False),
        "lu_factor": lambda a: jax.lax.linalg.lu(a)[:2],
        "eigh": partial(linalg.eigh, symmetrize_input=False),
        "cho_solve": lambda c, b: jax.scipy.linalg.cho_solve((c, True), b),
        "solve_triangular": partial(jax.lax.linalg.triangular_solve, left_side=True, lower=True),
        "lstsq": jax.vmap(lambda a, b: linalg.lstsq(a, b)[0]),
    }
    peer = Peer(
        "jax",
        functions,
        dask_threads=False,  # Calls from two threads at once can deadlock it.
        load=partial(jax.device_put, device=device),
        wait=jax.block_until_ready,
        compiler=lambda function, *operands: jax.jit(function).lower(*operands).compile(),
    )
    yield from [peer] if gpu else _with_blas_threads_too(peer)


def _cupy(gpu: bool) -> Iterator[Peer]:
    import cupy
    from cupyx.scipy.linalg import lu_factor, solve_triangular

    def looped_lu_factor(a: Any) -> tuple[Any, ...]:
        pairs = (lu_factor(matrix, check_finite=False) for matrix in a)
        return tuple(map(cupy.stack, zip(*pairs, strict=True)))

    lower = partial(solve_triangular, lower=True)
    functions: dict[str, Any] = _like_numpy(cupy) | {
        "lu_factor": looped_lu_factor,
        "svdvals": partial(cupy.linalg.svd, compute_uv=False),
        "cho_solve": lambda c, b: lower(c, lower(c, b), trans="C"),
        "solve_triangular": lower,
        "matmul": cupy.matmul,
    }
    peer = Peer("cupy", functions, load=cupy.asarray, unload=cupy.asnumpy, wait=wait_for_gpu)
    yield peer
    yield replace(peer, dask_threads=False)


def wait_for_gpu(outputs: Any) -> None:
    importlib.import_module("cupy").cuda.Device().synchronize()


def gpu_name() -> str:
    try:
        cuda = importlib.import_module("cupy").cuda
        return cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()
    except (ImportError, RuntimeError) as error:
        raise SystemExit(f"--gpu needs CuPy and a CUDA device: {error}") from error


_LIBRARIES = {
    "numpy": _numpy,
    "scipy": _scipy,
    "dask": _dask,
    "cupy": _cupy,
    "torch": _torch,
    "jax": _jax,
}
ON_CPU = ("numpy", "scipy", "torch", "jax", "dask")
ON_GPU = ("cupy", "torch", "jax")


def find_peers(libraries: list[str], gpu: bool) -> list[Peer]:
    peers: list[Peer] = []
    for library in libraries:
        try:
            peers.extend(_LIBRARIES[library](gpu))
        except ImportError as error:
            print(f"Skipping {library}: {error}.\n")
    return peers

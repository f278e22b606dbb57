"""LAPACK's ratios, for the worst matrix of batches that mix all the families.

Every small shape costs the simd back end a compilation, so the dtypes take turns over the shapes
instead of multiplying with them.
"""

import itertools
import zlib

import numpy as np
import pytest

from tests.linalg.accuracy.matrices import DTYPES, Source
from tests.linalg.accuracy.trials import TRIALS, label
from tests.linalg.accuracy.trials.bench import Bench

#: More than there are families, and a partial pack at every vector width.
COUNT = 37

SMALL_SQUARE = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (8, 8)]
SMALL_OBLONG = [(4, 2), (2, 3), (7, 5), (3, 1), (1, 4)]
SQUARE = [(n, n) for n in (9, 10, 16, 17, 32, 33, 50, 64)]
TALL = [(12, 9), (64, 3), (200, 8), (50, 33)]
WIDE = [(9, 12), (4, 32), (1, 9), (17, 40)]

#: The factorizations that the other functions are built from get every dtype at each large size.
FOUNDATIONS = {"svd", "lu_factor", "cholesky", "qr", "eigh", "eig"}
#: Their reference costs an SVD per eigenvalue, or many wide products.
LARGEST_SIZE = {"eigvals": 17, "matrix_power": 33, "expm": 17, "regress": 17, "logm": 17}
#: Their kernels take seconds to compile, so only array code gets all of their cases.
ONLY_KERNEL = {
    "solve_continuous_lyapunov": ((3, 3), np.dtype("float32")),
    "solve_discrete_lyapunov": ((10, 10), np.dtype("complex64")),
    "solve_continuous_are": ((2, 2), np.dtype("complex128")),
    "solve_discrete_are": ((3, 3), np.dtype("float64")),
}
LARGEST_SIZE |= dict.fromkeys(ONLY_KERNEL, 17)


def _default_cases(trial, offset):
    oblong = [] if trial.square else TALL + WIDE
    large = [
        shape for shape in SQUARE + oblong if 8 < min(shape) <= LARGEST_SIZE.get(trial.name, 64)
    ]
    small = SMALL_SQUARE + ([] if trial.square else SMALL_OBLONG)
    small += [shape for shape in oblong if min(shape) <= 8]
    if trial.name in FOUNDATIONS:
        yield from itertools.product(large, DTYPES)
    else:
        small = small[offset % 3 :: 3] if trial.square else small[offset % 5 :: 5]
        # The same dtypes as in `calls`, whose tests then need no kernels of their own.
        for index, (m, n) in enumerate(large):
            yield (m, n), np.dtype("complex64" if m < n or (m == n and index % 2) else "float64")
    for index, shape in enumerate(small):
        yield shape, DTYPES[(offset + index) % 4]
    if trial.name in FOUNDATIONS:
        yield (9, 9), np.dtype("float16")


def _variant_cases(square, offset):
    small = [(2, 2), (3, 3), (4, 4)] + ([] if square else [(4, 3), (2, 4)])
    yield small[offset % len(small)], DTYPES[offset % 4]
    # The large ones are real where the small one is complex.
    if DTYPES[offset % 4].kind == "c":
        shapes, dtype = [(9, 9), (33, 33)] if square else [(11, 10), (35, 9)], "float64"
    else:
        shapes, dtype = [(10, 10), (17, 17)] if square else [(9, 14), (10, 33)], "complex64"
    yield from ((shape, np.dtype(dtype)) for shape in shapes)


def _cases():
    for offset, trial in enumerate(TRIALS):
        only = ONLY_KERNEL.get(trial.name)
        for shape, dtype in [only] if only else _default_cases(trial, offset):
            yield trial, {}, shape, dtype
        for index, options in enumerate(trial.variants):
            for shape, dtype in _variant_cases(trial.needs_square(options), offset + index):
                yield trial, options, shape, dtype


def _cases_without_kernels():
    for offset, trial in enumerate(TRIALS):
        if trial.name in ONLY_KERNEL:
            yield from ((trial, {}, *case) for case in _default_cases(trial, offset))


def _name(trial, options, shape, dtype):
    return f"{label(trial.name, options)}-{shape[0]}x{shape[1]}-{dtype}"


def _assert_passes(backend, trial, options, shape, dtype, *, count, awkward):
    rng = np.random.default_rng(zlib.crc32(_name(trial, options, shape, dtype).encode()))
    bench = Bench(Source(rng, count, *shape, dtype), [backend], awkward=awkward)
    faults = [
        f"{name}: {verdict[index]} for matrix {index} ({bench.families[index]})"
        for name, (verdict,) in trial.verdicts(bench, options).items()
        for index in np.flatnonzero(~trial.passes(verdict))
    ]
    if faults:
        pytest.fail("\n".join([f"threshold {trial.threshold}", *faults]), pytrace=False)


@pytest.mark.parametrize("case", list(_cases()), ids=lambda case: _name(*case))
def test_ratios(backend, case):
    # The awkward families need more range than float16 has.
    _assert_passes(backend, *case, count=COUNT, awkward=case[-1] != np.float16)


@pytest.mark.parametrize("case", list(_cases_without_kernels()), ids=lambda case: _name(*case))
def test_ratios_of_array_code(case):
    _assert_passes("lapack", *case, count=COUNT, awkward=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "trial", [trial for trial in TRIALS if trial.name in FOUNDATIONS], ids=lambda t: t.name
)
def test_ratios_of_large_matrices(backend, trial):
    size = 128 if backend == "simd" else 130
    _assert_passes(backend, trial, {}, (size, size), np.dtype("float32"), count=19, awkward=False)

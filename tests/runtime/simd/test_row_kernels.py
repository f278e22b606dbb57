"""Kernels with their vectors along the rows of one matrix, against those with a matrix per lane."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
import scipy.linalg

import dasklinalg as dl
from dasklinalg._runtime.backends.simd import kernel
from tests.linalg.accuracy.running import assert_same, run

COUNT = 30


def _spoilt(rng, shape, dtype):
    """Ordinary matrices beside those with zeros, NaN, Inf and extreme entries."""
    x, limits = rng.normal(size=(COUNT, *shape)).astype(dtype), np.finfo(dtype)
    for matrix in itertools.compress(x, rng.random(COUNT) < 0.4):
        matrix.flat[rng.integers(matrix.size)] = rng.choice([np.nan, np.inf, 0, limits.max / 4])
    zero, missing, tiny = rng.permutation(COUNT)[:3]
    x[zero], x[missing], x[tiny] = 0, np.nan, x[tiny] * limits.tiny
    return x


@pytest.fixture
def both_ways(monkeypatch):
    def compare(function, *operands, **keywords):
        results = []
        for finds in kernel.RowCode.of, lambda *arguments: None:
            with monkeypatch.context() as patch:
                patch.setattr(kernel.RowCode, "of", finds)
                made, uncached = [], kernel._code.__wrapped__
                patch.setattr(kernel, "_code", lambda *x: made.append(uncached(*x)) or made[-1])  # noqa: B023
                results.append(run(function, *operands, backend="simd", **keywords))
            assert isinstance(made[0], kernel.RowCode) == (len(results) == 1)
        assert_same(*results, "simd")
        return results[0]

    return compare


@pytest.mark.parametrize(
    ("m", "k", "n", "dtype"),
    [
        (12, 12, 12, "f8"),
        (9, 40, 17, "f8"),
        (33, 70, 50, "f8"),
        (13, 13, 13, "f4"),
        (10, 35, 67, "f4"),
    ],
)
def test_a_product_has_the_same_bits(both_ways, m, k, n, dtype):
    rng = np.random.default_rng(n)
    _, info = both_ways(dl.matmul, _spoilt(rng, (m, k), dtype), _spoilt(rng, (k, n), dtype))
    assert set(info) == {0, -1}


def test_a_product_that_overflows_is_not_missing_data():
    product, info = run(
        dl.matmul, np.full((2, 9, 9), 1e200), np.full((9, 9), 1e200), backend="simd"
    )
    assert np.isposinf(product).all()
    assert not info.any()


@pytest.mark.parametrize(("lower", "trans"), list(itertools.product([False, True], [0, 1])))
@pytest.mark.parametrize(("n", "sides"), [(37, 1), (67, 19)])
def test_a_substitution_has_the_same_bits(both_ways, n, sides, lower, trans):
    rng, dtype = np.random.default_rng(n), "f4" if lower == trans == (sides == 1) else "f8"
    t, b = _spoilt(rng, (n, n), dtype), _spoilt(rng, (n, sides), dtype)
    t[::7, 4, 4], t[1, 2, 2] = 0, np.finfo(dtype).tiny
    options = {"lower": lower, "trans": trans, "unit_diagonal": bool(trans and not lower)}
    _, info = both_ways(dl.solve_triangular, t, b, **options)
    assert {0, -1} <= set(info)
    assert (5 in info) != options["unit_diagonal"]


def between_unreadable_pages(x):
    """Copies of ``x`` that start and that end where the readable memory does."""
    size = -(-x.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for page in memory.ctypes.data, memory.ctypes.data + mmap.PAGESIZE + size:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 0) == 0
    for start in mmap.PAGESIZE, mmap.PAGESIZE + size - x.nbytes:
        copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
        copy[...] = x
        yield copy


@pytest.mark.skipif(not hasattr(mmap, "PROT_READ"), reason="needs mprotect")
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(("n", "sides"), [(33, 1), (47, 1), (130, 1), (513, 1), (131, 3)])
def test_only_the_triangle_is_read(n, sides, lower):
    rng = np.random.default_rng(n)
    c, b = rng.normal(size=(2, n, n)) + n * np.eye(n), rng.normal(size=(2, n, sides))
    expected = [scipy.linalg.cho_solve((one, lower), own) for one, own in zip(c, b, strict=True)]
    c[:, np.tri(n, k=-1, dtype=bool).T if lower else np.tri(n, k=-1, dtype=bool)] = np.nan
    for factor, right in zip(*map(between_unreadable_pages, (c, b)), strict=True):
        x = dl.eager.cho_solve((factor, lower), right, backend="simd")
        np.testing.assert_allclose(x, expected, rtol=0, atol=1e-14 * np.abs(expected).max())

"""Factorizations that read a stack where it lies, against the kernels that interleave all of it."""

import mmap
from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

import dasklinalg as dl
from dasklinalg._runtime.backends.simd import kernel
from dasklinalg._runtime.backends.simd.rows import Factorization
from tests.linalg.accuracy.running import assert_same, one_block, run
from tests.runtime.simd.test_row_kernels import between_unreadable_pages

#: Enough for a structure of arrays, and no multiple of any number of lanes.
COUNT = 75


def _matrices(function, n, dtype="f8"):
    """Ordinary ones, and at least one for each verdict."""
    rng, limits = np.random.default_rng(n), np.finfo(dtype)
    a = rng.normal(size=(COUNT, n, n))
    a[40:50] = a[40:50].round()  # Candidates for a pivot are tied.
    a = (a @ a.mT + np.eye(n) if function == "cholesky" else a).astype(dtype)
    for matrix in a[10:40]:
        bad = [np.nan, np.inf, -np.inf, 0, limits.max / 4, limits.max**0.6, limits.tiny]
        matrix.flat[rng.integers(matrix.size)] = rng.choice(bad)
    a[0], a[1], a[2] = 0, np.nan, a[2] * limits.tiny
    a[3, :, 0], a[4, :, -1], a[4, -1], a[5, -1], a[5, :, -1] = 0, 0, 0, a[5, 0], a[5, :, 0]
    # Only the screening can see these entries, as no pivot depends on them.
    a[6:9] = np.eye(n)
    a[6, 0, -1], a[7, 0, -1], a[8, 0, -1], a[8, 1, 1] = limits.max / 4, limits.max**0.6, 1e-200, 0
    a[9] *= limits.tiny / limits.eps / 64
    a[9, :, 0] = 0
    return a


def _outputs(function, a, **options):
    return run(getattr(dl, function), a, backend="simd", **options)


@pytest.fixture
def both_layouts(monkeypatch):
    """Compares the results, and the codes with which the kernels leave matrices to others."""

    def compare(function, a, **options):
        results, kernels, run_kernel = [], [], kernel.Kernel.run

        def watched(self, operands, outputs, info):
            kinds = run_kernel(self, operands, outputs, info)
            kernels[-1].append((type(self._code), info.copy()))
            return kinds

        monkeypatch.setattr(kernel.Kernel, "run", watched)
        for laid_out in np.ascontiguousarray, np.asfortranarray:
            kernels.append([])
            results.append(_outputs(function, one_block(a).map_blocks(laid_out), **options))
        (by_rows, codes), (by_lanes, expected) = (own[0] for own in kernels)
        assert (by_rows, by_lanes) == (kernel.RowCode, kernel._Code)
        np.testing.assert_array_equal(codes, expected)
        assert_same(*results, "simd")
        assert {0, -1, -2, 1} <= set(codes)

    return compare


@pytest.mark.parametrize(
    ("function", "n"),
    [("lu_factor", n) for n in (7, 8, 9, 14, 19, 47)] + [("det", 11), ("det", 20), ("slogdet", 16)],
)
def test_lu_has_the_same_bits_in_either_layout(both_layouts, function, n):
    both_layouts(function, _matrices(function, n))


@pytest.mark.parametrize("n", [7, 11, 16, 34])
@pytest.mark.parametrize(("upper", "dtype"), [(False, "f8"), (True, "f4")])
def test_cholesky_has_the_same_bits_in_either_layout(both_layouts, n, upper, dtype):
    both_layouts("cholesky", _matrices("cholesky", n, dtype), upper=upper)


@pytest.mark.parametrize(("vector_bytes", "registers"), [(16, 16), (64, 32)])
@pytest.mark.parametrize(("function", "n"), [("lu_factor", 36), ("cholesky", 15)])
def test_the_width_of_the_vectors_changes_no_bit(monkeypatch, function, n, vector_bytes, registers):
    a = _matrices(function, n)
    expected, forms, of = _outputs(function, a), [], Factorization.of

    def for_another_cpu(graph, target):
        sizes = {"vector_bytes": vector_bytes, "register_bytes": vector_bytes * registers}
        forms.append((found := of(graph, replace(target, **sizes))).form)
        return found

    monkeypatch.setattr(Factorization, "of", for_another_cpu)
    monkeypatch.setattr(kernel, "_code", kernel._code.__wrapped__)
    assert_same(_outputs(function, a), expected, "simd")
    assert forms[0].target.vector_bytes == vector_bytes


@pytest.mark.skipif(not hasattr(mmap, "PROT_READ"), reason="needs mprotect")
@pytest.mark.parametrize(("function", "n"), [("lu_factor", 9), ("lu_factor", 19), ("cholesky", 11)])
def test_nothing_beyond_the_arrays_is_touched(monkeypatch, function, n):
    a, run_kernel = _matrices(function, n)[-19:], kernel.Kernel.run
    a[0] = a[-1] = np.nan

    def fenced(self, operands, outputs, info):
        arrays = *operands, *outputs, info
        for own, *results in zip(*map(between_unreadable_pages, arrays), strict=True):
            kinds = run_kernel(self, [own], results[:-1], results[-1])
        for result, copy in zip(arrays[1:], results, strict=True):
            result[...] = copy
        return kinds

    monkeypatch.setattr(kernel.Kernel, "run", fenced)
    factors = _outputs(function, a)[0]
    reference = (
        np.linalg.cholesky if function == "cholesky" else lambda x: scipy.linalg.lu_factor(x)[0]
    )
    np.testing.assert_allclose(factors[1:-1], list(map(reference, a[1:-1])), atol=1e-12)
    assert np.isnan(factors[[0, -1]]).all()


@pytest.mark.parametrize(("upper", "dtype"), [(False, "f8"), (True, "f4")])
def test_cholesky_ignores_the_other_triangle(upper, dtype):
    a = _matrices("cholesky", 11, dtype)[-20:]
    unread = np.tri(11, k=-1, dtype=bool) if upper else np.tri(11, k=-1, dtype=bool).T
    spoilt = np.where(unread, np.nan, a)
    assert_same(*(_outputs("cholesky", x, upper=upper) for x in (spoilt, a)), "simd")

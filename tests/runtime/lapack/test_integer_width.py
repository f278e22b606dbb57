"""SciPy's builds with 64-bit LAPACK integers, which would read and write past our 32-bit ones."""

import numpy as np
import pytest
import scipy

import dasklinalg as dl
from dasklinalg._runtime.backends import simd
from dasklinalg._runtime.backends.lapack import bindings
from tests.api.calls.helpers import stack

CAUSE_AND_REMEDY = r"64-bit LAPACK integers.*install SciPy's wheel"


@pytest.fixture
def build_scipy(monkeypatch):
    def build(flags):
        blas = scipy.show_config("dicts")["Build Dependencies"]["blas"]
        for flag, value in flags.items():
            monkeypatch.setitem(blas, flag, value)
        bindings.incompatibility.cache_clear()

    yield build
    bindings.incompatibility.cache_clear()


@pytest.fixture
def ilp64(build_scipy, monkeypatch):
    build_scipy({"has ilp64": True, "cython blas ilp64": True})
    monkeypatch.setattr(bindings, "call_for_each", lambda *_: pytest.fail("LAPACK was called"))


@pytest.mark.unwitnessed
@pytest.mark.parametrize(("backend", "size"), [("lapack", 3), ("cpu", 300), ("auto", 300)])
def test_what_needs_lapack_is_refused(ilp64, backend, size):
    with pytest.raises(dl.BackendError, match=CAUSE_AND_REMEDY):
        dl.det(stack(1, size, size), backend=backend).compute()


def test_matrices_that_simd_falls_back_are_refused(ilp64, monkeypatch):
    def leave_unfinished(kernel, operands, outputs, info):
        info[...] = simd.UNFINISHED
        return simd.Codes(0), True

    monkeypatch.setattr(simd.Kernel, "run", leave_unfinished)
    with pytest.raises(dl.BackendError, match=CAUSE_AND_REMEDY):
        dl.det(stack(4, 3, 3), backend="simd").compute()


@pytest.mark.parametrize("size", [3, 65])
def test_simd_serves_what_it_can_even_where_it_is_slower(ilp64, size):
    a = stack(1, size, size)
    np.testing.assert_allclose(dl.det(a, backend="cpu").compute(), np.linalg.det(a))


def test_the_report_tells(ilp64):
    simd_status, lapack_status, _ = dl.backends()
    assert (simd_status.available, lapack_status.available) == (True, False)
    assert "64-bit LAPACK integers" in lapack_status.details


@pytest.mark.parametrize("flags", [{}, {"cython blas ilp64": False}])
def test_64_bits_for_scipys_own_use_do_not_matter(build_scipy, flags):
    build_scipy({"has ilp64": True, **flags})
    assert dl.det(2 * np.eye(3), backend="lapack").compute() == pytest.approx(8)

"""Which back end gets a block, and where its results end up."""

import contextlib
import sys

import dask
import dask.array as da
import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._runtime import chooser
from dasklinalg._runtime.backends import cuda, lapack, simd
from tests.api.calls.helpers import assert_same, lazy, selected, stack
from tests.runtime.cuda.emulation import emulated_gpu

A = stack(6, 3, 3)


@pytest.fixture
def used(monkeypatch):
    """The back ends that were asked for a solver, in order."""
    names = []
    for name, module in {"simd": simd, "lapack": lapack, "cuda": cuda}.items():

        def solver(problem, count, name=name, real=module.solver):
            names.append(name)
            return real(problem, count)

        monkeypatch.setattr(module, "solver", solver)
    return names


@pytest.fixture
def cupy():
    with emulated_gpu():
        yield sys.modules["cupy"]


@pytest.fixture
def no_cupy(cupy):
    """Importing CuPy fails, even where it is installed. The emulation puts back what was there."""
    sys.modules["cupy"] = None


def test_the_config_key_is_read_at_the_call_and_the_keyword_wins(used):
    with dask.config.set({"dasklinalg.backend": "simd"}):
        results = dl.det(A), dl.det(A, backend="lapack")
    for result in results:
        result.compute()
    assert used == ["simd", "lapack"]
    with (
        dask.config.set({"dasklinalg.backend": "gpu"}),
        pytest.raises(ValueError, match=r"dasklinalg\.backend must be one of"),
    ):
        dl.det(A)


def test_the_default_is_auto():
    a = lazy(A, 2)
    with dask.config.set({"dasklinalg": {}}):
        assert dl.det(a).name == dl.det(a, backend="auto").name


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_without_a_gpu_the_size_decides_and_the_batch_length_does_not(backend, used, no_cupy):
    for a in A[0], stack(20_000, 3, 3), stack(300, 300):
        dl.det(lazy(a), backend=backend).compute()
    dl.eigvals(A, backend=backend).compute()
    assert used == ["simd", "simd", "lapack", "simd"]


def test_a_few_matrices_go_to_lapack_only_beyond_the_reproducible_size(used):
    for a in stack(1, 64, 64), stack(1, 65, 65), stack(32, 65, 65):
        dl.det(lazy(a, -1), backend="cpu").compute()
    assert used == ["simd", "lapack", "simd"]


def test_a_matrix_times_a_vector_stays_on_the_kernels_while_it_fits(used):
    for n in 200, 400:
        dl.matmul(lazy(stack(32, n, n), -1), lazy(stack(32, n, 1), -1), backend="cpu").compute()
    assert used == ["simd", "lapack"]


def test_a_large_shared_triangle_goes_to_blas_unless_vectors_are_widest(used):
    t, b = stack(2, 300, 300) + 300 * np.eye(300), stack(2, 300, 1)
    for triangle in t, t[0]:
        dl.solve_triangular(lazy(triangle, -1), lazy(b, -1), backend="cpu").compute()
    expected = {16: ["lapack", "lapack"], 32: ["simd", "lapack"], 64: ["simd", "simd"]}
    assert used == expected[host().vector_bytes]


@pytest.mark.parametrize("a", [A, A[:0]])
def test_a_forced_back_end_never_falls_back(a, used, no_cupy):
    with pytest.raises(dl.BackendError, match="eig cannot run with backend='simd'"):
        dl.eig(np.ones((len(a), 129, 129)), backend="simd", return_info=True).compute()
    with pytest.raises(dl.BackendError, match="det cannot run with backend='cuda'"):
        dl.det(a, backend="cuda", on_error="nan").compute()
    assert not used


def test_auto_keeps_device_blocks_on_the_gpu_and_cpu_does_not(cupy, used):
    for backend in "auto", "cpu":
        dl.det(cupy.asarray(A), backend=backend).compute()
    assert used == ["cuda", "simd"]


@pytest.mark.parametrize("backend", ["cuda", "lapack"])
@pytest.mark.parametrize("dtype", ["f8", "f2", "i4"])
@pytest.mark.parametrize("on_device", ["", "a", "b", "ab"])
def test_results_are_on_the_device_if_any_operand_is(cupy, on_device, dtype, backend):
    hosts = {"a": (9 * A[:, ::-1]).astype(dtype), "b": np.ones((2, 1, 3), dtype)}
    a, b = (cupy.asarray(x) if name in on_device else x for name, x in hosts.items())
    result = dl.solve(a, lazy(b, 1), vector=True, backend=backend, return_info=True)
    expected = dl.solve(**hosts, vector=True, return_info=True).compute()
    for array, value, model in zip(result, result.compute(), expected, strict=True):
        assert type(array._meta) is type(value) is (cupy.ndarray if on_device else np.ndarray)
        assert value.dtype == model.dtype
        np.testing.assert_allclose(cupy.asnumpy(value), model, rtol=2e-3)


def test_device_blocks_under_a_numpy_meta_report_their_failures(cupy):
    a = selected(A * (np.arange(6) != 4)[:, None, None], np.ones(6), 3)
    with pytest.raises(dl.BatchError, match=r"index \(1,\) within block \(1,\)"):
        dl.inv(a.map_blocks(cupy.asarray, meta=a._meta), backend="auto").compute()


def test_auto_finishes_on_the_cpu_and_logs_each_cause_once(cupy, monkeypatch, caplog):
    causes = iter(["out of memory", "out of memory", "a self-check failed", "forced"])

    def give_up(operands, outputs, info):
        outputs[0][...] = 7
        raise dl.BackendError(next(causes))

    monkeypatch.setattr(cuda, "solver", lambda problem, count: contextlib.nullcontext(give_up))
    monkeypatch.setattr(chooser, "_logged_causes", {})
    a = da.from_array(cupy.asarray(A), chunks=(2, 3, 3), name=False)
    assert_same(dl.det(a, backend="auto").compute().get(), dl.det(A, backend="cpu"))
    logged = [record.getMessage() for record in caplog.records if record.name == "dasklinalg"]
    assert sorted(text.split(": ")[1] for text in logged) == [
        "a self-check failed",
        "out of memory",
    ]
    with pytest.raises(dl.BackendError, match="forced"):
        dl.det(A, backend="cuda").compute()


def test_the_report_says_what_is_there_and_why_the_rest_is_not(no_cupy):
    report = dl.backends()
    assert [(s.backend, s.available) for s in report] == [
        ("simd", True),
        ("lapack", True),
        ("cuda", False),
    ]
    assert [status.details for status in report[:2]] == [simd.describe(), lapack.describe()]
    assert "cupy" in report[2].details.lower()
    for status, line in zip(report, repr(report).splitlines()[1:], strict=True):
        assert line.split()[:3] == ["local", status.backend, "yes" if status.available else "no"]


def test_the_html_report_escapes_its_cells(monkeypatch):
    monkeypatch.setattr(lapack, "describe", lambda: "<b>")
    assert ">&lt;b&gt;</td>" in dl.backends()._repr_html_()

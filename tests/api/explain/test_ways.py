"""For each way that a call can run, the report tells what the call then really does."""

import math
import re

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special

import dasklinalg as dl
from dasklinalg._common.errors import TooSlow
from dasklinalg._runtime.backends import cuda
from dasklinalg._runtime.backends.cuda import offload
from dasklinalg._runtime.backends.simd import kernel, tuning
from tests import witness
from tests.api.calls.helpers import lazy, stack
from tests.api.explain.helpers import normal, text_of
from tests.runtime.cluster.clusters import worker_processes
from tests.runtime.cuda.emulation import emulated_gpu


def what_runs(function, *operands, **keywords):
    """The back ends that the real call uses."""
    before, witness._record.ran = witness._record.ran, set()
    dask.compute(function(*operands, **keywords))
    ran = witness._record.ran
    witness._record.ran = before | ran
    return {backend for backend, _ in ran}


def explained(function, *operands, also=(), **keywords):
    """A report that names what really runs, and finds it right."""
    report = dl.explain(function, *operands, **keywords)
    assert what_runs(function, *operands, **keywords) == {report.backend, *also}
    assert report.matches_loop is True, report
    assert report.seconds > 0 and report.loop_seconds > 0
    assert report.reason.startswith(f"{report.backend}, because ")
    return report


@dl.vectorize(signature="(n)->()")
def spread(x):
    centred = x - x[0]
    return np.median(abs(centred))


X = normal(40, 9)


def test_a_kernel_with_an_item_in_each_lane():
    report = explained(spread, X)
    assert report.backend == "simd"
    assert report.reason.endswith("return np.median(abs(centred))")
    assert "Callbacks None." in text_of(report)


def test_the_graph_is_that_of_the_trace(on_lapack):
    assert re.search(r"= sort\(.*# line \d+", dl.explain(spread, X).graph)
    assert dl.explain(spread, X, backend="python").graph is None


def test_the_compile_time_and_then_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path))
    function = dl.vectorize(lambda x: x[3] * x[1] - x[4], signature="(n)->()")
    # The real call of a cube with its bands first needs a kernel of its own kind.
    cube = np.moveaxis(normal(5, 10, 30), 0, -1)
    assert re.search(r"Compiling [\d.,]+ m?s\. Tracing", text_of(dl.explain(function, cube)))
    kernels = list(tmp_path.iterdir())
    function(cube).compute()
    assert len(kernels) == 1 and list(tmp_path.iterdir()) == kernels
    assert "came from the cache" in text_of(dl.explain(function, cube))


@pytest.mark.skipif(tuning.host().vector_bytes == 16, reason="row kernels need wider vectors")
def test_a_kernel_along_rows():
    report = explained(dl.solve_triangular, stack(3, 150, 150), normal(3, 150, 1))
    assert report.backend == "simd" and "along the rows" in report.reason


def test_a_step_that_is_too_large_is_quoted():
    @dl.vectorize(signature="(n,n)->()")
    def volume(a):
        doubled = 2 * a
        sign, _ = np.linalg.slogdet(doubled)
        return sign

    report = explained(volume, stack(2, 130, 130))
    assert report.backend == "lapack"
    assert re.search(r"decided it:\n.*\n +sign, _ = np.linalg.slogdet", report.reason)
    assert str(report).startswith("volume() runs as array code.")


def test_a_function_that_is_too_long_to_compile(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_INSTRUCTIONS", 10)
    report = explained(dl.vectorize(lambda x: np.sort(x)[2] + x[7], signature="(n)->()"), X)
    assert report.backend == "lapack" and "too long to compile" in report.reason


def test_a_compiler_that_is_stopped(monkeypatch):
    def refuse(*arguments):
        raise TooSlow("it took too long")

    monkeypatch.setattr(kernel, "_code", refuse)
    report = explained(dl.vectorize(lambda x: x[2] - x[6], signature="(n)->()"), X)
    assert report.backend == "lapack" and "it took too long" in report.reason


def test_the_choice_is_for_the_real_blocks_and_not_for_the_sample():
    a = stack(33, 66, 66)
    report = explained(dl.cholesky, lazy(a, 1))
    assert report.backend == "lapack" and "does not fill" in report.reason
    report = explained(dl.cholesky, lazy(a, 32), also=["lapack"])
    assert report.backend == "simd"
    assert "The smallest block gets lapack" in text_of(report)


def test_a_forced_back_end():
    report = explained(spread, X, backend="lapack")
    assert "backend='lapack' asks for it" in report.reason and "configuration" not in report.reason
    assert "Under auto it would be simd" in text_of(report)


@pytest.mark.unwitnessed
def test_a_forced_back_end_that_cannot_serve():
    report = dl.explain(dl.det, stack(2, 130, 130), backend="simd")
    assert (report.backend, report.seconds, report.matches_loop) == (None, None, None)
    assert 'use backend="cpu" or "lapack"' in report.reason and report.loop_seconds > 0


@pytest.mark.parametrize("name", ["lapack", "python"])
def test_a_back_end_from_the_configuration(name):
    with dask.config.set({"dasklinalg.backend": name}):
        report = explained(spread, X, also=["lapack"])
    assert report.backend == name and f"dasklinalg.backend to {name!r}" in report.reason


@dl.vectorize(signature="(n)->()")
def digits(x):
    if x[0] > 2:
        raise KeyError("large")
    return len(str(round(x[1], 2)))


def test_a_function_that_is_refused():
    report = dl.explain(digits, X)
    assert (report.backend, report.seconds, report.matches_loop) == (None, None, None)
    assert report.loop_seconds > 0
    assert str(report).startswith("digits() did not compile.")
    with pytest.raises(TypeError) as refusal:
        digits(X)
    assert report.reason == str(refusal.value)
    assert 'backend="python"' in report.reason and "return len(str(" in report.reason


def test_a_function_with_a_mistake():
    report = dl.explain(dl.vectorize(lambda x: x.summ(), signature="(n)->()"), X)
    assert report.backend is None and "summ" in report.reason
    assert "The plain loop raises for items" in text_of(report)


def test_the_plain_loop():
    x = X.copy()
    x[:, 0] = np.arange(40) == 17
    x[17, 0] = 3
    report = explained(digits, lazy(x, 40), backend="python", on_error="nan", also=["lapack"])
    assert report.backend == "python"
    assert "At item [17]: KeyError: large" in text_of(report)
    assert "40 items in 1 block" in text_of(report)


@dl.vectorize(signature="()->()")
def third_digit(x):
    return float(f"{abs(x):.5f}"[3])


def test_callbacks_are_listed_with_their_lines(cpu_backend):
    @dl.vectorize(signature="(n)->()")
    def mixed(x):
        bessel = scipy.special.i0e(x[0])
        return bessel + third_digit(x[1], backend="python")

    report = dl.explain(mixed, X, backend=cpu_backend)
    assert (report.backend, report.matches_loop) == (cpu_backend, True)
    text = text_of(report)
    assert re.search(r"i0e runs in its own loop, as a ufunc: File \S+ line \d+ bessel = ", text)
    assert re.search(r"third_digit runs in Python, item by item: File \S+ line \d+ return ", text)


@pytest.mark.unwitnessed
def test_a_large_step_in_a_loop_is_a_callback():
    @dl.vectorize(signature="(n,n),(n)->(n)")
    def iterated(a, x):
        while abs(x).max() > 1e-3:
            x = np.linalg.solve(a + x[0], x)
        return x

    report = explained(
        iterated, stack(2, 130, 130), normal(2, 130), backend="simd", also=["lapack"]
    )
    assert re.search(
        r"runs in LAPACK or NumPy: File \S+ line \d+ x = np.linalg.solve", text_of(report)
    )


def test_second_passes_are_counted():
    a = stack(20, 3, 3, dtype="float32")
    assert "second" not in text_of(explained(dl.inv, a))
    a[[3, 4, 11]] = [[1, 1, 0], [1, 1 + 1e-5, 0], [0, 0, 1]]
    assert "3 of 20 items needed a second" in text_of(explained(dl.inv, a))


def test_fallbacks_of_lanes_are_counted():
    a = stack(20, 3, 3)
    a[[2, 9]] *= 1e-310
    report = explained(dl.lu_factor, a, also=["lapack"])
    assert report.backend == "simd" and "2 of 20 items fell back to lapack" in text_of(report)


@pytest.mark.parametrize("policy", [{}, {"on_error": "nan"}, {"return_info": True}], ids=str)
def test_the_items_that_fail_are_named_with_their_causes(policy, cpu_backend):
    @dl.vectorize(signature="(n,n)->()")
    def checked(a):
        assert not a[0, 0] > 9, "out of range"
        return math.sqrt(np.linalg.cholesky(a)[1, 1])

    a = np.tile(np.eye(2), (4, 5, 1, 1))
    a[1, 2], a[3, 0], a[0, 4] = -1, 10, np.nan
    report = dl.explain(checked, a, backend=cpu_backend, **policy)
    text = text_of(report)
    assert report.matches_loop is True and "Failures 2 of 20 items in the sample" in text
    assert re.search(r"At item \[1, 2\]: cholesky: the matrix is not positive definite", text)
    assert re.search(
        r"At item \[3, 0\]: AssertionError: out of range File \S+ line \d+ assert", text
    )
    assert ("will raise BatchError" in text) == (not policy)


def test_a_singular_matrix_is_no_failure_of_a_determinant(on_lapack):
    a = np.ones((3, 2, 2))
    assert "Failures None of 3" in text_of(explained(dl.det, a))
    determinant = dl.vectorize(np.linalg.det, signature="(n,n)->()")
    assert "Failures None of 3" in text_of(explained(determinant, a, return_info=True))


@pytest.mark.parametrize("kernels", [False, True])
def test_blocks_on_a_gpu(kernels):
    with emulated_gpu(kernels):
        import cupy

        a = cupy.asarray(stack(6, 2, 2))
        report = explained(dl.det, a, also=["ptx"] * kernels)
    assert report.backend == "cuda" and "lies on the GPU" in report.reason


def test_a_gpu_that_gives_a_block_up(monkeypatch):
    monkeypatch.setattr(offload, "repays_transfer", lambda *block: True)
    with emulated_gpu() as gpu:
        assert explained(dl.inv, stack(6, 3, 3)).backend == "cuda"
        gpu.capacity = 0
        assert explained(dl.inv, stack(6, 3, 3)).backend == "simd"


def test_a_callback_keeps_a_function_on_the_cpu(monkeypatch):
    @dl.vectorize(signature="(n)->()")
    def job(x):
        bessel = scipy.special.i0e(x[0])
        return bessel * np.sort(np.exp(x)).sum()

    monkeypatch.setattr(offload, "repays_transfer", lambda *block: True)
    with emulated_gpu():
        report = explained(job, X)
    assert report.backend != "cuda"
    assert re.search(r"decided it:\n.*\n +bessel = ", report.reason)


def test_the_gpu_is_spoken_of_only_where_there_is_one(monkeypatch):
    with emulated_gpu():
        assert "the GPU is not used, since" in explained(dl.det, stack(6, 3, 3)).reason
    monkeypatch.setattr(cuda.device, "absence", lambda: "CuPy is not installed")
    assert "GPU" not in explained(dl.det, stack(6, 3, 3)).reason


def test_on_a_cluster_the_workers_choose(on_lapack):
    a = stack(8, 2, 2)
    assert "workers" not in text_of(dl.explain(dl.det, a))
    with (
        dask.config.set(scheduler=None),
        worker_processes(1, processes=False, protocol="tcp"),
    ):
        report = dl.explain(dl.det, lazy(a, 4) + 1)
        in_memory, eager = dl.explain(dl.det, a), dl.explain(dl.eager.det, a)
    assert report.matches_loop is True
    assert "workers choose for their own hardware" in text_of(report)
    assert "in place" not in text_of(in_memory) and "workers" not in text_of(eager)


class TestPlans:
    pytestmark = pytest.mark.usefixtures("on_lapack")

    def test_in_place(self):
        a = stack(12, 2, 2)
        assert dl.inv(lazy(a, 5))._plan is not None
        text = text_of(explained(dl.inv, lazy(a, 5)))
        assert "12 items in 3 blocks of up to 5. Its own compute() runs 3 tasks in place" in text

    def test_eager(self):
        text = text_of(explained(dl.eager.inv, stack(12, 2, 2)))
        assert "An eager call runs its 12 items at once" in text

    @pytest.mark.parametrize("chunks", [(4, 3, 3), (4, 2, 3)])
    def test_the_tasks_are_those_of_the_graph(self, chunks):
        a = da.from_array(stack(12, 3, 3), chunks) + 1
        graphs = [x.dask for x in dl.qr(a)]
        added = len({key for graph in graphs for key in graph} - set(a.dask))
        text = text_of(explained(dl.qr, a))
        assert f"It adds {added} tasks" in text
        assert ("rechunks a from 4 x 2 x 3 to 4 x 3 x 3" in text) == (chunks[1] == 2)
        assert ("Nothing is rechunked" in text) == (chunks[1] == 3)

    def test_an_array_in_memory_gets_the_blocks_of_the_real_call(self):
        a = np.zeros((300_000, 3, 3))
        with dask.config.set(num_workers=4):
            blocks, report = dl.det(a).npartitions, dl.explain(dl.det, a)
        assert blocks > 1 and f"300,000 items in {blocks} blocks" in text_of(report)


@pytest.mark.parametrize("policy", [{}, {"on_error": "nan"}], ids=str)
def test_an_earlier_call_is_no_line_of_the_function(policy, on_lapack):
    @dl.vectorize(signature="(n,n)->(n)")
    def diagonal(a):
        return np.linalg.inv(a).diagonal()

    diagonal(a := np.ma.masked_invalid(stack(4, 2, 2)), **policy)
    shares = str(dl.explain(diagonal, a, **policy)).partition("estimated share")[2]
    assert re.findall(r"line \d+ +(.*)", shares) == ["return np.linalg.inv(a).diagonal()"]


def test_the_shares_follow_the_work(on_lapack):
    @dl.vectorize(signature="(n,n),(n)->()")
    def job(design, x):
        once = np.linalg.pinv(design)
        cheap = x[0] + 1
        while cheap < 5:
            cheap += np.exp(np.sin(once @ x)).sum()
        return cheap

    def shares(*operands):
        rows = re.findall(r"^ +(\d+) %  line \d+ +(\w+ \S+)", str(dl.explain(job, *operands)), re.M)
        return {source: int(percent) for percent, source in rows}

    shared, own = shares(stack(9, 9), X), shares(stack(40, 9, 9), X)
    assert "once =" not in shared and shared["cheap +="] > 90
    assert own["once ="] > 10 and own["cheap ="] == 0
    assert 97 <= sum(own.values()) <= 104


def test_a_loop_counts_with_its_length_unless_the_data_may_end_it(on_lapack):
    @dl.vectorize(signature="(n)->()")
    def job(x):
        whole = early = 0.0
        for value in x:
            whole = math.log(2 + whole + value**2)
        for value in x:
            early = math.log(2 + early + value**2)
            if early > 1:
                break
        return whole + early

    text = str(dl.explain(job, normal(2, 400)))
    whole, early = (int(re.search(rf"(\d+) % .* {x} = math", text)[1]) for x in ("whole", "early"))
    assert whole > 80 and 1 <= early <= 4

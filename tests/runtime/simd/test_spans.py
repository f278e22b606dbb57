"""In a loop, a slice from data costs its own length, and a write of one entry costs one entry."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from benchmarks.spans import JOBS, change_points
from dasklinalg import eager
from dasklinalg._codegen.lanes import control
from dasklinalg._codegen.llvm import builder
from dasklinalg._runtime.backends.simd import kernel, tuning
from dasklinalg._runtime.backends.simd.large_steps import for_lanes
from dasklinalg._runtime.backends.simd.workspace import lane_bytes
from tests.runtime.cuda.emulation import emulated_gpu
from tests.runtime.test_executable import prepared

LENGTH = 150


def noise(count, length=LENGTH):
    return np.random.default_rng(0).normal(size=(count, length))


def signature_of(function):
    return "(n)->(n)" if np.ndim(function(noise(1)[0])) else "(n)->()"


@pytest.fixture
def longest_pass(monkeypatch):
    """Gives the longest loop of a fixed length that a kernel has inside a loop of the function."""
    lengths, depth, span, loop = [0], [], builder.span, control.loop

    def watched_span(start, stop=None, step=1):
        if depth:
            lengths.append(builder.known(start if stop is None else stop) or 0)
        return span(start, stop, step)

    def watched_loop(storage, body, inputs, evaluate, plan):
        def in_body(*arguments):
            depth[:] = [*depth[:outer], None]
            return evaluate(*arguments)

        outer = len(depth)
        results = loop(storage, body, inputs, in_body, plan)
        del depth[outer:]
        return results

    for name, module in list(sys.modules.items()):
        if name.startswith("dasklinalg._codegen.lanes") and getattr(module, "span", None) is span:
            monkeypatch.setattr(module, "span", watched_span)
    monkeypatch.setattr(control, "loop", watched_loop)

    def measure(function, length):
        executable = prepared(dl.vectorize(function, signature=signature_of(function)), (4, length))
        assert executable.choice.backend == "simd"
        graph = for_lanes(executable.program).graph
        if any(step.detail.callbacks for step in graph.steps if step.kind == "loop"):
            return length
        lane_bytes.__wrapped__(graph, frozenset())
        return max(lengths)

    return measure


def centred_anew(x):
    for i in range(len(x)):
        x = x - x.mean() + x[i]
    return x


def with_views_alive(x):
    y = x.copy()
    later, backwards = y[1:], y[::-1]
    for i in range(len(later)):
        later[i] = backwards[i] / 2 + 1
        if later[i] > 1:
            backwards[i] = np.sin(later[i])
    return y


def through_reshapes(x):
    y = x.copy()
    cubes = y.reshape(-1, 5, 2)
    rows = cubes.reshape(-1, 10)
    for i in range(1, len(cubes)):
        cubes[i, :, 0] = cubes[i - 1, ::-1, 1] + cubes[0, 1, 1]
        rows[i, [1, 3]] += 1
        if x[i] > 0:
            cubes[i][2][0] = y[i]
    return y


def in_a_selection(x):
    kept = x[x > -1]
    for i in range(3, len(kept)):
        kept[i] = kept[i - 3 : i].mean() + kept[i]
    return kept.sum()


def in_nested_loops(x):
    found = [1.0]
    for i in range(min(len(x[x > 0]), 500)):
        if x[i] > 0:
            for j in range(i % 3, 12):
                found.append(x[i] * j)
            found[-1] += 1
        for j in range(40):
            found.append(x[j] + np.sin(x[i]))
        found.pop()
    return np.array(found) @ np.arange(len(found))


def in_two_branches(x):
    y, total = x.copy(), 0.0
    for i in range(1, len(x)):
        if x[i] > 0:
            before, k = y[1:i], int(x[i] * 3)
            total += before[-3:].sum() + x[k]
            total += before[max(i - 5, 0) :].sum() * x[k + 1]
            y[i] = total / 100
    return y


def by_a_mask_of_a_slice(x):
    y, width = x.copy(), 3 + int(abs(x[0]))
    for i in range(10, len(x)):
        recent = y[i - width : i]
        recent[recent > 1] = 1
        y[i - width : i] *= 0.9
        if len(places := np.flatnonzero(y[i - width : i] > 0)):
            y[i] += places[0] / 10
    return y


def with_a_bounded_width(x):
    t, total = np.cumsum(np.abs(x)), 0.0
    for i in range(10, len(x)):
        width = min(int(abs(x[i]) * 4) + 3, 9)
        total += np.polyfit(t[i - width : i] - t[i], x[i - width : i], 1)[0]
    return total


def in_rows_of_a_table(x):
    table, width, total = np.stack([x, x * x], axis=1), 3 + int(abs(x[0])), 0.0
    for i in range(10, len(x)):
        rows = table[i - width : i]
        centred = rows - rows.mean(axis=0)
        total += np.linalg.norm(centred, axis=1).max() + np.trace(centred.T @ centred)
        total += ((rows @ table[i] - x[i - width : i]) ** 2).sum()
    return total


FUNCTIONS = (
    *JOBS,
    with_views_alive,
    through_reshapes,
    in_a_selection,
    in_nested_loops,
    in_two_branches,
    by_a_mask_of_a_slice,
    with_a_bounded_width,
    in_rows_of_a_table,
)


def test_a_pass_through_a_whole_array_is_noticed(longest_pass):
    assert longest_pass(centred_anew, 30_000) == 30_000


@pytest.mark.parametrize("job", FUNCTIONS)
def test_no_iteration_of_a_job_goes_through_a_whole_array(job, longest_pass):
    assert longest_pass(job, 30_000) < 100


@pytest.mark.parametrize("job", FUNCTIONS)
def test_a_job_gives_the_results_of_the_plain_loop(job):
    x = noise(5)
    found = eager.vectorize(job, signature=signature_of(job))(x, backend="simd")
    assert_allclose(found, [job(row) for row in x], 1e-11, 1e-12)


def between_ends(x, ends):
    """Each row has the results of one slice, whose ends may be negative, crossed or too far."""
    out, y, table = np.zeros((len(ends), 12), x.dtype), x.copy(), np.stack([x, x * x], axis=1)
    for k in range(len(ends)):
        a, b = ends[k]
        part = x[a:b]
        out[k, :4] = part.sum(), part[::-1] @ part, x[b:a:-1].sum(), x[a:b:3].sum()
        out[k, 4:6] = table[a:b].sum(axis=0)
        if len(part) > 1:
            out[k, 6:9] = part.max(), np.argmin(part), np.cumsum(part[1:])[-1]
            out[k, 9:11] = (table[a:b].T @ part)[1], np.prod(1 + part[part > 0] / 100)
            y[a:b][1:] += y[a:b][:-1] / 4
        out[k, 11] = y[:a].sum()
    return out


@pytest.fixture(scope="module")
def sliced():
    ends = np.random.default_rng(1).integers(-LENGTH - 20, LENGTH + 20, (9, 12, 2))
    ends[:, 0], ends[::2, 1] = (0, LENGTH), (16, 32)
    x = noise(9) * 10.0 ** np.random.default_rng(2).integers(-3, 2, (9, LENGTH))
    x[1, 40], x[2, 100] = np.nan, np.inf
    return x, ends


def test_any_ends_give_the_results_of_the_plain_loop(sliced, backend):
    run = eager.vectorize(between_ends, signature="(n),(k,2)->(k,12)")
    with np.errstate(invalid="ignore"):
        expected = list(map(between_ends, *sliced))
    assert_allclose(run(*sliced, backend=backend), expected, 1e-10, 1e-11)


def test_bits_depend_on_neither_neighbours_nor_lanes(sliced, monkeypatch):
    def results(x, ends):
        run = dl.vectorize(between_ends, signature="(n),(k,2)->(k,12)")
        return run(x, ends, backend="simd").compute()

    x, ends = sliced
    expected, order = results(x, ends), np.random.default_rng(0).integers(9, size=40)
    assert results(x[order], ends[order]).tobytes() == expected[order].tobytes()
    monkeypatch.setattr(kernel, "_code", kernel._code.__wrapped__)
    monkeypatch.setattr(tuning, "lane_count", lambda *_: 1)
    assert_array_equal(results(x, ends), expected)


def test_a_long_span_is_summed_accurately():
    @eager.vectorize(signature="(n)->()")
    def last_total(x):
        total, stop = x[0], len(x) - 3
        while total < 1:
            total, stop = x[1:stop].sum(), stop + 1
        return total

    x = np.full((2, 100_004), 0.1, np.float32)
    assert_allclose(last_total(x, backend="simd"), float(x[0, 0]) * 100_000, 4e-7)


def test_a_shared_slice_serves_the_lanes_that_are_still_going():
    def lookup(x, shared):
        total = 0.0
        for i in range(1, len(x)):
            if x[i] > 2:
                break
            total += x[np.argmax(shared[:i])]
        return total

    x, shared = noise(8), np.arange(LENGTH) + noise(1)[0]
    x[::4, 1] = 3
    found = eager.vectorize(lookup, signature="(n),(n)->()")(x, shared, backend="simd")
    assert_allclose(found, [lookup(row, shared) for row in x], 1e-13)


def test_an_array_that_is_replaced_now_and_then(backend):
    def at_the_peak(x):
        y, best, other, peak = x.copy(), x.copy(), -x, 0.0
        for i in range(len(x)):
            y[i] += y[i - 1] / 2
            if y[i] > peak:
                peak, best, other = y[i], other[::-1] + y, best
            if peak > 3:
                return y
        return best - other

    x = noise(9)
    found = eager.vectorize(at_the_peak, signature="(n)->(n)")(x, backend=backend)
    assert_allclose(found, [at_the_peak(row) for row in x], 1e-12, 1e-13)


def test_spans_in_a_thread_of_a_gpu():
    x = noise(5, 70)
    with emulated_gpu(kernels=True) as gpu:
        found = eager.vectorize(change_points, signature="(n)->(n)")(x, backend="cuda")
    assert gpu.launches
    assert_allclose(found, [change_points(row) for row in x], 1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int64])
def test_spans_of_other_dtypes(dtype, sliced):
    def folded(x, ends):
        y = x.copy()
        for a, b in ends:
            if len(part := y[a:b]) > 2:
                y[0] = part.sum() + np.cumsum(part)[1] + np.diff(part[part.real > 0]).sum()
                y[a:b] = part[::-1]
        return y

    # Small whole numbers are exact in every dtype.
    x = np.rint(noise(9) * 3).astype(dtype)
    x, ends = x * (1 + 2j) if dtype is np.complex128 else x, sliced[1][:, :6]
    found = eager.vectorize(folded, signature="(n),(k,2)->(n)")(x, ends, backend="simd")
    assert_array_equal(found, list(map(folded, x, ends)))

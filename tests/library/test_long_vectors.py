"""The functions whose algorithm changes with the length, and how their work grows."""

import numpy as np
import pytest

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._ir import costs
from dasklinalg._runtime.backends.simd import tuning
from tests.frontend.oracle import assert_as_numpy, draw, signature_of


def awkward(count, length):
    x, y = draw((2, count, length), "f8")
    x[1], y[1] = np.round(x[1]), np.round(y[1])
    x[2, ::7], y[2, 3] = np.nan, np.inf
    return x, y, np.random.default_rng(0).integers(length, size=(count, length))


def graph_of(function, *operands):
    ours = dl.vectorize(function, signature=signature_of(function, *(x[0] for x in operands)))
    return ours(*operands)._plan.task.prepared(*operands).program.graph


def counted(x, y, k):
    is_kept = np.isfinite(y) & (y > -1)
    return (
        *(np.bincount(k, minlength=len(k)), np.bincount(k[is_kept], y[is_kept], len(k))),
        *(np.histogram(x, 20, (-2, 2), weights=k)[0], np.histogram(x, 3, (-1, 1), weights=x)[0]),
    )


def test_bins_are_filled_on_every_back_end(backend):
    assert_as_numpy(counted, *awkward(5, 12), backend=backend)


def test_weights_are_added_in_a_fixed_order(backend):
    x, _, k = awkward(9, 12)
    ours = eager.vectorize(lambda x, k: np.bincount(k % 3, x, 3), signature="(n),(n)->(3)")
    whole, last = (ours(x[first:], k[first:], backend=backend) for first in (0, 6))
    np.testing.assert_array_equal(whole[6:], last)


@pytest.mark.parametrize("count", [2, 16])
def test_bins_are_filled_with_any_count_of_lanes(count, monkeypatch):
    monkeypatch.setattr(tuning, "lane_count", lambda *_: count)
    # Another length is another kernel.
    assert_as_numpy(counted, *awkward(17, 20 + count), backend="simd")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_on_the_edges_and_beside_them_find_numpys_bins(dtype, cpu_backend):
    def binned(x):
        edges = np.histogram(x, 49)[1]
        near = np.concatenate([edges, edges * (1 + np.finfo(dtype).eps), edges * (1 - 1e-7)])
        return np.histogram(near, 49, (x.min(), x.max()))[0], near, edges

    ours = eager.vectorize(binned, signature="(n)->(b),(m),(e)")
    for counts, near, edges in zip(*ours(draw((9, 5), dtype), backend=cpu_backend), strict=True):
        np.testing.assert_array_equal(counts, np.histogram(near, edges)[0])


def test_integer_weights_that_overflow_fail_their_item():
    ours = eager.vectorize(
        lambda k: np.histogram(np.zeros(3), 2, weights=k)[0], signature="(n)->(b)"
    )
    found = ours([[2**62, 2**61, 1], [2**62, 2**62, 0]], backend="lapack", return_info=True)
    assert found.result[0, 1] == 2**62 + 2**61 + 1 and found.info[0] == 0 < found.info[1]


def of_middle_length(x, y, k):
    kept = y[x > -1]
    return (
        *(np.isin(x, y), np.isin(k, 2 * k + 1, invert=True)[:9], np.isin(x[y < 1], kept).sum()),
        np.isin(k, k[::2] + 1),
        *(np.histogram(x, np.sort(k) / 20 - 2)[0], np.polyval(x, 0.5), np.polyval(kept, x[:2] / 9)),
        *(np.maximum.accumulate(x), np.subtract.reduce(k), np.fmin.accumulate(kept).sum()),
        *(np.subtract.accumulate(x.reshape(2, -1), 1), np.convolve(x, y[:21], "same")),
        np.correlate(x[:30], y),
    )


def test_vectors_of_middle_length(cpu_backend):
    assert_as_numpy(of_middle_length, *awkward(5, 100), backend=cpu_backend)


def of_great_length(x, y, k):
    times, is_kept = np.arange(len(x)) / len(x), abs(x) < 1
    return (
        *(np.isin(k, k[:60] + 1), np.isin(k[y > 0], k[is_kept]).sum()),
        *(np.interp(times, times[is_kept], x[is_kept]), np.interp(x[y > 0], y, x, -1, 1).sum()),
        *(np.convolve(x, y[:30], "same"), np.correlate(x[:30], y)),
        *(np.convolve(x[is_kept], x[is_kept][:30]).sum(), np.interp(x[0], y, x)),
        *(np.searchsorted(y, x[:2]), np.searchsorted(times * k[0], x[1], "right")),
    )


def test_vectors_of_great_length(cpu_backend):
    assert_as_numpy(of_great_length, *awkward(5, 2100), backend=cpu_backend, roundings=1e4)


def test_an_item_that_has_failed_is_kept_from_numpy(cpu_backend):
    x = draw((3, 1100), "f8")
    x[1] = -1
    ours = eager.vectorize(lambda x: np.convolve(x[x > 0], x[:40]).sum(), signature="(n)->()")
    assert (ours(x, backend=cpu_backend, return_info=True).info > 0).tolist() == [0, 1, 0]


def test_a_derivative_keeps_all_its_digits():
    x, slopes = draw((2, 20_000), "f8"), dl.jacobian(lambda w, x: np.convolve(x, w**3, "valid"))
    ours = eager.vectorize(lambda x: slopes(x[:2], x), signature="(n)->(m,2)")
    expected = 3 * x[:, None, :2] ** 2 * np.stack([x[:, 1:], x[:, :-1]], -1)
    np.testing.assert_allclose(ours(x, backend="lapack"), expected, 1e-14)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: np.bincount(k, x, len(k)),
        lambda x, k: np.histogram(x, len(x), (-3, 3))[0],
        lambda x, k: np.histogram(x, np.sort(k))[0],
        lambda x, k: np.isin(x, 2 * x),
    ],
    ids=["bincount", "even bins", "edges", "isin"],
)
def test_no_function_compares_all_pairs(function):
    short, long = (graph_of(function, *awkward(3, length)[::2]) for length in (100, 1000))
    assert costs.total_work(long) < 20 * costs.total_work(short)


def test_a_chain_of_products_starts_at_its_vector():
    a, v = draw((1, 50, 50), "f8"), draw((1, 50), "f8")
    for chain in (lambda a, v: [a, a.T, a, v], lambda a, v: [v, a, a.T, a]):
        graph = graph_of(lambda a, v, chain=chain: np.linalg.multi_dot(chain(a, v)), a, v)
        assert costs.total_work(graph) < 4 * a.size

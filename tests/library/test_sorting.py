"""Sorts and selections give the same bits by a network, by NumPy, by a sample and on a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._codegen.arrays.sorting import argsort
from dasklinalg._codegen.lanes import selection
from dasklinalg._runtime.backends import simd
from dasklinalg._runtime.backends.simd import tuning
from dasklinalg._runtime.backends.simd.large_steps import for_lanes
from tests.frontend.programs import traced_programs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lines(length, dtype="f8"):
    """Each has another difficulty."""
    rng, dtype = np.random.default_rng(length), np.dtype(dtype)
    if dtype.kind in "biu":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        x = rng.integers(least, most, (5, length), dtype, endpoint=True)
        x[1] = rng.choice(np.array([least, most, most - 1, 0], dtype), length)
        x[2] = most
        return x
    x = rng.normal(size=(13, length))
    x[1], x[2], x[3], x[4] = np.sort(x[1]), -np.sort(x[2]), x[3].round(), np.arange(length) % 12
    x[5] = rng.choice([-0.0, 0.0], length)
    x[6] = rng.choice([np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.0, 1, -1], length)
    x[7], x[8], x[9, 1:] = np.nan, 7, np.nan
    x[10, rng.random(length) < 0.3] = -np.nan
    x[11] = 1 + rng.integers(50, size=length) * np.finfo(dtype).eps
    x[12, : length // 2 + 1] = np.inf
    if dtype.kind == "c":
        x = np.where(np.isnan(x), complex(np.nan, np.nan), x.round() + 1j * x[3])
    return x.astype(dtype)


def in_order(x):
    """With negative zeros first."""
    return x[np.lexsort([~np.signbit(x), x])] if x.dtype.kind == "f" else np.sort(x, kind="stable")


def assert_same(found, expected):
    assert_array_equal(found, expected, strict=True)
    if found.dtype.kind == "f":
        assert_array_equal(*(np.signbit(x[x == 0]) for x in (found, expected)))


def sorted_twice(x):
    return np.sort(x), np.argsort(x)


def check_sorts(x, backend):
    run = eager.vectorize(sorted_twice, signature="(n)->(n),(n)")
    values, places = run(x, backend=backend)
    assert_same(values, np.stack([in_order(line) for line in x]))
    assert_same(places, np.argsort(x, kind="stable"))


@pytest.mark.parametrize("length", [1, 7, 16, 17, 64, 129, 500, 4100])
def test_sorts_of_every_length(length, cpu_backend):
    check_sorts(lines(length), cpu_backend)


@pytest.mark.parametrize("length", [17, 64, 129])
def test_an_order_is_exact_whether_or_not_only_last_bits_decide_it(length):
    """One line of the latter kind changes the way for all that follow, so each is sorted alone."""
    rng, limits = np.random.default_rng(length), np.finfo(float)
    hard = [
        -1 - rng.integers(4, size=length) * limits.eps,
        rng.integers(-3, 4, length) * limits.smallest_subnormal,
        rng.choice([limits.max, limits.max / 2, -limits.max, np.inf, -np.inf, np.nan], length),
        rng.integers(-3, 0, length) / 10,
    ]
    for line in *lines(length), *hard:
        check_sorts(np.tile(line, (3, 1)), "simd")


@pytest.mark.parametrize("dtype", ["f4", "c16", "i8", "u8", "u4", "i1", "?"])
def test_sorts_of_every_dtype(dtype, cpu_backend):
    for length in 5, 90:
        check_sorts(lines(length, dtype), cpu_backend)


@pytest.mark.parametrize("length", [9, 70])
def test_sorts_on_every_back_end(length, backend):
    check_sorts(lines(length), backend)


def test_a_sort_that_fills_the_frame_of_a_thread_keeps_its_kernel(backend, caplog):
    x = lines(500)[:3]
    found = eager.vectorize(lambda x: np.sort(x)[9], signature="(n)->()")(x, backend=backend)
    assert_array_equal(found, np.sort(x)[:, 9])
    assert not caplog.records


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8", "i4"])
def test_the_argsort_of_arrays_is_stable_in_any_layout(dtype):
    x = lines(3000, dtype)
    for own in x, x[:, ::-3], np.asfortranarray(x), x.reshape(-1, 3, 1000), x[1]:
        assert_same(argsort(np, own), np.argsort(own, kind="stable"))


def order_statistics(x):
    return np.stack(
        [
            np.median(x),
            np.nanmedian(x),
            np.median(x[x > 0.5]),
            *np.nanquantile(x, [0, 1], method="nearest"),
            np.nanpercentile(x, 30, method="lower"),
        ]
    )


def by_sorting(x):
    numbers = in_order(x)[: np.count_nonzero(~np.isnan(x))]
    if not len(numbers):
        return np.full(6, np.nan, x.dtype)
    low, high = numbers[(len(numbers) - 1) // 2], numbers[len(numbers) // 2]
    middle = low if low == high else (low + high) / 2
    return np.array(
        [
            middle if len(numbers) == len(x) else np.nan,
            middle,
            np.median(x[x > 0.5]),
            *numbers[[0, -1, int(0.3 * (len(numbers) - 1))]],
        ],
        x.dtype,
    )


def check_selections(x, backend):
    found = eager.vectorize(order_statistics, signature="(n)->(k)")(x, backend=backend)
    assert_same(found, np.stack([by_sorting(line) for line in x]))


@pytest.mark.parametrize(("length", "dtype"), [(40, "f8"), (801, "f4"), (9000, "f8")])
def test_selections_are_those_of_a_sort(length, dtype, cpu_backend):
    check_selections(lines(length, dtype), cpu_backend)


def test_a_selection_on_every_back_end(backend):
    x = lines(410)
    found = eager.vectorize(lambda x: np.nanmedian(x), signature="(n)->()")(x, backend=backend)
    assert_same(found, np.array([by_sorting(line)[1] for line in x]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_what_is_kept_of_a_very_long_line_is_selected_from_again(dtype):
    assert selection._room_for(40_001) > selection._MOST_SORTED
    check_selections(lines(40_001, dtype), "simd")


@pytest.mark.parametrize(("length", "most_sorted"), [(1237, 2048), (3001, 256)])
def test_a_sample_that_misses_is_taken_again(length, most_sorted, monkeypatch, tmp_path):
    monkeypatch.setattr(selection, "_MOST_SORTED", most_sorted)
    monkeypatch.setenv("DASKLINALG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(selection, "_MARGIN", 0.8)
    x = np.concatenate([lines(length), np.random.default_rng(0).normal(size=(200, length))])
    found = eager.vectorize(lambda x: np.nanmedian(x), signature="(n)->()")(x, backend="simd")
    assert_array_equal(found, np.nanmedian(x, axis=1))


@pytest.mark.parametrize("count", [1, 2, 16])
def test_the_number_of_lanes_changes_nothing(count, monkeypatch):
    monkeypatch.setattr(tuning, "lane_count", lambda *arguments: count)
    check_sorts(lines(50 + count), "simd")
    x = lines(600 + count)
    found = eager.vectorize(lambda x: np.nanmedian(x), signature="(n)->()")(x, backend="simd")
    assert_same(found, np.array([by_sorting(line)[1] for line in x]))


@pytest.mark.parametrize("length", [20, 850])
def test_quantiles_along_an_axis(length, cpu_backend):
    def quartiles(x, q):
        return np.nanquantile(x, [q, 0.75], axis=0) + np.sort(x, axis=0)[3]

    rng = np.random.default_rng(0)
    x, q = rng.normal(size=(5, length, 3)), rng.random(5)
    x[x > 1] = np.nan
    found = eager.vectorize(quartiles, signature="(n,m),()->(k,m)")(x, q, backend=cpu_backend)
    assert_allclose(found, list(map(quartiles, x, q)), 1e-13)


def test_a_share_out_of_range_costs_only_its_item(cpu_backend):
    x, q = lines(450, "f4")[:4], np.array([np.nan, -3, 0.9, 1e300])
    run = eager.vectorize(lambda x, q: np.quantile(x, q), signature="(n),()->()")
    found = run(x, q, backend=cpu_backend, on_error="nan")
    assert_allclose(found, [np.nan, np.nan, np.quantile(x[2], 0.9), np.nan], 1e-6)


def test_a_long_partition_is_numpys(cpu_backend):
    def partitions(x):
        return np.partition(x, -40), np.argpartition(x, 7)

    x = lines(700)
    values, places = eager.vectorize(partitions, signature="(n)->(n),(n)")(x, backend=cpu_backend)
    assert_array_equal(values, np.partition(x, -40))
    assert_array_equal(places, np.argpartition(x, 7))


@pytest.mark.parametrize(("length", "dtype"), [(200, "f4"), (2500, "f8"), (200, "i4")])
def test_slices_from_data_in_a_loop(length, dtype):
    def of_slices(x, ends):
        out = np.zeros((len(ends), 4))
        for k in range(len(ends)):
            part = x[ends[k, 0] : ends[k, 1]]
            if len(part) > 2:
                ordered, places = np.sort(part), np.argsort(part, kind="stable")
                out[k] = np.nanmedian(part), ordered[1], ordered[-1], places[2] + places[-1] / 4
        return out

    x, rng = lines(length, dtype), np.random.default_rng(0)
    starts = rng.integers(length, size=(len(x), 20))
    ends = np.stack([starts, starts + (length ** rng.random(starts.shape)).astype(int)], -1)
    found = eager.vectorize(of_slices, signature="(n),(k,e)->(k,r)")(x, ends, backend="simd")
    assert_allclose(found, list(map(of_slices, x, ends)), 1e-6)


def program_of(function, length):
    with traced_programs() as programs:
        eager.vectorize(function, signature="(n)->()")(lines(length)[:2], backend="lapack")
    return programs[0]


def test_a_long_median_is_selected_in_the_kernel():
    program = program_of(lambda x: np.median(x), 100_000)
    assert simd.objection(program, 100, frozenset()) is None
    assert not {"sort", "callback"} & {step.kind for step in for_lanes(program).graph.steps}


def test_a_long_sort_is_called_back_from_a_kernel_that_has_other_work():
    program = program_of(lambda x: np.sort(np.sin(x))[5], 10_000)
    assert simd.objection(program, 100, frozenset()) is None
    assert [x.name for x in for_lanes(program).graph.callbacks] == ["sort"]


def test_a_long_sort_alone_is_array_code():
    program = program_of(lambda x: np.sort(x)[5], 10_000)
    assert "so long a sort" in simd.objection(program, 100, frozenset()).text

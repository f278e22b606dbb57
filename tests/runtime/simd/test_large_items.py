"""A large item stays in a kernel, which has fewer lanes for it, down to one."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dasklinalg as dl
from dasklinalg import eager
from dasklinalg._runtime.backends.simd import kernel, objections, tuning
from dasklinalg._runtime.backends.simd.workspace import lane_bytes
from tests.frontend.programs import traced_programs
from tests.runtime.test_executable import prepared


def warping_distance(x):
    y = x[::-1]
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0.0
    for i in range(len(x)):
        for j in range(len(y)):
            best = min(table[i, j], table[i, j + 1], table[i + 1, j])
            table[i + 1, j + 1] = abs(x[i] - y[j]) + best
    return table[-1, -1]


def mean_difference(x):
    return np.abs(x[:, None] - x).mean()


def largest_excursion(x):
    return np.abs(np.cumsum(x - x.mean())).max()


def mostly_functions(x):
    waves = np.sin(x)
    return np.sin(waves * waves.max()).sum()


def projected(x):
    return (np.ones((100, len(x))) @ x).max()


def assorted(x):
    design = np.stack([np.ones_like(x), x[::-1], x * x], axis=1)
    weights = np.linalg.solve(design.T @ design, design.T @ x)
    return weights @ weights + np.linalg.det(x[:9].reshape(3, 3)) + x[x > 0].std() + x[x.argmax()]


def executable_for(function, length, count=8):
    return prepared(dl.vectorize(function, signature="(n)->()"), (count, length))


@pytest.mark.parametrize(
    ("function", "length", "expected"),
    [
        (warping_distance, 3000, "simd"),
        (mean_difference, 3000, "simd"),
        (largest_excursion, 100_000, "simd"),
        (mostly_functions, 1_100_000, "lapack"),
        (projected, 20_000, "lapack"),
    ],
)
@pytest.mark.unwitnessed
def test_it_leaves_the_kernel_only_for_faster_array_code(function, length, expected):
    for count in 1, 4:
        assert executable_for(function, length, count).choice.backend == expected


def test_lanes_get_fewer_as_the_item_grows():
    graphs = [executable_for(warping_distance, n).program.graph for n in (100, 900, 3000)]
    full, fewer, fewest = map(tuning.lane_count, graphs)
    assert full == tuning.host().vector_bytes // 8
    assert (fewer, fewest) == (2, 1)


def test_a_table_of_one_number_does_not_travel_with_the_tasks():
    constants = executable_for(warping_distance, 900).program.constants
    assert sum(x.nbytes for x in constants) < 1000


@pytest.mark.parametrize("filling", [0, -0.0, np.nan])
def test_a_large_table_keeps_its_first_entries(filling, cpu_backend):
    def marked(x):
        table = np.full((300, 300), filling, np.float32)
        table[0], table[5:, 7] = np.arange(300), 0.0
        table[1] = x
        return table

    x = np.random.default_rng(0).normal(size=(3, 300)).astype(np.float32)
    found = eager.vectorize(marked, signature="(n)->(n,n)")(x, backend=cpu_backend)
    assert found.tobytes() == np.array([marked(row) for row in x]).tobytes()


def test_fused_steps_hold_nothing():
    graph = executable_for(mean_difference, 3000).program.graph
    assert lane_bytes(graph, frozenset()) == 3000 * 8
    assert tuning.lane_count(graph) == tuning.host().vector_bytes // 8


def test_a_huge_item_is_not_copied():
    x = np.random.default_rng(0).normal(size=(1, 1_500_000))
    run = eager.vectorize(largest_excursion, signature="(n)->()")
    assert_allclose(run(x, backend="simd"), largest_excursion(x[0]), 1e-9)
    tracemalloc.start()
    run(x, backend="simd")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * x.nbytes  # The running sum takes as much as the item.


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_of_millions_of_like_terms_stays_accurate(dtype):
    x = np.tile(np.array([0, 0.1], dtype), (2, 1000))
    found = eager.vectorize(mean_difference, signature="(n)->()")(x, backend="simd")
    assert_allclose(found, x[0, 1] / 2, 4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bits_do_not_depend_on_the_lanes(dtype, monkeypatch):
    x, results = np.random.default_rng(0).normal(size=(5, 150)).astype(dtype), []
    for lanes in 1, 2, 8:
        monkeypatch.setattr(tuning, "lane_count", lambda *_, lanes=lanes: lanes)
        monkeypatch.setattr(kernel, "_code", kernel._code.__wrapped__)
        results.append(dl.vectorize(assorted, signature="(n)->()")(x, backend="simd").compute())
        monkeypatch.undo()
    assert_allclose(results[0], [assorted(row) for row in x], 1e3 * np.finfo(dtype).eps)
    assert_array_equal(results[1], results[0])
    assert_array_equal(results[2], results[0])


def by_normal_equations(a, b):
    """For nearly orthogonal columns. NumPy's `lstsq` loses four digits of so many rows on Windows,
    while its pairwise sums lose none."""
    products = np.array([[(u.conj() * v).sum() for v in (*a.T, b)] for u in a.T])
    return np.linalg.solve(products[:, :-1], products[:, -1])


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 2.0**100), ("c8", 2.0**-90), ("f8", 2.0**900)])
def test_the_tallest_least_squares_problem_of_a_kernel(dtype, scale):
    # All parts are just below a power of two, which gives the largest sums of squares.
    rng, rows = np.random.default_rng(0), 1 << 19
    parts = rng.choice([-1.999, 1.999], (2, 3, rows, 2))
    a = (parts[0] + 1j * parts[1] if dtype == "c8" else parts[0]).astype(dtype)
    b = (a @ [1.0, -2.0] + rng.normal(size=(3, rows))).astype(dtype)
    expected = [by_normal_equations(a[i].astype(complex), b[i]) for i in (0, 2)]
    a[1, -1, 0] = np.nan
    found = eager.lstsq(a * scale, b[..., None] * scale, backend="simd", on_error="nan").x[..., 0]
    assert_allclose(found[::2], expected, 20 * np.finfo(dtype).eps)
    assert np.isnan(found[1]).all()


@pytest.mark.parametrize(
    ("shape", "expected"), [((30_000, 4), "simd"), ((5000, 30), "simd"), ((5000, 100), "lapack")]
)
@pytest.mark.unwitnessed
def test_a_tall_fit_of_few_columns_gets_a_kernel(shape, expected):
    fit = dl.vectorize(lambda a: np.linalg.lstsq(a[:, 1:], a[:, 0])[0], signature="(m,n)->(k)")
    assert prepared(fit, (40, *shape)).choice.backend == expected


def means_of_rows(a):
    return np.apply_along_axis(np.mean, 1, a)


@pytest.mark.parametrize(("rows", "is_too_long"), [(20, False), (316, True)])
def test_hundreds_of_long_sums_are_not_compiled(rows, is_too_long):
    a = np.random.default_rng(0).normal(size=(2, rows, 316))
    with traced_programs() as programs:
        found = eager.vectorize(means_of_rows, signature="(m,n)->(m)")(a, backend="lapack")
    assert_allclose(found, a.mean(axis=2))
    assert bool(objections.expense(programs[0].graph)) == is_too_long

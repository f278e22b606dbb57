"""A kernel spends little on the places that no lane has selected, and no bit shows that."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasklinalg import eager
from dasklinalg._codegen.lanes.interleaving import deciding_mask
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._runtime.backends.simd import kernel, tuning
from dasklinalg._runtime.backends.simd.large_steps import for_lanes
from tests.library.test_sorting import assert_same, in_order, lines, program_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def masks_for(x):
    shares = np.resize([0.01, 0, 0.02, 0.005, 0.01, 1, 0.5], len(x))
    return np.random.default_rng(0).random(x.shape) < shares[:, None]


def sorted_selection(x, chosen):
    values, places = np.zeros_like(x), np.zeros(len(x), int)
    values[: chosen.sum()] = np.sort(x[chosen])
    places[: chosen.sum()] = np.argsort(x[chosen], kind="stable")
    return values, places


def check_sorts(x, backend):
    run = eager.vectorize(sorted_selection, signature="(n),(n)->(n),(n)")
    for masks in masks_for(x), masks_for(x) & (np.arange(x.shape[1]) % 3 == 0):
        found = run(x, masks, backend=backend)
        for line, chosen, values, places in zip(x, masks, *found, strict=True):
            assert_same(values[: chosen.sum()], in_order(line[chosen]))
            assert_array_equal(places[: chosen.sum()], np.argsort(line[chosen], kind="stable"))


@pytest.mark.parametrize(
    ("dtype", "length"), [("f8", 600), ("f8", 20_001), ("f4", 1100), ("i2", 600), ("u8", 1000)]
)
def test_a_sorted_selection(dtype, length, cpu_backend):
    check_sorts(lines(length, dtype), cpu_backend)


@pytest.mark.parametrize("lanes", [1, 16])
def test_a_sorted_selection_with_any_number_of_lanes(lanes, monkeypatch):
    monkeypatch.setattr(kernel, "_code", kernel._code.__wrapped__)
    monkeypatch.setattr(tuning, "lane_count", lambda *_: lanes)
    check_sorts(lines(512 + lanes), "simd")


def test_selected_rows_are_sorted_column_by_column(cpu_backend):
    def least(a):
        return np.sort(a[a[:, 0] > 1], axis=0)[1]

    a = np.random.default_rng(0).normal(size=(9, 600, 3))
    found = eager.vectorize(least, signature="(n,k)->(k)")(a, backend=cpu_backend)
    assert_array_equal(found, list(map(least, a)))


def test_the_padding_of_a_long_sort_is_not_copied_for_a_callback():
    program = program_of(lambda x: np.sort(x[x > 3]).sum(), 1 << 15)
    assert bool(for_lanes(program).graph.callbacks) == (host().vector_bytes <= 16)


@pytest.mark.parametrize(
    ("function", "has_mask"),
    [
        (lambda x: np.exp(x[x > 3]).sum(), True),
        (lambda x: np.log(2 + np.exp(x[x > 3])).max(), True),
        (lambda x: np.where(x > 3, np.exp(x), x).sum(), True),
        (lambda x: np.where(x > 3, x, np.exp(x)).sum(), False),
        (lambda x: (y := np.exp(x))[x > 3].sum() + y[x < 0].sum(), False),
        (lambda x: (y := np.exp(x))[x > 3].sum() + y[0], False),
        (lambda x: (y := np.exp(x))[y > 3].sum(), False),
        (lambda x: np.sin(np.exp(x[x > 3])).sum(), False),
    ],
)
def test_which_entries_of_a_function_may_be_left_out(function, has_mask):
    graph = program_of(function, 600).graph
    (number,) = (i for i, step in enumerate(graph.steps) if step.kind == "exp")
    assert (deciding_mask(graph, number) is not None) == has_mask


@pytest.mark.falls_back
def test_functions_of_a_selection_do_not_depend_on_the_neighbours():
    def totals(x, chosen):
        return np.log(2 + np.exp(x[chosen])).sum() + np.sin(x[chosen]).sum()

    x = np.random.default_rng(0).normal(size=(21, 601))
    masks, run = masks_for(x), eager.vectorize(totals, signature="(n),(n)->()")
    x[::2, 300], masks[::2, 300] = 1e30, False
    found = run(x, masks, backend="simd")
    assert_allclose(found, list(map(totals, x, masks)), 1e-13)
    alone = [run(x[[i, i]], masks[[i, i]], backend="simd")[0] for i in range(len(x))]
    assert_array_equal(found, alone)

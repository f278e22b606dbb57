"""A matrix's result depends on that matrix alone: on the CPU, to the last bit."""

import itertools

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.calls import SETTINGS, for_calls
from tests.linalg.accuracy.running import assert_same, fields_of

COUNT = 41

quick = settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
any_setting = st.sampled_from(SETTINGS)
seeds = st.integers(0, 2**32 - 1)


def _motley(call, setting, seed):
    """Operands whose matrices are ordinary, singular, extreme, slow to converge or NaN."""
    operands = call.draw(setting, COUNT, seed)
    rng = np.random.default_rng(seed)
    name = next(iter(operands))
    stack = operands[name]
    families = {
        **matrices.GENERAL.standard,
        **matrices.GENERAL.awkward,
        "missing": lambda source: np.nan,
    }
    ordinary = np.atleast_3d(stack)
    awkward, _ = matrices.mix(families, matrices.Source(rng, *ordinary.shape, stack.dtype))
    mixed = np.where(rng.random((COUNT, 1, 1)) < 0.6, awkward, ordinary)
    operands[name] = mixed.reshape(stack.shape)
    return operands


@pytest.mark.slow
@for_calls(lambda call: not call.only)
@quick
@given(setting=any_setting, seed=seeds, cuts=st.lists(st.integers(1, COUNT - 1), max_size=3))
def test_chunks_do_not_matter(cpu_backend, call, setting, seed, cuts):
    operands = _motley(call, setting, seed)
    # A block of one matrix is the likeliest to take a path of its own.
    batch_chunks = tuple(np.diff(sorted({0, 1, *cuts, COUNT})).tolist())
    chunked = {
        name: da.from_array(stack, chunks=(batch_chunks, *stack.shape[1:]))
        for name, stack in operands.items()
    }
    result, info = call(chunked, backend=cpu_backend, return_info=True)
    actual = dask.compute(*fields_of(result), info)
    assert_same(actual, call.run(operands, cpu_backend), cpu_backend)


@for_calls(lambda call: not call.only)
@quick
@given(setting=any_setting, seed=seeds, kept=st.integers(1, COUNT))
def test_position_and_neighbours_do_not_matter(cpu_backend, call, setting, seed, kept):
    """With every matrix kept this is a permutation; otherwise strangers fill the other places."""
    operands, others = _motley(call, setting, seed), _motley(call, setting, seed + 1)
    rng = np.random.default_rng(seed)
    origins, places = rng.permutation(COUNT)[:kept], rng.permutation(COUNT)[:kept]
    for name, stack in operands.items():
        others[name][places] = stack[origins]
    assert_same(
        [output[places] for output in call.run(others, cpu_backend)],
        [output[origins] for output in call.run(operands, cpu_backend)],
        cpu_backend,
    )


def _assert_sharing_equals_repeating(call, operands, shared_names, backend, matrix=0):
    shared = {name: np.asarray(operands[name][matrix]) for name in shared_names}
    repeated = {name: np.stack([one] * COUNT) for name, one in shared.items()}
    assert_same(
        call.run(operands | shared, backend), call.run(operands | repeated, backend), backend
    )


@for_calls(lambda call: len(call.operands) > 1)
def test_a_shared_operand_equals_a_repeated_one(backend, call):
    sizes = {1, len(call.operands) - 1}
    choices = (names for size in sizes for names in itertools.combinations(call.operands, size))
    choices = itertools.islice(choices, 0, None, call.sharing_stride)
    # Each choice is a kernel of its own, so the settings take turns over them.
    for names, setting in zip(choices, itertools.cycle((SETTINGS[1], SETTINGS[0]))):
        _assert_sharing_equals_repeating(call, call.draw(setting, COUNT), names, backend)


@for_calls(lambda call: len(call.operands) > 1 and not call.only)
@quick
@given(seed=seeds, matrix=st.integers(0, COUNT - 1))
def test_an_awkward_shared_matrix_equals_a_repeated_one(cpu_backend, call, seed, matrix):
    operands = _motley(call, SETTINGS[len(call.operands) % 2], seed)
    _assert_sharing_equals_repeating(call, operands, list(operands)[:-1], cpu_backend, matrix)


@pytest.mark.slow
@for_calls(lambda call: call.only)
def test_one_example_of_each_property_where_examples_are_costly(cpu_backend, call):
    test_chunks_do_not_matter.hypothesis.inner_test(cpu_backend, call, call.only, 0, [])
    test_position_and_neighbours_do_not_matter.hypothesis.inner_test(
        cpu_backend, call, call.only, 0, COUNT // 2
    )
    _assert_sharing_equals_repeating(call, _motley(call, call.only, 0), ["a"], cpu_backend)


@for_calls(lambda call: call.only in (None, SETTINGS[0]))
def test_float16_is_float32_rounded(backend, call):
    def cast(arrays, old, new):
        return [x.astype(new) if x.dtype == old else x for x in arrays]

    operands = call.draw(SETTINGS[0], COUNT)
    halves = cast(operands.values(), np.float32, np.float16)
    singles = cast(halves, np.float16, np.float32)
    actual, expected = (
        call.run(dict(zip(operands, x, strict=True)), backend) for x in (halves, singles)
    )
    assert_same(actual, cast(expected, np.float32, np.float16), backend)

"""A matrix with missing data, or one that cannot be factorized, costs only itself."""

import numpy as np
import pytest

import dasklinalg as dl
from tests.linalg.accuracy.calls import CALLS, SETTINGS, for_all_kernels, for_calls, for_settings
from tests.linalg.accuracy.running import assert_filled, assert_same, fields_of, one_block
from tests.linalg.accuracy.trials import TRIALS

COUNT = 35


def _copy(operands):
    return {name: operand.copy() for name, operand in operands.items()}


def _assert_only_these_differ(call, backend, results, clean, spoiled):
    *outputs, info = call.run(clean, backend)
    assert not info.any()
    assert all(np.isfinite(output).all() for output in outputs)
    others = np.setdiff1d(np.arange(COUNT), spoiled)
    assert_same([x[others] for x in results], [x[others] for x in (*outputs, info)], backend)


def _spoil(call, operands):
    """Put each non-finite value into each operand, one matrix each. Returns those matrices."""
    order, used = np.random.default_rng(0).permutation(COUNT), 0
    for name, operand in call.operands.items():
        stack = operands[name]
        places = np.argwhere(operand.is_read(stack.shape[1:]))
        chosen = [places[0], places[-1], places[len(places) // 2]]
        for value, place in zip(operand.non_finite, chosen, strict=False):
            stack[order[used], *operand.across(place)] = value
            used += 1
        if stack.dtype.kind == "c" and operand.non_finite:
            place = operand.across(places[1 if operand.hermitian else 0])
            stack.imag[order[used], *place] = operand.non_finite[0]
            used += 1
    return order[:used]


def _break(call, operands):
    """Zero a first, a middle and a last row and column. Returns the matrices and their codes."""
    stack = operands[call.breaks]
    k = min(stack.shape[1:])
    broken, places = np.array([7, 8, COUNT - 1]), np.array([k // 2, 0, k - 1])
    stack[broken, places, :] = stack[broken, :, places] = 0
    return broken, places + 1


def test_every_function_has_a_row_and_a_trial():
    in_tests_of_fits = {"curve_fit", "nnls", "robust_regress", "jacobian"}
    functions = (
        {x for x in dl.__all__ if x.islower()}
        - {"backends", "explain", "vectorize"}
        - in_tests_of_fits
    )
    assert {call.function for call in CALLS} == {trial.name for trial in TRIALS} == functions


@for_all_kernels
def test_non_finite_input_fills_its_own_matrix(backend, call, setting):
    clean = call.draw(setting, COUNT)
    operands = _copy(clean)
    spoiled = _spoil(call, operands)

    *outputs, info = results = call.run(operands, backend)

    assert (info[spoiled] == -1).all()
    assert_filled(outputs, spoiled)
    _assert_only_these_differ(call, backend, results, clean, spoiled)


@for_all_kernels
def test_inputs_are_not_written(backend, call, setting):
    operands = call.draw(setting, COUNT)
    # An extreme scale invites rescaling in place, as NaN invites overwriting.
    next(iter(operands.values()))[::5] *= np.finfo(setting.dtype).tiny * 2**10
    _spoil(call, operands)
    before = _copy(operands)
    # An eager call takes no copy, so these arrays reach the back end as they are.
    call(operands, dl.eager, backend=backend, return_info=True)
    assert all(operands[name].tobytes() == before[name].tobytes() for name in operands)


@for_calls(lambda call: call.function != "matrix_rank")
def test_non_finite_input_does_not_raise(backend, call):
    operands = call.draw(SETTINGS[0], COUNT)
    spoiled = _spoil(call, operands)
    assert_filled(fields_of(call(operands, backend=backend).compute()), spoiled)


@for_settings
@for_calls(lambda call: any(operand.triangle for operand in call.operands.values()))
def test_the_unread_part_is_ignored(backend, call, setting):
    operands = call.draw(setting, COUNT)
    expected = call.run(operands, backend)
    for name, operand in call.operands.items():
        stack = operands[name]
        noise = np.resize([np.nan, np.inf, 1e30, 0], (COUNT, 1))
        stack[:, ~operand.is_read(stack.shape[1:])] = noise
        if operand.hermitian and stack.dtype.kind == "c":
            stack.imag[:, np.eye(setting.n, dtype=bool)] = noise
    assert_same(call.run(operands, backend), expected, backend)


@for_settings
@for_calls(lambda call: call.breaks)
def test_info_names_the_zero_pivot_or_minor(backend, call, setting):
    clean = call.draw(setting, COUNT)
    operands = _copy(clean)
    broken, codes = _break(call, operands)

    *outputs, info = results = call.run(operands, backend)

    np.testing.assert_array_equal(info[broken], codes)
    if call.allows_singular:
        assert not any(np.isnan(output).any() for output in outputs)
    else:
        assert_filled(outputs, broken)
    _assert_only_these_differ(call, backend, results, clean, broken)


@for_calls(lambda call: call.breaks)
def test_a_zero_pivot_raises_unless_singular_matrices_are_allowed(backend, call):
    operands = call.draw(SETTINGS[0], COUNT)
    broken, _ = _break(call, operands)
    lazy = call({name: one_block(stack) for name, stack in operands.items()}, backend=backend)
    if call.allows_singular:
        assert_same(fields_of(lazy.compute()), call.run(operands, backend)[:-1], backend)
    else:
        with pytest.raises(dl.BatchError, match=call.function) as caught:
            lazy.compute()
        assert caught.value.indices == [(index,) for index in broken]


@for_settings
@for_calls(lambda call: call.breaks)
def test_non_finite_input_wins_over_a_zero_pivot(backend, call, setting):
    operands = call.draw(setting, COUNT)
    broken, _ = _break(call, operands)
    last = list(operands.values())[-1]
    last[broken, *list(call.operands.values())[-1].across((-1, -1))] = np.nan
    *outputs, info = call.run(operands, backend)
    assert (info[broken] == -1).all()
    assert_filled(outputs, broken)


@for_calls(lambda call: len(call.operands) > 1)
def test_a_non_finite_shared_operand_fills_every_matrix(backend, call):
    operands = call.draw(SETTINGS[1], 3)
    name, operand = next(iter(call.operands.items()))
    shared = operands[name][0].copy()
    shared[operand.across(np.argwhere(operand.is_read(shared.shape))[-1])] = operand.non_finite[-1]
    *outputs, info = call.run(operands | {name: shared}, backend)
    assert info.tolist() == [-1] * 3
    assert_filled(outputs, ...)

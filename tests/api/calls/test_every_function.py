"""What holds for all functions alike."""

import inspect
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.linalg

import dasklinalg as dl
from dasklinalg._api.results import unpacked
from tests.api.calls.helpers import assert_as_declared, assert_same, lazy, never_computing, selected
from tests.linalg.accuracy.calls import FUNCTIONS, Setting, for_calls

SETTING = Setting(4, 3, "float64")
COMMON = {"on_error": "raise", "return_info": False, "backend": None}


def chunked(operands, chunks):
    return {name: lazy(array, chunks) for name, array in operands.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_signature_is_numpys_or_scipys_with_the_common_keywords(name):
    parameters = inspect.signature(getattr(dl, name)).parameters
    for keyword, default in COMMON.items():
        assert parameters[keyword].kind is inspect.Parameter.KEYWORD_ONLY
        assert parameters[keyword].default == default
        assert f"\n{keyword} : " in getattr(dl, name).__doc__

    model = getattr(np.linalg, name, None) or getattr(scipy.linalg, name, None)
    theirs = inspect.signature(model).parameters if model else {}
    for key in parameters.keys() & theirs.keys():
        if theirs[key].default is not np._NoValue:
            assert parameters[key].default == theirs[key].default


@for_calls()
def test_a_call_is_lazy_and_a_joint_compute_solves_each_block_once(call, blocks):
    operands = chunked(call.draw(SETTING, 7), 3)
    with never_computing():
        result = call(operands, return_info=True)
        result._repr_html_()
    assert all(isinstance(array, da.Array) for array in unpacked(result))
    assert not blocks
    result.compute()
    assert sorted(block.count for block in blocks) == [1, 3, 3]


@for_calls()
def test_blocks_are_as_declared_and_keep_the_batch_chunks(call):
    chunks = (2, 0, 1, 2)
    result = call(chunked(call.draw(SETTING, 5), chunks), return_info=True)
    assert {array.chunks[0] for array in unpacked(result)} == {chunks}
    assert result.info.dtype == np.int32
    assert result.info.shape == (5,)
    assert_as_declared(result)


@for_calls()
def test_every_form_of_a_batch_gives_the_same(call):
    operands = call.draw(SETTING, 6)
    whole = unpacked(call(chunked(operands, 6)).compute())

    def check(result, index):
        for actual, expected in zip(unpacked(result.compute()), whole, strict=True):
            np.testing.assert_array_equal(actual, expected[index], strict=True)

    keep = np.array([1, 0, 0, 0, 1, 1], bool)
    check(call(operands), ...)
    check(call({name: array[:0] for name, array in operands.items()}), slice(0))
    repeated = {name: np.broadcast_to(x[1], x.shape) for name, x in operands.items()}
    check(call(repeated), [1] * 6)
    check(call({name: array[4] for name, array in operands.items()}), 4)
    check(call({name: selected(array, keep, 2) for name, array in operands.items()}), keep)
    check(call({name: da.from_array(array, chunks=2) for name, array in operands.items()}), ...)


@for_calls()
def test_results_survive_pickling_and_persisting(call, blocks):
    result = call(call.draw(SETTING, 3), return_info=True)
    persisted = result.persist()
    assert len(blocks) == 1
    values = persisted.compute()
    assert len(blocks) == 1
    copies = [result.compute(), *dask.compute(result), persisted]
    for other in [*copies, *(pickle.loads(pickle.dumps(x)) for x in (result, values))]:
        assert type(other) is type(result)
        assert isinstance(other.result, tuple) == isinstance(result.result, tuple)
        assert getattr(other.result, "_fields", ()) == getattr(result.result, "_fields", ())
        assert_same(other, values)


@for_calls()
def test_inputs_are_left_as_they_were(call):
    operands = call.draw(SETTING, 5)
    copies = {name: array.copy() for name, array in operands.items()}
    outputs = unpacked(call(operands).compute())
    for name, array in operands.items():
        np.testing.assert_array_equal(array, copies[name])
        assert not any(np.shares_memory(array, output) for output in outputs)


@for_calls()
def test_tasks_carry_the_name_of_the_function(call):
    operands = chunked(call.draw(SETTING, 4), 2)
    result = call(operands)
    layers = {name for array in unpacked(result) for name in array.dask.layers}
    own = layers - {array.name for array in operands.values()}
    assert all(name.startswith(f"{call.function}-") for name in own)
    # One layer for a lone output; for several, one more that picks each.
    outputs = len(unpacked(result))
    assert len(own) == outputs + (outputs > 1)

"""Calling a function on a forced back end, and comparing what it returns."""

import dask
import dask.array as da
import numpy as np


def one_block(operand):
    """The operand as a single block, so that the test decides which matrices share a pack."""
    if isinstance(operand, tuple):
        return tuple(map(one_block, operand))
    if isinstance(operand, np.ndarray):
        return da.from_array(operand, chunks=-1, name=False)
    return operand


def run(function, *operands, **keywords):
    """Every output of the call as a NumPy array, and ``info`` last."""
    keywords = {name: one_block(value) for name, value in keywords.items()}
    # The caller may have silenced floating-point warnings for its own arithmetic.
    with np.errstate(divide="warn", over="warn", invalid="warn"):
        result, info = function(*one_block(operands), return_info=True, **keywords)
        return dask.compute(*fields_of(result), info)


def fields_of(result):
    """The arrays, without the flag of `cho_factor`."""
    fields = result if isinstance(result, tuple) else (result,)
    return tuple(field for field in fields if not isinstance(field, bool))


def assert_same(actual, expected, backend):
    """Hold two lists of outputs equal: bit for bit on the CPU, to rounding on a GPU."""
    for position, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        if backend == "cuda" and got.dtype.kind in "fc":
            tolerance = np.finfo(got.dtype).eps ** 0.6
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=f"output {position}")
            assert _bits(got) == _bits(wanted), f"output {position} differs in a zero's sign"


def _bits(array):
    # Which of the many NaNs an output holds is no part of the result.
    return np.where(np.isnan(array), 0, array).tobytes()


def assert_filled(outputs, where):
    """Hold that the matrices at ``where`` have the outputs of a failure."""
    for output in outputs:
        failed = output[where]
        if output.dtype == np.int32:
            assert (failed == np.arange(failed.shape[-1])).all(), failed
        elif output.dtype == np.int64:
            assert (failed == -1).all(), failed
        else:
            assert np.isnan(failed).all(), failed

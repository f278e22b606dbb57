"""Holding a vectorized function against `numpy.vectorize`."""

import warnings

import numpy as np

from dasklinalg import eager


def as_list(result):
    return list(result) if isinstance(result, tuple) else [result]


def draw(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0)
    return values > 0 if dtype.kind == "b" else values.astype(dtype)


def by_numpy(function, signature, *operands):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return as_list(np.vectorize(function, signature=signature)(*operands))


def signature_of(function, *cores):
    """With a letter of its own for each axis."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        outputs = as_list(function(*cores))
    sides = (
        ",".join(
            f"({','.join(f'{side}{i}_{axis}' for axis in range(np.ndim(x)))})"
            for i, x in enumerate(arrays)
        )
        for side, arrays in (("a", cores), ("b", outputs))
    )
    return "->".join(sides)


def assert_close(found, expected, eps=None, roundings=200):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), (ours.dtype, theirs.dtype)
        if ours.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs)
            continue
        tolerance = roundings * max(eps or 0, float(np.finfo(ours.dtype).eps))
        for part in np.real, np.imag:
            np.testing.assert_array_equal(np.isnan(part(ours)), np.isnan(part(theirs)))
            np.testing.assert_allclose(part(ours), part(theirs), tolerance, tolerance)


def assert_as_numpy(function, *operands, backend, **tolerances):
    """The operands have one batch axis."""
    signature = signature_of(function, *(operand[0] for operand in operands))
    found = eager.vectorize(function, signature=signature)(*operands, backend=backend)
    assert_close(as_list(found), by_numpy(function, signature, *operands), **tolerances)

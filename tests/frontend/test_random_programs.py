"""Random programs of the vocabulary, on operands that broadcast and hold NaN."""

import warnings

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dasklinalg as dl
from tests.frontend.oracle import assert_close, by_numpy, draw, signature_of


def _regular(x):
    """Far from singular, and 0 in place of NaN, on which NumPy's linear algebra raises."""
    x = np.where(np.isfinite(x), x, 0) * 1.0
    x = x / (1 + abs(x).max())
    return x @ x.conj().mT + np.eye(x.shape[-2], dtype=x.dtype)


#: Each is continuous, so that roundings cannot grow into different answers. Whatever is not has
#: only operands as its arguments, in `ON_OPERANDS`.
WORDS = [
    *(lambda x, y: x + y, lambda x, y: x - y, lambda x, y: x * y, lambda x, y: x / (2 + abs(y))),
    *(
        lambda x, y: 0.3 * x - 1,
        lambda x, y: x**2,
        lambda x, y: np.float64(0.5) * x,
        lambda x, y: x + 1j,
    ),
    *(lambda x, y: np.tanh(x.real), lambda x, y: np.exp(-abs(x)), lambda x, y: np.log1p(abs(x))),
    *(
        lambda x, y: np.sin(x / (1 + abs(x))),
        lambda x, y: np.hypot(x.real, y.imag),
        lambda x, y: x.conj(),
    ),
    *(lambda x, y: np.maximum(x.real, y.real), lambda x, y: np.where(np.isnan(x), y, x)),
    *(lambda x, y: x.sum(-1), lambda x, y: x.mean(0, keepdims=True), lambda x, y: x.var()),
    *(lambda x, y: np.nansum(x, 0), lambda x, y: x.real.max(-1), lambda x, y: np.sort(x.real, 0)),
    *(
        lambda x, y: x.cumsum(-1),
        lambda x, y: x @ y,
        lambda x, y: x.mT @ y,
        lambda x, y: np.vecdot(x, y),
    ),
    *(
        lambda x, y: np.outer(x[..., 0], y[..., 0]),
        lambda x, y: np.einsum("...i,...j->ij", x[0], y[0]),
    ),
    *(lambda x, y: x.T, lambda x, y: x[::-1], lambda x, y: x[..., None], lambda x, y: x[-1]),
    *(lambda x, y: x[[0, -1, 0]], lambda x, y: x.ravel(), lambda x, y: np.stack([x, y], -1)),
    *(lambda x, y: np.concatenate([x, y]), lambda x, y: np.diag(x), lambda x, y: np.tril(x)),
    *(
        lambda x, y: np.linalg.solve(_regular(x), _regular(x)[..., :1] + 1),
        lambda x, y: np.trace(x),
    ),
    *(lambda x, y: np.linalg.cholesky(_regular(x)), lambda x, y: np.linalg.eigvalsh(_regular(x))),
]
ON_OPERANDS = [
    *(lambda x: x, lambda x: x, lambda x: x.real > 0, lambda x: np.floor(3 * x.real)),
    *(lambda x: x.real.argmax(), lambda x: (x.real < 0).sum(), lambda x: x.real % 0.5),
]


def _is_small_and_valid(word, *examples):
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = word(*examples)
    except (ValueError, IndexError, TypeError, AttributeError):
        return None
    is_fit = result.size <= 200 and result.ndim <= 3 and result.dtype != np.float16
    return result if is_fit and np.nanmax(abs(np.append(result, np.zeros(1)))) < 30 else None


def random_program(seed):
    """A function, and its operands."""
    rng = np.random.default_rng(seed)
    m, n = rng.choice([1, 2, 3, 4, 6, 11], 2)
    batches = [(5, 7), *[[(5, 7), (7,), (5, 1), ()][i] for i in rng.integers(4, size=2)]]
    cores = [(m, n), *[[(m, n), (n, m), (n,), (m, 1), ()][i] for i in rng.integers(5, size=2)]]
    dtypes = rng.choice(["f4", "f8", "c8", "c16", "?"], 3, p=[0.3, 0.4, 0.1, 0.1, 0.1])
    operands = [
        np.asarray(draw(batch + core, dtype, seed + i))
        for i, (batch, core, dtype) in enumerate(zip(batches, cores, dtypes, strict=True))
    ]
    if dtypes[0] != "?":
        operands[0][1, 2, 0, -1] = operands[0][3] = np.nan
    firsts = [operand[(0,) * len(batch)] for operand, batch in zip(operands, batches, strict=True)]
    openings = [ON_OPERANDS[i] for i in (0, *rng.integers(len(ON_OPERANDS), size=2))]
    values, lines = [word(x) for word, x in zip(openings, firsts, strict=True)], []
    while len(lines) < 9:
        word, places = WORDS[rng.integers(len(WORDS))], rng.integers(len(values), size=2)
        if (value := _is_small_and_valid(word, *(values[i] for i in places))) is not None:
            values.append(value)
            lines.append((word, places))

    def function(*arguments):
        known = [word(x) for word, x in zip(openings, arguments, strict=True)]
        for word, places in lines:
            known.append(word(*(known[i] for i in places)))
        return tuple(known[-5:])

    return function, signature_of(function, *firsts), operands, batches


def check_program(seed):
    function, signature, operands, batches = random_program(seed)
    ours, expected = (
        dl.vectorize(function, signature=signature),
        by_numpy(function, signature, *operands),
    )
    eps = max(np.finfo(x.dtype).eps if x.dtype.kind in "fc" else 0 for x in operands)
    for backend in "simd", "lapack":
        whole = ours(*operands, backend=backend).compute(scheduler="sync")
        assert_close(whole, expected, eps=eps, roundings=2000)
        chunked = [
            da.from_array(x, (*(1, 3)[2 - len(batch) :], *x.shape[len(batch) :]))
            for x, batch in zip(operands, batches, strict=True)
        ]
        pieces = dask.compute(*ours(*chunked, backend=backend), scheduler="sync")
        for piece, one in zip(pieces, whole, strict=True):
            np.testing.assert_array_equal(piece, one, strict=True)


@pytest.mark.slow
@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
)
@given(st.integers(0, 2**32))
def test_a_random_program_means_what_numpy_means(seed):
    check_program(seed)

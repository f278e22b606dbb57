"""Each word of the vocabulary, against NumPy. One kernel takes a whole group of them."""

import numpy as np
import pytest
import scipy.linalg

import dasklinalg as dl
from dasklinalg import eager
from tests.frontend.oracle import assert_as_numpy, assert_close, by_numpy, draw, signature_of

PLACES = np.array([[2, 0], [1, -1]])


def arithmetic(a, b):
    return (
        *(a + b, a - b, a * b, a / b, -a, +a, 3 - a, 2.5 * a, a / 7, 1j * a, np.float32(2) * a),
        *(a**2, a**3, a**-1, a**0, np.square(a), abs(a), np.sign(a), a.conj(), a.real, a.imag),
        *(a < b, a <= b, a > b, a >= b, a == b, a != b, np.maximum(a, b), np.minimum(a, 0)),
        *(
            np.where(a.real > 0, a, 0.5),
            np.where(b, 1, 2),
            np.angle(a),
            np.isnan(a),
            np.isfinite(a),
        ),
        *(np.logical_and(a, b), np.logical_or(a, 0), np.logical_xor(a, b), np.logical_not(a)),
        *(a.astype(np.complex128), a.astype(bool), a.real.astype("f4"), a.real.astype("f2")),
    )


def on_reals(a, b):
    return (
        *(a % b, a % -0.75, a // b, np.floor(a), np.hypot(a, b), np.arctan2(a, b), abs(a) ** b),
        *(abs(a) ** 0.5, 2**a, np.clip(a, -0.5, b), a.clip(max=0), np.angle(a, deg=True)),
    )


def on_integers(a, b):
    i, j, small = (9 * a).astype(int), (3 * b).astype(int), (30 * abs(a)).astype(np.uint8)
    return (
        *(i + j, i * j - 2, -i, i // j, i % j, i / 4, i**2, j ** abs(j), abs(i), np.sign(j)),
        *(i & j, i | 3, i ^ j, ~i, i < j, np.maximum(i, j), small & 6, small < 300, ~small),
        *(
            i << 2,
            i >> abs(j),
            np.sqrt(abs(i)),
            np.isnan(i),
            i * a,
            i.sum(),
            j.mean(),
            j.prod(0),
        ),
        *(i.max(), small.min(1), j.argmax(), np.sort(i), j.cumsum(1), i @ j.T, np.clip(i, -2, 3)),
    )


def on_booleans(a, b):
    p, q = a > 0, b > 0
    return (
        *(
            p & q,
            p | q,
            p ^ q,
            ~p,
            p + q,
            p * q,
            p < q,
            p >= q,
            p == q,
            p * a,
            p + 1,
            p / 2,
            p @ q.T,
        ),
        *(p.sum(), p.mean(0), p.any(1), p.all(0), p.max(), p.argmax(), p.argmin(0), p.cumsum()),
        *(np.sort(p), np.where(p, q, True), np.tril(p), np.stack([p, q]), p.var()),
    )


def along_axes(a, b):
    gappy = np.where(b.real > 0.5, np.nan, a)
    return (
        *(a.sum(), a.sum(0), np.sum(a, (1, 0), keepdims=True), a.mean(-1), a.prod(1), a.var(0)),
        *(a.std(ddof=1), a.max(), np.min(a, 0, keepdims=True), a.argmax(), a.argmin(1), a.any()),
        *(a.cumsum(), np.cumsum(a, 0), np.sort(a, 0), np.sort(a, None), a.sum(dtype=complex)),
        *(np.nansum(gappy, 0), np.nanmean(gappy, 1), gappy.max(0), gappy.argmax(), np.sort(gappy)),
        *(
            np.linalg.norm(a),
            np.linalg.norm(a, axis=0),
            np.linalg.norm(a[0], 3),
            np.linalg.norm(a, 1),
        ),
        *(
            np.linalg.norm(a, np.inf, (1, 0), True),
            np.linalg.norm(a[0], 0),
            np.linalg.norm(a[1], -np.inf),
        ),
    )


def products(a, b):
    u, v, stack = a[0, :3], b[1, :3], np.stack([a, b])
    return (
        *(
            a @ b.T,
            a[0] @ b.T,
            a @ b[0],
            u @ v,
            stack @ b.T,
            a[0] @ stack.mT,
            a.dot(b[0]),
            np.dot(a, 2),
        ),
        *(
            np.dot(a, stack.mT),
            np.vecdot(a, b),
            np.vecdot(a, b, axis=0),
            np.outer(u, a),
            a.trace(1),
        ),
        *(
            np.cross(u, v),
            np.cross(a[:3], b[:3], axis=0),
            np.cross([0, 0, 1], v),
            np.trace(stack, 0, 1, 2),
        ),
        *(np.linalg.multi_dot([a[0], b.T, a, b[0]]), np.ones(len(a), "f4") @ a),
    )


def einstein_sums(a, b):
    stack, square = np.stack([a, b]), a[:3, :3]
    return (
        *(np.einsum("ij,kj", a, b), np.einsum("ii", square), np.einsum("ii->i", square)),
        *(np.einsum("ij->", a), np.einsum("ji", a), np.einsum("i,ij,j", a[:, 0], a, b[0])),
        *(np.einsum("...ij,kj->...ki", stack, b), np.einsum("sij,sij->s", stack, stack)),
        *(
            np.einsum("i,j->ij", a[0], b[0]),
            np.einsum("ij,ij->ij", a, b[:1]),
            np.einsum(",i", 2.0, a[0]),
        ),
    )


def shapes(a, b):
    first, *_, last = a
    return (
        *(
            first,
            last * len(a),
            a[1, -2],
            a[::-1, 1::2],
            a[None, ..., None, 0],
            a[..., -1],
            a[2:0:-1],
        ),
        *(
            a[PLACES],
            a[:, [0, 2]],
            a[PLACES, PLACES.T],
            a[np.tril_indices(3)],
            a[np.arange(len(a)) > 0],
        ),
        *(
            a.T,
            a.mT.ravel(),
            a.swapaxes(0, 1).reshape(2, -1),
            a.reshape(-1, 2, order="F"),
            a.flatten(),
        ),
        *(
            np.stack([a, b], -1).transpose(2, 0, 1),
            np.stack([a[0, 0], 1, b[0, 0]]),
            np.stack([a[0], b[0].real]),
        ),
        *(np.concatenate([a, b[:1]]), np.concatenate([a, b], None)),
        *(
            np.broadcast_to(a[:, :1], (2, *a.shape)),
            np.diag(a),
            np.diag(a[0], 1),
            np.diag(a[0], -2),
        ),
        *(
            a.diagonal(-1),
            np.tril(a),
            np.triu(a, 1),
            np.tril(a[0]),
            np.zeros_like(a),
            np.ones_like(a, int),
        ),
        a.size + a.ndim + np.shape(a)[0],
    )


@pytest.mark.parametrize(
    ("group", "shape", "dtype"),
    [
        *((group, (3, 4), "f4") for group in (arithmetic, on_reals, on_integers, on_booleans)),
        *((group, (3, 4), "f4") for group in (along_axes, products, einstein_sums)),
        *((group, (3, 12), "c16") for group in (arithmetic, along_axes, products, einstein_sums)),
        *((group, (40, 16), "f8") for group in (on_reals, along_axes, products)),
        (shapes, (3, 4), "f8"),
        (shapes, (11, 16), "c8"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_the_vocabulary_means_what_numpy_means(group, shape, dtype, backend):
    a, b = draw((37, *shape), dtype), draw((37, *shape), dtype, seed=1)
    if group is along_axes:
        b[::2] -= 9  # Without gaps, which a kernel leaves to array code if they are complex.
    assert_as_numpy(group, a, b, backend=backend, eps=np.finfo(dtype).eps)


def test_empty_values_run_as_array_code():
    def empties(a, b):
        return np.concatenate([a[:0], b]), a[:0].sum(0), a[:, :0] @ b[:, :0].T, a[:0].all(), a[:0]

    assert_as_numpy(empties, draw((5, 3, 4), "f8"), draw((5, 3, 4), "f8", 1), backend="auto")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_special_numbers_give_numpys_answers(dtype, backend):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.75, 1, 2, 3, 1e9, limits.max, np.inf]
    numbers = np.array([*sizes, *np.negative(sizes), np.nan], dtype)

    def binary(x, y):
        ufuncs = np.power, np.remainder, np.floor_divide, np.arctan2, np.hypot, np.maximum, np.less
        return *(ufunc(x, y) for ufunc in ufuncs), x != y, x**0.5, np.sign(x), x * y - x * y

    x, y = (grid.ravel() for grid in np.meshgrid(numbers, numbers))
    assert_as_numpy(binary, x, y, backend=backend, roundings=4)


def test_complex_arithmetic_on_special_numbers_gives_numpys_answers(backend):
    parts = [0, 1, -2, 1e300, 1e-300, np.inf, np.nan]
    numbers = np.array([complex(x, y) for x in parts for y in parts])
    z, w = (grid.ravel() for grid in np.meshgrid(numbers, numbers))

    def binary(z, w):
        return z / w, z + w, abs(z), np.maximum(z, w), np.less(z, w), np.isnan(z), np.isfinite(z)

    assert_as_numpy(binary, z, w, backend=backend, roundings=4)


def numpys_linear_algebra(a, b):
    la, identity = np.linalg, np.eye(len(a), dtype=a.dtype)
    definite, tall = a @ a.conj().T + identity, np.concatenate([a, 3 * identity])
    return (
        *(
            la.solve(definite, b),
            la.cholesky(definite, upper=True),
            *la.slogdet(definite),
            *la.qr(tall),
        ),
        *(la.eigvalsh(definite), la.svd(a, compute_uv=False), la.pinv(tall), la.matrix_rank(a)),
        *(la.matrix_power(definite, -2), la.norm(a, 2), la.lstsq(tall, np.concatenate([b, b]))[0]),
        la.inv(np.stack([definite, 2 * definite])),
    )


@pytest.mark.parametrize(("n", "dtype"), [(2, "f4"), (10, "c16")])
def test_numpys_linear_algebra_is_ours(n, dtype, backend):
    a, b = draw((19, n, n), dtype), draw((19, n), dtype, 1)
    assert_as_numpy(numpys_linear_algebra, a, b, backend=backend)


def test_our_own_functions_and_eig(backend):
    def ours(a, b):
        factors = dl.lu_factor(a)
        values = np.sort(abs(np.linalg.eigvals(a)))
        return eager.lu_solve(factors, b), factors.piv, dl.cho_solve((a, True), b), values

    def scipys(a, b):
        factors = scipy.linalg.lu_factor(a)
        values = np.sort(abs(np.linalg.eigvals(a)))
        x = scipy.linalg.cho_solve((a, True), b)
        return scipy.linalg.lu_solve(factors, b), factors[1], x, values

    a, b = draw((19, 3, 3), "f8") + 4 * np.eye(3)[::-1] + 3 * np.eye(3), draw((19, 3), "f8", 1)
    signature = signature_of(scipys, a[0], b[0])
    found = eager.vectorize(ours, signature=signature)(a, b, backend=backend)
    assert_close(found, by_numpy(scipys, signature, a, b), roundings=1e4)

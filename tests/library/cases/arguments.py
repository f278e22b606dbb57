"""What libraries do to their arguments."""

from tests.library.cases.table import NUMBERS, REALS, Table

TABLES = {}

TABLES["arguments"] = Table(NUMBERS, takes_selections=True, text="""
    np.broadcast_arrays(x, s), np.broadcast_arrays(a, x[:, None], V), np.broadcast_to(s, x.shape)
    np.broadcast_to(x, (2, len(y))), np.broadcast_to(V, a.shape)
    np.broadcast_shapes(a.shape, (len(x), 1), 3), np.broadcast_shapes(x.shape, i, ())
    np.broadcast_shapes(x.shape, (1, 7)), x.shape == y.shape, a.shape != (3, 3), None in x.shape
    np.require(x, complex, ["C", "A", "W"]), np.require(a, requirements="F"), np.rollaxis(a, 1)
    np.asfortranarray(a), np.can_cast(x, "f4"), x.itemsize, a.nbytes, x.view(), a.view(np.ndarray)
    np.sum(x, 0, None, None, True), np.mean(a=x), np.var(x, correction=1), np.any(x, None, None)
    np.zeros_like(x, order="C", subok=False, device=x.device), np.stack([x, y], casting="same_kind")
    np.add(x, 1, casting="same_kind", order="K", subok=True), x.astype(complex, "C", subok=True)
    np.einsum(a, [0, 1], b, [0, 2]), np.einsum(a, [..., 30], V, [30], [...]), np.einsum(x, [3], [])
    x.reshape(-1, 1, copy=True), x.compress(k > 0), x.flags.writeable, x.flags["ALIGNED"]
    x[i > 4], a[..., i > 4], a[:, i > 4, 1], x[True], s[i > 4]
    np.cumsum(x, out=y) is y; y
    a.sum(1, None, x); x
    np.dot(a, q, out=b); b
    np.concatenate([x[:1], y[1:]], out=x); x
""")  # fmt: skip

TABLES["arguments in order"] = Table(REALS, takes_selections=True, text="""
    np.lexsort((x, k)), np.lexsort([np.arange(len(x))[::-1], y > 0, k]), np.lexsort(a.T)
    np.unique_counts(x), np.unique_inverse(k), np.unique(x, return_inverse=True, equal_nan=False)[0]
    np.isin(k, [0, 2], True, True), np.bincount(k, minlength=len(x) + 3), x.ravel("K")
    np.add.reduce(x, where=k > 0), np.maximum.reduce(x, where=k > 0, initial=0)
    np.lib.stride_tricks.sliding_window_view(x, 3), np.fromiter(x, float), np.fromiter(x, "f4", 2)
    np.add.at(q, (k, 1), x); q
    np.add.at(q, k, a); q
    np.maximum.at(q[0], k, x); q
    z = np.zeros(3, int); np.add.at(z, k, 1); z
""")  # fmt: skip

TABLES["arguments of fixed shapes"] = Table(REALS, is_finite=True, text="""
    z = np.array(s); z[z > 0] = u; z
    z = np.array(s); z[z > 0] += 2 * z[z > 0]; z
    z = np.zeros(3, x.dtype); np.nanmax(a, 0, z); z
    x[i > 4] = y; x
    q[0, 1, None][0] = s; q
    x.partition(3); x[3]
    np.may_share_memory(x, x), np.shares_memory(x[1:], x + 1), x.__array__(complex)
    np.fromiter((2 * v for v in x), float), float(s).is_integer(), np.geomspace(1, 2 + abs(s), 4)
    np.emath.sqrt(x) + 0j, np.emath.log(1 + abs(x)).real, np.emath.power(x, 2) + 0j
    a.flags.c_contiguous, a.T.flags.f_contiguous, a[:, 0].flags.contiguous, (2 * a).flags.fortran
    np.broadcast_to(x, (2, len(x))).flags.writeable, la.matrix_rank(A=q), np.finfo(s * 0.5).bits
    np.multiply(x, y, where=m)[m], np.add(x, 1, dtype=int, casting="unsafe")
    {0: s, 1: u, "a": 3}.get(k[0], s + u), {0: x, 1: y, 2: -x}[k[0]]
""")  # fmt: skip

TABLES["more of math"] = Table(REALS, roundings=0, text="""
    math.remainder(s, u), math.remainder(i, 2), math.remainder(s, 0.5), math.modf(s), math.frexp(s)
    math.ldexp(s, 300 * int(i)), math.gcd(i, 12, k[0]), math.gcd(-i), math.nextafter(s, u)
""")  # fmt: skip

TABLES["cmath"] = Table(NUMBERS, is_finite=True, text="""
    cmath.sqrt(s), cmath.exp(900 * s), cmath.log(s * k[0]), cmath.log10(s), cmath.phase(s)
    cmath.sin(s), cmath.cos(s), cmath.tan(s), cmath.sinh(s), cmath.cosh(s), cmath.tanh(s)
    cmath.asin(s), cmath.acos(s), cmath.atan(s), cmath.asinh(s), cmath.acosh(s), cmath.atanh(s)
""")  # fmt: skip

"""NumPy, `math`, and the parts of SciPy that have no module of their own here."""

from tests.library.cases.table import FLOATS, NUMBERS, REALS, Table

TABLES = {}

TABLES["making"] = Table(NUMBERS, takes_selections=True, text="""
    np.array(x), np.array(a, complex), np.array(x, copy=None), np.array([x, y], ndmin=3)
    np.asarray(x), np.asanyarray(a, dtype=complex), np.ascontiguousarray(a.T), np.copy(x)
    np.atleast_1d(s, x), np.atleast_2d(x), np.zeros(len(x)), np.ones(a.shape, int)
    np.full((len(x), 2), s), np.full_like(x, 2.5), np.full_like(a, 1, float, shape=2)
    np.zeros_like(a), np.ones_like(x, dtype=bool), np.empty_like(x).shape, np.empty(x.shape).size
    np.eye(len(x)), np.eye(len(x), 3, k=1), np.identity(len(x), int), np.arange(len(x))
    np.triu_indices(len(x), 1), np.tril_indices(len(x), -1, 3), x[np.tril_indices(len(x))[1]]
    np.triu_indices(len(x) - 2), np.tril_indices(3, 0, len(x) - 2)
    np.arange(1, len(x), 2), np.arange(len(x), 0, -1), np.arange(len(x), dtype=float)
    np.linspace(0, 1, len(x)), np.linspace(1, 2, len(x), endpoint=False, dtype="f4")
    np.shape(a), np.ndim(x), np.size(a), np.size(a, 0), np.iscomplexobj(x), np.isrealobj(x)
    np.zeros(2, np.result_type(x, 1.0)), np.astype(x, complex), np.real(x), np.imag(x)
    np.fill_diagonal(a, s); a
    np.copyto(x, y, where=k > 0); x
    np.putmask(x, k > 0, y); x
    np.putmask(a, a != 0, 2); a
    np.place(x, k > 0, y[:2]); x
""")  # fmt: skip

TABLES["making fixed shapes"] = Table(NUMBERS, """
    np.array([[s, 1], [0, u]]), np.array([x, W]), np.array((s, 2.5), "c8"), np.asarray([s])
    np.array(a, order="F").ravel(), np.ascontiguousarray(a), np.full(3, s), np.full((2, 3), q[0])
    np.full_like(V, s.real), np.eye(3, k=i - 3), np.meshgrid(x, V), np.broadcast_arrays(q, V, s)
    np.meshgrid(x, y, V, indexing="ij", sparse=True), np.diagflat(q[:2, :2]), np.broadcast_to(s, 3)
    np.put(x, [0, i - 1], [s, u]); x
    np.put(a, [0, 4, 5], [s, u]); a
    x.put([0, 2], s); x, k.choose([x, y, 0]), x[x.argpartition(3)[3]]
    np.put_along_axis(a, k[:, None], s, 1); a
    np.fill_diagonal(q, x[:3]); q
    np.linspace(q[0], q[1], 3, axis=1), np.linspace(s, u, 5), np.linspace(0, s, 4, False, True)
    np.linspace(s, 2, 1), np.linspace(V, s, 2), q[np.triu_indices_from(q, 1)]
    q[np.tril_indices_from(q)], q[np.diag_indices_from(q)]
""")  # fmt: skip

TABLES["ranges"] = Table(REALS, is_finite=True, text="""
    np.logspace(s, u, 4), np.logspace(0, s, num=3, base=2)
    np.linspace(s, 9, 4, dtype=int), np.arange(np.clip(i, 2, 5), 9), np.arange(np.clip(i, 0, 5) - 2)
""")  # fmt: skip

TABLES["joining"] = Table(NUMBERS, takes_selections=True, text="""
    np.concatenate([x, V, y]), np.concatenate((a, b), axis=1), np.concatenate([a, x], None)
    np.concatenate(a), np.stack([x, y], -1), np.stack([a, b], dtype=complex)
    np.hstack([x, s, 1]), np.hstack((a, b)), np.vstack([x, y]), np.vstack([a, V]), np.vstack(a.T)
    np.column_stack([np.ones(len(x)), x, a]), np.dstack([x, y]), np.dstack([a, b])
    np.block([[a, b], [q, np.eye(3)]]), np.block([x, s]), np.append(x, s), np.append(a, [V], 0)
    np.r_[s, x, 1], np.c_[x, y], np.r_[a, b], np.r_[a, [V]], np.c_[a, x], np.r_["-1", a, b]
    np.r_["0,2", x, y], np.r_["1,2,0", x, a], np.r_["0,3,1", a, b], np.r_["0,3,-2", x, y], np.r_[a]
    np.r_[:3, x, 0:1:3j], np.r_[0 : len(x), x], np.c_[0 : len(x), x], np.c_["0", x, y], np.c_[s, 1]
    np.insert(x, 0, s), np.insert(a, 1, x, axis=1), np.insert(a, 0, 1, 0), np.insert(x, 3, [1, 2])
    np.insert(x, i, s), np.insert(x, -1, 0)
    np.delete(x, 0), np.delete(x, i - 1), np.delete(a, [0, -1], 0), np.delete(a, 1, axis=1)
    np.delete(x, k > 0), np.delete(x, slice(1, i)), np.expand_dims(a, (0, -1))
    np.squeeze(a[None], 0), np.moveaxis(a, 0, -1), np.swapaxes(a, 0, 1), np.transpose(a), a.mT
    la.matrix_transpose(a), np.matrix_transpose(a), np.ravel(a), a.ravel("F"), a.flatten()
    x.reshape(-1, 1)
    np.reshape(x, (1, len(x))), np.flip(a), np.flip(a, 1), np.flipud(x), np.fliplr(a), np.rot90(a)
    np.rot90(a, k=2), np.rot90(a, -1, (1, 0)), np.roll(x, 2), np.roll(x, -i), np.roll(a, 1, 1)
    np.roll(a, (1, i), axis=(1, 0)), np.diag(x), np.diag(a), np.diagonal(a), la.diagonal(a)
    np.trace(a), la.trace(a), np.tile(x, (2, 1)), np.repeat(x, 2), np.pad(x, (1, 2))
""")  # fmt: skip

TABLES["joining fixed shapes"] = Table(NUMBERS, """
    np.hstack(a), np.vstack(t), np.vstack(x), np.column_stack(a), np.column_stack((W, x))
    np.r_[t, t], np.c_[t, t], np.r_[s:u:4j], np.c_[[s, u], [1, 2]], np.r_[q, np.eye(3)]
    np.block([[s, 0], [1, u]]), np.append(V, a), np.squeeze(t[:1, :, :1]), x[:1].squeeze()
    np.moveaxis(t, [0, 1], [-1, 0]), np.roll(a, 4), np.roll(t, 1, (0, 2)), np.roll(x, 0)
    np.roll(W, i), np.roll(a, (1, 2), 0), np.tile(a, 2), np.tile(s, (2, 3)), np.tile(a, (2, 1, 2))
    np.repeat(s, 3), a.repeat([1, 0, 2], axis=1), np.kron(q, a), np.kron(V, q), np.kron(2, x)
    np.pad(a, 1), np.pad(x, 2, constant_values=(s, 1)), np.pad(a, ((0, 1), (2, 0)), "edge")
    np.pad(x, 9, mode="reflect"), np.pad(a, 2, "symmetric"), np.pad(x, (0, 3), "wrap")
    np.split(a, 3, axis=1), np.split(x, [2, 5]), np.array_split(x, 3), np.hsplit(a, [1])
    np.vsplit(t, 2), np.lib.stride_tricks.sliding_window_view(x, 3).copy()
    np.lib.stride_tricks.sliding_window_view(a, (2, 2))
    np.lib.stride_tricks.sliding_window_view(t, 2, axis=1)
    np.tril(q), np.triu(a, -1), np.triu(q, i - 3), np.diag(x, 1), np.diagonal(t, 1, 2, 1)
""")  # fmt: skip

TABLES["entrywise"] = Table(NUMBERS, takes_selections=True, text="""
    np.add(x, y), np.subtract(x, 1), np.multiply(a, V), np.divide(x, 3), np.negative(x), +x
    np.square(x), np.power(x, 3), np.absolute(x), abs(x), pow(x, 2), np.sign(x), np.conjugate(x)
    np.less(x, y), np.less_equal(x, 0), np.greater(x, s), np.greater_equal(x, y), np.equal(x, y)
    np.not_equal(x, 0), np.maximum(x, y), np.minimum(x, 0), np.fmax(x, y), np.fmin(x, 0)
    np.logical_and(x, y), np.logical_or(x, 0), np.logical_xor(x, y), np.logical_not(x)
    np.isnan(x), np.isinf(x), np.isfinite(x), np.isreal(x), np.iscomplex(x), np.angle(x, True)
    np.sqrt(x), np.exp(x), np.expm1(x), np.exp2(x), np.log(x), np.log1p(x), np.log2(x), np.log10(x)
    np.sin(x), np.cos(x), np.tan(x), np.arcsin(x), np.arccos(x), np.arctan(x), np.sinh(x)
    np.cosh(x), np.tanh(x), np.arcsinh(x), np.arccosh(x), np.arctanh(x), np.sinc(x), np.rint(x)
    np.round(x), np.around(x, 2), x.round(decimals=-1), np.where(k, x, 0), np.float_power(x, 2)
    np.isclose(x, y, 0.5), np.isclose(x, 0, atol=1), np.isclose(x, x, equal_nan=True)
    np.allclose(x, y, rtol=2, atol=1), np.array_equal(x, x), np.array_equal(x, y[:i])
    np.array_equal(x, x, equal_nan=True), np.nan_to_num(x), np.nan_to_num(s, nan=2)
    np.nan_to_num(x, False, 1, 2, -2), np.nan_to_num(x, nan=np.inf, posinf=-np.inf)
    np.select([k == 0, k < 2], [x, 2], default=s), np.choose(k, [x, y, 0]), np.complex64(x)
    np.positive(x)
    np.piecewise(x, [k == 0, k == 1], [np.negative, 2, np.square]), np.piecewise(x, [k > 0], [1])
""")  # fmt: skip

TABLES["entrywise on reals"] = Table(REALS, takes_selections=True, text="""
    np.floor(x), np.ceil(x), np.trunc(x), np.fix(x), np.fabs(x), np.cbrt(x), np.signbit(x)
    np.remainder(x, y), np.floor_divide(x, 2), np.fmod(x, y), np.fmod(x, 2), np.fmod(3, x)
    divmod(x, 2), np.hypot(x, 1), np.arctan2(x, y), np.copysign(2, x), np.logaddexp(x, y)
    x.clip(0, 1, out=x)
    np.logaddexp(0, x), np.heaviside(x, 0.5), np.deg2rad(x), np.radians(x), np.rad2deg(x)
    np.degrees(x), np.isposinf(x), np.isneginf(x), np.reciprocal(abs(x) + 1), np.clip(x, -1, y)
    x.clip(min=0), np.clip(x, 0, 1, out=x), np.clip(x, None, 0.5), np.float32(x), np.float64(x)
    np.bool_(x)
    np.divide(x, y, out=np.zeros(len(x)), where=y != 0), np.float16(x), np.complex128(x)
    np.signbit(np.fmod(x, 1)) & np.isfinite(x), np.signbit(np.ceil(x)) & np.isfinite(x)
""")  # fmt: skip

TABLES["integers"] = Table(("i8",), takes_selections=True, text="""
    np.bitwise_and(x, y), np.bitwise_or(x, 3), np.bitwise_xor(x, y), np.invert(x)
    np.left_shift(x, k), np.right_shift(x, 1), np.int8(x), np.int16(x), np.int32(x), np.int64(x)
    np.longlong(x), np.ulonglong(k), np.uint8(k), np.uint16(k), np.uint32(k), np.uint64(k)
    np.intc(x), np.uintc(k)
    np.bitwise_or.reduce(x)
    np.bitwise_and.reduce(a), np.bitwise_xor.accumulate(x), np.unravel_index(k * (i % 9), (3, 4))
    np.ravel_multi_index((k, k + i), (3, 50)), np.unwrap(x, period=4), np.unwrap(x, period=5)
    np.bincount(k.clip(0, 2)), np.bincount(k - (i == 3), minlength=4), np.round(25 * x, -1)
    np.bincount(k.astype(np.uint8), weights=y, minlength=3), np.round(x + 2**60, -1)
    np.quantile(x + 2**60, 0.5, method="lower") - 2**60, np.diff(x > 0), np.median(x > 0)
    np.bincount(np.arange(len(W)) % 4, weights=W * s), np.bincount([2, 0, 2], q[0], minlength=2)
    np.bincount([1, 1, 0], weights=q[0], minlength=5), np.ediff1d(x, to_begin=True, to_end=[k[0]])
    np.prod(x), np.cumprod(x), np.dot(x, y), np.max(x > 0), np.argmin(x > 0), np.sort(x > 0)
""")  # fmt: skip

TABLES["numbers"] = Table(REALS, """
    float(s), int(s), complex(s, u), round(s), round(s, 1), round(float(s) * 1.005, 2), s.item()
    a.item(4), a.item(1, 2), x[:i].item(), x.tolist(), math.floor(s), math.ceil(s)
    math.trunc(float(s))
    math.sqrt(s), math.exp(900 * s), math.exp2(s), math.expm1(s), math.log(s), math.log(s, u)
    math.log(8, abs(s)), math.log2(s), math.log10(s), math.log1p(s), math.pow(s, u), math.cbrt(s)
    math.pow(0 * s, -1 + i), math.sin(s), math.cos(s), math.tan(s), math.asin(s), math.acos(s)
    math.atan(s), math.atan2(s, 1), math.sinh(s), math.cosh(300 * s), math.tanh(s), math.asinh(s)
    math.acosh(s), math.atanh(s / 2), math.fabs(s), math.copysign(1, s), math.fmod(s, u)
    math.degrees(s), math.radians(s), math.isnan(s), math.isinf(s), math.isfinite(s), math.erf(s)
    math.erfc(s), math.lgamma(s), math.gamma(3 * s), math.hypot(s), math.hypot(s, u, 2)
    math.dist(q[0], V), math.dist((s, 1), (0, u)), math.isclose(s, u, rel_tol=0.9), math.prod(x)
    math.isclose(s, 0, abs_tol=0.5), math.factorial(i % 22 - 1), round(2.675 + i, 2)
    round(i.item() / 100 + 0.005, 2)
""")  # fmt: skip

TABLES["reductions"] = Table(NUMBERS, takes_selections=True, text="""
    np.sum(x), a.sum(0), a.sum(axis=1, keepdims=True), np.sum(x, where=k > 0, initial=2)
    np.prod(a, 1), np.prod(x, where=k > 0, initial=2), np.max(x), np.amax(a, 1), np.amin(a, 0)
    np.min(x, initial=0), np.max(a, 0, where=b != 0, initial=-1), np.max(x[:0], initial=2.5)
    np.any(a, 0), np.all(x), np.any(x, where=k > 1), np.all(x, where=k > 1), np.argmax(x)
    np.argmin(a, 0), a.argmax(1), a.argmax(keepdims=True), np.mean(x), a.mean(0), a.mean(1)
    np.mean(x, where=k > 0), np.var(x, ddof=1), np.std(a, 0), np.std(x, where=k > 0)
    np.cumsum(a), a.cumsum(0)
    np.cumprod(a, axis=1), np.sort(x), np.sort(a, 0), np.sort(a, axis=None), np.ptp(a, 0)
    np.argsort(x, kind="stable"), np.argsort(a, 0, stable=True), np.count_nonzero(x)
    np.count_nonzero(a, axis=0, keepdims=True), np.nansum(a, 0), np.nanprod(a, axis=1)
    np.nancumsum(x), np.nancumprod(a, 1), np.nanmax(x), np.nanmin(a, 0, keepdims=True)
    np.nanargmax(x), np.nanargmin(a, 0), np.nanmean(a, 0), np.nanmean(x, dtype=complex)
    np.nanvar(x, ddof=1), np.nanstd(a, axis=1), np.average(x), np.average(x, weights=k)
    np.average(a, 0, k, True), np.average(a, axis=1, weights=V, keepdims=True)
    np.average(a, returned=True), la.norm(x), la.norm(a, axis=1), la.norm(x, 1), la.norm(x, np.inf)
    la.norm(a, "fro", keepdims=True), la.norm(a, np.inf), la.norm(x, 0), la.vector_norm(a)
    la.vector_norm(a, axis=0, ord=1, keepdims=True), np.add.reduce(a), np.multiply.reduce(a, 1)
    np.maximum.reduce([x, y]), np.minimum.reduce(a, None), np.fmax.reduce(x), np.fmin.reduce(a, 1)
    np.logical_and.reduce(a, 1), np.logical_or.reduce(x), np.logical_xor.reduce(x)
    np.add.accumulate(a), np.maximum.accumulate(x), np.fmin.accumulate(a, axis=1)
    np.logical_or.accumulate(x), np.subtract.outer(x, V), np.multiply.outer(x, y)
    np.add.reduce(x, initial=1, dtype=complex), np.nanmean(x, where=k > 0)
    np.apply_along_axis(np.sum, 0, a)
""")  # fmt: skip

TABLES["reductions of fixed shapes"] = Table(REALS, """
    np.subtract.reduce(a), np.subtract.accumulate(x), np.hypot.reduce(t, (0, 2), keepdims=True)
    np.logaddexp.reduce(x), np.logaddexp.accumulate(x), np.divide.reduce(q, 1), np.add.outer(q, s)
    np.median(t, (0, 2)), np.nanmedian(t, 1, keepdims=True), np.median([s, u, 1]), np.median(s)
    np.percentile(t, [[10], [60]], (1, 0), keepdims=True), np.nanquantile(t, V[:1], -1)
    np.nanpercentile(x, [10, 90]), np.percentile(W, 10 * i), np.nanmean([x, W], 0)
    np.average(t, (0, 1), abs(t[..., 0]) + 1)
    np.average(V, weights=q[0]), np.ptp([s, u]), np.partition(x, 2)[2], x[np.argpartition(x, 3)[3]]
    np.sum(W, where=m), np.apply_along_axis(np.sort, 1, t), np.nanmax(x, initial=0)
""")  # fmt: skip

TABLES["order statistics"] = Table(REALS, takes_selections=True, text="""
    np.median(x), np.median(a, 0), np.median(a, axis=1), np.median(a, keepdims=True)
    np.nanmedian(x), np.nanmedian(a, 0), np.percentile(x, 30), np.percentile(a, [25, 75], axis=0)
    np.quantile(x, float(s)), np.quantile(x, (0, 0.5, 1)), np.quantile(a, 0.4, 1, method="lower")
    np.quantile(x, 0.4, method="higher"), np.quantile(x, 0.25, method="nearest")
    np.quantile(x, [0.5, 0.6], method="midpoint"), np.nanpercentile(x, 10)
    np.nanquantile(a, 0.3, 0, keepdims=True), np.quantile(x, np.float32(0.25))
    np.histogram(x, 4), np.histogram(a, bins=[-1, 0, 0.5, 2]), np.histogram(x, 3, (-1, 2), True)
    np.histogram(x, bins=3, range=(-2, 1), weights=k), np.histogram(x, np.sort(q[0]).clip(-9, 9))[1]
    np.unique(x), np.unique(k, return_counts=True), np.unique(a, return_counts=True)
    np.unique(x, True, True), np.unique(k, return_inverse=True)
""")  # fmt: skip

TABLES["moments"] = Table(NUMBERS, takes_selections=True, text="""
    np.cov(x), np.cov(x, y), np.cov(a.T, bias=True), np.cov(a, rowvar=False, ddof=0)
    np.cov(a.T, b.T), np.cov(x, y, fweights=k + 1), np.cov(a.T, aweights=k + 0.5)
    np.cov(a.T, fweights=k, aweights=k + 1.0, ddof=0), np.corrcoef(x, y), np.corrcoef(x)
    np.corrcoef(a, rowvar=False), np.cov([x, y], dtype=complex)
""")  # fmt: skip

TABLES["searching"] = Table(REALS, takes_selections=True, text="""
    np.take(x, [0, -1]), a.take(k, 1), np.take(x, i, mode="clip"), np.take(a, [9], 0, mode="wrap")
    np.take(V, k), np.take(x, k > 0), np.take_along_axis(a, np.argsort(b, 1, stable=True), 1)
    np.nonzero(x), np.where(a > 0), np.flatnonzero(a), np.argwhere(a > 0), x.nonzero()
    a[np.ix_(k > 0, [0, 2])], np.compress(k > 0, a, axis=0), np.extract(a > 0, a)
    np.searchsorted(np.sort(x), s), np.sort(x).searchsorted(y, "right"), np.searchsorted([0, 1], a)
    np.searchsorted(x, 0.5, sorter=np.argsort(x)), np.digitize(x, [-1, 0, 1])
    np.digitize(x, [1, 0, -1], right=True), np.digitize(s, np.sort(k)), np.digitize(s, k[:3])
    np.isin(x, [0, 1]), np.isin(k, x, invert=True), np.isin(1, k), np.interp(x, [-1, 0, 2], q[0])
    np.interp(s, np.cumsum(k + 0.5) - 2, y), np.interp(a, np.cumsum(k) - 2, x, -5, right=u)
    np.interp([0, 1, 2.5], np.arange(len(x)), x), np.interp(x, [0], [s])
    np.interp(x, [0.5, 1.5, 1], V, period=2), np.interp(0.5, np.arange(len(k)), k * 1j)
""")  # fmt: skip

TABLES["calculus"] = Table(NUMBERS, takes_selections=True, text="""
    np.diff(x), np.diff(a, 2, 0), np.diff(x, prepend=0), np.diff(a, append=s, axis=0), np.diff(x, 0)
    np.diff(a, prepend=b), np.ediff1d(a), np.ediff1d(x, to_end=[s, u], to_begin=0), np.gradient(x)
    np.gradient(x, 0.5, edge_order=2), np.gradient(a)
    np.gradient(a, 2, [0, 1, 3])
    np.trapezoid(x), np.trapezoid(y, x), np.trapezoid(a, dx=0.5, axis=0), np.trapezoid(a, b, axis=0)
    np.trapezoid(a, x=V), np.convolve(x, V), np.convolve(x, [1, 2], "same"), np.convolve(V, x)
    np.convolve(x, q[0], mode="valid"), np.convolve(x, np.ones(4), "same"), np.convolve(x, y)
    np.correlate(x, q[0]), np.correlate(x, x, "full"), np.correlate(V[:2], x, "same")
    np.correlate(x, np.arange(4), "same"), np.convolve(x, np.arange(20.0), "valid")
""")  # fmt: skip

TABLES["uneven steps"] = Table(NUMBERS, takes_selections=True, fewest=2, text="""
    np.gradient(x, np.cumsum(k + 1)), np.gradient(a, np.cumsum(k + 0.5), axis=0, edge_order=2)
    np.gradient(x, np.arange(len(x)))
""")  # fmt: skip

TABLES["phases"] = Table(REALS, takes_selections=True, text="""
    np.unwrap(4 * x), np.unwrap(4 * a, axis=0), np.unwrap(x, period=1.0), np.unwrap(5 * x, 4.5)
""")  # fmt: skip

TABLES["products"] = Table(NUMBERS, takes_selections=True, text="""
    x @ y, np.matmul(a.T, b), a @ V, x @ a, np.stack([a, b]).mT @ x, np.dot(a, q), x.dot(2)
    np.outer(x, V), la.outer(x, y), np.inner(x, y), np.inner(a, b), np.inner(x, s), np.vdot(a, b)
    np.vecdot(a, b), la.vecdot(a, b, axis=0), np.cross(a, V), la.cross(a, b)
    la.multi_dot([x, a, q]), np.einsum("ij,ik->jk", a, b), np.einsum("i,i...", x, a)
    np.einsum("ij,j", a, V), np.tensordot(a, b), np.tensordot(x, a, 1)
    la.tensordot(a, b, axes=(1, 1)), np.tensordot(a, q, ([1], [0])), np.tensordot(x, V, 0)
""")  # fmt: skip

TABLES["polynomials"] = Table(NUMBERS, takes_selections=True, text="""
    np.polyval(q[0], x), np.polyval([1, 2], a), np.polyval(V, s), np.polyval(q[0], 2.0)
    np.polyval(x, 0.5), np.polyval(np.poly1d(V), x), P.polyval(x, q[0]), P.polyval(x, q)
    P.polyval(0.5, q[0]), np.vander(x, 3), np.vander(x, N=2, increasing=True), np.vander(q[0])
    P.polyvander(x, 2), np.polyder(q[0]), np.polyder(q[0], 2), np.polyint(q[0]), P.polyder(q[0])
    np.polyadd(q[0], [1, 2]), np.polysub([1], q[0]), np.poly1d(q[0])(x), np.poly1d(V)(x)
    np.poly1d(q[0]).deriv()(s), np.polyder(np.poly1d(q[0]))(s), np.polyval(np.poly1d(q[0]), s)
    p = np.poly1d(q[0]); p[0], p[2], p[3], p[-1], p[i - 2], +p.coeffs, p.c[0], p.order
    p = np.poly1d(q[0]); p.deriv(2).c, p.deriv(3)(s), p.integ().c, p.integ(2, k=[1, s]).c, (-p).c
    p = np.poly1d(q[0]); (p + 1).c, (2 - p).c, (p - p).c, (2 * p).c, (p * s).c, (p / 4).c
    p = np.poly1d(q[0]); p == p + 0, p != np.poly1d(V), np.polyadd(p, V).c, np.polysub(q[1], p).c
    p = np.poly1d(q[0]); np.polyint(p)(1), np.sum(p), np.polyint(q[0], 2, 1)
    isinstance(np.poly1d(q[0]), np.poly1d) * s
""")  # fmt: skip

TABLES["products of polynomials"] = Table(FLOATS, is_finite=True, text="""
    p = np.poly1d(q[0]); (p * p).c, (np.poly1d(V) * p).c, (p**3).c, (p**0).c, p(p).c, (p * V).c
    np.poly1d(q[0], True).c, np.polyval(q[0], np.poly1d(V)).c, np.poly1d(np.polyfit(W, x, 1))[1]
    p = np.poly1d(np.r_[1, q[0]]); list(p), len(p), abs(p.r).prod(), abs(np.roots(p)).prod()
""")  # fmt: skip

TABLES["unusual arguments"] = Table(("f8",), """
    np.convolve(x, V, 1), np.correlate(x, V, 2), np.tile(x[m], 0), np.round(x, 400), np.cov(s)
    np.take(x, []), x[:0][k[:0]], np.unravel_index(i % 5, 5), np.ravel_multi_index((i % 2,), 3)
    np.argwhere(s), np.roll(x, 1.0), np.roll(a, [1], (0, 1)), np.repeat(x[m], [2]), np.round(m)
    np.median(x[:0]), np.nanmedian(x[:0]), np.unique(x[:0]), np.roots(x[:1]), np.sum(x[m], where=m)
    np.sum(x[:1], where=m[:i]), np.arange(stop=i % 3), np.polyval([], x), np.insert(k, 0, [1.7, 2])
    np.cov(x, fweights=abs(y) > 0), np.array([s, u], int), np.pad(k, 1, constant_values=s)
    np.max(k, initial=s), np.sum(k, initial=s), la.cross(a.T, b.T, axis=0), np.digitize(x, [])
    ndimage.gaussian_filter1d(x, 1, mode="grid-wrap"), ndimage.gaussian_filter1d(x[:0], 1)
    np.fill_diagonal(q, []); q
    np.put(x, [], []); x
    np.putmask(a, (b > 0).ravel(), 1); a
    np.put_along_axis(a, k, s, None); a
    k[:2] = [s, u]; k
    c = np.array(a, order="F"); c.ravel()[0] = 5; c.ravel("F")[1] = 6; c
    c = np.copy(a, "F"); c.T.reshape(-1)[1] = s; c
    c = np.asarray(a.T, order="C"); c[0] = 5; a
""")  # fmt: skip

TABLES["options, for any length"] = Table(NUMBERS, takes_selections=True, text="""
    np.reshape(a, (-1, 3), order="F"), a.T.reshape(3, -1, order="F"), np.ravel(a=a)
    np.stack([a, b], 1).reshape(-1, 3), np.stack([a, b]).reshape(2, -1), np.ravel(a, order="F")
    np.stack([a, b]).reshape(2 * len(a), 3), np.concatenate(np.stack([a, b], 1), axis=1)
    np.concatenate(np.stack([a, b], 1)), np.concatenate(np.stack([a, b]), None), np.stack(a, 1)
    np.diag(x, 1), np.diag(x, k=-2), np.diag(a, -1), np.diagonal(a, 1), a.diagonal(-2, 1, 0)
    np.diagonal(np.stack([a, b]), 0, 1, 2), la.diagonal(a, offset=-1), np.diagonal(a[:, None] * V)
    np.diagonal(np.outer(x, y), 1), np.trace(a, -1), la.trace(np.outer(x, y), offset=1)
    np.trace(a, dtype=complex), np.trace(np.stack([a, b], -1)), np.size(a, axis=-1)
    np.cross(a.T, b.T, axis=0), np.cross(a, V, axisc=0), np.einsum("ii", np.outer(x, y))
    np.einsum("ii->i", np.outer(x, y)), np.dot(V, np.stack([a.T, b.T])), np.stack([a, b]) @ V
    np.stack([a, b], 1) @ b[:, :, None], np.vecdot(a, b, axis=0)
    np.zeros_like(s, shape=len(x)), np.ones_like(q, shape=(2, len(x))), np.angle(z=x, deg=True)
    np.sum(a=a, axis=0), np.max(x, where=True), np.cumsum(a=x, dtype=complex), np.real(val=x)
    np.fmod(k > 0, k >= 0).astype(int), np.tril(a), np.triu(np.outer(x, y), 1), np.triu(x)
""")  # fmt: skip

TABLES["any order"] = Table(FLOATS, takes_selections=True, is_finite=True, fewest=1, text="""
    la.norm(x, -1), la.norm(x, -np.inf), la.norm(a, -1), la.norm(a, -np.inf), la.norm(a, -2)
    la.norm(a, -2, 0, True), la.vector_norm(a, ord=-1), la.norm(a, "nuc", keepdims=True)
    la.vector_norm(np.stack([a, b], 1), axis=(0, 2), ord=3), la.norm(np.stack([a, b], 1), 2, (1, 2))
    la.vector_norm(a[:, None] * b, axis=(1, 2)), la.vector_norm(a, ord=np.inf, keepdims=True)
    la.multi_dot([x, a, b.T, y])
""")  # fmt: skip

TABLES["selections of one entry"] = Table(REALS, """
    x / x[x == x.max()], x[m] - x[:i][-1:], x[k == 2] * y[k == 0], x[:i] + y[m], a - a[:i]
    a[:, m[:3]] * a[k == 2], np.where(m[:i], x[:i], y[k == 2]), x[:1][m[:1]] + y[:i]
    a[np.flatnonzero(k == 2), k[:i]], np.einsum("i,i", x[:i], y), x[k == 2].squeeze(0)
    x[:] = y[k == 2]; x
    x[m] = y[:i]; x
    x[m] -= y[k == 2]; x
    a[0] = b[k == 2]; a
""")  # fmt: skip

TABLES["fits"] = Table(FLOATS, takes_selections=True, is_finite=True, roundings=1e5, text="""
    np.polyfit(x, y, 1), np.polyfit(np.arange(len(a)) + 1, a, deg=2), np.polyfit(x, y, 1, w=k + 1)
    np.polyfit(x, y, 1, cov=True), np.polyfit(x, a, 1, 1e-6, cov=True), P.polyfit(x, y, 2)
    np.polyfit(x, y, 0, cov="unscaled"), np.polyfit(x, y, 1, full=True), P.polyfit(x, a, 1, w=k + 1)
    la.lstsq(a.T, V)[0], la.pinv(a), la.matrix_rank(a), la.svdvals(a)
    la.svd(a, compute_uv=False)
    g = a @ a.T + np.eye(len(a)); la.solve(g, x), la.inv(g), la.cholesky(g), la.det(g)
    g = a @ a.T + np.eye(len(a)); la.slogdet(g), linalg.solve(g, b, assume_a="pos")
    g = np.outer(np.sort(x), y); la.svd(g, compute_uv=False, hermitian=True)
    g = np.outer(x, np.sort(y)) + np.eye(len(a)); la.pinv(g, hermitian=True)
    g = np.outer(np.sort(x), x); la.matrix_rank(g, hermitian=True, tol=1e-3)
    la.eigh(a.T @ a)[0], la.eigvalsh(a.T @ a)
    g = a @ a.T + np.eye(len(a)); linalg.cho_solve(linalg.cho_factor(g), x)
    g = a @ a.T + np.eye(len(a)); linalg.solve_triangular(la.cholesky(g), x, lower=True)
    linalg.pinv(a), float(linalg.norm(x)), tuple(stats.linregress(x, y))
    stats.linregress(x=k, y=y).intercept_stderr, stats.linregress(x, y, alternative="less").pvalue
""")  # fmt: skip

TABLES["fits of series with gaps"] = Table(REALS, roundings=1e5, text="""
    np.polyfit(W, x, 1), P.polyfit(W, x, 2), np.polyfit(W, x, 1, w=k + 1)
    stats.linregress(W, x)[:3], stats.linregress(x, y)[:2]
""")  # fmt: skip

TABLES["tall"] = Table(FLOATS, takes_selections=True, is_finite=True, roundings=1e5, fewest=4,
    text="""
    la.lstsq(a, x)[:2], la.lstsq(a, b, rcond=None)[0], int(la.lstsq(a, x)[2]), la.lstsq(a, x)[3]
    linalg.lstsq(a, x), abs(la.svd(a, full_matrices=False).Vh), abs(la.svd(a, False).U)
    abs(la.svd(a)[2][-1]), np.cov(a, b, False), P.polyfit(x, y, 1, full=True)
""")  # fmt: skip

TABLES["solvers"] = Table(("f8", "f4", "c16"), is_finite=True, roundings=1e4, text="""
    linalg.inv(q), linalg.det(q, check_finite=False), linalg.expm(q), linalg.svdvals(a)
    linalg.lu_factor(q), linalg.lu_solve(linalg.lu_factor(q), V, trans=1), linalg.lu(a)
    linalg.lu(q, permute_l=True), linalg.polar(q, "left"), linalg.solve(q, V)
    float(linalg.norm(q, 1))
    linalg.solve(q.real, a.real.T, transposed=True), linalg.solve(q, V, assume_a="sym")
    g = q + 1j * np.triu(q, 1); np.fill_diagonal(g, 1); linalg.solve(g, V, True, assume_a="her")
    g = a.conj().T @ a; linalg.solve(g, V, assume_a="pos"), linalg.cholesky(g)
    g = a.conj().T @ a; linalg.cholesky(g, True), linalg.cho_solve(linalg.cho_factor(g, True), q)
    g = a.conj().T @ a; linalg.eigh(g)[0], abs(linalg.eigh(g, b.conj().T @ b, lower=False)[1])
    g = a.conj().T @ a; linalg.eigvalsh(g, subset_by_index=[0, 1])
    g = a.conj().T @ a; linalg.eigh(g, eigvals_only=True)
    linalg.solve_triangular(q, V, "T", unit_diagonal=True), linalg.solve_triangular(q, b.T, lower=1)
    np.sort(abs(linalg.eigvals(q))), np.sort(abs(linalg.eig(q)[0])), linalg.svd(a)[1]
    linalg.eig(q, right=False).sum(), linalg.svd(a, compute_uv=False, lapack_driver="gesvd")
    linalg.qr(a, mode="economic"), linalg.qr(a, mode="r"), linalg.qr(q), linalg.lstsq(a, x)
    linalg.lstsq(a, b), linalg.lstsq(q.real, V), linalg.pinv(a, rtol=0.5)
    linalg.block_diag(q, s, V)
    linalg.toeplitz(x), linalg.toeplitz(x, V), np.sort(abs(np.roots(x[:4])))
    linalg.block_diag(q, q)
    la.cond(q), la.matrix_norm(q), la.matrix_power(q, 2), la.qr(a), la.matmul(a, q), la.det(q)
    la.eigvals(q).sum().astype(complex), abs(la.eig(q)[0]).max()
""")  # fmt: skip

TABLES["special"] = Table(REALS, takes_selections=True, text="""
    special.erf(x), special.erfc(x), special.ndtr(x), special.gammaln(4 * x), special.expit(x)
    special.gamma(4 * x), special.logit(x), special.xlogy(x, y), special.xlogy(2, x)
    special.logsumexp(x), special.logsumexp(a, axis=1, keepdims=True), special.logsumexp(x, b=k)
    special.logsumexp(a, 1, V), special.logsumexp([s, u]), special.softmax(x), special.softmax(a, 1)
    stats.norm.pdf(x), stats.norm.cdf(x, 1, s), stats.norm.sf(x, loc=y), stats.norm(s, 2).cdf(x)
    stats.norm.logpdf(x, scale=2), stats.norm(scale=u).pdf(0.5), stats.median_abs_deviation(x)
    stats.median_abs_deviation(a, scale="normal"), stats.median_abs_deviation(a, None, np.median)
    stats.median_abs_deviation(x, nan_policy="omit"), stats.zscore(x), stats.zscore(a, 1, ddof=1)
    stats.zscore(x, nan_policy="omit"), signal.detrend(a, 0, "constant")
""")  # fmt: skip

TABLES["complex numbers"] = Table(("c16", "c8"), takes_selections=True, is_finite=True, text="""
    special.erf(x), special.erfc(x), special.ndtr(x), special.gamma(x), special.logsumexp(x)
    special.logsumexp(a, 1, V), np.median(x), np.nanmedian(a, 1)
""")  # fmt: skip

TABLES["ufuncs without steps"] = Table(FLOATS, takes_selections=True, is_finite=True, text="""
    special.j0(x), special.jv(k, x), special.jv(V, abs(a)), special.airy(x), np.modf(a)
    np.nextafter(x, y[:1] * 0 + s), special.j1(x, dtype=float), np.gcd.reduce(6 * k + 4)
    special.agm.accumulate(abs(x)), special.agm.accumulate(abs(a), 1), special.agm.reduce(abs(a))
    np.gcd.reduce(np.outer(k, [2, 4]), None), special.beta.outer(abs(x), abs(V))
    np.logaddexp2.reduce(a, 1, keepdims=True), np.logaddexp2.reduce(x, initial=2)
    np.spacing(x, out=y, where=k > 0); y
    np.logaddexp2(2, s, out=y, where=k > 0); y
    special.j0(V, a); a
    np.modf(x, out=(None, y)), y
    r = np.zeros((2, 3)); np.modf(q[0], *r); r
    r = np.zeros((2, 3)); np.modf(q[0], out=tuple(r)); r
    special.j0(x, out=k, casting="unsafe"); k
""")  # fmt: skip

TABLES["trends"] = Table(NUMBERS, takes_selections=True, is_finite=True, text="""
    signal.detrend(x), signal.detrend(a, axis=0, type="linear")
""")  # fmt: skip

TABLES["filters"] = Table(REALS, """
    signal.savgol_filter(x, 5, 2, mode="mirror"), signal.savgol_filter(x, 4, 2, mode="nearest")
    signal.savgol_filter(a, 3, 1, 1, 0.5, 0, "constant", 2)
    signal.savgol_filter(x, 3, 1, mode="wrap")
    ndimage.gaussian_filter1d(x * 1.0, 1.5), ndimage.gaussian_filter1d(a * 1.0, 0.7, 0, order=1)
    ndimage.gaussian_filter(a * 1.0, 1)
    ndimage.gaussian_filter(t * 1.0, (0, 1, 0.5), mode="nearest")
    ndimage.gaussian_filter(a * 1.0, 1, (0, 2), mode="constant", cval=2.0, truncate=2)
    ndimage.gaussian_filter(t * 1.0, 2, mode="wrap", radius=1, axes=(1,))
    ndimage.gaussian_filter1d(x * 1.0, 3, mode="mirror")
""")  # fmt: skip

TABLES["filters with fitted ends"] = Table(REALS, is_finite=True, text="""
    signal.savgol_filter(x, 5, 2), signal.savgol_filter(a, 7, 3, deriv=2, delta=0.5, axis=0)
    signal.savgol_filter(x, window_length=4, polyorder=1), signal.savgol_filter(x, 1, 0)
""")  # fmt: skip

"""A call of each function of the vocabulary, for an item of any length.

A case is one line. Its last statement is its result, and its operands are the names of `OPERANDS`
that it uses. A result whose length depends on the data is summed. One that is not unique, such as
an eigenvector, is replaced by something that is.
"""

from __future__ import annotations

import math

import numpy as np


def _side(length: int) -> int:
    return math.isqrt(length)


def _square(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    side = _side(length)
    return rng.normal(size=(count, side, side)) / side**0.5 + 3 * np.eye(side)


def _definite(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    a = _square(rng, count, length)
    return a + a.mT


def _with_gaps(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    return np.where(rng.random((count, length)) < 0.1, np.nan, rng.normal(size=(count, length)))


def _labels(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    return rng.integers(0, length, (count, length))


#: ``operand(rng, count, length)`` gives so many items, of about so many entries.
OPERANDS = {
    **dict.fromkeys("xy", lambda rng, count, length: rng.normal(size=(count, length))),
    # Between 0 and 1, rising, with NaN, and masked.
    "p": lambda rng, count, length: rng.uniform(0.01, 0.99, (count, length)),
    "t": lambda rng, count, length: rng.uniform(0.5, 1.5, (count, length)).cumsum(1) / length,
    "g": _with_gaps,
    "m": lambda *sizes: np.ma.masked_invalid(_with_gaps(*sizes)),
    # Integers below the length.
    **dict.fromkeys("kj", _labels),
    # Two matrices, one that is positive definite, and a tall one of four columns.
    **dict.fromkeys("ab", _square),
    "s": _definite,
    "d": lambda rng, count, length: rng.normal(size=(count, max(length // 4, 5), 4)),
    # As long as the side of a matrix.
    **dict.fromkeys("vw", lambda rng, count, length: rng.normal(size=(count, _side(length)))),
}

#: What the cases may use besides their operands.
PRELUDE = """
import math
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import polynomial
from scipy import fft, integrate, interpolate, linalg, ndimage, optimize, signal, special, stats
from scipy.spatial import distance

def decay(t, height, rate):
    return height * np.exp(-rate * t)
"""

#: For each call, the functions that take the place of its braces.
_FAMILIES = {
    "np.{}(x)": """
        negative absolute sign floor ceil trunc fix rint exp exp2 expm1 sin cos tan tanh sinh cosh
        arctan arcsinh cbrt isnan isfinite isinf signbit square deg2rad rad2deg reciprocal sinc
        angle sum max min argmax argmin mean var std ptp cumsum sort argsort median diff ediff1d
        gradient trapezoid unwrap copy flip zeros_like count_nonzero float32""",
    "np.{}(p)": "sqrt log log1p log2 log10 arcsin arccos arctanh",
    "np.{}(1 + p)": "arccosh",
    "np.{}(1 + x / 1000)": "prod cumprod",
    "np.{}(1 + g / 1000)": "nanprod nancumprod",
    "np.{}(x > 4)": "any logical_not",
    "np.{}(x < 4)": "all",
    "np.{}(x, y)": """
        add multiply divide remainder floor_divide fmod maximum fmax less hypot arctan2 copysign
        logaddexp heaviside isclose allclose array_equal dot vecdot append cov corrcoef""",
    "np.{}(p, x)": "power float_power",
    "np.{}(k, j)": "bitwise_and floor_divide remainder isin",
    "np.{}(g)": """
        nansum nancumsum nanmax nanmin nanargmax nanargmin nanmean nanvar nanstd nanmedian
        nan_to_num""",
    "np.{}(g, [0.1, 0.9])": "nanquantile nanpercentile",
    "np.{}(x, [0.1, 0.9])": "quantile percentile",
    "np.{}([x, y])": "concatenate stack hstack vstack column_stack dstack block array",
    "np.{}(x > 0).sum()": "flatnonzero argwhere",
    "np.{}(x > 0, y).sum()": "compress extract",
    "np.{}(a)": "transpose diagonal tril triu trace rot90 cov",
    "np.{}(a, b)": "matmul inner tensordot vdot",
    "np.{}(v, w)": "outer kron meshgrid subtract.outer",
    "np.{}(v)": "diag diagflat vander",
    "np.{}(x, y[:5])": "convolve correlate",
    "np.{}(x, v)": "convolve correlate isin",
    "np.{}.accumulate(x)": "maximum subtract logaddexp",
    "np.{}.reduce(x)": "subtract logaddexp",
    "np.ma.{}(m)": "count sum mean std max argmax median",
    "np.linalg.{}(a)": "inv svdvals cond pinv matrix_rank matrix_norm norm slogdet",
    "np.linalg.{}(s)": "cholesky eigvalsh",
    "np.linalg.{}(x)": "norm vector_norm",
    "linalg.{}(a)": "inv svdvals pinv lu_factor lu polar",
    "linalg.{}(s)": "cholesky eigvalsh",
    "special.{}(x)": "erf erfc ndtr expit logsumexp softmax j0",
    "special.{}(p)": "gamma gammaln logit",
    "stats.{}(x)": "zscore median_abs_deviation norm.pdf norm.logpdf norm.cdf norm.sf",
    "{}(x)": "sum max math.fsum linalg.norm signal.detrend",
}

_CALLS = """
np.subtract(np.positive(x), np.fabs(y)), np.minimum(x, y), np.fmin(x, y)
np.less_equal(x, y), np.greater(x, y), np.greater_equal(x, y), np.equal(x, y), np.not_equal(x, y)
np.bitwise_or(k, j), np.bitwise_xor(k, j), np.invert(k), np.left_shift(k, 2), np.right_shift(k, 2)
np.logical_and(x > 0, y > 0), np.logical_or(x > 0, y > 0), np.logical_xor(x > 0, y > 0)
np.isposinf(x), np.isneginf(x), np.isreal(x), np.iscomplex(x)
z = x + 1j * y; np.real(np.conjugate(z) * z), np.imag(z * z), abs(z)
np.degrees(np.radians(x)), np.amax(x), np.amin(x)
np.round(x, 2), np.around(y)
np.where(x > 0, x, y)
np.clip(x, -1, 1)
np.astype(x, np.int32)
np.select([x < -1, x > 1], [y, -y], 0.0)
np.choose(k % 3, [x, y, p])
np.piecewise(x, [x < 0], [np.sin, np.cos])
np.vectorize(math.erf)(x)
np.apply_along_axis(np.mean, 1, a)
np.average(x, weights=p)
np.partition(x, len(x) // 3)[len(x) // 3]
x[np.argpartition(x, len(x) // 3)[len(x) // 3]]
x[k]
x[x > 0].mean()
np.sort(x[x > 2.5]).sum()
np.exp(x[x > 2.5]).sum()
z = x[x > 2.5]; abs(z[:, None] - z).sum()
np.take(x, k)
np.take_along_axis(x, k, 0)
np.nonzero(x > 0)[0].sum()
a[np.ix_(v > 0, w > 0)].sum()
np.unravel_index(k, (len(k), 2))
np.ravel_multi_index((k, j), (len(k), len(k)))
z = np.zeros(len(x)); z[k] = x; z
z = np.ones(len(x)); np.put(z, k, x); z
z = np.full(len(x), 2.0); np.put_along_axis(z, k, x, 0); z
z = np.ones_like(x); np.putmask(z, y > 0, x); z
z = np.full_like(x, 2); np.place(z, y > 0, x); z
z = np.empty_like(x); np.copyto(z, x); z
z = np.empty(a.shape); z[...] = a; np.fill_diagonal(z, v); z
np.searchsorted(t, p)
np.searchsorted(t, p[0])
np.digitize(p, t)
np.digitize(x, np.linspace(-3, 3, 20))
np.interp(p, t, y)
np.interp(np.linspace(0, 1, len(t)), t, y)
np.interp(p[0], t, y)
np.unique(k).sum()
np.unique(k, return_counts=True)[1].max()
np.unique(k, return_inverse=True)[1]
np.bincount(k, minlength=len(k))
np.bincount(k % 10, x, minlength=10)
np.histogram(x)
np.histogram(x, 100, (-3, 3), weights=p)[0]
np.histogram(x, len(x), (-3, 3))[0]
np.histogram(p, t)[0]
np.arange(len(x)) * x + np.linspace(x[0], x[1], len(x))
np.logspace(x[0], x[1], len(x))
a + np.eye(len(a)) + np.identity(len(a))
np.reshape(np.ravel(np.swapaxes(a, 0, 1)), (-1, 1))
np.squeeze(np.moveaxis(np.expand_dims(np.matrix_transpose(a), 0), 0, 1))
np.flipud(np.fliplr(np.linalg.matrix_transpose(a)))
np.ascontiguousarray(np.atleast_2d(np.atleast_1d(np.asanyarray(np.asarray(x)))))
np.broadcast_to(v, a.shape) + np.broadcast_arrays(w, a)[0]
a[np.triu_indices_from(a)], a[np.tril_indices_from(a)], a[np.diag_indices_from(a)]
np.split(x, [3])[1], np.array_split(x, 3)[0], np.hsplit(d, 2)[0], np.vsplit(d, [2])[1]
np.r_[x, 0, y]
z = v[v > 0]; z[np.triu_indices(len(z), 1)[0]].sum(), z[np.tril_indices(len(z))[1]].sum()
np.insert(x, 3, 0.0)
np.insert(x, k[0], 0.0)
np.delete(x, 3)
np.delete(x, k[:3]).sum()
np.tile(x, 2)
np.repeat(x, 2)
np.roll(x, 3)
np.roll(x, k[0])
np.pad(x, 3)
np.pad(x, 3, "reflect")
sliding_window_view(x, 5).mean(1)
np.lexsort((x, k))
z = np.zeros(len(x)); np.add.at(z, k, x); z
np.fromiter(x, float)
sliding_window_view(x, len(v)).max(1)
np.polyval(y[:4], x)
np.polyval(v, p)
np.polyval(x, p[0])
np.poly1d(y[:4])(x)
polynomial.polyval(x, y[:4])
np.polyfit(t, y, 2)
polynomial.polyfit(t, y, 2)
polynomial.polyvander(x, 3)
np.polyder(x), np.polyint(x), polynomial.polyder(x), np.polyadd(x, y), np.polysub(x, y)
np.sort(abs(np.roots(v)))
np.ma.filled(m, 0), np.ma.getmaskarray(m), np.ma.count_masked(m)
np.ma.compressed(m).sum()
np.cross(d[:, :3], d[:, 1:]), np.linalg.cross(d[:, 1:], d[:, :3])
np.einsum("ij,jk,k", a, b, v)
np.einsum("ij,ij->i", d, d)
a @ v
d.T @ d
np.linalg.multi_dot([a, b, v])
np.linalg.matmul(a, b), np.linalg.tensordot(a, b), np.linalg.outer(v, w), np.linalg.vecdot(a, b)
np.linalg.diagonal(a), np.linalg.trace(a)
np.linalg.matrix_power(a, 5)
np.linalg.det(a / 3), linalg.det(a / 3)
np.linalg.solve(a, v)
np.linalg.lstsq(d[:, :3], d[:, 3])[0]
abs(np.linalg.qr(a).R)
np.linalg.svd(d, full_matrices=False).S
abs(np.linalg.svd(a).U)
abs(np.linalg.eigh(s).eigenvectors)
np.sort(abs(np.linalg.eigvals(a))), np.sort(abs(linalg.eigvals(a)))
abs(np.linalg.eig(a).eigenvectors).sum(), abs(linalg.eig(a)[1]).sum()
linalg.solve(a, v)
linalg.solve_triangular(a, v)
linalg.lu_solve(linalg.lu_factor(a), v)
linalg.cho_solve(linalg.cho_factor(s), v)
linalg.lstsq(d[:, :3], d[:, 3])[0]
linalg.expm(a)
abs(linalg.qr(a)[0])
abs(linalg.svd(a)[0])
abs(linalg.eigh(s)[1])
linalg.block_diag(a, b)
linalg.toeplitz(v)
ndimage.gaussian_filter1d(x, 2.0)
ndimage.gaussian_filter1d(x, len(v) / 8)
ndimage.gaussian_filter(a, 1.5)
signal.savgol_filter(x, 7, 2)
special.xlogy(x, p)
stats.norm(x[0], p[0]).pdf(x)
stats.linregress(x, y).slope
optimize.nnls(d[:, :3], d[:, 3])[1]
optimize.brentq(lambda c: np.tanh(x - c).sum(), -9, 9)
optimize.curve_fit(decay, t, decay(t, 2, 3) + y / 1000, (1, 1))[0]
optimize.least_squares(lambda c: decay(t, c[0], c[1]) - decay(t, 2, 3) - y / 1000, (1, 1)).x
sorted(x)[len(x) // 2]
min(x), any(x > 4), all(x < 4), math.prod(1 + x / 1000)
math.dist(x, y), math.hypot(x[0], y[0])
sum(math.sqrt(value) * math.log(value) for value in p)
"""

CASES = (
    *(call.format(name) for call, names in _FAMILIES.items() for name in names.split()),
    *_CALLS.strip().splitlines(),
)

#: Why a function has no case, with the modules or the functions for which that holds.
WITHOUT_CASES = {
    "It takes single numbers or Python's objects, so it has no length.": """
        math cmath builtins operator copy functools
        object.__getattribute__ object.__setattr__ object.__delattr__
        np.ndarray.item np.bool np.int8 np.int16 np.int64 np.longlong np.uint8 np.uint16 np.uint32
        np.uint64 np.ulonglong np.intc np.uintc np.float16 np.float64 np.complex64 np.complex128""",
    "It only looks at shapes and types.": """
        np.shape np.ndim np.size np.result_type np.iscomplexobj np.isrealobj np.isscalar np.iterable
        np.ma.isMaskedArray np.can_cast np.broadcast_shapes np.finfo np.iinfo
        np.may_share_memory np.shares_memory""",
    "It has the steps of a namesake that has a case.": """
        np.ma.prod np.ma.var np.ma.min np.ma.ptp np.ma.argmin np.ma.cumsum np.ma.cumprod np.ma.all
        np.ma.any np.ma.getmask np.ma.is_masked np.ndarray.flat np.trapz
        np.fft.fft np.fft.ifft np.fft.hfft np.fft.ihfft np.fft.ifft2 np.fft.rfft2 np.fft.irfft2
        np.fft.fftn np.fft.ifftn np.fft.rfftn np.fft.irfftn
        np.fft.fftfreq np.fft.rfftfreq fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft fft.fft2
        fft.ifft2 fft.rfft2 fft.irfft2 fft.hfft2 fft.ihfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn
        fft.hfftn fft.ihfftn fft.idct fft.fftfreq fft.rfftfreq
        fft.next_fast_len signal.csd signal.lfilter_zi ndimage.correlate1d ndimage.rank_filter
        ndimage.uniform_filter ndimage.maximum_filter ndimage.minimum_filter
        ndimage.minimum_filter1d fftpack.fft fftpack.ifft fftpack.dct fftpack.idct
        signal.convolve signal.correlate ndimage.correlate ndimage.percentile_filter
        np.asfortranarray""",
    "It is a part of a function of SciPy's that is traced, and has a case.": """
        signal._signaltools._validate_pad signal._peak_finding._local_maxima_1d
        signal._peak_finding._select_by_peak_distance signal._peak_finding._peak_prominences
        signal._peak_finding._peak_widths ndimage._filters._min_or_max_filter
        ndimage._morphology._binary_erosion
        stats._kde.gaussian_kernel_estimate[float] stats._kde.gaussian_kernel_estimate[double]""",
    "No plain loop can call it but through us. The commands table and fits time it.": "dasklinalg",
}

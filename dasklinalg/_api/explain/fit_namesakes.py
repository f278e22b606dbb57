"""Each fit as a user of NumPy and SciPy would compute it for one series.

A fit may have several minima. So where the loop ends elsewhere, it starts again from our answer,
which is right if the loop stays there.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.optimize
import scipy.special

from dasklinalg._api.explain.reference import Operands, Outputs, Reference

_Options = Mapping[str, Any]

_STAYS = "the loop ends elsewhere, but stays at our answer if it starts there"
_MOST_REWEIGHTINGS = 500


def _curve_fit(options: _Options) -> Reference:
    f, settings = options["f"], options["settings"]
    keywords = {"absolute_sigma": options["absolute_sigma"], "check_finite": False}
    if settings.loss != "linear":
        keywords |= {"loss": settings.loss, "f_scale": settings.f_scale, "method": "trf"}

    def data(given: Operands) -> tuple[Any, Any, Any, Any]:
        """x, y, sigma, and which points are used."""
        x = np.asarray(given.get("xdata", options.get("xdata")), float)
        y = given["ydata"].astype(float)
        sigma = np.broadcast_to(given.get("sigma", 1.0), y.shape).astype(float)
        is_kept = ~np.isnan(y + sigma)
        if x.ndim and x.shape[-1] == len(y):
            is_kept &= ~np.isnan(x).reshape(-1, len(y)).any(axis=0)
        return x, y, sigma, is_kept

    def fit(given: Operands, start: Any = None, **stopping: float) -> Any:
        x, y, sigma, is_kept = data(given)
        if not (options["omits"] or is_kept.all()) or np.isinf(y).any():
            raise ValueError("the series has gaps")
        ends = given.get("lower", -np.inf), given.get("upper", np.inf)
        lower, upper = (np.broadcast_to(end, options["count"]) for end in ends)
        if start is None:
            start = given["p0"] if "p0" in given else _inside(lower, upper)

        # The model gets all of x, whatever gaps the series has.
        def model(_: Any, *parameters: Any) -> Any:
            return np.broadcast_to(f(x, *parameters), y.shape)[is_kept]

        return scipy.optimize.curve_fit(
            *(f, x, y) if is_kept.all() else (model, None, y[is_kept]),
            p0=np.asarray(start, float),
            sigma=sigma[is_kept] if "sigma" in given else None,
            bounds=(lower, upper),
            **keywords,
            **stopping,
        )

    def comparable(outputs: Outputs, given: Operands) -> Outputs:
        """The curve, and the parameters with their errors if the data can tell them all apart."""
        (popt, pcov), (x, y, _, is_kept) = (np.asarray(z, float) for z in outputs), data(given)
        curve = np.broadcast_to(f(x, *popt), y.shape)[is_kept]
        errors = np.sqrt(pcov.diagonal())
        ranges = np.ma.array([popt - errors, popt + errors], mask=not np.isfinite(errors).all())
        return curve, ranges

    return Reference(
        "scipy.optimize.curve_fit",
        fit,
        comparable,
        lambda ours, given: fit(given, ours[0], ftol=1e-12, xtol=1e-12),
        _STAYS,
        tolerance=3e-3,
        fails_differently=True,
    )


def _inside(lower: Any, upper: Any) -> Any:
    """SciPy's first guess, which it makes only for a model whose parameters have names."""
    one_sided = np.where(np.isfinite(lower), lower + 1, np.where(np.isfinite(upper), upper - 1, 1))
    return np.where(np.isfinite(upper - lower), (lower + upper) / 2, one_sided)


def _nnls(options: _Options) -> Reference:
    def comparable(outputs: Outputs, given: Operands) -> Outputs:
        """Several solutions may be equally good, and the residual may be only rounding error."""
        (x, rnorm), size = outputs, np.linalg.norm(given["b"])
        return given["a"] @ x + size, rnorm + size, np.minimum(x, 0)

    return Reference(
        "scipy.optimize.nnls",
        lambda given: scipy.optimize.nnls(given["a"], given["b"]),
        comparable,
        tolerance=1e-9,
        fails_differently=True,
    )


def _huber(z: Any) -> tuple[Any, Any]:
    """The weights, and the slopes of the influence."""
    return 1.345 / np.maximum(abs(z), 1.345), 1.0 * (abs(z) <= 1.345)


def _bisquare(z: Any) -> tuple[Any, Any]:
    square = np.minimum(np.square(z / 4.685), 1)
    return np.square(1 - square), (1 - square) * (1 - 5 * square)


def _robust_fit(options: _Options, given: Operands, start: Any = None) -> Any:
    a, b = given["a"].astype(float), given["b"].astype(float)
    is_kept = ~np.isnan(b + a.sum(axis=1)) | (not options["omits"])
    a, b = np.asarray_chkfinite(a[is_kept]), np.asarray_chkfinite(b[is_kept])
    (m, n), norm = a.shape, _huber if options["norm"] == "huber" else _bisquare
    if m < max(n + 1, options["min_count"]):
        raise ValueError("too few rows are left")
    q, r = np.linalg.qr(a)
    fitted = q @ (b @ q) if start is None else a @ start
    for _ in range(_MOST_REWEIGHTINGS):
        scale = np.median(abs(b - fitted)) / scipy.special.ndtri(0.75)
        if not scale > 1e-12 * abs(b).max():
            raise ValueError("most rows are fitted exactly")
        weights, slopes = norm(z := (b - fitted) / scale)
        step = q @ np.linalg.solve(q.T * weights @ q, weights * (b - fitted) @ q)
        if abs(step).max() <= 1e-8 * scale:
            break
        fitted = fitted + step
    else:
        raise RuntimeError("the fit has not converged")
    inverse, correction = np.linalg.inv(r), 1 + n / m * slopes.var() / slopes.mean() ** 2
    deviation = correction * scale * np.linalg.norm(z * weights) / abs(slopes.mean())
    params, bse = (
        inverse @ (fitted @ q),
        np.linalg.norm(inverse, axis=1) * deviation / (m - n) ** 0.5,
    )
    every_weight = np.full(len(is_kept), np.nan)
    every_weight[is_kept] = weights
    t = params / bse
    return params, bse, t, 2 * scipy.special.ndtr(-abs(t)), scale, every_weight, m


def _robust_regress(options: _Options) -> Reference:
    return Reference(
        "reweighted least squares in NumPy",
        functools.partial(_robust_fit, options),
        # A tiny p-value has many times the relative error of its t-value.
        lambda outputs, given: [*outputs[:3], 1 + outputs[3], *outputs[4:]],
        lambda ours, given: _robust_fit(options, given, ours[0]),
        _STAYS,
        tolerance=1e-5,
        fails_differently=True,
    )


#: By the name of the fit: what makes its reference of its options.
FIT_REFERENCES: dict[str, Callable[[_Options], Reference]] = {
    "curve_fit": _curve_fit,
    "nnls": _nnls,
    "robust_regress": _robust_regress,
}

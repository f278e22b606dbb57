"""Each fit as a user of NumPy and SciPy would compute it for one series."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

_Options = Mapping[str, Any]

_MOST_REWEIGHTINGS = 500


def _weighted(omits: bool, a: Any, b: Any, weights: Any, least: int) -> tuple[Any, Any, Any, Any]:
    """The rows that are used times the roots of their weights, those roots, and which they are."""
    roots = np.ones(len(a), a.real.dtype) if weights is None else np.sqrt(weights)
    is_kept = (roots != 0) & ~(omits & np.isnan(np.column_stack([a, b, roots])).any(axis=1))
    if is_kept.sum() < least or (weights is not None and (weights < 0).any()):
        raise ValueError("too few rows are left, or a weight is negative")
    a, b = (np.asarray_chkfinite((x.T * roots).T[is_kept]) for x in (a, b))
    return a, b, roots[is_kept], is_kept


def lstsq(options: _Options, a: Any, b: Any, weights: Any = None) -> Any:
    count = min(a.shape)
    if options["omit"] or weights is not None:
        a, b, _, _ = _weighted(options["omit"], a, b, weights, 1)
    x, residuals, rank, s = np.linalg.lstsq(a, b, options["rcond"])
    if not residuals.size:
        residuals = np.square(abs(b - a @ x)).sum(axis=0)
    return x, residuals, rank, s if len(s) == count else np.pad(s, (0, count - len(s)))


def lstsq_beside_data(outputs: Any, options: _Options, b: Any, **others: Any) -> Any:
    """Residuals may be nothing but the rounding errors of the data."""
    x, residuals, rank, s = outputs
    return x, np.sqrt(residuals) + np.nanmax(abs(b), axis=0, initial=0), rank, s


def nnls_fitted(outputs: Any, options: _Options, a: Any, b: Any) -> Any:
    """Several solutions may be equally good."""
    (x, rnorm), size = outputs, np.linalg.norm(b)
    return a @ x + size, rnorm + size, np.minimum(x, 0)


def regress(options: _Options, a: Any, b: Any, weights: Any = None) -> Any:
    least = max(a.shape[1], options["min_count"])
    a, b, roots, _ = _weighted(options["omit"], a.astype(float), b.astype(float), weights, least)
    (m, n), (q, r) = a.shape, np.linalg.qr(a)
    inverse, left = np.linalg.inv(r), np.square(b - q @ (b @ q)).sum()
    params = inverse @ (b @ q)
    bse = np.sqrt(np.square(inverse).sum(axis=1) * (left / (m - n) if m > n else np.nan))
    has_constant = np.allclose(q @ (roots @ q), roots, rtol=1e-6, atol=0)
    total = np.square(b - has_constant * roots * (b @ roots) / (roots @ roots)).sum()
    t = params / bse
    return params, bse, t, 2 * scipy.special.stdtr(m - n, -abs(t)), 1 - left / total, m


def robust_regress(options: _Options, a: Any, b: Any, start: Any = None) -> Any:
    least = max(a.shape[1] + 1, options["min_count"])
    a, b, _, is_kept = _weighted(options["omits"], a.astype(float), b.astype(float), None, least)
    (m, n), (q, r) = a.shape, np.linalg.qr(a)
    fitted = q @ (b @ q) if start is None else a @ start
    for _ in range(_MOST_REWEIGHTINGS):
        scale = np.median(abs(b - fitted)) / scipy.special.ndtri(0.75)
        z = (b - fitted) / scale
        if options["norm"] == "huber":
            weights, slopes = 1.345 / np.maximum(abs(z), 1.345), 1.0 * (abs(z) <= 1.345)
        else:
            square = np.minimum(np.square(z / 4.685), 1)
            weights, slopes = np.square(1 - square), (1 - square) * (1 - 5 * square)
        step = q @ np.linalg.solve(q.T * weights @ q, weights * (b - fitted) @ q)
        if abs(step).max() <= 1e-8 * scale and scale > 1e-12 * abs(b).max():
            break
        fitted = fitted + step
    else:
        raise RuntimeError("the fit has not converged, or is exact")
    inverse, correction = np.linalg.inv(r), 1 + n / m * slopes.var() / slopes.mean() ** 2
    deviation = correction * scale * np.linalg.norm(z * weights) / abs(slopes.mean())
    params = inverse @ (fitted @ q)
    bse = np.linalg.norm(inverse, axis=1) * deviation / (m - n) ** 0.5
    every_weight, t = np.full(len(is_kept), np.nan), params / bse
    every_weight[is_kept] = weights
    return params, bse, t, 2 * scipy.special.ndtr(-abs(t)), scale, every_weight, m


def _points(options: _Options, ydata: Any, sigma: Any = 1.0, **others: Any) -> tuple[Any, Any]:
    """x, and which points of the series are used."""
    x, is_kept = (
        np.asarray(others.get("xdata", options.get("xdata")), float),
        ~np.isnan(ydata + sigma),
    )
    if x.ndim and x.shape[-1] == len(ydata):
        is_kept &= ~np.isnan(x).reshape(-1, len(ydata)).any(axis=0)
    return x, is_kept


def curve_fit(options: _Options, start: Any = None, **given: Any) -> Any:
    f, settings, y = options["f"], options["settings"], given["ydata"].astype(float)
    x, is_kept = _points(options, **given)
    if not (options["omits"] or is_kept.all()) or np.isinf(y).any():
        raise ValueError("the series has gaps")
    low, high = (
        np.broadcast_to(given.get(*end), options["count"])
        for end in (("lower", -np.inf), ("upper", np.inf))
    )
    # This is SciPy's first guess, which it makes only for a model whose parameters have names.
    guess = np.where(np.isfinite(low), low + 1, np.where(np.isfinite(high), high - 1, 1))
    guess = given.get("p0", np.where(np.isfinite(high - low), (low + high) / 2, guess))
    keywords = {"bounds": (low, high), "absolute_sigma": options["absolute_sigma"]}
    if "sigma" in given:
        keywords["sigma"] = np.broadcast_to(given["sigma"], y.shape)[is_kept].astype(float)
    if settings.loss != "linear":
        keywords |= {"loss": settings.loss, "f_scale": settings.f_scale, "method": "trf"}
    if start is not None:
        guess, keywords = start, keywords | {"ftol": 1e-12, "xtol": 1e-12}

    def model(_: Any, *parameters: Any) -> Any:
        """It gets all of x, whatever gaps the series has."""
        return np.broadcast_to(f(x, *parameters), y.shape)[is_kept]

    data = (f, x, y) if is_kept.all() else (model, None, y[is_kept])
    return scipy.optimize.curve_fit(*data, np.asarray(guess, float), check_finite=False, **keywords)


def curve(outputs: Any, options: _Options, **given: Any) -> Any:
    """And the parameters with their errors, if the data can tell them all apart."""
    (popt, pcov), (x, is_kept) = (z.astype(float) for z in outputs), _points(options, **given)
    errors = np.sqrt(pcov.diagonal())
    ranges = np.ma.array([popt - errors, popt + errors], mask=not np.isfinite(errors).all())
    return np.broadcast_to(options["f"](x, *popt), is_kept.shape)[is_kept], ranges

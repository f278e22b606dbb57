"""Regression with weights and gaps, against the formulas of a textbook in double precision."""

import numpy as np
from scipy import stats

import dasklinalg as dl
from tests.linalg.accuracy.ratios import double, largest


def regress(bench):
    """The shape and dtype only set the scale: designs are real and tall, with a constant."""
    rng, count, n, m = bench.rng, bench.count, bench.k, max(bench.m, bench.n) + bench.k + 12
    bench.families = np.full(count, "dense")
    a = rng.normal(size=(count, m, n)).astype(bench.real_dtype)
    a[..., 0] = 1
    b = (a.sum(-1) / np.sqrt(m) + rng.normal(size=(count, m))).astype(a.dtype)
    weights = rng.uniform(0.5, 2, b.shape).astype(a.dtype)
    b[np.arange(count)[:, None], rng.integers(0, m, (count, 4))] = np.nan
    *found, nobs, info = bench.run(dl.regress, a, b, weights=weights)

    w, y, used = np.where(np.isnan(b), 0, double(weights)), np.nan_to_num(double(b)), ~np.isnan(b)
    q, r = np.linalg.qr(np.sqrt(w)[..., None] * a)
    inverse, freedom = np.linalg.inv(r), used.sum(-1, keepdims=True) - n
    x = (inverse @ q.mT @ (np.sqrt(w) * y)[..., None])[..., 0]
    left = (w * (y - (a @ x[..., None])[..., 0]) ** 2).sum(-1)
    total = (w * (y - np.average(y, -1, w, keepdims=True)) ** 2).sum(-1)
    errors = np.sqrt((inverse**2).sum(-1) * left[:, None] / freedom)
    exact = x, errors, x / errors, 2 * stats.t.sf(abs(x / errors), freedom), 1 - left / total
    units = (1, 1, np.sqrt(m), max(np.sqrt(m), 1e-13 / bench.ulp), 1)
    names = "params", "bse", "tvalues", "pvalues", "rsquared"
    return {
        name: largest((ours - theirs).reshape(-1, count, 1, theirs[0].size)) / unit / bench.ulp
        for name, ours, theirs, unit in zip(names, found, exact, units, strict=True)
    } | {"nobs": nobs == used.sum(-1), "info is 0": info == 0}

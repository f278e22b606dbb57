"""Statistics: robust location, regression and mixtures."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm


def sigma_clip(data, sigma=3.0, maxiters=10):
    """Mean and standard deviation after clipping about the median."""
    kept = data[np.isfinite(data)]
    for _ in range(maxiters):
        center = np.median(kept)
        std = np.std(kept)
        mask = np.abs(kept - center) <= sigma * std
        if mask.all():
            break
        kept = kept[mask]
    return kept.mean(), kept.std()


def geometric_median(points, tol=1e-7, max_iter=500):
    """Weiszfeld's algorithm."""
    y = points.mean(axis=0)
    for _ in range(max_iter):
        distances = np.linalg.norm(points - y, axis=1)
        if np.any(distances < 1e-12):
            return points[np.argmin(distances)]
        y_new = np.average(points, axis=0, weights=1.0 / distances)
        if np.linalg.norm(y_new - y) < tol:
            return y_new
        y = y_new
    return y


def logistic_regression(X, y):
    """Coefficients and standard errors by iteratively reweighted least squares."""
    _, p = X.shape
    beta = np.zeros(p)
    prev = None
    for _ in range(25):
        eta = X @ beta
        mu = expit(eta)
        deviance = 2 * np.sum(np.logaddexp(0, eta) - y * eta)
        W = np.diag(mu * (1 - mu))
        information = X.T @ W @ X
        if prev is not None and abs(prev - deviance) < 1e-8:
            break
        prev = deviance
        try:
            beta = beta + np.linalg.solve(information, X.T @ (y - mu))
        except np.linalg.LinAlgError:
            return np.full(p, np.nan), np.full(p, np.nan)
    return beta, np.sqrt(np.diag(np.linalg.inv(information)))


def gaussian_mixture(x):
    """Weights, means and standard deviations of two components by expectation-maximization."""
    K = 2
    weights = np.ones(K) / K
    means = np.percentile(x, [25, 75])
    sigmas = np.full(K, x.std())
    history = []
    for _ in range(100):
        # E step
        resp = np.zeros((len(x), K))
        for k in range(K):
            resp[:, k] = weights[k] * norm.pdf(x, means[k], sigmas[k])
        history.append(np.log(resp.sum(axis=1)).sum())
        resp /= resp.sum(axis=1, keepdims=True)

        # M step
        for k in range(K):
            Nk = resp[:, k].sum()
            weights[k] = Nk / len(x)
            means[k] = np.dot(resp[:, k], x) / Nk
            sigmas[k] = np.sqrt(np.dot(resp[:, k], (x - means[k]) ** 2) / Nk + 1e-6)

        if len(history) > 1 and abs(history[-1] - history[-2]) < 1e-6:
            break
    return weights, means, sigmas

import math

import numpy as np

from .tools import cholesky, cholesky_solve, helper, inverse_diagonal, kernel, local, network, sort


@helper
def _moments(values):
    mean = squares = 0.0
    for i in range(len(values)):
        mean += values[i]
    mean /= len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
    return mean, math.sqrt(squares / len(values))


def sigma_clip(n):
    """Sorted once, what is kept is a range that shrinks."""
    comparators = network(n)

    @kernel
    def run(data, means, deviations):
        values = local(n, n)
        for item in range(len(data)):
            low = high = 0
            for i in range(n):
                finite = math.isfinite(data[item, i])
                values[i] = data[item, i] if finite else 1e308
                high += finite
            sort(values, comparators)
            mean, std = _moments(values[low:high])
            for _ in range(10):
                center = (values[(low + high - 1) // 2] + values[(low + high) // 2]) / 2
                count = high - low
                while low < high and center - values[low] > 3 * std:
                    low += 1
                while low < high and values[high - 1] - center > 3 * std:
                    high -= 1
                if high - low == count:
                    break
                mean, std = _moments(values[low:high])
            means[item], deviations[item] = mean, std

    return run


def geometric_median(n, d):
    """With the points transposed, so that the loops over them are vectorized."""
    size = n * d

    @kernel
    def run(points, medians):
        p, weights, y = local(size, (d, n)), local(n, n), local(d, d)
        for item in range(len(points)):
            for k in range(d):
                total = 0.0
                for i in range(n):
                    p[k, i] = points[item, i, k]
                    total += p[k, i]
                y[k] = total / n
            for _ in range(500):
                weight = 0.0
                for i in range(n):
                    squares = 0.0
                    for k in range(d):
                        squares += (p[k, i] - y[k]) ** 2
                    weights[i] = 1 / math.sqrt(squares)
                    weight += weights[i]
                if weight > 1e12 and weights.max() > 1e12:
                    nearest = weights.argmax()
                    for k in range(d):
                        y[k] = p[k, nearest]
                    break
                moved = 0.0
                for k in range(d):
                    total = 0.0
                    for i in range(n):
                        total += weights[i] * p[k, i]
                    moved += (total / weight - y[k]) ** 2
                    y[k] = total / weight
                if moved < 1e-14:
                    break
            for k in range(d):
                medians[item, k] = y[k]

    return run


def logistic_regression(n, p):
    """One exponential for each observation, and one logarithm for all."""
    size, square = n * p, p * p

    @kernel
    def run(X, y, coefficients, errors):
        beta, step, information = local(p, p), local(p, p), local(square, (p, p))
        columns, eta, decay = local(size, (p, n)), local(n, n), local(n, n)
        for item in range(len(X)):
            for i in range(n):
                for a in range(p):
                    columns[a, i] = X[item, i, a]
            beta[:] = 0
            previous = np.inf
            for _ in range(25):
                for i in range(n):
                    total = 0.0
                    for a in range(p):
                        total += columns[a, i] * beta[a]
                    eta[i] = total
                for i in range(n):
                    decay[i] = math.exp(-abs(eta[i]))
                information[:] = step[:] = 0
                linear, product = 0.0, 1.0
                for i in range(n):
                    positive = eta[i] > 0
                    linear += ((1.0 if positive else 0.0) - y[item, i]) * eta[i]
                    product *= 1 + decay[i]
                    mu = (1.0 if positive else decay[i]) / (1 + decay[i])
                    for a in range(p):
                        step[a] += columns[a, i] * (y[item, i] - mu)
                        for b in range(p):
                            if b <= a:
                                information[a, b] += mu * (1 - mu) * columns[a, i] * columns[b, i]
                deviance = 2 * (linear + math.log(product))
                if not cholesky(information, p):
                    beta[:] = information[:] = np.nan
                    break
                if abs(previous - deviance) < 1e-8:
                    break
                previous = deviance
                cholesky_solve(information, step, p)
                for a in range(p):
                    beta[a] += step[a]
            for a in range(p):
                coefficients[item, a] = beta[a]
                errors[item, a] = math.sqrt(inverse_diagonal(information, step, a, p))

    return run


@helper
def _quantile(ordered, q):
    place = q * (len(ordered) - 1)
    below = int(place)
    return ordered[below] + (place - below) * (ordered[below + 1] - ordered[below])


def gaussian_mixture(n, k):
    """One exponential for each value, of the log odds, and one logarithm for all."""
    comparators = network(n)

    @kernel
    def run(data, weights, means, sigmas):
        x, odds, decay = local(n, n), local(n, n), local(n, n)
        for item in range(len(data)):
            for i in range(n):
                x[i] = data[item, i]
            sort(x, comparators)
            mean, std = _moments(x)
            w, m0, m1, s0, s1 = 0.5, _quantile(x, 0.25), _quantile(x, 0.75), std, std
            previous = np.inf
            for _ in range(100):
                c0, c1, likelihood = math.log(w / s0), math.log((1 - w) / s1), 0.0
                for i in range(n):
                    first = c0 - 0.5 * ((x[i] - m0) / s0) ** 2
                    second = c1 - 0.5 * ((x[i] - m1) / s1) ** 2
                    odds[i] = first - second
                    likelihood += first if first > second else second
                for i in range(n):
                    decay[i] = math.exp(-abs(odds[i]))
                count, total, squares, product = 0.0, 0.0, 0.0, 1.0
                for i in range(n):
                    share = (1.0 if odds[i] > 0 else decay[i]) / (1 + decay[i])
                    product *= 1 + decay[i]
                    count += share
                    total += share * x[i]
                    squares += share * x[i] ** 2
                likelihood += math.log(product)
                w, m0, m1 = count / n, total / count, (n * mean - total) / (n - count)
                s0 = math.sqrt(squares / count - m0**2 + 1e-6)
                s1 = math.sqrt((n * (std**2 + mean**2) - squares) / (n - count) - m1**2 + 1e-6)
                if abs(likelihood - previous) < 1e-6:
                    break
                previous = likelihood
            weights[item, 0], means[item, 0], sigmas[item, 0] = w, m0, s0
            weights[item, 1], means[item, 1], sigmas[item, 1] = 1 - w, m1, s1

    return run

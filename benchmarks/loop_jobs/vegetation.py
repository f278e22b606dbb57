"""Remote sensing: a pixel's series of a vegetation index."""

import numpy as np


def hants(y, days, frequencies=3, tolerance=0.05, overdetermined=5, delta=0.1):
    """Harmonic analysis of time series: fit, drop the worst low outliers (clouds), fit again."""
    columns = [np.ones(len(days))]
    for k in range(1, frequencies + 1):
        columns.append(np.cos(2 * np.pi * k * days / 365))
        columns.append(np.sin(2 * np.pi * k * days / 365))
    A = np.stack(columns, axis=1)
    n, m = A.shape

    p = np.ones(n)
    p[(y < -0.2) | (y > 1.0)] = 0
    max_out = n - m - overdetermined
    n_out = int(np.sum(p == 0))
    if n_out > max_out:
        return np.full(n, np.nan)

    ready = False
    while not ready:
        normal = A.T @ (p[:, np.newaxis] * A)
        for i in range(1, m):
            normal[i, i] += delta
        fit = A @ np.linalg.solve(normal, A.T @ (p * y))
        error = p * (fit - y)
        worst = error.max()
        ready = worst <= tolerance or n_out == max_out
        if not ready:
            for j in np.argsort(error)[::-1]:
                if error[j] <= worst / 2 or n_out == max_out:
                    break
                p[j] = 0
                n_out += 1
    return fit


def season_dates(ndvi, days):
    """Start, peak and end of the season, where the index crosses half of its amplitude."""
    good = ~np.isnan(ndvi)
    filled = np.interp(days, days[good], ndvi[good])
    smooth = np.convolve(np.pad(filled, 2, mode="edge"), np.ones(5) / 5, mode="valid")

    peak = int(np.argmax(smooth))
    amplitude = smooth[peak] - smooth.min()
    if amplitude < 0.1:
        return np.nan, np.nan, np.nan
    threshold = smooth.min() + 0.5 * amplitude

    def crossing(i):
        fraction = (threshold - smooth[i]) / (smooth[i + 1] - smooth[i])
        return days[i] + fraction * (days[i + 1] - days[i])

    start = end = np.nan
    for i in reversed(range(peak)):
        if smooth[i] < threshold:
            start = crossing(i)
            break
    for i in range(peak, len(smooth) - 1):
        if smooth[i + 1] < threshold:
            end = crossing(i)
            break
    return start, days[peak], end

"""Climate: the trend of a pixel's series."""

import numpy as np
from scipy.stats import norm


def mann_kendall(y):
    """Sen's slope, and the score and p-value of the Mann-Kendall test. Gaps are NaN."""
    i, j = np.triu_indices(len(y), k=1)
    differences = y[j] - y[i]
    s = np.nansum(np.sign(differences))
    n = np.isfinite(y).sum()
    variance = n * (n - 1) * (2 * n + 5) / 18
    z = (s - np.sign(s)) / np.sqrt(variance)
    slope = np.nanmedian(differences / (j - i))
    return slope, z, 2 * norm.sf(abs(z))

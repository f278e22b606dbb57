"""Tapers, structured matrices, and other results whose lengths may follow from the data."""

CASES = {
    **{f"np.{name}((x > 0).sum()).sum()": None for name in ("hanning", "hamming")},
    "np.blackman((x > 0).sum()).sum() + np.bartlett((x > 0).sum()).sum()": None,
    "linalg.hankel(x, x[:5])": None,
    "linalg.circulant(x[:20])": None,
    "np.polymul(x, x[:5])": None,
    "np.trim_zeros(np.maximum(x, 0)).size": None,
    "x / np.broadcast(x, 1.0).size": None,
}

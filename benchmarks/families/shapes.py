"""Tapers, structured matrices, and other results whose lengths may follow from the data."""

CASES = {
    **{f"np.{name}((x > 0).sum()).sum()": None for name in ("hanning", "hamming")},
    "np.blackman((x > 0).sum()).sum() + np.bartlett((x > 0).sum()).sum()": None,
    "linalg.hankel(x, x[:5])": None,
    "linalg.circulant(x[:20])": None,
    "np.polymul(x, x[:5])": None,
    "np.trim_zeros(np.maximum(x, 0)).size": None,
    "np.ma.masked_invalid(x).mean() + np.ma.masked_where(x > 0, x).sum()": None,
    "np.ma.array(x, mask=x > 0).sum() + np.ma.masked_array(x).sum() + np.ma.asarray(x).sum()": None,
    **{
        f"np.ma.masked_{test}(x, 0.5).filled(0)": None
        for test in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
    },
    "x / np.broadcast(x, 1.0).size": None,
}

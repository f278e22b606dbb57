"""Distances between points."""

CASES = {
    "distance.cdist(d, d[:5] + 1)": None,
}

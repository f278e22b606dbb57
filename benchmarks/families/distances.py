"""Distances between points. ``d`` has four coordinates, and ``a`` as many as it has points."""

CASES = {
    "distance.cdist(d, d[:5] + 1)": None,
    "distance.cdist(a, b, 'cosine')": None,
    "distance.cdist(a, b, 'cityblock')": None,
    "distance.pdist(a)": None,
    "distance.squareform(distance.pdist(d[:20]))": None,
}

"""What a trial works with: mixed matrices, and the back ends to run them on."""

import numpy as np

from tests.linalg.accuracy import matrices
from tests.linalg.accuracy.ratios import Precision, first_place
from tests.linalg.accuracy.running import run


class Bench(Precision):
    """One batch of one shape and dtype.

    Outputs carry a first axis with one entry per back end, so that several back ends are judged
    on the same matrices against one reference.
    """

    def __init__(self, source, backends, *, awkward):
        super().__init__(source.dtype)
        self.source, self.backends, self.awkward = source, backends, awkward
        self.m, self.n, self.k = source.m, source.n, source.k
        self.rng, self.count, self.dtype = source.rng, source.count, source.dtype
        self.real_dtype = np.finfo(self.dtype).dtype
        #: The family of each matrix, once they are drawn.
        self.families = None

    def draw(self, catalogue):
        families = catalogue.standard | (catalogue.awkward if self.awkward else {})
        stack, self.families = matrices.mix(families, self.source)
        return stack

    def draw_any(self, hermitian):
        """The matrices, and the same as the function should be given them."""
        a = self.draw(matrices.HERMITIAN if hermitian else matrices.GENERAL)
        return a, self.only_triangle(a, lower=True) if hermitian else a

    def gaussian(self, rows, columns):
        return matrices.gaussian(self.source.shaped(rows, columns)).astype(self.dtype)

    def only_triangle(self, a, *, lower):
        """``a`` with noise in the other triangle."""
        kept = np.tri(self.n, dtype=bool)
        return np.where(kept if lower else kept.T, a, self.gaussian(self.n, self.n))

    def run(self, function, *operands, **options):
        results = [run(function, *operands, backend=name, **options) for name in self.backends]
        return [np.stack(outputs) for outputs in zip(*results, strict=True)]

    def nearly_singular(self, scaled):
        """Where rounding errors may make a square matrix singular."""
        s = scaled.singular_values
        return s[:, -1] <= self.ulp * np.sqrt(self.n) * scaled.spectral_norm

    def first_zero_column(self, a):
        """The info code that elimination reaches at the latest, or 0."""
        return first_place(~a[..., : self.k].any(-2))

    def reports_zero_column(self, a, info):
        column = self.first_zero_column(a)
        return (column == 0) | ((info > 0) & (info <= column))

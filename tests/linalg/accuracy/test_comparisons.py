"""Users' families of matrices, against LAPACK's own error."""

from dataclasses import replace

import numpy as np
import pytest

from tests.linalg.accuracy import comparisons
from tests.linalg.accuracy.comparisons import FAMILIES, QUANTITIES
from tests.linalg.accuracy.matrices import DTYPES, Source


def _cases():
    for name, family in FAMILIES.items():
        for offset, quantity in enumerate(family.quantities):
            for index, shape in enumerate(family.shapes):
                dtype = DTYPES[(offset + index) % 4]
                label = f"{name}-{quantity}-{shape[0]}x{shape[1]}-{dtype}"
                yield pytest.param(name, quantity, shape, dtype, id=label)


def _source(shape, dtype):
    count = int(np.clip(20_000 // np.prod(shape), 3, 101))
    return Source(np.random.default_rng(0), count, *shape, np.dtype(dtype))


@pytest.mark.parametrize(("family", "quantity", "shape", "dtype"), list(_cases()))
def test_errors_are_like_lapacks(backend, family, quantity, shape, dtype):
    ratios = comparisons.ratios(family, quantity, _source(shape, dtype), backend)
    assert comparisons.passes(quantity, ratios), np.sort(ratios)[-5:]


@pytest.mark.parametrize(
    ("family", "quantity"), [(name, q) for name in FAMILIES for q in FAMILIES[name].quantities]
)
def test_a_loss_of_digits_is_noticed(monkeypatch, family, quantity):
    honest = QUANTITIES[quantity]

    def faulty(*operands, backend):
        return honest.ours(*operands, backend=backend) * (1 + 1e-11)

    monkeypatch.setitem(QUANTITIES, quantity, replace(honest, ours=faulty))
    source = _source(FAMILIES[family].shapes[0], "float64")
    assert not comparisons.passes(quantity, comparisons.ratios(family, quantity, source, "lapack"))
